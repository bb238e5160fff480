from random import Random

import pytest

from tools.fuzz.targets import TARGETS


@pytest.mark.parametrize(
    ("target", "cases"), [("packets", 10), ("clocks", 10), ("files", 300), ("models", 100), ("states", 60)]
)
def test_mutated_input_gives_a_result_or_a_clear_error(tmp_path, target, cases):
    """The targets assert their own properties."""
    assert sum(TARGETS[target](Random(seed), tmp_path) for seed in range(cases)) >= cases
