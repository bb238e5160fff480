import numpy as np
import pytest

from featurize.schema import FLAGS, SNAPSHOT
from models.errors import DataError
from models.svm.encoding import encode
from models.svm.inputs import Linear, Log, OneOf, one_hot
from tests.support.learning import RECIPE, labelled_snapshots


def rows_with(**columns):
    rows = np.zeros(len(next(iter(columns.values()))), SNAPSHOT)
    for name, values in columns.items():
        rows[name] = values
    return rows


def test_a_range_is_mapped_onto_the_weight():
    inputs = (Linear("count", low=10, high=30, weight=2), Log("count", high=99, weight=4))
    encoded = encode(inputs, rows_with(count=[0, 9, 20, 500]))
    assert np.allclose(encoded, [[0, 0], [0, 2], [1, 2 * np.log10(21)], [2, 4]], atol=1e-6)


def test_the_logarithm_is_accurate_over_every_magnitude():
    values = np.logspace(-3, 15, 1000)
    encoded = encode((Log("duration", 1e15, np.log1p(1e15)),), rows_with(duration=values))[:, 0]
    assert np.allclose(encoded, np.log1p(values), rtol=3e-7, atol=2e-7)


def test_categories_are_found_by_name():
    rows = rows_with(flag=[FLAGS.index("S0"), FLAGS.index("SF"), 255])
    assert encode((OneOf("flag", ("REJ", "S0"), 3),), rows).tolist() == [[3], [0], [0]]
    assert encode(one_hot("flag"), rows).sum(axis=1).tolist() == [1, 1, 0]


def test_extreme_values_stay_in_range():
    rows = rows_with(duration=[np.nan, -5, np.inf], src_bytes=[0, 0, 2**64 - 1])
    encoded = encode((Log("duration", 10), Linear("src_bytes", 10)), rows)
    assert np.allclose(encoded, [[0, 0], [0, 0], [1, 1]])


@pytest.mark.parametrize("storage", ["u4", "i4", "i8", "f4", "f8", ">f8", "O"])
def test_any_layout_gives_the_same_numbers(storage):
    snapshots = labelled_snapshots()[0]
    names = [each.column for each in reversed(RECIPE.inputs)]
    packed = snapshots[names].astype(
        [(name, {"flag": "u1", "diff_srv_rate": "f4"}.get(name, storage)) for name in names]
    )
    assert np.array_equal(encode(RECIPE.inputs, packed), encode(RECIPE.inputs, snapshots))
    assert np.array_equal(encode(RECIPE.inputs, packed[::-3]), encode(RECIPE.inputs, snapshots)[::-3])


def test_missing_columns_are_named():
    with pytest.raises(DataError, match="lack columns that the model reads: land"):
        encode((Linear("count"), Linear("land")), np.zeros(1, [("count", "u2")]))


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Linear("src_ip"), "not a feature column"),
        (lambda: Linear("flag"), "holds names"),
        (lambda: Log("count", high=0), "cannot be scaled"),
        (lambda: Log("count", weight=np.nan), "weight"),
        (lambda: OneOf("flag", ("SYN",)), "no category 'SYN'"),
    ],
)
def test_a_wrong_input_is_refused(make, message):
    with pytest.raises(ValueError, match=message):
        make()


def test_a_switched_input_is_zero_unless_its_switch_is_on():
    rows = np.array([(5, 1), (5, 0)], [("count", "u2"), ("failed", "f8")])
    assert encode((Linear("count", high=10, when="failed"),), rows).tolist() == [[0.5], [0]]
    with pytest.raises(ValueError, match="cannot switch an input"):
        Linear("failed", when="count")
