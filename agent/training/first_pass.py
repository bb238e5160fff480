"""The one reading of a site's sources: the default model judges them, and a part is set aside for testing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from agent.alerting.incidents.reports import Report
from agent.alerting.incidents.thresholds import SUSPICIOUS
from agent.alerting.suppression import Suppressions
from agent.cli.setting_values import Suppression
from agent.datasets import Source
from agent.datasets.dataset import FlowFingerprint
from agent.datasets.streaming import LabelledRecords, SourceStreams
from agent.evaluation.replay import NEEDED_COLUMNS, Replay
from agent.labels.matching import microseconds, turned_round, unsolicited_rows
from agent.policy import Policy
from agent.training.spool import Batch, Spool, Stored
from agent.training.suspects import Dragnet
from models.classes import NORMAL, UNLABELLED

HELD_OUT_PARTS = 4
"""One part in this many is held out."""

_NEVER, _ALWAYS = np.iinfo(np.int64).max, np.iinfo(np.int64).min


@dataclass
class FirstPass:
    """What one source holds."""

    source: Source
    batches: list[Stored | Batch] = field(default_factory=list)
    incidents: list[Report] = field(default_factory=list)
    fingerprint: str = ""
    connections: int = 0
    labelled: int = 0
    attacks: int = 0
    false_alarms: int = 0
    vouched_false_alarms: int = 0
    held_out_from: int = _NEVER
    """Connections that start from this microsecond on are held out."""
    is_held_out_by_group: bool = False

    def count(self, batch: Batch) -> None:
        classes = batch.classes
        false_alarms = (classes == NORMAL) & (batch.verdicts != NORMAL)
        self.connections += len(classes)
        self.labelled += int((classes != UNLABELLED).sum())
        self.attacks += int((classes > NORMAL).sum())
        self.false_alarms += int(false_alarms.sum())
        self.vouched_false_alarms += int((false_alarms & ~batch.presumed).sum())

    def replay(self, spool: Spool) -> Iterator[tuple[Batch, np.ndarray]]:
        """Each batch again, and which of its records are a suspect's."""
        dragnet = Dragnet(self.incidents)
        for batch in map(spool.fetch, self.batches):
            yield batch, dragnet.implicated(batch)

    def held_out(self, batch: Batch) -> np.ndarray:
        return microseconds(batch.records["start"]) >= self.held_out_from


def run_first_pass(
    streams: SourceStreams, policy: Policy, trust: Sequence[Suppression], spool: Spool
) -> list[FirstPass]:
    first_passes = []
    for source, batches in streams:
        records = streams.records.get(source)
        can_screen = records is None or NEEDED_COLUMNS.issubset(records.columns)
        first_pass = _first_pass(source, batches, policy, Suppressions(trust), spool, can_screen)
        if records:
            first_pass.fingerprint = records.fingerprint
        first_passes.append(first_pass)
    _hold_out_groups(first_passes)
    return first_passes


def _first_pass(
    source: Source,
    batches: Iterator[LabelledRecords],
    policy: Policy,
    trust: Suppressions,
    spool: Spool,
    can_screen: bool,
) -> FirstPass:
    first_pass, replay, fingerprint = FirstPass(source), Replay(policy), FlowFingerprint()
    starts = [np.zeros(0, np.int64)]
    for records, classes, specific in batches:
        probabilities = policy.model.probabilities(records)
        verdicts, is_normal = policy.model.decide(probabilities, policy.costs), classes == NORMAL
        trusted = is_normal & _are_trusted(trust, records, probabilities)
        batch = Batch(records, classes, verdicts, is_normal & ~trusted & ~specific & can_screen, trusted)
        replay.feed_records(records.compress(batch.presumed & (probabilities[:, NORMAL] <= 1 - SUSPICIOUS)))
        fingerprint.add(records["flow_id"])
        first_pass.count(batch)
        first_pass.batches.append(spool.store(batch))
        starts.append(_starts(batch))
    first_pass.incidents = [incident.reports[-1] for incident in replay.finish()]
    first_pass.fingerprint, in_order = str(fingerprint), np.sort(np.concatenate(starts))
    if can_screen and (held_out := len(in_order) // HELD_OUT_PARTS):
        first_pass.held_out_from = int(in_order[-held_out])
    return first_pass


def _are_trusted(trust: Suppressions, records: np.ndarray, probabilities: np.ndarray) -> np.ndarray:
    """A rule that names a class matches the records for which that is the likeliest attack."""
    attacks = (probabilities[:, 1:].argmax(axis=1) + 1).astype(np.uint8)
    trusted, rows = trust.match(records, attacks), unsolicited_rows(records)
    trusted[rows] |= trust.match(turned_round(records, rows), attacks[rows])
    return trusted


def _starts(batch: Batch) -> np.ndarray:
    """When each labelled connection began. Doubtful ones do not count, or a flood would decide the split."""
    doubtful = batch.presumed & (batch.verdicts != NORMAL)
    return microseconds(batch.records["start"][(batch.classes != UNLABELLED) & ~doubtful])


def _hold_out_groups(first_passes: Sequence[FirstPass]) -> None:
    """Where a manifest names several groups, some are held out whole and the others not at all."""
    grouped = [first_pass for first_pass in first_passes if first_pass.source.group and first_pass.labelled]
    groups = list(dict.fromkeys(first_pass.source.group for first_pass in grouped))
    if len(groups) > 1:
        held_out = set(groups[::-HELD_OUT_PARTS])
        for first_pass in grouped:
            first_pass.held_out_from = _ALWAYS if first_pass.source.group in held_out else _NEVER
            first_pass.is_held_out_by_group = True
