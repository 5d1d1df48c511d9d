import pickle
import shutil
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from cvaformer.cli import app
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.model.checkpoints.checkpoint import MANIFEST, seal
from cvaformer.model.checkpoints.manifest import Score
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.training import NotPromotedError
from cvaformer.training.demo import synthetic_site
from cvaformer.training.publish.promotion import promote_if_safe
from cvaformer.training.publish.provenance import provenance

WEEKS = 6 * 7 * 24  # rows that the served version knows


class Nightly:
    """Publishes the manifest that training on a table would, without the training."""

    def __init__(self, folder, manifest):
        self.store, self.manifest = ModelStore(folder), manifest

    def train(self, table, *, layout=None, **changes):
        """The reasons for which the new version is not promoted."""
        if isinstance(table, pd.DataFrame):
            table = read_table(table, TableOptions())
        shape = {"variables": table.variables, "targets": table.variables, **(layout or {})}
        shape = type(self.manifest.layout)(**self.manifest.layout.model_dump() | shape)
        ends = table.bounds[1:]
        facts = provenance(WindowCutter(table, shape), fitted_ends=ends, used_ends=ends)
        manifest = self.manifest.model_copy(update={"layout": shape, **facts, **changes})
        served = self.store.promotion("m").version
        checkpoint = self.store.publish("m", lambda folder: seal(folder, manifest))
        try:
            promote_if_safe(self.store, checkpoint, table)
        except NotPromotedError as held:
            reasons = " ".join(held.reasons)
        else:
            reasons = ""
        assert self.store.open("m").version == (served if reasons else checkpoint.version)
        return reasons

    def scores(self, model, baseline, windows):
        errors = {"model": model, "ridge": baseline, "last_value": 3 * baseline}
        forecasters = {name: Score(mse=mae**2, mae=mae, bias=0) for name, mae in errors.items()}
        change = {"forecasters": forecasters, "windows": windows}
        return self.manifest.scores.model_copy(update=change)


@pytest.fixture
def nightly(tmp_path, models):
    return Nightly(tmp_path, ModelStore(models).open("site").manifest)


@pytest.fixture(scope="module")
def year():
    return synthetic_site(days=365).astype(float)


@pytest.fixture(scope="module")
def rows(year):
    return read_table(year[:WEEKS], TableOptions())


@pytest.mark.parametrize("new_rows", [0, 1, 4, 24, 7 * 24, 150 * 24, 320 * 24])
def test_nights_weekends_and_seasons_are_no_reason(nightly, year, rows, new_rows):
    nightly.train(rows)
    assert not nightly.train(year[: WEEKS + new_rows])


@pytest.mark.parametrize(
    ("file", "first", "step"),
    [
        ("tetouan_hourly.csv", 24 * 28, 24 * 30),
        ("bench/ETTh1.csv.gz", 24 * 60, 24 * 45),
        ("bench/national_illness.csv.gz", 104, 60),
        ("bench/exchange_rate.csv.gz", 500, 500),
    ],
)
def test_real_drift_is_no_reason(nightly, real_data, file, first, step):
    table = read_table(real_data / file, TableOptions())
    for end in range(first, len(table.values), step):
        so_far = {"values": table.values[:end], "times": table.times[:end]}
        assert not nightly.train(replace(table, bounds=np.array([0, end]), **so_far))


def test_a_spike_a_price_rise_and_the_first_snow_are_no_reason(nightly, year):
    table = year[: WEEKS + 24].assign(price=9.99, snow=0.0)
    table.loc[table.index[WEEKS:], ["price", "snow"]] = [11.99, 30.0]
    table.loc[table.index[-3], "load"] *= 10
    nightly.train(table[:WEEKS])
    assert not nightly.train(table)


@pytest.mark.parametrize(
    ("variable", "last_rows", "fault"),
    [
        ("load", 24, lambda x: x * 1000),
        ("load", 7 * 24, lambda x: x * 10),
        ("load", 24, lambda x: x / 1000),
        ("load", 24, lambda x: x * 0),
        ("load", 1, lambda x: 1.23e9),
        ("solar", 24, lambda x: x * 1000),
        ("solar", 24, lambda x: x / 1000),
        ("temperature", 7 * 24, lambda x: x + 273.15),
        ("temperature", 6, lambda x: x - 5000),
    ],
)
def test_a_broken_feed_is_named(nightly, year, rows, variable, last_rows, fault):
    nightly.train(rows)
    table = year[: WEEKS + 7 * 24].copy()
    table.loc[table.index[-last_rows:], variable] = fault(table[variable][-last_rows:])
    assert f"The new rows of '{variable}' are far outside what m:1 knew" in nightly.train(table)


def test_a_history_rewritten_in_other_units_is_held_until_someone_accepts_it(nightly, year, rows):
    nightly.train(rows)
    assert "far outside" in nightly.train(year[:WEEKS] * 1000)
    nightly.store.promote("m", 2)
    assert not nightly.train(year[: WEEKS + 24] * 1000)


