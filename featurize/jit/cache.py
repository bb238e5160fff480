"""Where machine code is kept.

Numba checks only a function's own file for changes, so a change to a callee or a constant elsewhere would
leave stale code in use. Each module's folder is therefore named after every source file that it depends on.
"""

import hashlib
import os
import re
import sys
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

_SOURCE_ROOT = Path(__file__).parents[2]
_OWN_IMPORT = re.compile(rb"^from ((?:agent|featurize|models)[\w.]*) import (\([^)]*|.*)", re.MULTILINE)


def cache_folder(module: str) -> Path | None:
    """The folder for this module's machine code, or None where nothing can be written."""
    root = cache_root()
    return root / f"{module}-{_fingerprint(module)}" if root else None


@cache
def cache_root() -> Path | None:
    root = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("ids-agent"))
    try:
        root.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError:
        return None
    return root if os.access(root, os.W_OK) else None


@cache
def _fingerprint(module: str) -> str:
    files = {Path(str(sys.modules[module].__file__))}
    pending = list(files)
    while pending:
        found = _imported_files(pending.pop()) - files
        files |= found
        pending += found
    sources = b"".join(_source(file) for file in sorted(files))
    return hashlib.sha256(sources + os.environ.get("NUMBA_BOUNDSCHECK", "").encode()).hexdigest()[:16]


@cache
def _source(file: Path) -> bytes:
    return file.read_bytes()


@cache
def _imported_files(file: Path) -> frozenset[Path]:
    candidates = []
    for module, names in _OWN_IMPORT.findall(_source(file)):
        path = _SOURCE_ROOT.joinpath(*module.decode().split("."))
        if path.is_dir():
            candidates += [path / f"{name}.py" for name in ["__init__", *re.findall(r"\w+", names.decode())]]
        else:
            candidates.append(path.with_suffix(".py"))
    return frozenset(candidate for candidate in candidates if candidate.is_file())
