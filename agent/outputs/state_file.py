"""The --state file: what the windows remember, kept from one run to the next.

Every version begins with the same magic, a CRC-32 of all that follows it, and the version's number. Then come
the arrays in NumPy's format, the first of which holds the names of the others. Reading one runs no code.
"""

import io
import os
import secrets
import struct
from collections.abc import Callable, Mapping
from pathlib import Path

import numpy as np
from isal.isal_zlib import crc32

from agent.errors import InputError, SettingsError
from agent.outputs.files import replace_atomically

VERSION = 1
MAX_STATE_BYTES = 1 << 30

State = Mapping[str, np.ndarray]

STATE_MAGIC = b"ids-agent state\n"
_WORD = struct.Struct("<I")
_MODE = 0o600


class _Checksummed:
    def __init__(self, file: io.BufferedWriter) -> None:
        self._file = file
        self.checksum = 0

    def write(self, data: bytes) -> None:
        self.checksum = crc32(data, self.checksum)
        self._file.write(data)


def save_state(path: Path, state: State) -> None:
    """Raises InputError, and then the former file is untouched."""
    with replace_atomically(path, _MODE, keeps_mode=False) as draft, draft.open("wb") as file:
        file.write(STATE_MAGIC + bytes(_WORD.size))
        body = _Checksummed(file)
        body.write(_WORD.pack(VERSION))
        for array in (np.array(list(state), str), *state.values()):
            np.lib.format.write_array(body, array, allow_pickle=False)
        file.seek(len(STATE_MAGIC))
        file.write(_WORD.pack(body.checksum))
        file.flush()
        os.fsync(file.fileno())


def restore_state(path: Path, take: Callable[[State], None], warn: Callable[[str], None]) -> None:
    """Give `take` the state, if there is one. A file that is damaged or that it refuses is set aside."""
    if path.exists() and not path.is_file():
        raise SettingsError(f"{path}: --state must name a regular file")
    try:
        with path.open("rb") as file:
            if os.fstat(file.fileno()).st_size > MAX_STATE_BYTES:
                raise SettingsError(
                    f"{path}: not a state file, which holds at most {MAX_STATE_BYTES:,} bytes"
                )
            content = file.read()
        try:
            take(_parse(content, path))
        except ValueError as cause:
            aside = path.rename(f"{path}.unusable-{secrets.token_hex(4)}")
            warn(f"{path}: {cause}; set aside as {aside.name}, and starting afresh")
    except FileNotFoundError:
        return
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def _parse(content: bytes, path: Path) -> State:
    file = io.BytesIO(content)
    if file.read(len(STATE_MAGIC)) != STATE_MAGIC:
        raise ValueError("damaged, or not a state file")
    checksum = file.read(_WORD.size)
    if checksum != _WORD.pack(crc32(memoryview(content)[file.tell() :])):
        raise ValueError("damaged: its checksum is wrong")
    if (version := int.from_bytes(file.read(_WORD.size), "little")) > VERSION:
        raise SettingsError(
            f"{path}: written by a newer ids-agent (state version {version}; this one reads {VERSION});"
            " upgrade, or name another file with --state"
        )
    try:
        names = np.lib.format.read_array(file, allow_pickle=False)
        state = {str(name): np.lib.format.read_array(file, allow_pickle=False) for name in names}
        for text in (array for array in state.values() if array.dtype.kind == "U"):
            text.tobytes().decode("utf-32")  # NumPy itself takes any number for a letter
        return state
    except Exception:  # NumPy's parser raises many kinds, and only a file made on purpose gets this far
        raise ValueError("damaged: its arrays cannot be read") from None
