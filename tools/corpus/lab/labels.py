"""What each connection of a recording is, and which attacks the recording holds."""

from collections import defaultdict
from collections.abc import Iterator
from ipaddress import ip_address
from itertools import combinations

from tools.corpus.lab.connections import Connection
from tools.corpus.lab.hosts import LabError
from tools.corpus.lab.scenarios import Scenario

Row = tuple[str, ...]

LABEL_COLUMNS = ("class", "src_ip", "dest_ip", "dest_port", "start", "end")
_MARGIN_SECONDS = 0.001


def label_rows(scenario: Scenario, steps: list[list[Connection]]) -> Iterator[Row]:
    """The last row that matches wins. A victim's own ICMP messages stay normal."""
    first_round = scenario.steps[0].first_round
    yield "normal", "", "", "", _time(steps[0][0].start + first_round) if first_round else "", ""
    by_source: dict[bytes, dict[int, list[Connection]]] = defaultdict(lambda: defaultdict(list))
    for number, connections in enumerate(steps):
        for connection in connections:
            by_source[connection.ends.client][number].append(connection)
    for source, by_step in by_source.items():
        address = str(ip_address(source))
        parts = [(scenario.steps[number].kind, connections) for number, connections in by_step.items()]
        kinds = {kind for kind, _ in parts}
        if len(kinds) > 1:
            yield from _rows_by_time_and_port(address, parts)
        elif kinds != {"normal"}:
            connections = [each for _, own in parts for each in own]
            yield from _at_either_end(kinds.pop(), address, connections, "", "")


def attack_rows(scenario: Scenario, steps: list[list[Connection]], capture: str) -> Iterator[Row]:
    for step, connections in zip(scenario.steps, steps, strict=True):
        if step.kind == "normal":
            continue
        sources = {str(ip_address(each.ends.client)) for each in connections}
        victims = {str(ip_address(each.ends.server)) for each in connections}
        attacker = sources.pop() if len(sources) == 1 and not step.reflected else ""
        victim = victims.pop() if len(victims) == 1 else str(scenario.server_network)
        edits = [f"{key} {value}" for key in ("rounds", "every", "sources") if (value := getattr(step, key))]
        parameters = "; ".join([" ".join(step.command.split()), *edits, *["reflected"] * step.reflected])
        times = map(_time, _span(connections))
        yield capture, step.kind, attacker, victim, *times, parameters, "", scenario.group


def _rows_by_time_and_port(address: str, parts: list[tuple[str, list[Connection]]]) -> Iterator[Row]:
    """For a source of several classes. Where they overlap in time, the servers' ports tell them apart."""
    by_port: dict[int | None, list[tuple[str, float, float]]] = defaultdict(list)
    for kind, connections in parts:
        yield from _at_either_end(
            kind, address, connections, *map(_time, _span(connections, _MARGIN_SECONDS))
        )
        ports = defaultdict(list)
        for connection in connections:
            ports[connection.ends.server_port].append(connection)
        for port, alike in ports.items():
            by_port[port].append((kind, *_span(alike, _MARGIN_SECONDS)))
    # Without a port a row matches every connection of its time, so those rows come first.
    for port, spans in sorted(by_port.items(), key=lambda item: item[0] is not None):
        for (kind, start, end), (other, other_start, other_end) in combinations(spans, 2):
            if kind != other and start <= other_end and other_start <= end:
                raise LabError(f"no label can tell {kind} from {other} on port {port}")
        for kind, start, end in spans:
            yield kind, address, "", "" if port is None else str(port), _time(start), _time(end)


def _at_either_end(
    kind: str, address: str, connections: list[Connection], start: str, end: str
) -> Iterator[Row]:
    yield kind, address, "", "", start, end
    for port in sorted({each.ends.client_port for each in connections if each.may_pass_for_a_reply}):
        yield kind, "", address, str(port), start, end


def _span(connections: list[Connection], margin: float = 0) -> tuple[float, float]:
    return min(each.start for each in connections) - margin, max(each.end for each in connections) + margin


def _time(seconds: float) -> str:
    return f"{seconds:.6f}"
