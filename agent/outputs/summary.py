"""The closing summary, which accounts for every packet."""

from collections import Counter
from dataclasses import dataclass, field, fields

import numpy as np

from agent.cli.messages import counted
from featurize.flow_meter import FlowMeter
from models.classes import ATTACKS, CLASSES, NORMAL

MOSTLY_ONE_WAY, _FEWEST_STREAMS, FEWEST_WITHOUT_REPLY = 0.5, 3, 20


@dataclass(frozen=True)
class Totals:
    """The counts of a run. Those of several runs can be added."""

    packets: int = 0
    packets_in_connections: int = 0
    skipped: Counter[str] = field(default_factory=Counter)
    dropped: int = 0
    evictions: int = 0
    forgotten: int = 0
    streams: int = 0
    one_way_streams: int = 0
    connections_without_reply: int = 0
    connections: Counter[str] = field(default_factory=Counter)
    alerts: Counter[str] = field(default_factory=Counter)
    suppressed: int = 0
    summarised: int = 0
    lost_lines: int = 0
    expected_misses: float = 0.0
    expected_false_alarms: float = 0.0
    label_files: int = 0
    confusion: np.ndarray = field(default_factory=lambda: np.zeros((len(CLASSES), len(CLASSES)), np.int64))

    @property
    def one_way_share(self) -> float:
        """Only a TCP stream proves that its other half exists. Without any, total silence is the sign."""
        if self.streams >= _FEWEST_STREAMS:
            return self.one_way_streams / self.streams
        return float(self.connections_without_reply >= FEWEST_WITHOUT_REPLY)

    def __add__(self, other: "Totals") -> "Totals":
        return Totals(*(getattr(self, each.name) + getattr(other, each.name) for each in fields(self)))


def meter_totals(meter: FlowMeter) -> Totals:
    return Totals(
        packets=meter.decoder.packets,
        packets_in_connections=meter.extractor.packets,
        skipped=Counter(meter.decoder.skipped),
        evictions=meter.extractor.evictions,
        forgotten=meter.extractor.forgotten,
        streams=meter.extractor.streams,
        one_way_streams=meter.extractor.one_way_streams,
        connections_without_reply=meter.extractor.connections_without_reply,
    )


def summary_lines(totals: Totals) -> list[str]:
    lines = packet_lines(totals)
    if connections := totals.connections.total():
        lines.append(f"{counted(connections, 'connection')}: {_breakdown(totals.connections, CLASSES)}")
        lines.append(_alert_line(totals))
        lines.append(
            f"the model expects {totals.expected_misses:,.1f} misses"
            f" and {totals.expected_false_alarms:,.1f} false alarms among these connections"
        )
        if totals.label_files:
            lines.append(_label_line(totals.confusion))
    if totals.lost_lines:
        lines.append(f"warning: {counted(totals.lost_lines, 'line')} of output could not be written")
    return lines


def packet_lines(totals: Totals) -> list[str]:
    """What became of the packets, and what was lost for lack of room."""
    lines = [_packet_line(totals)]
    if totals.dropped:
        lines.append(f"warning: {counted(totals.dropped, 'packet')} dropped before being read")
    if totals.one_way_share > MOSTLY_ONE_WAY and totals.streams < _FEWEST_STREAMS:
        lines.append(
            "warning: the traffic was seen in one direction only, "
            "so either nothing answered or the tap misses replies or requests"
        )
    elif totals.one_way_share > MOSTLY_ONE_WAY:
        lines.append(
            f"warning: {totals.one_way_share:.0%} of TCP streams were seen in one direction only, "
            "so the tap misses replies or requests; mirror both to see more"
        )
    if totals.evictions:
        evicted = counted(totals.evictions, "connection")
        lines.append(f"the table was full, so {evicted} ended early; see --max-connections")
    if totals.forgotten:
        lines.append(f"the windows were full, so they forgot {counted(totals.forgotten, 'connection')} early")
    return lines


def _packet_line(totals: Totals) -> str:
    if not totals.packets:
        return "0 packets read: the input is empty, so there are no connections"
    read, skipped = f"{counted(totals.packets, 'packet')} read", totals.skipped.total()
    reasons = _breakdown(totals.skipped, tuple(reason for reason, _ in totals.skipped.most_common()))
    if skipped == totals.packets:
        return f"{read}, but every one was skipped ({reasons}), so there are no connections"
    line = f"{read}: {totals.packets_in_connections:,} in connections, {skipped:,} skipped"
    return f"{line} ({reasons})" if skipped else line


def _alert_line(totals: Totals) -> str:
    line = counted(totals.alerts.total(), "alert")
    if totals.alerts.total():
        line += f": {_breakdown(totals.alerts, ATTACKS)}"
    if totals.suppressed:
        line += f"; {totals.suppressed:,} suppressed"
    if totals.summarised:
        line += f"; {totals.summarised:,} over the rate limit and summarised"
    return line


def _label_line(confusion: np.ndarray) -> str:
    if not confusion.any():
        return "warning: the labels match no connection"
    normal, right = int(confusion[NORMAL].sum()), int(confusion[NORMAL, NORMAL])
    attacks, missed = int(confusion.sum()) - normal, int(confusion[:, NORMAL].sum()) - right
    return (
        f"by the labels: {missed:,} missed of {counted(attacks, 'attack connection')},"
        f" {counted(normal - right, 'false alarm')} in {counted(normal, 'normal connection')}"
    )


def _breakdown(counts: Counter[str], order: tuple[str, ...]) -> str:
    return ", ".join(f"{counts[name]:,} {name}" for name in order if counts[name])
