"""Further examples that follow from the corpus's own: the same traffic, but more or less of it.

They teach the SVM which way is worse, and count for nothing in the calibration.
"""

from collections.abc import Sequence

import numpy as np

from featurize.windows.declarations import WINDOWS
from models.classes import NORMAL, PROBE
from models.training.examples import Examples, join_examples

_COUNTS = (
    *(window.name for window in WINDOWS if not window.background and window.unit != "percent"),
    *("peak_repeats", "login_attempts", "login_guesses", "trickles"),
)
_VOLUMES = ("peak_packets", "peak_replies", "early_src_bytes", "early_dst_bytes", "early_packets")
_FEW = 2  # so many are the connection itself and perhaps a retry, at any pace

_HEAVIER_ATTACK, _LIGHTER_OR_HEAVIER, _BUSIER_LINK, _LARGER_TRANSFER = (1.3, 30), (0.3, 1.7), (1, 12), (1, 90)
_NO_FREQUENCY = 1e-9


def with_variants(examples: Examples, shows_replies_only: np.ndarray) -> Examples:
    random, rows = np.random.default_rng(0), examples.rows
    ordinary, half = examples.classes == NORMAL, random.random(len(rows)) < 0.5
    counted = np.max([rows[name] for name in _COUNTS], axis=0) > 2 * _FEW
    transfers = (rows["peak_packets"] > 15) & (rows["peak_repeats"] <= 2 * _FEW)

    def variants(
        chosen: np.ndarray, names: Sequence[str], factors: tuple[float, float], weight: float
    ) -> Examples:
        some = examples.take(chosen).scaled(weight, _NO_FREQUENCY)
        factor = np.exp(random.uniform(*np.log(factors), len(some.rows)))
        for name in names:
            values = some.rows[name]
            some.rows[name] = np.where(
                values > _FEW, np.minimum(_FEW + (values - _FEW) * factor + 0.5, 65_535), values
            )
        return some

    is_scan = examples.classes == PROBE
    counts = (*_COUNTS, "src_target_age")
    return join_examples(
        [
            examples,
            variants(
                is_scan & counted, _COUNTS, _HEAVIER_ATTACK, 0.3
            ),  # a longer scan moves on to new targets
            variants(~ordinary & ~is_scan & counted, counts, _HEAVIER_ATTACK, 0.3),
            variants(ordinary & counted & half, counts, _LIGHTER_OR_HEAVIER, 0.6),
            variants(shows_replies_only & (rows["tap_one_way_percent_1h"] > 30), counts, _BUSIER_LINK, 1),
            variants(ordinary & transfers & half, _VOLUMES, _LARGER_TRANSFER, 0.3),
        ]
    )
