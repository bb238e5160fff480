"""Finds many phrases at once in a stream of lines (Aho-Corasick), whatever the segment boundaries.

A group of phrases with one meaning is a sign, and a line's signs are a bit mask. Letter case and carriage
returns do not matter. A line feed in a phrase stands for the start or the end of a line.
"""

from collections import deque
from typing import Any, NamedTuple

import numpy as np

from featurize.jit import helper
from featurize.protocols.fields import as_integer

LINE_FEED, CARRIAGE_RETURN = b"\n\r"
LINE_START, MID_LINE = 0, 1
"""The states in which no phrase has begun."""
UNFINISHED = -1

_OTHER_SYMBOL, _LINE_SYMBOL, _SKIPPED_SYMBOL = range(3)


class Automaton(NamedTuple):
    symbols: np.ndarray  # byte -> symbol
    moves: np.ndarray  # state, symbol -> state
    signs: np.ndarray  # state -> the signs whose phrases end there


class Vocabulary:
    """Collects signs, then builds the automaton that finds them."""

    def __init__(self) -> None:
        self._children: list[dict[str, int]] = [{}, {"\n": LINE_START}]
        self._signs = [0, 0]
        self._sign_count = 0

    def sign(self, *phrases: str) -> int:
        """The bit that stands for any of these lower-case phrases."""
        bit = 1 << self._sign_count
        self._sign_count += 1
        for phrase in phrases:
            self._signs[self._state_after(phrase)] |= bit
        return bit

    def build(self, separators: str = "", prefixes: tuple[str, ...] = ()) -> Automaton:
        """`separators` match as line feeds do. What follows one of `prefixes` counts as a line's start."""
        restarts = [self._state_after(prefix) for prefix in prefixes]
        symbols = self._symbols(separators)
        symbol_of = symbols.tolist()
        moves = np.full((len(self._signs), max(symbol_of) + 1), MID_LINE, np.uint16)
        signs = list(self._signs)
        pending = deque([(MID_LINE, MID_LINE)])
        while pending:
            state, fallback = pending.popleft()
            moves[state] = moves[fallback]
            signs[state] |= signs[fallback]
            for character, child in self._children[state].items():
                symbol = symbol_of[ord(character)]
                pending.append((child, moves.item(state, symbol)))
                moves[state, symbol] = child
        moves[restarts] = moves[LINE_START]
        moves[:, _SKIPPED_SYMBOL] = np.arange(len(moves))
        return Automaton(symbols, moves, np.array(signs, np.uint32))

    def _state_after(self, phrase: str) -> int:
        state = MID_LINE
        for character in phrase:
            state = self._children[state].setdefault(character, len(self._signs))
            if state == len(self._signs):
                self._children.append({})
                self._signs.append(0)
        return state

    def _symbols(self, separators: str) -> np.ndarray:
        symbols = np.full(256, _OTHER_SYMBOL, np.uint8)
        for symbol, character in enumerate(sorted(set().union(*self._children)), _SKIPPED_SYMBOL + 1):
            symbols[[ord(character), ord(character.upper())]] = symbol
        symbols[[LINE_FEED, *separators.encode()]] = _LINE_SYMBOL
        symbols[CARRIAGE_RETURN] = _SKIPPED_SYMBOL
        return symbols


def line_starts(*beginnings: str) -> list[str]:
    return [f"\n{beginning}" for beginning in beginnings]


def first_words(words: str) -> list[str]:
    """Phrases for lines that start with one of these space-separated words."""
    return [f"\n{word}{end}" for word in words.split() for end in " \n"]


@helper(boundscheck=True)
def scan_line(automaton: Automaton, cursor: Any, payload: np.ndarray, start: int) -> int:
    """Gather signs up to the end of the line. Returns where the next one starts, or UNFINISHED."""
    state, signs, following = cursor.state, cursor.signs, UNFINISHED
    for position in range(start, len(payload)):
        byte = payload[position]
        state = automaton.moves[state, automaton.symbols[byte]]
        signs |= automaton.signs[state]
        if byte == LINE_FEED:
            following = position + 1
            break
    cursor.state, cursor.signs = state, signs
    return following


@helper(boundscheck=True)
def find_sign(automaton: Automaton, cursor: Any, payload: np.ndarray, start: int) -> int:
    """Go on to the end of the next phrase, and leave its signs in the cursor. UNFINISHED if there is none."""
    state, cursor.signs = cursor.state, 0
    for position in range(start, len(payload)):
        state = automaton.moves[state, automaton.symbols[payload[position]]]
        if automaton.signs[state]:
            cursor.state, cursor.signs = state, automaton.signs[state]
            return position + 1
    return UNFINISHED


@helper
def take_line(cursor: Any) -> int:
    """The signs of the current line, which ends here."""
    signs = as_integer(cursor.signs)
    cursor.state, cursor.signs = LINE_START, 0
    return signs
