"""Further examples that follow from the corpus's own: the same traffic, but more or less of it.

They teach the SVM which way is worse, and count for nothing in the calibration.
"""

from collections.abc import Sequence

import numpy as np

from featurize.schema import HARMFUL_COUNTS
from models.classes import DOS, NORMAL, PROBE
from models.training.examples import Examples, join_examples

_VICTIMS_COUNTS = tuple(name for name in HARMFUL_COUNTS if name.startswith(("dest_", "net_")))
_VOLUMES = ("peak_packets", "peak_replies", "early_src_bytes", "early_dst_bytes", "early_packets")
_FEW = 2  # so many are the connection itself and perhaps a retry, at any pace

_HEAVIER_ATTACK, _LIGHTER_OR_HEAVIER, _BUSIER_LINK, _LARGER_TRANSFER = (1.3, 30), (0.3, 1.4), (1, 12), (1, 90)
_MORE_SOURCES = (2, 500)
_NO_FREQUENCY = 1e-9
_LIMIT = np.iinfo(np.uint16).max


def with_variants(examples: Examples, shows_replies_only: np.ndarray) -> Examples:
    random, rows = np.random.default_rng(0), examples.rows
    ordinary, half = examples.classes == NORMAL, random.random(len(rows)) < 0.5
    counted = np.max([rows[name] for name in HARMFUL_COUNTS], axis=0) > 2 * _FEW
    transfers = (rows["peak_packets"] > 15) & (rows["peak_repeats"] <= 2 * _FEW)

    def variants(
        chosen: np.ndarray, names: Sequence[str], factors: tuple[float, float], weight: float
    ) -> Examples:
        some = examples.take(chosen).scaled(weight, _NO_FREQUENCY)
        factor = np.exp(random.uniform(np.log(factors[0]), np.log(factors[1]), len(some.rows)))
        for name in names:
            values = some.rows[name]
            some.rows[name] = np.where(
                values > _FEW, np.minimum(_FEW + (values - _FEW) * factor + 0.5, _LIMIT), values
            )
        return some

    requests = (rows["src_connections_2s"] > 2 * _FEW) & (rows["src_new_refusals_1m"] > 2 * _FEW)
    is_shared_flood = (examples.classes == DOS) & (rows["dest_subnet_failed_sources_1h"] > 4 * _FEW)
    is_scan = examples.classes == PROBE
    counts = (*HARMFUL_COUNTS, "src_target_age")
    return join_examples(
        [
            examples,
            variants(
                is_scan & counted, HARMFUL_COUNTS, _HEAVIER_ATTACK, 0.3
            ),  # a longer scan moves on to new targets
            variants(~ordinary & ~is_scan & counted, counts, _HEAVIER_ATTACK, 0.3),
            variants(is_shared_flood, _VICTIMS_COUNTS, _MORE_SOURCES, 0.6),
            variants(ordinary & counted & half, counts, _LIGHTER_OR_HEAVIER, 0.6),
            variants(shows_replies_only & (rows["tap_one_way_percent_1h"] > 30), counts, _BUSIER_LINK, 1),
            variants(ordinary & transfers & half, _VOLUMES, _LARGER_TRANSFER, 0.3),
            _in_one_connection(examples.take(requests & (half | ~ordinary))).scaled(0.4, _NO_FREQUENCY),
        ]
    )


def _in_one_connection(examples: Examples) -> Examples:
    """The same requests, sent from one UDP port or over one connection that is kept alive."""
    rows = examples.rows
    for name in _VOLUMES:
        rows[name] = np.minimum(rows[name] * rows["src_connections_2s"].astype(float), _LIMIT)
    rows["src_connections_2s"] = rows["src_connections_1m"] = 1
    rows["src_open"], rows["src_target_age"] = np.minimum(rows["src_open"], 1), 0
    return examples
