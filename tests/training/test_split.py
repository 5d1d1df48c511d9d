import numpy as np
import pandas as pd
import pytest

from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.error_scales import error_scales
from cvaformer.evaluation.origins import origins_between
from cvaformer.training.config.plan import plan_layout
from cvaformer.training.config.recipe import load_recipe
from cvaformer.training.config.split import split_as_given


def planned(table, parts, horizon, preset):
    split = split_as_given(table, table.variables, horizon, parts)
    roles = {"targets": table.variables, "known": (), "point": "auto", "lookback": None}
    layout = plan_layout(
        table,
        load_recipe("cvaformer", preset),
        training_ends=split.training,
        horizon=horizon,
        **roles,
    )
    return split, layout


def test_etth1_has_the_standard_windows_and_scaler(real_data):
    table = read_table(real_data / "bench/ETTh1.csv.gz")
    split, layout = planned(table, (8640, 2880, 2880), 96, "paper")
    cutter = WindowCutter(table, layout)
    edges = [table.bounds[:-1], split.training, split.validation, split.test]
    counts = [len(origins_between(cutter, *edges[n : n + 2], layout.lookback)) for n in range(3)]
    assert counts == [8449, 2785, 2785]
    frame = pd.read_csv(real_data / "bench/ETTh1.csv.gz")[list(layout.columns)]
    np.testing.assert_allclose(error_scales(cutter, split.training)[0], frame[:8640].std(ddof=0))


def test_fractions_truncate_as_the_usual_protocol_does(site):
    split, _ = planned(read_table(site[:90]), (0.7, 0.1, 0.2), 2, "paper")
    assert (split.training, split.validation, split.test) == (62, 72, 90)


@pytest.mark.parametrize(("period", "seasons"), [(24, (24, 168)), (12, (12,)), (None, ())])
def test_the_seasons_of_numbered_steps_come_from_the_values(period, seasons):
    steps = np.arange(2000)
    values = np.random.default_rng(0).normal(0, 0.1, len(steps)).cumsum()
    if period:
        values += np.sin(2 * np.pi * steps / period)
    table = read_table(pd.DataFrame({"step": steps, "y": values}))
    assert planned(table, (0.8, 0.1, 0.1), 6, "default")[1].seasons == seasons
