from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.members.member import Member, MemberForecast
from cvaformer.model.quantiles import LEVELS, LOW
from cvaformer.training.combine import calibrate
from cvaformer.training.samples.examples import ExampleSource
from tests.networks import LAYOUT


class WindowMean(Member):
    def predict(self, windows, wanted):
        return MemberForecast(windows.past.mean(axis=-1, keepdims=True).repeat(LAYOUT.horizon, -1))


class KnowsTheNights(Member):
    """Sure of the nights, and right about the days' spread."""

    def predict(self, windows, wanted):
        days = np.where(windows.past > 0, windows.past, np.nan)
        lit = windows.past[..., -LAYOUT.horizon :] > 0
        median = np.where(lit, np.nanmean(days, axis=-1, keepdims=True), 0)
        deviation = np.where(lit, np.nanstd(days, axis=-1, keepdims=True), 1e-3)
        scores = [NormalDist().inv_cdf(level) for level in LEVELS]
        return MemberForecast(median, median[..., None] + deviation[..., None] * scores)


def alone(kind):
    return Ensemble(LAYOUT, {"only": kind(LAYOUT)}, {"only": 1})


def source_of(values):
    times = pd.date_range("2024-01-01", periods=len(values), freq="h")
    cutter = WindowCutter(read_table(pd.DataFrame(values, times, list("abcd"))), LAYOUT)
    return ExampleSource(cutter, np.arange(50, 2050), np.ones((1, 4)))


def test_nights_that_are_always_covered_do_not_narrow_the_days():
    lit = np.arange(2100)[:, None] % 12 < 4
    source = source_of(np.random.default_rng(0).normal(10, 1, (2100, 4)) * lit)
    stretches = calibrate.needed_stretches(alone(KnowsTheNights), source)
    stretch = calibrate.calibrate(LAYOUT, [stretches]).stretch
    np.testing.assert_allclose(stretch[..., LOW], 1.1, rtol=0.15)


def test_a_target_that_cannot_be_scored_gets_the_common_stretch():
    class FailsOnTheFirst(KnowsTheNights):
        def predict(self, windows, wanted):
            found = super().predict(windows, wanted)
            found.quantiles[:, 0] = np.nan
            return found

    source = source_of(np.random.default_rng(0).normal(size=(2100, 4)))
    stretches = calibrate.needed_stretches(alone(FailsOnTheFirst), source)
    assert calibrate.calibrate(LAYOUT, [stretches]).by_target[0] == 1


@pytest.mark.parametrize(("most", "kept"), [(10**6, 2000 * 4 * 12), (20_000, 20_000)])
def test_normal_noise_gets_normal_quantiles_from_all_values_or_a_bounded_share(
    monkeypatch, most, kept
):
    monkeypatch.setattr(calibrate, "MOST_VALUES", most)
    source = source_of(np.random.default_rng(0).normal(size=(2100, 4)))

    stretches = calibrate.needed_stretches(alone(WindowMean), source)
    calibration = calibrate.calibrate(LAYOUT, [stretches])

    assert len(stretches.needed) == pytest.approx(kept, rel=0.02)
    np.testing.assert_allclose(calibration.stretch[..., LOW], 1.28 * 1.03, rtol=0.07)
