"""A site's examples in, a model out."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from agent.training.correction import Margins, correct, join_margins, measure_margins
from agent.training.site_examples import SiteExamples
from models.classes import CLASSES
from models.costs import CostMatrix
from models.decision import MC_SVM
from models.errors import DataError
from models.model import Model
from models.training.examples import Examples, join_examples

_BUNDLED_WEIGHT = 1e6  # in all, whatever the size of the corpus that they came from


@dataclass(frozen=True, eq=False)
class Learner:
    default: Model
    bundled: Examples
    method: str
    costs: CostMatrix
    from_scratch: bool

    def learn(self, site: SiteExamples, shown: np.ndarray | None = None) -> Model:
        """`shown` picks the bundled examples that the change to the default model must respect."""
        if self.from_scratch:
            return self._from_scratch(site.originals())
        model, mistakes = replace(self.default, card={}), site.mistakes()
        if (model.decide(model.probabilities(mistakes.rows), self.costs) != mistakes.classes).any():
            bundled = self._margins if shown is None else self._margins.take(shown)
            anchors = join_margins(bundled, measure_margins(model, site.anchors))
            model = correct(model, measure_margins(model, mistakes), anchors)
        if self.method == MC_SVM:
            return self._with_costs_built_in(model, join_examples([self.bundled, site.anchors, mistakes]))
        return replace(model, method=self.method)

    @cached_property
    def _margins(self) -> Margins:
        return measure_margins(
            self.default, self.bundled.scaled(_BUNDLED_WEIGHT / self.bundled.weights.sum())
        )

    def _from_scratch(self, examples: Examples) -> Model:
        from models.training.default_recipe import train_on_examples

        if not len(examples.rows):
            raise DataError("every labelled connection is a suspect's, which leaves nothing to train on")
        return train_on_examples(examples, self.method, self.costs)

    def _with_costs_built_in(self, model: Model, examples: Examples) -> Model:
        """MetaCost, with the adapted model as its first step."""
        from models.training.default_recipe import default_recipe, train_on_examples
        from models.training.trainer import LEAST_ROWS

        classes = model.decide(model.probabilities(examples.rows), self.costs).astype(np.int8)
        is_enough = np.bincount(classes, minlength=len(CLASSES))[classes] >= LEAST_ROWS
        relabelled = examples._replace(classes=classes).take(is_enough)
        refitted = train_on_examples(relabelled, recipe=default_recipe(model.inputs))
        return replace(refitted, method=MC_SVM, fixed_costs=self.costs)
