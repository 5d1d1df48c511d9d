"""The training side of a toy member."""

import numpy as np

from cvaformer.data.record import Record
from cvaformer.training.fit.fitter import Fitter
from tests.model.toy.member import Drift


class DriftFitter(Fitter):
    class Settings(Record):
        drift: dict[str, float]

    def fit(self, training, validation, seconds):
        damping = self.context.recipe.read(self.Settings).drift["damping"]
        self.slope = damping * np.diff(training.cutter.values[0, training.origins]).mean()

    def refit(self, everything, seconds, weight):
        self.fit(everything, None, seconds)

    def member(self):
        return Drift(self.layout, self.slope)

    def save(self, folder, sample):
        (folder / "slope").write_text(str(self.slope))
        return {}


FITTER = DriftFitter
