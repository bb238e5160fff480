"""The one reading of a site's sources: the default model judges them, and a part is set aside for testing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from agent.alerting.incidents.reports import Report
from agent.alerting.suppression import Suppressions
from agent.cli.setting_values import Suppression
from agent.datasets import Source
from agent.datasets.dataset import FlowFingerprint
from agent.datasets.streaming import LabelledSnapshots, SourceStreams
from agent.policy import Policy
from agent.training.spool import Batch, Spool, Stored
from agent.training.suspects import Dragnet, Suspects
from models.classes import NORMAL, UNLABELLED
from models.verdicts import Verdicts

HELD_OUT_PARTS = 4
"""One part in this many is held out."""

_NEVER, _ALWAYS = np.iinfo(np.int64).max, np.iinfo(np.int64).min
_NEEDED_FOR_INCIDENTS = {"src_ip", "dest_ip", "start", "end"}


@dataclass
class FirstPass:
    """What one source holds."""

    source: Source
    batches: list[Stored] = field(default_factory=list)
    incidents: list[Report] = field(default_factory=list)
    fingerprint: str = ""
    connections: int = 0
    labelled: int = 0
    attacks: int = 0
    false_alarms: int = 0
    vouched_false_alarms: int = 0
    held_out_from: int = _NEVER
    """On the clock of the connections' starts, so that all snapshots of a connection fall on one side."""
    is_held_out_by_group: bool = False

    def count(self, batch: Batch) -> None:
        final = batch.snapshots["final"]
        classes = batch.classes[final]
        false_alarms = (classes == NORMAL) & (batch.verdicts[final] != NORMAL)
        self.connections += len(classes)
        self.labelled += int((classes != UNLABELLED).sum())
        self.attacks += int((classes > NORMAL).sum())
        self.false_alarms += int(false_alarms.sum())
        self.vouched_false_alarms += int((false_alarms & ~batch.presumed[final]).sum())

    def replay(self, spool: Spool) -> Iterator[tuple[Batch, np.ndarray]]:
        """Each batch again, and which of its snapshots are a suspect's."""
        dragnet = Dragnet(self.incidents)
        for batch in map(spool.fetch, self.batches):
            yield batch, dragnet.implicated(batch)

    def held_out(self, batch: Batch) -> np.ndarray:
        return batch.snapshots["start_clock"] >= self.held_out_from


def run_first_pass(
    streams: SourceStreams, policy: Policy, trust: Sequence[Suppression], spool: Spool
) -> list[FirstPass]:
    first_passes = []
    for source, batches in streams:
        records = streams.records.get(source)
        can_screen = records is None or _NEEDED_FOR_INCIDENTS.issubset(records.columns)
        first_pass = _first_pass(source, batches, policy, trust if can_screen else [Suppression()], spool)
        if records:
            first_pass.fingerprint = records.fingerprint
        first_passes.append(first_pass)
    _hold_out_groups(first_passes)
    return first_passes


def _first_pass(
    source: Source,
    batches: Iterator[LabelledSnapshots],
    policy: Policy,
    trust: Sequence[Suppression],
    spool: Spool,
) -> FirstPass:
    first_pass, suspects, fingerprint = FirstPass(source), Suspects(policy), FlowFingerprint()
    verdicts = Verdicts(policy.model, policy.costs)
    trusted, start_counts = Suppressions(trust), []
    for snapshots, classes, specific in batches:
        scores = verdicts.score(snapshots)
        vouched = specific | trusted.match(snapshots, scores.verdicts)
        batch = Batch(snapshots, classes, scores.verdicts, (classes == NORMAL) & ~vouched)
        suspects.observe(batch, scores)
        fingerprint.add(snapshots["flow_id"][snapshots["final"]])
        first_pass.count(batch)
        first_pass.batches.append(spool.store(batch))
        start_counts.append(len(_starts(batch)))
    first_pass.incidents, first_pass.fingerprint = suspects.finish(), str(fingerprint)
    if held_out := sum(start_counts) // HELD_OUT_PARTS:
        from_the_end = np.cumsum(start_counts[::-1])
        back = int(from_the_end.searchsorted(held_out))
        starts = np.sort(_starts(spool.fetch(first_pass.batches[-1 - back])))
        first_pass.held_out_from = int(starts[from_the_end[back] - held_out])
    return first_pass


def _starts(batch: Batch) -> np.ndarray:
    """When each labelled connection began. Doubtful ones do not count, or a flood would decide the split."""
    doubtful = batch.presumed & (batch.verdicts != NORMAL)
    return batch.snapshots["start_clock"][
        batch.snapshots["first"] & (batch.classes != UNLABELLED) & ~doubtful
    ]


def _hold_out_groups(first_passes: Sequence[FirstPass]) -> None:
    """Where a manifest names several groups, some are held out whole and the others not at all."""
    grouped = [first_pass for first_pass in first_passes if first_pass.source.group and first_pass.labelled]
    groups = list(dict.fromkeys(first_pass.source.group for first_pass in grouped))
    if len(groups) > 1:
        held_out = set(groups[::-HELD_OUT_PARTS])
        for first_pass in grouped:
            first_pass.held_out_from = _ALWAYS if first_pass.source.group in held_out else _NEVER
            first_pass.is_held_out_by_group = True
