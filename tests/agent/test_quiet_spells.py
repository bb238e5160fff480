import time

import pytest

from agent.cli.reading import with_quiet_spells
from featurize.capture import CaptureReader
from featurize.schema import SECOND
from featurize.threads import POLLS_PER_SECOND
from tests.support.command import SCAN


def batch_at(moment):
    batch = next(iter(CaptureReader([SCAN])))
    batch.frames["time"] = moment
    return batch


def silence(seconds):
    return [None] * seconds * POLLS_PER_SECOND


def ticks(*items):
    return [item for item in with_quiet_spells(iter(items)) if isinstance(item, int)]


@pytest.mark.parametrize(("age", "patience"), [(0, 3), (86_400, 6)])
def test_time_passes_once_and_only_after_an_unbroken_silence(age, patience):
    moment = time.time_ns() - age * SECOND
    batch = batch_at(moment)
    assert ticks(*silence(60), batch, *silence(patience - 1), batch, *silence(patience - 1)) == []
    assert ticks(batch, *silence(patience)) == ticks(batch, *silence(60)) == [moment + 4 * SECOND]


@pytest.mark.parametrize(("gap", "warnings"), [(1, 1), (4, 0)])
def test_packets_from_the_time_that_was_let_pass_give_one_warning(capsys, gap, warnings):
    first, second, third = (batch_at((1000 + step * gap) * SECOND) for step in range(3))
    ticks(first, *silence(6), second, *silence(6), third)
    assert capsys.readouterr().err.count("stalled") == warnings
