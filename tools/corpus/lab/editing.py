"""Moves recorded connections in time and between addresses, so that two hosts can play hours and crowds."""

import random
from bisect import bisect_right
from collections.abc import Iterator
from ipaddress import ip_address
from itertools import groupby, islice

from featurize.packets import ICMPV6, TCP, UDP
from tools.corpus.lab.connections import (
    ETHERNET_BYTES,
    MAC_BYTES,
    Connection,
    Ends,
    Frame,
    quoted_at,
    read_header,
    sort_into_connections,
)
from tools.corpus.lab.hosts import TARGET, LabError
from tools.corpus.lab.scenarios import Scenario, Step

Turn = list[Connection]

_MOST_SUBNETS = 60  # for one step, of the 255 that IPv4 has to spare
_IPV4_BYTES = 4
_SOURCE_AT = {4: 12, 16: 8}  # by the length of an address
_IPV4_CHECKSUM_AT, _ICMP_CHECKSUM_AT = 10, 2
_CHECKSUM_AT = {TCP: 16, UDP: 6, ICMPV6: _ICMP_CHECKSUM_AT}  # those that cover the addresses


def edit(
    scenario: Scenario, frames: list[Frame], marks: list[list[float]]
) -> tuple[list[list[Connection]], list[Connection]]:
    """The connections of each step, and the bystander's. `marks` has the start of each step's rounds."""
    connections = sort_into_connections(frames, [mark for rounds in marks for mark in rounds])
    bystander = ip_address(scenario.bystander).packed
    honest = [each for each in connections if each.ends.client == bystander]
    steps: list[list[Connection]] = [[] for _ in marks]
    later_starts = [rounds[0] for rounds in marks[1:]]
    for connection in connections:
        if connection.ends.client != bystander:
            steps[bisect_right(later_starts, connection.start)].append(connection)
    if not all(steps):
        raise LabError(f"step {steps.index([]) + 1} sent nothing")

    first, recorded_end = connections[0].start, connections[-1].start
    dice, taken = scenario.dice("editing"), {scenario.client_network[0].packed[:-1]}
    shift, step_start = 0.0, first
    for step, own, rounds in zip(scenario.steps, steps, marks, strict=True):
        turns = _turns(step, own, rounds)
        step_start = own[0].start + shift if step.after is None else step_start + step.after
        shift = _retime(step, turns, step_start, dice)
        if step.sources:
            addresses = _new_addresses(scenario, step, taken, dice)
            for number, turn in enumerate(turns):
                source = addresses[number] if number < len(addresses) else dice.choice(addresses)
                for connection in turn:
                    if step.reflected:
                        _reflect(connection, source, scenario.server_network[TARGET].packed)
                    else:
                        _readdress(connection, source, connection.ends.server)
            own[:] = [connection for connection in own if connection.frames]
            if not own:
                raise LabError("the server gave no answer to reflect")

    edited_end = max(connection.start for step in steps for connection in step)
    if edited_end > recorded_end > first:
        for connection in honest:
            _move(
                connection, (connection.start - first) * (edited_end - recorded_end) / (recorded_end - first)
            )
    return steps, honest


def _turns(step: Step, connections: list[Connection], rounds: list[float]) -> list[Turn]:
    if not step.rounds:
        return [[connection] for connection in connections]
    return [list(turn) for _, turn in groupby(connections, lambda each: bisect_right(rounds, each.start))]


def _retime(step: Step, turns: list[Turn], start: float, dice: random.Random) -> float:
    """Returns how far the last turn moved."""
    shift = start - turns[0][0].start
    for turn in turns:
        if step.every is not None:
            shift = start - turn[0].start
            start += step.every * dice.uniform(1 - step.jitter, 1 + step.jitter)
        for connection in turn:
            _move(connection, shift)
    return shift


def _move(connection: Connection, seconds: float) -> None:
    for frame in connection.frames:
        frame.time += seconds


def _new_addresses(scenario: Scenario, step: Step, taken: set[bytes], dice: random.Random) -> list[bytes]:
    """Test addresses in subnets that no other step uses. `taken` holds addresses less their last byte."""

    def free_subnets() -> Iterator[bytes]:
        model = scenario.client_network[0].packed
        while True:
            if scenario.ipv6:
                subnet = model[:4] + dice.randbytes(4) + model[8:-1]
            else:
                subnet = model[:2] + dice.randbytes(1)
            if subnet not in taken:
                taken.add(subnet)
                yield subnet

    subnets = list(islice(free_subnets(), 1 if step.one_subnet else min(step.sources, _MOST_SUBNETS)))
    return dice.sample([subnet + bytes([host]) for subnet in subnets for host in range(1, 255)], step.sources)


def _reflect(connection: Connection, reflector: bytes, victim: bytes) -> None:
    connection.frames = [frame for frame in connection.frames if frame.is_from_server]
    _readdress(connection, victim, reflector)
    for frame in connection.frames:
        frame.data[: 2 * MAC_BYTES] = frame.data[MAC_BYTES : 2 * MAC_BYTES] + frame.data[:MAC_BYTES]
    ends = connection.ends
    connection.ends = Ends(reflector, victim, ends.protocol, ends.server_port or 0, ends.client_port)


def _readdress(connection: Connection, client: bytes, server: bytes) -> None:
    new = {connection.ends.client: client, connection.ends.server: server}
    for frame in connection.frames:
        header = read_header(frame.data, ETHERNET_BYTES)
        if at := quoted_at(frame, header):
            quoted = slice(at, len(frame.data) & ~1)
            before = frame.data[quoted]
            _replace_addresses(frame.data, at, new)
            _mend_checksum(frame.data, header.payload_at + _ICMP_CHECKSUM_AT, before, frame.data[quoted])
        _replace_addresses(frame.data, ETHERNET_BYTES, new)
    connection.ends = connection.ends._replace(client=client, server=server)


def _replace_addresses(data: bytearray, at: int, new: dict[bytes, bytes]) -> None:
    header = read_header(data, at)
    before = header.src + header.dest
    after = new.get(header.src, header.src) + new.get(header.dest, header.dest)
    source_at = at + _SOURCE_AT[len(header.src)]
    data[source_at : source_at + len(after)] = after
    checksums = [at + _IPV4_CHECKSUM_AT] if len(header.src) == _IPV4_BYTES else []
    if header.protocol in _CHECKSUM_AT and not header.is_later_fragment:
        checksums.append(header.payload_at + _CHECKSUM_AT[header.protocol])
    for place in checksums:
        _mend_checksum(data, place, before, after)


def _mend_checksum(data: bytearray, at: int, before: bytes | bytearray, after: bytes | bytearray) -> None:
    """As in RFC 1624. A one's complement sum of words is the whole number modulo 65,535."""
    if len(old := data[at : at + 2]) == 2:
        checksum = (int.from_bytes(old) + int.from_bytes(before) - int.from_bytes(after)) % 0xFFFF
        data[at : at + 2] = checksum.to_bytes(2)
