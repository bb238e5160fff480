"""The incidents that a sensor would open on labelled data, set against the labels."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from agent.alerting.incidents.reports import Report
from agent.alerting.networks import address_text
from agent.alerting.wording import headline
from agent.datasets import Dataset
from agent.evaluation.replay import NEEDED_COLUMNS, Replay, ReplayedIncident
from agent.labels.matching import address_keys, as_acted
from agent.policy import Policy
from featurize.schema import SECOND
from models.classes import CLASSES, NORMAL
from models.evaluation.incidents import Attack, FalseIncident, IncidentCounts
from models.tables.addresses import address_number

_MANY = 5  # sources that share an attack, or hosts that share its weight
_LEADING_SHARE = 0.25  # a source with this much of a class's connections is an attacker in its own right


class _Alert(NamedTuple):
    report: Report
    time: int


def count_incidents(policy: Policy, dataset: Dataset) -> IncidentCounts | None:
    """None if the rows have no addresses or times. From records, times to the first alert are estimates."""
    if not NEEDED_COLUMNS.issubset(dataset.columns):
        return None
    rows, classes = dataset.rows, dataset.classes
    actors, targets = as_acted(rows)
    attacks = np.full(len(rows), -1)
    subjects = list(_find_attacks(dataset, actors, targets, attacks))
    alerts: dict[int, list[_Alert]] = {}
    false_incidents = []
    incidents = [each for each in _replay(policy, dataset) if not each.reports[0].suppressed]
    by_actor, by_target = _Index(actors), _Index(targets)
    for incident in incidents:
        accused = [_accused(report, dataset, by_actor, by_target) for report in incident.reports]
        for report, clock, chosen in zip(incident.reports, incident.clocks, accused, strict=True):
            time = clock + int(report.example["snapshot_time"][0] - report.example["snapshot_clock"][0])
            for attack in _named_by(report, attacks[chosen], classes[chosen]):
                alerts.setdefault(attack, []).append(_Alert(report, time))
        if np.concatenate([classes[chosen] for chosen in accused]).max(initial=-1) == NORMAL:
            last = incident.reports[-1]
            false_incidents.append(FalseIncident(dataset.name, CLASSES[last.attack], headline(last)))
    by_attack = _Index(attacks[dataset.record_rows])
    return IncidentCounts(
        len(incidents),
        [
            _describe(dataset, subject, dataset.record_rows[by_attack[number]], alerts.get(number, []))
            for number, subject in enumerate(subjects)
        ],
        false_incidents,
    )


class _Index:
    """The positions at which each value stands."""

    def __init__(self, values: np.ndarray) -> None:
        self._order = values.argsort(kind="stable")
        self._sorted = values[self._order]

    def __getitem__(self, value: bytes | int) -> np.ndarray:
        return self.between(value, value)

    def between(self, first: bytes | int, last: bytes | int) -> np.ndarray:
        return self._order[self._sorted.searchsorted(first) : self._sorted.searchsorted(last, "right")]


def _replay(policy: Policy, dataset: Dataset) -> list[ReplayedIncident]:
    replay = Replay(policy)
    (replay.feed_snapshots if dataset.is_capture else replay.feed_records)(dataset.rows)
    return replay.finish()


def _find_attacks(
    dataset: Dataset, actors: np.ndarray, targets: np.ndarray, attacks: np.ndarray
) -> Iterator[str]:
    """Yields who makes each attack, and writes its number in `attacks` at each of its rows."""
    record_classes, count = dataset.classes[dataset.record_rows], 0
    for label in np.unique(record_classes[record_classes > NORMAL]):
        rows = dataset.record_rows[record_classes == label]
        sources, by_source, sizes = np.unique(actors[rows], return_inverse=True, return_counts=True)
        alone = (sizes >= _LEADING_SHARE * len(rows)) | (len(sources) < _MANY)
        shared = rows[~alone[by_source]]
        hosts, by_host = np.unique(targets[shared], return_inverse=True)
        victims = [_text(host) for host in hosts] if len(hosts) < _MANY else [f"{len(hosts):,} hosts"]
        attacks[rows] = count + (np.cumsum(alone) - 1)[by_source]
        attacks[shared] = count + alone.sum() + (by_host if len(hosts) < _MANY else 0)
        yield from (f"from {_text(source)}" for source in sources[alone])
        yield from (f"from many sources against {victim}" for victim in victims)
        count += alone.sum() + len(victims)
    attacks[:] = attacks[dataset.record_rows][dataset.connections]


def _text(key: bytes) -> str:
    return address_text(*divmod(int.from_bytes(key.ljust(16, b"\0")), 1 << 64))


def _accused(report: Report, dataset: Dataset, by_actor: _Index, by_target: _Index) -> np.ndarray:
    """The rows of the source or victim that a report is about, within its time."""
    example = report.example
    if report.scope == "victim" and report.hosts.total == 1:
        rows = by_target[address_keys(example["dest_ip"])[0]]
    elif report.scope == "victim" and report.network:
        rows = by_target.between(*(address_number(report.network[end]).to_bytes(16) for end in (0, -1)))
    else:
        rows = by_actor[address_keys(example["src_ip"])[0]]
    starts, ends = dataset.rows["start"][rows], dataset.rows["end"][rows]
    return rows[(starts <= report.end) & (ends >= report.start)]


def _named_by(report: Report, attacks: np.ndarray, classes: np.ndarray) -> list[int]:
    """Among the accused rows, the attacks of the report's class; failing those, the largest."""
    if (own := classes == report.attack).any():
        return np.unique(attacks[own]).tolist()
    others = attacks[classes > NORMAL]
    return [int(np.bincount(others).argmax())] if len(others) else []


def _describe(dataset: Dataset, subject: str, rows: np.ndarray, alerts: list[_Alert]) -> Attack:
    """An alert of another class names the attack too, but the first of its own class is preferred."""
    label, starts = int(dataset.classes[rows[0]]), dataset.rows["start"][rows]
    attack = Attack(dataset.name, CLASSES[label], subject, len(rows))
    if not alerts:
        return attack
    report, time = min(alerts, key=lambda alert: (alert.report.attack != label, alert.time))
    return attack._replace(
        named_as=CLASSES[report.attack],
        tries=int((starts <= time).sum()),
        seconds=round((time - int(starts.min())) / SECOND, 3),
    )
