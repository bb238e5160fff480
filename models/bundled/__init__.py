"""The models that ship in the package. Apart from the loader, so that `--help` needs no NumPy."""

BUNDLED = ("default", "kdd99")
