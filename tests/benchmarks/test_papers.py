import json
from dataclasses import replace
from functools import reduce

import numpy as np
import pandas as pd
import pytest
import torch

from benchmarks.papers import __main__ as command
from benchmarks.papers import long_term, m4_scores, results, short_term, tables
from benchmarks.papers.bench import Bench
from benchmarks.papers.files import COMPETITIONS, TABLES, read_competition, read_wide
from benchmarks.papers.runs import RUNS
from cvaformer.data.windows import WindowCutter
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.members.baselines import LastValue
from cvaformer.model.pipeline import Pipeline
from cvaformer.training.config.recipe import merged
from cvaformer.training.fit import loop
from cvaformer.training.samples.batch import Batch
from tests.networks import LAYOUT, MEDIANS, random_inputs


def write_wide(path, rows, columns=2):
    random = np.random.default_rng(0)
    values = np.sin(np.arange(rows) / 4)[:, None] + random.normal(0, 0.1, (rows, columns))
    dates = pd.date_range("2016-07-01", periods=rows, freq="h", name="date")
    path.parent.mkdir(exist_ok=True)
    pd.DataFrame(values, dates, [*map(str, range(columns - 1)), "OT"]).to_csv(path)


def write_official_m4(folder, pasts, futures):
    for part, series in {"train": pasts, "test": futures}.items():
        width = max(map(len, series))
        lines = [",".join(f'"V{n + 1}"' for n in range(width + 1))]
        for number, values in enumerate(series, start=1):
            cells = [f'"{value}"' for value in (f"Y{number}", *values)]
            lines.append(",".join(cells + [""] * (width - len(values))))
        (folder / f"Yearly-{part}.csv").write_text("\n".join(lines))


def test_misses_and_runs_not_done_are_marked():
    def result(mse):
        budget = {"steps": 5, "batch": 7}
        return {
            "scores": {"96": {"mse": mse, "mae": 1}},
            "lookback": 96,
            "seed": 0,
            "budget": budget,
        }

    found = {"cvaformer/long/ETTh1-96": result(0.39), "cvaformer/long/ETTh2-96": result(0.281)}
    text = tables.long_term(found)
    assert "| ETTh1, 96 | 0.390 / 1.000 | 0.368 / 0.388 | +6.0% **miss** | 96 | 0 | 5 x 7 |" in text
    assert "| ETTh2, 96 | 0.281 / 1.000 | 0.281 / 0.331 | +0.0% | 96 |" in text
    assert "| ETTh1, 192 | not run | 0.421 / 0.421 |" in text
    assert "2 rows run is +3.0%, against a goal of +2%: **a miss**" in text

    found |= {name: result(0.4) for name in RUNS if name.startswith("cvaformer/ablation")}
    assert "blocks do not help" in tables.ablations(found)
    found |= {f"cvaformer/ablation/full-{seed}": result(0.39) for seed in (0, 1)}
    assert "blocks help" in tables.ablations(found)


@pytest.mark.parametrize(
    ("name", "smape", "mase"),
    [("M4-Yearly", 16.342, 3.974), ("M4-Weekly", 9.161, 2.777), ("M4-Hourly", 18.383, 2.395)],
)
def test_naive2_scores_as_the_m4_organisers_found(real_data, name, smape, mase):
    pasts, truth = read_competition(real_data, name)
    period = COMPETITIONS[name].period
    found = m4_scores.score(pasts=pasts, truth=truth, forecast=truth, period=period)
    assert (round(found["naive2_smape"], 3), round(found["naive2_mase"], 3)) == (smape, mase)


def test_frequencies_are_weighed_by_their_series_before_owa_is_formed():
    one = {"smape": 10, "mase": 1, "naive2_smape": 20, "naive2_mase": 4, "series": 3}
    other = {"smape": 2, "mase": 5, "naive2_smape": 4, "naive2_mase": 4, "series": 1}
    assert m4_scores.pooled([one, other])["owa"] == pytest.approx((8 / 16 + 2 / 4) / 2)


def test_the_smape_loss_is_the_competitions_measure():
    truth, forecast = torch.rand(2, 3, 4, 12)
    unit, level = torch.rand(2, 3, 4, 1)
    batch = Batch(random_inputs(), truth - level, torch.ones_like(truth), unit, level, MEDIANS)
    loss = batch.losses((forecast - level) / unit, "smape").mean()
    arrays = {"truth": truth.flatten(0, 1).numpy(), "forecast": forecast.flatten(0, 1).numpy()}
    found = m4_scores.score(pasts=[np.arange(3.0)] * 12, period=1, **arrays)
    assert float(loss) == pytest.approx(found["smape"], rel=1e-4)


def test_the_standard_files_are_read_as_they_stand(tmp_path):
    rows = b"2020-05-12 06:00:00,1,-9999\n2020-05-12 06:00:00,2,3\n2020-05-29 11:10:00,4,5\n"
    (tmp_path / "weather.csv").write_bytes(b"date,PAR (\xb5mol),OT\n" + rows)
    assert read_wide(tmp_path, "Weather").values.tolist() == [[1, -9999], [2, 3], [4, 5]]
    (tmp_path / "solar_AL.txt").write_text("0.0,0.5\n1.0,1.5\n")
    assert read_wide(tmp_path, "Solar").values.tolist() == [[0, 0.5], [1, 1.5]]
    for name, columns in (("Electricity", 321), ("Traffic", 862)):
        write_wide(tmp_path / name / TABLES[name].name, 3, columns)
        assert read_wide(tmp_path, name).values.shape == (3, columns)
    write_official_m4(tmp_path, [[1, 2, 3], [4]], [[5, 6], [7, 8]])
    pasts, truth = read_competition(tmp_path, "M4-Yearly")
    assert ([past.tolist() for past in pasts], truth.tolist()) == (
        [[1, 2, 3], [4]],
        [[5, 6], [7, 8]],
    )


