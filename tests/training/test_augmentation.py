import numpy as np
import pandas as pd
import pytest

from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.error_scales import error_scales
from cvaformer.evaluation.origins import origins_between
from cvaformer.training.config.plan import plan_layout
from cvaformer.training.config.recipe import load_recipe
from cvaformer.training.samples import augmentation as variations
from cvaformer.training.samples.examples import ExampleSource
from tests.networks import LAYOUT

TRAINING_ROWS = 300


def vary(frame, seed, known=()):
    table, recipe = read_table(frame), load_recipe("cvaformer", "default")
    starts = table.bounds[:-1]
    ends = starts + TRAINING_ROWS
    targets = tuple(name for name in table.variables if name not in known)
    layout = plan_layout(
        table, recipe, training_ends=ends, horizon=7, lookback=28, targets=targets, known=known
    )
    cutter, random = WindowCutter(table, layout), np.random.default_rng(seed)
    origins = origins_between(cutter, starts, ends, layout.lookback)
    source = ExampleSource(cutter, origins, error_scales(cutter, ends))
    drawn = random.choice(origins, 200)
    subset = source.draw_subset(len(drawn), 2, random)
    *cut, synthetic = variations.cut_varied(source, drawn, subset, 1.0, random)
    return source.examples(*cut), synthetic


def daily(columns):
    return pd.DataFrame(columns, pd.date_range("2023-01-02", periods=400, name="date"))


@pytest.mark.parametrize("seed", range(3))
def test_variations_read_nothing_after_the_training_rows(seed):
    frame = daily(dict(zip("abc", np.random.default_rng(seed).normal(size=(3, 400)), strict=True)))
    changed = pd.concat([frame[:TRAINING_ROWS], frame[TRAINING_ROWS:] + 1000])
    one, other = (
        vary(pd.concat({"x": rows, "y": rows * 3}, names=["id"]).reset_index(), seed)[0]
        for rows in (frame, changed)
    )
    assert np.array_equal(one.truth, other.truth)
    assert np.array_equal(one.prepared.inputs["past"], other.prepared.inputs["past"])


def test_a_window_keeps_its_season_and_driver_or_is_a_stranger_without_them(monkeypatch):
    monkeypatch.setattr(variations, "RESCALED", 0)
    driver = np.random.default_rng(0).normal(size=400)
    frame = daily({"follower": driver, "weekly": np.arange(400) % 7, "driver": driver})
    examples, synthetic = vary(frame, 0, known=("driver",))
    own, inputs = ~synthetic, examples.prepared.inputs
    assert 0.2 < own.mean() < 0.6
    assert not inputs["calendar"][~own].any()
    assert not inputs["known"][~own].any()
    future = np.sinh(inputs["known"][own, 0, -7:])
    assert (
        np.corrcoef(future.ravel(), (examples.truth + examples.level)[own, 0].ravel())[0, 1] > 0.999
    )
    weekdays = inputs["calendar"][own, :, 1]
    assert np.array_equal(examples.truth[own, 1].argsort(), weekdays.argsort())


def test_a_long_window_with_no_season_swells_within_reason():
    layout = LAYOUT.changed(lookback=2016, horizon=1)
    factors = variations._scale_drift(layout, 500, np.random.default_rng(0))
    assert 2 < factors.max() < 100
