import numpy as np
import pandas as pd
import pytest

from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.training import calibrate
from cvaformer.training.examples import ExampleSource
from tests.networks import LAYOUT


class WindowMean:
    def run(self, inputs):
        return {"forecast": np.zeros_like(inputs["past"][..., : LAYOUT.horizon])}


@pytest.mark.parametrize(("most", "kept"), [(10**6, 2000 * 4 * 12), (20_000, 20_000)])
def test_normal_noise_gets_normal_quantiles_from_all_values_or_a_bounded_share(
    monkeypatch, most, kept
):
    monkeypatch.setattr(calibrate, "MOST_VALUES", most)
    times = pd.date_range("2024-01-01", periods=2100, freq="h")
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(2100, 4)), times, list("abcd"))
    cutter = WindowCutter(read_table(noise), LAYOUT)
    source = ExampleSource(cutter, np.arange(50, 2050), np.ones((1, 4)))

    stretches = calibrate.needed_stretches(WindowMean(), source)
    calibration = calibrate.calibrate(LAYOUT, [stretches])

    assert len(stretches.needed) == pytest.approx(kept, rel=0.02)
    np.testing.assert_allclose(calibration.stretch[..., calibrate.EIGHTY], 1.28 * 1.03, rtol=0.07)
