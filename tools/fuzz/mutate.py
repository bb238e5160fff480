"""Random changes to bytes, frames and JSON."""

from random import Random
from typing import Any

from featurize.packets import NO_TIME
from tools.fuzz.containers import SECOND, Frame

_EDGES = (
    0,
    1,
    4,
    8,
    12,
    20,
    0x7F,
    0x80,
    0xFF,
    0x2000,
    0x7FFF,
    0xFFFF,
    2**20,
    2**24,
    2**31,
    2**32 - 4,
    2**32 - 1,
)
_LINK_TYPES = (0, 1, 9, 101, 105, 113, 117, 119, 127, 192, 239, 258, 276, 0xFFFF)
_LATEST_TIME = 2**32 * SECOND - 1
_JSON_VALUES: tuple[Any, ...] = (
    None,
    True,
    0,
    -1,
    10**400,
    1e308,
    1e-320,
    float("nan"),
    "",
    "normal",
    "service",
    "\ud800",
    [],
    {},
    [[]],
)


def mutate_bytes(rng: Random, original: bytes, other: bytes) -> bytes:
    """One to four changes, which may bring in parts of `other`."""
    data = bytearray(original)
    for _ in range(rng.choice((1, 1, 2, 4))):
        at = int(rng.random() ** 2 * len(data))  # most often near the start, where headers are
        size = rng.choice((1, 2, 4))
        match rng.randrange(9):
            case 0 | 1 if data:
                data[at] ^= 1 << rng.randrange(8)
            case 2:
                data[at : at + size] = rng.randbytes(size)
            case 3 | 4:
                edge = rng.choice(_EDGES) % 256**size
                at -= at % size
                data[at : at + size] = edge.to_bytes(size, "big" if rng.random() < 0.5 else "little")
            case 5:
                del data[at : at + rng.randrange(16)]
            case 6:
                data[at:at] = data[at : at + size] * rng.choice((1, 8, 100))
            case 7:
                start = rng.randrange(len(other) + 1)
                data[at : at + rng.randrange(64)] = other[start : start + rng.randrange(64)]
            case 8:
                del data[rng.randrange(len(data) + 1) :]
    return bytes(data)


def mutate_frame(rng: Random, frame: Frame, other: Frame) -> Frame:
    match rng.randrange(20):
        case 0:
            return frame._replace(link_type=rng.choice(_LINK_TYPES))
        case 1:
            return frame.snapped(rng.randrange(len(frame.data) + 1))
        case 2:
            return frame._replace(cut=min(rng.choice(_EDGES), 2**32 - 1 - len(frame.data)))
        case 3:
            nearby = frame.time + rng.randrange(-100 * SECOND, 100 * SECOND)
            return frame._replace(time=rng.choice((NO_TIME, 1, _LATEST_TIME, nearby, nearby)))
    return frame._replace(data=mutate_bytes(rng, frame.data, other.data))


def mutate_json(rng: Random, value: Any) -> Any:
    """A copy in which one value, at any depth, is dropped or replaced."""
    if not value or not isinstance(value, dict | list) or rng.random() < 0.1:
        return rng.choice(_JSON_VALUES)
    copy = value.copy()
    key: Any = rng.choice(list(value)) if isinstance(value, dict) else rng.randrange(len(value))
    if rng.random() < 0.1:
        del copy[key]
    else:
        copy[key] = mutate_json(rng, copy[key])
    return copy
