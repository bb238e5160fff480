"""An AF_PACKET socket and the TPACKET_V3 ring that it shares with the kernel."""

import mmap
import socket
import struct
from contextlib import ExitStack, suppress

import numpy as np

from featurize.capture.live.barrier import memory_barrier
from featurize.capture.live.blocks import BLOCK_HEADER, frames_in
from featurize.capture.live.interfaces import ANY, Framing, Interface
from featurize.packets import FrameBatch

BLOCK_BYTES = 256 << 10
RETIRE_MILLISECONDS = 20
"""The kernel hands over a block that is not yet full after this long."""

_BLOCKS_PER_READ = 32
_SOL_PACKET = 263
_ADD_MEMBERSHIP, _RX_RING, _STATISTICS, _VERSION, _IGNORE_OUTGOING = 1, 5, 6, 10, 23
_TPACKET_V3, _PROMISCUOUS, _ETH_P_ALL = 2, 1, 3
_KERNEL_OWNS, _USER_OWNS = 0, 1
_RING_REQUEST = struct.Struct("5I8x")  # block size and count, frame size and count, timeout
_MEMBERSHIP = struct.Struct("iH10x")  # interface number, kind
_DROPS = struct.Struct("4xI4x")  # struct tpacket_stats_v3


class Ring:
    """Captures one interface from the moment it is built. Raises OSError or FilterError."""

    def __init__(self, interface: Interface, position: int, ring_bytes: int, expression: str | None) -> None:
        self.interface = interface
        self._position = position
        self._expression = expression
        self._next_block = 0
        kind = socket.SOCK_DGRAM if interface.framing == Framing.COOKED else socket.SOCK_RAW
        protocol = socket.htons(_ETH_P_ALL) if interface.name == ANY else 0  # 0: nothing until the bind
        with ExitStack() as on_failure:
            self._socket = on_failure.enter_context(socket.socket(socket.AF_PACKET, kind, protocol))
            # Setting up the ring discards whatever is queued, so no packet gets past the filter.
            self.apply_filter()
            self._blocks = self._map(max(ring_bytes // BLOCK_BYTES, 1))
            if interface.name != ANY:
                self._bind()
            on_failure.pop_all()
        self._headers = self._blocks[:, : BLOCK_HEADER.itemsize].view(BLOCK_HEADER)[:, 0]

    def apply_filter(self) -> None:
        if self._expression:
            from featurize.capture.live.kernel_filter import attach_filter

            attach_filter(self._socket, self._expression, self.interface)

    @property
    def is_bound(self) -> bool:
        """False once the device is removed or renamed, even if another takes its name and number."""
        return self.interface.name == ANY or self._socket.getsockname()[0] == self.interface.name

    @property
    def has_frames(self) -> bool:
        return bool(self._headers["status"][self._next_block] & _USER_OWNS)

    def read(self) -> FrameBatch | None:
        """Copy out the next finished blocks and hand them back to the kernel."""
        first = self._next_block
        ready = self._headers["status"][first : first + _BLOCKS_PER_READ] & _USER_OWNS
        count = len(ready) if ready.all() else int(ready.argmin())
        if not count:
            return None
        taken = slice(first, first + count)
        memory_barrier()  # or ARM64 may read a block before the status that says it is whole
        headers = self._headers[taken].copy()
        used = zip(self._blocks[taken], headers["length"], strict=True)
        data = np.concatenate([block[:length] for block, length in used])
        memory_barrier()  # and may hand one back before it is copied
        self._headers["status"][taken] = _KERNEL_OWNS
        self._next_block = taken.stop % len(self._blocks)
        return frames_in(data, headers, self.interface.framing, self._position)

    def take_drops(self) -> int:
        """Packets that found the ring full since the last call."""
        return _DROPS.unpack(self._socket.getsockopt(_SOL_PACKET, _STATISTICS, _DROPS.size))[0]

    def close(self) -> int:
        """Stop capturing. Returns how many packets were lost: dropped lately, or still unread."""
        unread = self._headers["packets"][self._headers["status"] & _USER_OWNS != 0].sum()
        lost = int(unread) + self.take_drops()
        del self._headers, self._blocks  # the last references to the mapping
        self._socket.close()
        return lost

    def _map(self, blocks: int) -> np.ndarray:
        request = _RING_REQUEST.pack(BLOCK_BYTES, blocks, BLOCK_BYTES, blocks, RETIRE_MILLISECONDS)
        self._socket.setsockopt(_SOL_PACKET, _VERSION, _TPACKET_V3)
        self._socket.setsockopt(_SOL_PACKET, _RX_RING, request)
        memory = mmap.mmap(self._socket.fileno(), blocks * BLOCK_BYTES)
        return np.frombuffer(memory, np.uint8).reshape(blocks, BLOCK_BYTES)

    def _bind(self) -> None:
        if self.interface.is_loopback:
            with suppress(OSError):  # before Linux 4.20, the second copies take up room and count as drops
                self._socket.setsockopt(_SOL_PACKET, _IGNORE_OUTGOING, 1)
        membership = _MEMBERSHIP.pack(self.interface.number, _PROMISCUOUS)
        self._socket.setsockopt(_SOL_PACKET, _ADD_MEMBERSHIP, membership)
        self._socket.bind((self.interface.name, _ETH_P_ALL))
