"""The serving side of a toy member."""

import numpy as np

from cvaformer.model.members.member import Member, MemberForecast


class Drift(Member):
    cost = 50

    def __init__(self, layout, slope):
        super().__init__(layout)
        self.slope = slope

    @classmethod
    def load(cls, stored, runtime):
        return cls(stored.layout, float((stored.folder / "slope").read_text()))

    def predict(self, windows, wanted):
        last = windows.past[:, : len(self.layout.targets), -1:]
        return MemberForecast(last + self.slope * np.arange(1, self.layout.horizon + 1))
