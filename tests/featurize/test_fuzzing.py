from random import Random

import pytest

from tools.fuzz.targets import TARGETS, cut_at_every_length
from tools.fuzz.traffic import other_protocols


@pytest.mark.parametrize(
    ("target", "cases"),
    [("packets", 10), ("cuts", 10), ("clocks", 10), ("files", 300), ("models", 100), ("states", 60)],
)
def test_mutated_input_gives_a_result_or_a_clear_error(tmp_path, target, cases):
    """The targets assert their own properties."""
    assert sum(TARGETS[target](Random(seed), tmp_path) for seed in range(cases)) >= cases


def test_icmp_errors_of_both_versions_may_be_cut_anywhere():
    assert cut_at_every_length(other_protocols()) > 100 * len(other_protocols())
