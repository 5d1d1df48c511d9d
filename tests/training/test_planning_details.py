"""The effects of labels, and how results are shown. No model is needed."""

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.any_table import untrained_layout
from cvaformer.data.effects import with_label_effects
from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.data.writing import as_file
from cvaformer.evaluation.planning import Outcomes, kept_of
from cvaformer.evaluation.report.plots import plot_forecasts


@pytest.mark.parametrize(("freq", "rows", "every"), [("W", 50, 6), ("W", 208, 52), ("h", 100, 11)])
def test_an_event_has_its_effect_in_short_series_and_if_it_comes_each_year(freq, rows, every):
    times = pd.date_range("2020-01-05", periods=rows, freq=freq)
    one = pd.DataFrame({"date": times, "event": np.where(np.arange(rows) % every == 3, "fair", "")})
    frame = pd.concat([one.assign(sku=f"s{at}") for at in range(20)])
    frame["y"] = np.random.default_rng(0).normal(50, 1, len(frame)) + 20 * (frame["event"] != "")
    table = with_label_effects(read_table(frame, known=["event"]), ["y"], np.arange(len(frame)))
    assert table.options.labels["event"]["fair"] > 2


def results(times, **columns):
    frame = pd.DataFrame({"timestamp": times, "variable": "y", **columns})
    frame.attrs |= {"freq": "D", "total_over": 1}
    return frame


def test_large_numbers_and_a_day_with_no_midnight_are_written_plainly():
    days = pd.date_range("2024-09-07", periods=2)
    times = days.tz_localize("America/Santiago", nonexistent="shift_forward")
    frame = results(times, forecast=[12_345_678_901.0, 5.0])
    lines = as_file(frame, ".csv").decode().splitlines()
    assert lines[1:] == ["2024-09-07,y,12345678901", "2024-09-08,y,5"]


def test_a_lone_quantile_is_drawn(tmp_path):
    days = pd.date_range("2024-01-01", periods=21)
    table = read_table(pd.DataFrame({"date": days[:20], "y": np.sin(np.arange(20))}))
    plot_forecasts(table, results(days[20:], forecast=0.0, **{"q0.95": 1.0}), tmp_path / "p.svg")
    assert "forecast to q0.95" in (tmp_path / "p.svg").read_text()


def test_the_scale_of_mase_is_not_one_lucky_change():
    values = np.r_[0, 1e-3, np.random.default_rng(0).normal(size=18)]
    table = read_table(pd.DataFrame({"date": pd.date_range("2024-01-01", periods=20), "y": values}))
    cutter, origins = (
        WindowCutter(table, untrained_layout(["y"], ["y"], [], 4, 2)),
        np.arange(1, 18),
    )
    truth = cutter.truth(origins)
    kept = kept_of(truth, 0 * truth, np.zeros((*truth.shape, 9)))
    assert 0.5 < Outcomes(cutter, origins, kept).overall()["mase"] < 2
