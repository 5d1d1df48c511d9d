from statistics import NormalDist

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.model.quantiles import LEVELS
from cvaformer.training.combine import calibrate
from cvaformer.training.samples.examples import ExampleSource
from tests.networks import LAYOUT


class WindowMean:
    def run(self, inputs):
        return {"forecast": np.zeros_like(inputs["past"][..., : LAYOUT.horizon])}


class KnowsTheNights:
    """Sure of the nights, and right about the days' spread."""

    def run(self, inputs):
        past = inputs["past"]
        floor = past.min(axis=-1, keepdims=True)
        days = np.where(past > floor, past, np.nan)
        lit = past[..., -LAYOUT.horizon :] > floor
        median = np.where(lit, np.nanmean(days, axis=-1, keepdims=True), floor)
        deviation = np.where(lit, np.nanstd(days, axis=-1, keepdims=True), 1e-3)
        scores = [NormalDist().inv_cdf(level) for level in LEVELS]
        return {"quantiles": median[..., None] + deviation[..., None] * scores}


def source_of(values):
    times = pd.date_range("2024-01-01", periods=len(values), freq="h")
    cutter = WindowCutter(read_table(pd.DataFrame(values, times, list("abcd"))), LAYOUT)
    return ExampleSource(cutter, np.arange(50, 2050), np.ones((1, 4)))


def test_nights_that_are_always_covered_do_not_narrow_the_days():
    lit = np.arange(2100)[:, None] % 12 < 4
    source = source_of(np.random.default_rng(0).normal(10, 1, (2100, 4)) * lit)
    stretches = calibrate.needed_stretches(KnowsTheNights(), source)
    stretch = calibrate.calibrate(LAYOUT, [stretches]).stretch
    np.testing.assert_allclose(stretch[..., calibrate.EIGHTY], 1.1, rtol=0.15)


def test_a_target_that_cannot_be_scored_gets_the_common_stretch():
    class FailsOnTheFirst(KnowsTheNights):
        def run(self, inputs):
            outputs = super().run(inputs)
            outputs["quantiles"][:, 0] = np.nan
            return outputs

    source = source_of(np.random.default_rng(0).normal(size=(2100, 4)))
    stretches = calibrate.needed_stretches(FailsOnTheFirst(), source)
    assert calibrate.calibrate(LAYOUT, [stretches]).by_target[0] == 1


@pytest.mark.parametrize(("most", "kept"), [(10**6, 2000 * 4 * 12), (20_000, 20_000)])
def test_normal_noise_gets_normal_quantiles_from_all_values_or_a_bounded_share(
    monkeypatch, most, kept
):
    monkeypatch.setattr(calibrate, "MOST_VALUES", most)
    source = source_of(np.random.default_rng(0).normal(size=(2100, 4)))

    stretches = calibrate.needed_stretches(WindowMean(), source)
    calibration = calibrate.calibrate(LAYOUT, [stretches])

    assert len(stretches.needed) == pytest.approx(kept, rel=0.02)
    np.testing.assert_allclose(calibration.stretch[..., calibrate.EIGHTY], 1.28 * 1.03, rtol=0.07)
