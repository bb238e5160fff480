"""A TCP conversation as a tap sees it."""

import struct
from dataclasses import dataclass
from typing import Self

from tools.corpus.traffic import wire
from tools.corpus.traffic.scene import Host, Scene
from tools.corpus.traffic.wire import ACK, FIN, PSH, RST, SYN

MSS_OPTION = b"\x02\x04\x05\xb4"
_WINDOW_SCALE, _SACK_PERMITTED, _TWO_NOPS = b"\x01\x03\x03\x07", b"\x04\x02", b"\x01\x01"
_TIMESTAMPS = struct.Struct("!2sII")
_DELAYED_ACK_SECONDS = 0.04
_RETRANSMIT_SECONDS = 0.2
_INITIAL_WINDOW_SEGMENTS = 10


@dataclass
class End:
    host: Host
    socket: tuple[bytes, int]
    sequence: int
    clock_offset: int
    last_timestamp: int = 0
    owes_ack: bool = False
    window_closed: bool = False


class Connection:
    """Each method adds packets to the scene and moves `time` on."""

    def __init__(
        self, scene: Scene, client: Host, server: Host, port: int, time: float, source_port: int | None = None
    ) -> None:
        self.scene, self.dice, self.time = scene, scene.dice, time
        self.client = self._end(client, source_port or next(client.ports))
        self.server = self._end(server, port)
        self.segment_bytes = 1448 if scene.version == 4 else 1428
        self._timestamps = client.unix and server.unix
        self._loss = client.loss + server.loss
        self._last_sender = self.client

    def _end(self, host: Host, port: int) -> End:
        return End(host, (host.address, port), self.dice.getrandbits(32), self.dice.getrandbits(30))

    def _peer(self, end: End) -> End:
        return self.server if end is self.client else self.client

    def _options(self, sender: End, flags: int) -> bytes:
        stamps = b""
        if self._timestamps or (flags == SYN and sender.host.unix):
            sender.last_timestamp = sender.clock_offset + int(self.time * 1000) % 2**31
            stamps = _TIMESTAMPS.pack(b"\x08\x0a", sender.last_timestamp, self._peer(sender).last_timestamp)
        if flags & SYN:
            return MSS_OPTION + _SACK_PERMITTED + (stamps or _TWO_NOPS) + _WINDOW_SCALE
        return _TWO_NOPS + stamps if stamps and not flags & RST else b""

    def emit(self, sender: End, flags: int, payload: bytes = b"", again: bool = False) -> None:
        """One segment. With `again`, it repeats the sequence numbers just used."""
        peer = self._peer(sender)
        self.time += 1e-5 if sender is self._last_sender else self.scene.lag(sender.host)
        self._last_sender = sender
        span = len(payload) + bool(flags & (SYN | FIN))
        if not again:
            sender.sequence += span
        acknowledged = peer.sequence if flags & ACK else 0
        options = self._options(sender, flags)
        sequence = sender.sequence - span
        header = sender.socket, peer.socket, flags, sequence, acknowledged
        self.scene.add(wire.tcp(self.time, *header, payload, options, sender.window_closed))
        sender.owes_ack = False
        peer.owes_ack = peer.owes_ack or bool(payload)

    def knock(self, tries: int = 1) -> Self:
        """SYNs that get no answer, with the client's back-off."""
        self.emit(self.client, SYN)
        for retry in range(tries - 1):
            self.time += (1 if self.client.host.unix else 3) * 2**retry
            self.emit(self.client, SYN, again=True)
        return self

    def refused(self) -> Self:
        self.server.sequence = 0
        for attempt in range(1 if self.client.host.unix else 3):  # Windows asks again after a reset
            self.time += 0.5 * bool(attempt)
            self.emit(self.client, SYN, again=attempt > 0)
            self.emit(self.server, RST | ACK)
        return self

    def fail(self, refuses: bool, tries: int) -> Self:
        return self.refused() if refuses else self.knock(tries)

    def half_open(self, tries: int = 1) -> Self:
        self.knock(tries + self.dice.chance(self._loss))
        self.emit(self.server, SYN | ACK)
        return self

    def open(self, tries: int = 1) -> Self:
        self.half_open(tries).emit(self.client, ACK)
        return self

    def wait(self, seconds: float) -> Self:
        if seconds > _DELAYED_ACK_SECONDS:
            for end in (self.client, self.server):
                if end.owes_ack:
                    self.emit(end, ACK)
        self.time += seconds
        return self

    def send(self, sender: End, data: bytes) -> Self:
        """Data in segments, a window at a time, with every second segment acknowledged."""
        receiver, size = self._peer(sender), self.segment_bytes
        for index, offset in enumerate(range(0, len(data), size), start=1):
            last = offset + size >= len(data)
            flags, payload = ACK | PSH * last, data[offset : offset + size]
            self.emit(sender, flags, payload)
            if self._loss and self.dice.chance(self._loss):
                self.time += _RETRANSMIT_SECONDS
                self.emit(sender, flags, payload, again=True)
            if index % 2 == 0 and not last:
                before = self.time
                self.emit(receiver, ACK)
                if index % _INITIAL_WINDOW_SEGMENTS:  # the sender does not wait for this one
                    self.time, self._last_sender = before, sender
        return self

    def ask(self, data: bytes) -> Self:
        return self.send(self.client, data)

    def answer(self, data: bytes, after: float = 0.0) -> Self:
        return self.wait(after).send(self.server, data)

    def keep_alive(self) -> Self:
        self.client.sequence -= 1
        self.emit(self.client, ACK, b"" if self.client.host.unix else b"\0")
        self.client.sequence += self.client.host.unix
        self.emit(self.server, ACK)
        return self

    def close(self, by_server: bool = False) -> None:
        first, second = (self.server, self.client) if by_server else (self.client, self.server)
        self.emit(first, FIN | ACK)
        if self.dice.chance(0.3):
            self.emit(second, ACK)
        self.emit(second, FIN | ACK)
        self.emit(first, ACK)

    def reset(self, by_server: bool = False) -> None:
        self.emit(self.server if by_server else self.client, RST | ACK)

    def end(self) -> None:
        """Any of the ways in which ordinary connections end."""
        finish = self.reset if self.dice.chance(0.12) else self.close
        finish(by_server=self.dice.chance(0.3))
