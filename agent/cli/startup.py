"""Getting the compiled code running."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module

from numba.core import event

from agent.cli.messages import say
from featurize.jit.cache import cache_root

_BLAS_BINDINGS = "scipy.linalg.cython_blas"


class Announcer(event.Listener):
    announced = False

    @property
    def is_filling_cache(self) -> bool:
        return self.announced and cache_root() is not None

    def on_start(self, _: event.Event) -> None:
        if self.announced:
            return
        self.announced = True
        if cache_root():
            say("compiling for this machine, which can take half a minute; later runs start at once")
        else:
            say("compiling, as every run must until NUMBA_CACHE_DIR names a folder that can be written")

    def on_end(self, _: event.Event) -> None:
        pass


@contextmanager
def announce_compiling() -> Iterator[Announcer]:
    """Start Numba, and explain the wait if anything within the block has to be compiled."""
    _skip_blas_search()
    announcer = Announcer()
    with event.install_listener("numba:compile", announcer):
        yield announcer


def _skip_blas_search() -> None:
    """Numba imports half of SciPy just to learn whether it has BLAS, which none of our loops uses."""
    if _BLAS_BINDINGS not in sys.modules:
        sys.modules[_BLAS_BINDINGS] = None  # type: ignore[assignment]
        try:
            import_module("numba.np.arraymath")
        finally:
            del sys.modules[_BLAS_BINDINGS]
