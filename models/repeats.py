"""Finds the snapshots that a model cannot tell apart, as most of a flood's are, to score them once."""

import math
from typing import Any

import numpy as np

from featurize.jit import compiled, helper
from featurize.jit.intrinsics import prefetch_whole
from featurize.schema import SNAPSHOT
from models.svm.inputs import Input, OneOf, columns_of

_WORD = np.dtype(np.uint16)
_WORDS, _LARGEST_WORD = SNAPSHOT.itemsize // _WORD.itemsize, np.iinfo(_WORD).max
_PLACE_BITS = 10
_PREFETCH_LEAD = 4
_FACTORS = np.array([pow(0x9E3779B1, word + 1, 1 << 32) for word in range(_WORDS)], np.uint32)


class Repeats:
    """Compares snapshots as 16-bit words: only the bits that the inputs read, and only up to their limits."""

    def __init__(self, inputs: tuple[Input, ...]) -> None:
        fields: Any = SNAPSHOT.fields
        mask, self._ceilings = np.zeros(SNAPSHOT.itemsize, np.uint8), np.full(_WORDS, _LARGEST_WORD, _WORD)
        for name in columns_of(inputs):
            kind, offset = fields[name][:2]
            mask[offset : offset + kind.itemsize] = 0xFF
            highs = [each.high for each in inputs if each.column == name and not isinstance(each, OneOf)]
            if kind == _WORD and highs:
                self._ceilings[offset // _WORD.itemsize] = math.ceil(min(max(*highs, 1), _LARGEST_WORD))
        self._masks = mask.view(_WORD)

    def find(self, snapshots: np.ndarray, chosen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Some of the `chosen` indices, and for each of `chosen`, which of those scores the same."""
        words = snapshots.view(_WORD).reshape(len(snapshots), _WORDS)
        kept, alike = np.empty((2, len(chosen)), np.int64)
        latest = np.full(1 << _PLACE_BITS, -1)
        count = _find_repeats(snapshots, words, self._masks, self._ceilings, chosen, latest, kept, alike)
        return kept[:count], alike


@compiled
def _find_repeats(
    snapshots: np.ndarray,
    words: np.ndarray,
    masks: np.ndarray,
    ceilings: np.ndarray,
    chosen: np.ndarray,
    latest: np.ndarray,
    kept: np.ndarray,
    alike: np.ndarray,
) -> int:
    """Each row is compared only with the latest of its hash, so a collision costs no more than a score."""
    count = 0
    for index in range(len(chosen)):
        prefetch_whole(snapshots, chosen[min(index + _PREFETCH_LEAD, len(chosen) - 1)])
        row, digest = words[chosen[index]], np.uint32(0)
        for word in range(_WORDS):
            digest = np.uint32(digest + _visible(row, masks, ceilings, word) * _FACTORS[word])
        place = digest >> 32 - _PLACE_BITS
        if latest[place] < 0 or _differ(row, words[kept[latest[place]]], masks, ceilings):
            latest[place], kept[count] = count, chosen[index]
            count += 1
        alike[index] = latest[place]
    return count


@helper(forceinline=True)
def _visible(row: np.ndarray, masks: np.ndarray, ceilings: np.ndarray, word: int) -> Any:
    return min(np.uint16(row[word] & masks[word]), ceilings[word])


@helper
def _differ(row: np.ndarray, other: np.ndarray, masks: np.ndarray, ceilings: np.ndarray) -> bool:
    bits = np.uint16(0)
    for word in range(_WORDS):
        bits = np.uint16(bits | _visible(row, masks, ceilings, word) ^ _visible(other, masks, ceilings, word))
    return bits != 0
