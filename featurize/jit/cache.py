"""Where machine code is kept: one checksummed file for each loop and set of argument types.

A file is named after everything that its code depends on, including the source of callees and constants in
other files, which Numba's own cache overlooks. A cache that cannot be read or written only costs time.
"""

import hashlib
import io
import os
import pickle
import re
import shutil
import sys
import time
import zlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

UNUSED_SECONDS = 30 * 86_400
"""Code that no run has loaded for this long is deleted, whenever new code is saved."""

_SOURCE_ROOT = str(Path(__file__).parents[2])
_OWN_IMPORT = re.compile(rb"\nfrom ((?:agent|featurize|models)[\w.]*) import (\([^)]*|.*)")
_OWN_ENTRY = re.compile(r"(agent|featurize|models)\.[\w.]+-[0-9a-f]{16}(\.\w+)?")  # the folder may be shared
_CHECKSUM_BYTES = 4
_ROOM_BYTES = 4 << 20


def cache_root() -> Path:
    return Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("ids-agent"))


def can_write() -> bool:
    """Whether the folder has room for the code. It may be read-only, or its disk full."""
    probe = entry_path(__name__, os.getpid())
    written = write_entry(probe, bytes(_ROOM_BYTES))
    _remove(probe)
    return written


def entry_path(name: str, *dependencies: object) -> Path:
    pickler = pickle.Pickler(pickled := io.BytesIO())  # the `repr` of our record types is far slower
    pickler.fast = True  # so that the bytes do not depend on which equal objects are one
    pickler.dump(dependencies)
    return cache_root() / f"{name}-{hashlib.sha256(pickled.getbuffer()).hexdigest()[:16]}.code"


def read_entry(path: Path) -> bytes | None:
    """None if it is missing or damaged."""
    try:
        stored = path.read_bytes()
    except OSError:
        return None
    with suppress(OSError):
        os.utime(path)
    content = stored[_CHECKSUM_BYTES:]
    return content if stored[:_CHECKSUM_BYTES] == _checksum(path, content) else None


def write_entry(path: Path, content: bytes) -> bool:
    """Whether it was saved."""
    draft = path.with_suffix(f".{os.getpid()}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_unused(path.parent)
        draft.write_bytes(_checksum(path, content) + content)
        draft.replace(path)
    except OSError:
        _remove(draft)
        return False
    return True


def _checksum(path: Path, content: bytes) -> bytes:
    return zlib.crc32(content, zlib.crc32(path.name.encode())).to_bytes(_CHECKSUM_BYTES)


def _remove_unused(root: Path) -> None:
    for path in root.iterdir():
        with suppress(OSError):  # another process may be doing the same
            if _OWN_ENTRY.fullmatch(path.name) and time.time() - path.lstat().st_mtime > UNUSED_SECONDS:
                _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        if path.is_dir():  # as release 0.1.0 left them
            shutil.rmtree(path)
        else:
            path.unlink()


@cache
def source_fingerprint(module: str) -> tuple[bytes, ...]:
    """Of the module's file, and of every file of ours that it imports, however indirectly."""
    files = {str(sys.modules[module].__file__)}
    pending = list(files)
    while pending:
        found = _scan(pending.pop())[1] - files
        files |= found
        pending += found
    return tuple(sorted(_scan(file)[0] for file in files))


@cache
def _scan(file: str) -> tuple[bytes, set[str]]:
    """A file's digest, and the files that it imports. Paths are text, as this runs at every start."""
    source = Path(file).read_bytes()
    imported: set[str] = set()
    for module, names in _OWN_IMPORT.findall(b"\n" + source):
        imported.update(_files_of(module.decode(), names.decode()))
    return hashlib.sha256(source).digest(), imported


def _files_of(module: str, names: str) -> list[str]:
    base = os.sep.join([_SOURCE_ROOT, *module.split(".")])  # noqa: PTH118
    if _is_file(f"{base}.py"):
        return [f"{base}.py"]
    inside = (f"{base}{os.sep}{name}.py" for name in ["__init__", *re.findall(r"\w+", names)])
    return list(filter(_is_file, inside))


_is_file = cache(os.path.isfile)
