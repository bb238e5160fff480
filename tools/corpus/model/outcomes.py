"""What the sensor, and its peers, make of one labelled capture."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

import numpy as np

from agent.alerting.incidents.reports import Report
from agent.alerting.incidents.tracker import Tracker
from agent.datasets import Dataset
from agent.policy import Policy
from agent.statistics import Statistics
from featurize.schema import SECOND
from featurize.windows.decaying import LOOKAHEAD
from models.classes import NORMAL
from models.verdicts import Verdicts
from tools.corpus.model.peers import PEERS

_MANY_SOURCES = 8


@dataclass
class Attack:
    label: int
    sources: set[Hashable]
    victims: set[Hashable]
    starts: np.ndarray
    """Of its connections, in order."""
    passed: int = 0
    lines: int = 0
    named_at: dict[str, int] = field(default_factory=dict)
    """By detector, the time of its first alert."""

    def tries_until(self, detector: str) -> int:
        return int(self.starts.searchsorted(self.named_at[detector], "right"))

    def seconds_until(self, detector: str) -> float:
        return float(self.named_at[detector] - self.starts[0]) / SECOND


@dataclass
class Outcome:
    group: str
    ordinary: int
    false_alarms: int
    expected_false_alarms: float
    expected_misses: float
    attacks: list[Attack]
    false_incidents: Counter[str] = field(default_factory=Counter)
    """By detector."""
    victim_blamed: bool = False


OURS = "ids-agent"


def outcome_of(dataset: Dataset, policy: Policy, with_peers: bool = False) -> Outcome:
    snapshots, tracker = dataset.rows, Tracker()
    scores = Verdicts(policy.model, policy.costs).score(snapshots)
    last_clock = int(snapshots["snapshot_clock"][-1])
    reports = [
        *tracker.observe(snapshots, scores, policy),
        *tracker.advance(last_clock),
        *tracker.finish(last_clock),
    ]
    statistics = Statistics(lambda: tracker.hindsight_misses)
    statistics.add_records(snapshots, scores)

    in_order = dataset.record_rows[np.argsort(snapshots["start"][dataset.record_rows], kind="stable")]
    records, classes, flagged = (
        snapshots.take(in_order),
        dataset.classes[in_order],
        scores.verdicts[in_order] != NORMAL,
    )
    outcome = Outcome(
        group=dataset.group,
        ordinary=int((classes == NORMAL).sum()),
        false_alarms=int((flagged & (classes == NORMAL)).sum()),
        expected_false_alarms=statistics.expected_false_alarms,
        expected_misses=statistics.expected_misses,
        attacks=[
            _attack(records, classes == label, flagged, label)
            for label in np.unique(classes[classes > NORMAL])
        ],
    )
    _credit_reports(outcome, reports, dict(zip(records["flow_id"].tolist(), classes.tolist(), strict=True)))
    if with_peers:
        _credit_peers(outcome, records.compress(classes >= NORMAL))
    return outcome


def _attack(records: np.ndarray, chosen: np.ndarray, flagged: np.ndarray, label: int) -> Attack:
    turned, source, dest = (records[name][chosen] for name in ("unsolicited", "src_ip", "dest_ip"))
    sources, victims = (set(np.where(turned, *ends).tolist()) for ends in ((dest, source), (source, dest)))
    return Attack(label, sources, victims, records["start"][chosen], int((chosen & ~flagged).sum()))


def _credit_reports(outcome: Outcome, reports: list[tuple[int, Report]], labels: dict[int, int]) -> None:
    for clock, report in reports:
        example = report.example[0]
        source, dest = example["src_ip"].item(), example["dest_ip"].item()
        about_source = report.scope == "source"
        related = [
            attack
            for attack in outcome.attacks
            if (source in attack.sources if about_source else dest in attack.victims)
        ]
        if not related and labels[example["flow_id"]] == NORMAL:
            outcome.false_incidents[OURS] += report.state == "new"
            outcome.victim_blamed |= about_source and any(source in each.victims for each in outcome.attacks)
        for attack in related:
            if attack.label == report.attack:
                attack.lines += 1
                if not about_source or len(attack.sources) < _MANY_SOURCES:
                    time = example["snapshot_time"] + clock - example["snapshot_clock"] + LOOKAHEAD
                    attack.named_at.setdefault(OURS, int(time))


def _credit_peers(outcome: Outcome, records: np.ndarray) -> None:
    for name, peer in PEERS.items():
        for source, label, time in peer(records):
            related = [attack for attack in outcome.attacks if source in attack.sources]
            outcome.false_incidents[name] += not related
            for attack in related:
                if attack.label == label:
                    attack.named_at.setdefault(name, time)
