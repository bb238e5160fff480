"""Separates text from telnet commands (RFC 854) and terminal escape sequences (ECMA-48)."""

import numpy as np

ESCAPE = 0x1B
_BELL, _LINE_FEED = b"\a\n"
_END_SUBNEGOTIATION, _BEGIN_SUBNEGOTIATION, WILL, IAC = 240, 250, 251, 255

TEXT, _COMMAND, _LAST_BYTE, _SUBNEGOTIATION, _SUBNEGOTIATION_COMMAND, _ESCAPED, _CONTROL, _TITLE = range(8)


def _escape_moves() -> np.ndarray:
    moves = np.full((_TITLE + 1, 256), TEXT, np.uint8)
    moves[TEXT, IAC] = _COMMAND
    moves[_COMMAND, WILL:IAC] = _LAST_BYTE
    moves[_COMMAND, _BEGIN_SUBNEGOTIATION] = _SUBNEGOTIATION
    moves[[_SUBNEGOTIATION, _SUBNEGOTIATION_COMMAND]] = _SUBNEGOTIATION
    moves[_SUBNEGOTIATION, IAC] = _SUBNEGOTIATION_COMMAND
    moves[_SUBNEGOTIATION_COMMAND, _END_SUBNEGOTIATION] = TEXT
    moves[_ESCAPED, list(b"()O")] = _LAST_BYTE
    moves[_ESCAPED, ord("[")] = _CONTROL
    moves[_CONTROL, ord(" ") : ord("@")] = _CONTROL
    moves[_ESCAPED, ord("]")] = _TITLE
    moves[_TITLE] = _TITLE
    moves[_TITLE, [_BELL, _LINE_FEED]] = TEXT
    moves[[TEXT, _TITLE], ESCAPE] = _ESCAPED
    return moves


ESCAPE_MOVES = _escape_moves()
"""State, byte -> state. A byte is text if the state is TEXT both before and after it."""
