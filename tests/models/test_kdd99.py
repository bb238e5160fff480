import pytest

from models.costs import CUP_COSTS
from models.evaluation.metrics import Confusion
from models.kdd import read_records
from models.kdd.recipe import RECIPE
from models.model_file import load_model


def test_the_bundled_model_was_made_by_todays_recipe():
    model = load_model("kdd99")
    assert model.inputs == RECIPE.inputs
    assert model.card["priors"] == pytest.approx(RECIPE.priors, abs=1e-4)
    assert all(getattr(RECIPE, name) == value for name, value in model.card["settings"].items())


@pytest.mark.parametrize(
    ("file", "documented"),
    [("corrected.gz", (0.2317, 0.0146, 0.0786)), ("KDDTest+.txt.gz", (0.4744, 0.0490, 0.1697))],
)
def test_the_bundled_model_gives_the_documented_figures(file, documented, shared_data):
    model, records = load_model("kdd99"), read_records(shared_data / "kdd" / file)
    confusion = Confusion.count(records.classes, model.decide(model.probabilities(records.rows)))
    measured = (confusion.average_cost(CUP_COSTS), confusion.false_alarm_rate, confusion.miss_rate)
    assert measured == pytest.approx(documented, abs=2e-4)