def test_the_windows_are_the_protocols(tmp_path, backbone):
    assert TABLES["Weather"].split(52696) == (36887, 36887 + 5270, 52696)
    write_wide(tmp_path / "ETTh1.csv", 14400)
    counts = []
    for name in ("long/ETTh1-96", "few/ETTh1-96", "few/ETTh1-720"):
        model = replace(RUNS[f"cvaformer/{name}"].model, settings=tiny(backbone))
        cutter, recipe = long_term.plan(Bench(tmp_path, tmp_path), model, "ETTh1")
        counts.append([len(source.origins) for source in long_term.sources(cutter, recipe, model)])
        np.testing.assert_allclose(cutter.layout.scales, cutter.values[:, :8640].std(axis=1))
    assert counts == [[8449, 2785], [759, 2785], [135, 2161]]


def test_no_training_window_of_a_competition_sees_its_validation_values():
    pasts = [np.arange(30.0), np.arange(100.0, 113)]
    model = RUNS["cvaformer/short/M4-Yearly"].model
    training, validation, everything = short_term.sources(pasts, model)
    held = validation.cutter.truth(validation.origins)[:, 0]
    np.testing.assert_array_equal(held, [past[-6:] for past in pasts])
    assert not np.isin(training.cutter.values, held).any()
    assert training.cutter.values[0, training.origins].tolist() == [*range(14, 23), 103, 104, 105]
    refitted = everything.cutter.values[0, everything.origins]
    assert refitted.tolist() == [*range(20, 29), *range(103, 112)]


def test_one_roll_out_scores_every_window_of_every_horizon(tmp_path):
    write_wide(tmp_path / "traffic.csv", 500, 4)
    table = replace(read_wide(tmp_path, "Traffic"), variables=LAYOUT.variables)
    layout = LAYOUT.changed(scaling=dict.fromkeys("abcd", (0.0, 2.0)))
    pipeline = Pipeline(Ensemble(layout, {"last": LastValue(layout)}, {"last": 1}))
    found = long_term.score(pipeline, WindowCutter(table, layout), 100, 450, (12, 30, 24))
    for horizon in (12, 24, 30):
        rows = range(100, 451 - horizon)
        errors = np.array([table.values[r : r + horizon] - table.values[r - 1] for r in rows]) / 2
        expected = {"mse": np.mean(errors**2), "mae": np.abs(errors).mean(), "windows": len(rows)}
        assert found[str(horizon)] == pytest.approx(expected, rel=1e-5)


def tiny(backbone):
    return {"network": {"backbone": str(backbone), "blocks": 1}}


def test_the_command_trains_each_model_once_and_skips_what_is_done(
    tmp_path, backbone, monkeypatch, capsys
):
    names = ["sellm/short/M4-Yearly", "sellm/zero/M3-Yearly", "cvaformer/long/Traffic-96"]
    for name in names:
        model = RUNS[name].model
        stage = {"rounds": 4, "round_steps": 1, "batch": 8, "patience": 9}
        quick = {"segments": stage} if "sellm" in name else {"branches": stage | {"warm_up": 2}}
        model = replace(model, settings=reduce(merged, [model.settings, tiny(backbone), quick]))
        monkeypatch.setitem(RUNS, name, replace(RUNS[name], model=model))
    write_wide(tmp_path / "traffic.csv", 1000)
    series = np.random.default_rng(0).uniform(1, 2, (5, 26))
    write_official_m4(tmp_path, series[:, :20], series[:, 20:])
    long = pd.DataFrame({"unique_id": "N1", "ds": range(26), "y": series[0]})
    long[:20].to_csv(tmp_path / "m3_yearly_train.csv.gz", index=False)
    long[20:].to_csv(tmp_path / "m3_yearly_test.csv.gz", index=False)
    step, steps = loop.Loop._step, []
    monkeypatch.setattr(loop.Loop, "_step", lambda *call: steps.append(1) or step(*call))
    folders = ["--results", tmp_path / "results", "--cache", tmp_path / "cache"]

    def run(*arguments):
        steps.clear()
        command.main([*map(str, (tmp_path, *arguments, *folders))])
        return len(steps)

    assert run(*names, "cvaformer/long/ETTh1-96") == 4 + 4 + 12  # M4 is refitted
    assert "ETTh1-96 is not run" in capsys.readouterr().out
    found = results.load(tmp_path / "results")
    assert found.keys() == {*names}
    assert found[names[2]]["scores"]["96"]["windows"] == 200 - 96 + 1
    assert [found[name]["scores"]["6"]["series"] for name in names[:2]] == [5, 1]
    assert run(*names) == 0
    assert not capsys.readouterr().out
    assert run(names[2], "--budget", 2) == 24
    saved = json.loads((tmp_path / "results" / f"{names[2]}.json").read_text())
    assert saved["budget"] == {"steps": 24, "batch": 8, "multiple": 2}
