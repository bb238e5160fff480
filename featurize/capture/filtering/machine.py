"""An interpreter of classic BPF. The codes are those of <pcap/bpf.h>."""

import numpy as np

from featurize.jit import compiled, helper

CLASS_BITS, MODE_BITS = 0x07, 0xE0
LOAD, LOAD_INDEX, _STORE, _STORE_INDEX, _ARITHMETIC, _JUMP, _RETURN, _TRANSFER = range(8)
_IMMEDIATE, ABSOLUTE, INDIRECT, _MEMORY, _LENGTH, HEADER_LENGTH = range(0, 0xC0, 0x20)

_SIZE_BITS, _OPERATION_BITS = 0x18, 0xF0
_WORD, _HALF_WORD = 0x00, 0x08
_ADD, _SUBTRACT, _MULTIPLY, _DIVIDE, _OR, _AND, _LEFT, _RIGHT, _NEGATE, _MODULO, _XOR = range(0, 0xB0, 0x10)
_ALWAYS, _EQUAL, _GREATER, _AT_LEAST, _ANY_BIT = range(0, 0x50, 0x10)
_FROM_INDEX, _RETURNS_ACCUMULATOR, _INDEX_TO_ACCUMULATOR = 0x08, 0x10, 0x80
_WORD_BITS, _WORD_MASK = 32, 0xFFFFFFFF
_MEMORY_WORDS = 16
_FAULT = -1  # a read past the captured bytes or a division by zero, which rejects the packet


def run_program(
    program: np.ndarray, link_type: int, frames: np.ndarray, data: np.ndarray, accepted: np.ndarray
) -> None:
    """Fill in `accepted` for the frames of this link type."""
    _run_all(program, link_type, frames, data, np.zeros(_MEMORY_WORDS, np.int64), accepted)


@compiled
def _run_all(
    program: np.ndarray,
    link_type: int,
    frames: np.ndarray,
    data: np.ndarray,
    memory: np.ndarray,
    accepted: np.ndarray,
) -> None:
    for row in range(len(frames)):
        frame = frames[row]
        if frame.link_type == link_type:
            packet = data[frame.offset : frame.offset + frame.captured]
            accepted[row] = _accepts(program, packet, np.int64(frame.wire_bytes), memory)


@helper
def _accepts(program: np.ndarray, packet: np.ndarray, wire_bytes: int, memory: np.ndarray) -> bool:
    accumulator = index = at = 0
    while 0 <= at < len(program) and accumulator != _FAULT and index != _FAULT:
        instruction = program[at]
        code, k = np.int64(instruction.code), np.int64(instruction.k)
        kind, operation = code & CLASS_BITS, code & _OPERATION_BITS
        operand = index if code & _FROM_INDEX else k
        at += 1
        if kind == LOAD:
            accumulator = _load(code, k, index, packet, wire_bytes, memory)
        elif kind == _JUMP and operation == _ALWAYS:
            at = int(at + k & _WORD_MASK)  # `protochain` jumps back
        elif kind == _JUMP:
            at += instruction.if_true if _holds(operation, accumulator, operand) else instruction.if_false
        elif kind == _RETURN:
            return (accumulator if code & _RETURNS_ACCUMULATOR else k) != 0
        elif kind == LOAD_INDEX:
            index = _load(code, k, index, packet, wire_bytes, memory)
        elif kind == _ARITHMETIC:
            accumulator = _calculate(operation, accumulator, operand)
        elif kind != _TRANSFER:
            memory[k % _MEMORY_WORDS] = accumulator if kind == _STORE else index
        elif code & _INDEX_TO_ACCUMULATOR:
            accumulator = index
        else:
            index = accumulator
    return False


@helper
def _load(code: int, k: int, index: int, packet: np.ndarray, wire_bytes: int, memory: np.ndarray) -> int:
    mode, size = code & MODE_BITS, code & _SIZE_BITS
    if mode == _IMMEDIATE:
        return k
    if mode == _MEMORY:
        return memory[k % _MEMORY_WORDS]
    if mode == _LENGTH:
        return wire_bytes
    start = k + index if mode == INDIRECT else k
    end = start + (4 if size == _WORD else 2 if size == _HALF_WORD else 1)
    if end > len(packet):
        return _FAULT
    value = 0
    for at in range(start, end):
        value = value << 8 | packet[at]
    return 4 * (value & 0x0F) if mode == HEADER_LENGTH else value


@helper
def _holds(test: int, left: int, right: int) -> bool:
    if test == _EQUAL:
        return left == right
    if test == _ANY_BIT:
        return left & right != 0
    return left > right if test == _GREATER else left >= right


@helper
def _calculate(operation: int, left: int, right: int) -> int:
    if operation == _AND:
        return left & right
    if operation == _OR:
        return left | right
    if operation == _XOR:
        return left ^ right
    if operation == _ADD:
        return left + right & _WORD_MASK
    if operation == _SUBTRACT:
        return left - right & _WORD_MASK
    if operation == _MULTIPLY:
        return int(np.int64(np.uint64(left) * np.uint64(right)) & _WORD_MASK)
    if operation == _NEGATE:
        return -left & _WORD_MASK
    if operation == _LEFT:
        return left << min(right, _WORD_BITS) & _WORD_MASK
    if operation == _RIGHT:
        return left >> min(right, _WORD_BITS)
    if right == 0:
        return _FAULT
    return left // right if operation == _DIVIDE else left % right