@pytest.mark.parametrize(
    "times",
    [np.arange(80), pd.date_range("2026-03-26", periods=80, freq="h", tz="Europe/Berlin")],
    ids=["steps", "zoned"],
)
def test_each_id_has_its_own_new_rows(nightly, times):
    def shops(small_rows, last_sale):
        small = pd.DataFrame({"id": "small", "time": times, "sales": 5.0 + np.arange(80) % 3})
        large = small.assign(id="large", sales=small["sales"] * 100)
        small.loc[small_rows - 1, "sales"] = last_sale
        frame = pd.concat([small[:small_rows], large[: small_rows + 10]])
        return read_table(frame, TableOptions(time="time", id=("id",)))

    nightly.train(shops(60, 6))
    assert "far outside" in nightly.train(shops(62, 1e6))
    assert not nightly.train(shops(62, 6))


@pytest.mark.parametrize(
    ("layout", "reason"),
    [
        ({"horizon": 24}, "The horizon changed from 12 to 24."),
        ({"frequency": "D"}, "The frequency changed from h to D."),
        ({"lookback": 96}, ""),
        (
            {"targets": ("load", "solar")},
            "The targets changed: 'occupancy', 'temperature' removed.",
        ),
    ],
)
def test_a_change_that_callers_would_notice_is_named(nightly, rows, layout, reason):
    nightly.train(rows)
    assert nightly.train(rows, layout=layout) == reason


def test_variables_are_compared_by_name(nightly, site):
    nightly.train(site)
    assert not nightly.train(site[site.columns[::-1]])
    renamed = site.rename(columns={"solar": "pv"})
    assert nightly.train(renamed) == "The variables changed: 'pv' added; 'solar' removed."


@pytest.mark.parametrize(
    ("model", "baseline", "windows", "held"),
    [
        (0.4, 0.4, 1000, True),
        (0.33, 0.4, 1000, False),  # a little worse
        (0.9, 1.2, 1000, False),  # a harder season, for the baselines too
        (0.4, 0.4, 24, False),  # two horizons of rows
        (0.9, 0.4, 24, True),
        (0.9, 0.4, 3, False),
    ],
)
def test_only_a_clear_loss_of_skill_is_a_reason(nightly, rows, model, baseline, windows, held):
    nightly.train(rows, scores=nightly.scores(0.3, 0.4, windows))
    reasons = nightly.train(rows, scores=nightly.scores(model, baseline, windows))
    assert ("clearly below" in reasons) == held


def test_rows_that_no_forecaster_can_follow_are_a_reason(nightly, rows):
    nightly.train(rows, scores=nightly.scores(0.13, 0.14, 350))
    assert "MAE is 0.82" in nightly.train(rows, scores=nightly.scores(0.82, 0.81, 350))


def test_an_export_that_was_cut_short_is_a_reason(nightly, year, rows):
    nightly.train(rows)
    assert "whole and the latest" in nightly.train(year[: WEEKS - 24])
    assert "from 240 rows" in nightly.train(year[WEEKS - 216 : WEEKS + 24])
    assert not nightly.train(year[24 : WEEKS + 24])  # a rolling window


@pytest.mark.parametrize("zone", ["Asia/Tokyo", "America/Phoenix"])
def test_gaining_or_losing_a_zone_does_not_cut_a_table_short(nightly, year, rows, zone):
    nightly.train(rows)
    assert not nightly.train(read_table(year[:WEEKS], TableOptions(timezone=zone)))
    assert not nightly.train(rows)


def test_perfect_or_absent_scores_are_no_reason(nightly, rows):
    nightly.train(rows, scores=nightly.scores(0, 0, 1000))
    assert not nightly.train(rows, scores=nightly.scores(1e-4, 0, 1000))
    assert not nightly.train(rows, scores=None)
    assert not nightly.train(rows)


def test_continuing_from_a_version_that_was_held_does_not_promote_it(nightly, rows):
    good, poor = nightly.scores(0.3, 0.4, 1000), nightly.scores(0.6, 0.4, 1000)
    nightly.train(rows, scores=good)
    nightly.train(rows, scores=poor)
    assert "carried over from m:2" in nightly.train(rows, scores=poor, parent="m:2")
    assert not nightly.train(rows, scores=good, parent="m:1")


def test_a_rollback_holds_until_the_next_promote(nightly, rows):
    nightly.train(rows)
    nightly.train(rows)
    nightly.store.rollback("m")
    assert "rollback is in force" in nightly.train(rows)
    assert "rollback is in force" in nightly.train(rows)
    nightly.store.promote("m", 4)
    assert not nightly.train(rows)


def test_an_unreadable_served_version_is_replaced(nightly, rows):
    nightly.train(rows)
    (nightly.store.folder("m") / "1" / MANIFEST).write_text("{")
    assert not nightly.train(rows)


def test_the_error_survives_a_process_pool(models):
    error = NotPromotedError(ModelStore(models).open("site"), ["Because."])
    assert str(pickle.loads(pickle.dumps(error))) == str(error)


def test_train_publishes_says_why_and_exits_3(tmp_path, models, year):
    shutil.copytree(models / "paper", tmp_path / "paper")
    table = year[: WEEKS + 24].copy()
    table.loc[table.index[WEEKS:], "load"] *= 1000
    table.to_csv(tmp_path / "site.csv")
    arguments = ["train", str(tmp_path / "site.csv"), "--from", "paper", "--models", str(tmp_path)]
    result = CliRunner().invoke(app, [*arguments, "--device", "cpu"], catch_exceptions=False)
    assert result.exit_code == 3
    assert "Published paper:2" in result.stdout
    assert "'load' are far outside" in result.stderr
    assert "cvaformer models promote paper 2" in result.stderr
    assert ModelStore(tmp_path).open("paper").version == 1
