import numpy as np
import pandas as pd
import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import ForecastWarning
from cvaformer.data.options import TableOptions
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.training import train
from cvaformer.training.export import graphs as export
from cvaformer.training.fit import loop
from cvaformer.training.fit.objectives.branches import BranchObjective
from tests.tiny import CONFIGS, QUICK, THOROUGH, module_of, train_tiny


def weights(forecaster):
    return weights_of(forecaster.checkpoint)


def weights_of(checkpoint):
    return {name: digest for name, digest in checkpoint.manifest.files.items() if "weights" in name}


def days(count):
    return pd.date_range("2023-01-02", periods=count, freq="D", name="date")


def test_a_seed_gives_one_model_whatever_the_order_of_the_columns(fit, site):
    first = weights(fit(site))
    assert weights(fit(site[list(site)[::-1]])) == first
    assert weights(fit(site, seed=1)) != first


@pytest.mark.parametrize(("preset", "killed_at"), [("paper", 9), ("fast", 21), ("fast", 33)])
def test_a_killed_run_resumes_and_ends_as_if_unbroken(fit, site, monkeypatch, preset, killed_at):
    monkeypatch.setattr(loop, "SECONDS_BETWEEN_SAVES", 0)
    taken, kill = [], [None]

    def count(*_):
        taken.append(1)
        if len(taken) == kill[0]:
            raise KeyboardInterrupt

    with register_optimizer_step_pre_hook(count):
        unbroken, total = fit(site, preset=preset), len(taken)
        kill[0] = total + killed_at
        with pytest.raises(KeyboardInterrupt):
            fit(site, preset=preset)
        taken.clear()
        resumed = fit(site, preset=preset)
    assert len(taken) == total - killed_at // 6 * 6
    assert weights(resumed) == weights(unbroken)
    assert not list(resumed.checkpoint.folder.parent.glob(".resume*"))


def test_early_stopping_keeps_the_best_round(fit, site, monkeypatch):
    losses, seen = iter([3.0, 1.0, 2.0, 2.5, 0.1]), []

    def scripted(self, batch):
        seen.append(self.cvaformer.temporal_head.weight.detach().clone())
        return next(losses)

    monkeypatch.setattr(BranchObjective, "validation_loss", scripted)
    config = {"branches": {**QUICK, "warm_up": 0, "rounds": 9, "patience": 2}}
    forecaster = fit(site, preset="paper", config=config, split=(0.7, 0.15, 0.15))
    assert len(seen) == 4
    assert torch.equal(module_of(forecaster.checkpoint).temporal_head.weight, seen[1])


def test_the_time_limit_ends_the_fitting(fit, site, capsys):
    endless = {"branches": {**QUICK, "rounds": 10**6, "patience": 10**6}}
    forecaster = fit(site, preset="paper", config=endless, time_limit=1e-3, quiet=False)
    assert "--time-limit stopped it at step 1 of" in capsys.readouterr().err
    assert [point.step for point in forecaster.checkpoint.manifest.curves] == [1, 1]


def test_bfloat16_autocast_trains(fit, site, monkeypatch):
    monkeypatch.setattr(loop, "bfloat16_is_faster", lambda _: False)
    exact = fit(site, preset="paper").checkpoint.manifest.scores.forecasters["model"].mae
    monkeypatch.setattr(loop, "bfloat16_is_faster", lambda _: True)
    rounded = fit(site, preset="paper").checkpoint.manifest.scores.forecasters["model"].mae
    assert rounded != exact
    assert rounded == pytest.approx(exact, rel=0.05)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA")
@pytest.mark.parametrize("preset", ["paper", "default"])
def test_a_model_trained_on_cuda_serves_on_the_cpu(site, backbone, tmp_path, preset):
    checkpoint = train_tiny(site, tmp_path, backbone, preset=preset, device="cuda")
    assert Forecaster(checkpoint, "cpu").forecast(site)["forecast"].notna().all()


def test_rows_after_a_cut_off_change_nothing_before_it(fit, site):
    gappy = site.astype(float)
    gappy.iloc[795:800] = np.nan  # a gap that only a later row could fill
    changed = pd.concat([gappy[:800], gappy[800:] * 5 - 100])
    one, other = (fit(table, split=(600, 200, 208)) for table in (gappy, changed))
    assert weights(one) == weights(other)
    assert one.layout == other.layout
    assert one.checkpoint.manifest.calibration == other.checkpoint.manifest.calibration
    assert one.checkpoint.manifest.scores.windows == 208 - 12 + 1


def test_the_refit_learns_from_the_held_out_rows(fit, site):
    changed = pd.concat([site[:-30], site[-30:] * 2])
    one, other = fit(site), fit(changed)
    assert one.checkpoint.manifest.curves == other.checkpoint.manifest.curves
    assert one.checkpoint.manifest.fitted_through == site.index[-1].isoformat()
    assert weights(one) != weights(other)


@pytest.mark.parametrize("preset", ["paper", "fast"])
def test_flat_columns_and_gaps_train(fit, site, preset):
    table = site.astype(float).assign(flat=7.0, late=site["load"][-300:])
    table.iloc[::17, 0] = np.nan
    forecaster = fit(table, preset=preset)
    with pytest.warns(ForecastWarning, match="Missing values"):
        frame = forecaster.forecast(table).set_index("variable")
    assert frame["forecast"].notna().all()
    assert (frame.loc["flat", "forecast"] == 7).all()


def test_each_id_keeps_its_own_level_and_unseen_ids_are_served(fit):
    week = 1 + 0.2 * np.sin(np.arange(200) * 2 * np.pi / 7)
    levels = {"T1": 1, "T2": 100, "T11": 10_000, "new": 1e8}
    series = {n: pd.DataFrame({"y": week * level}, days(200)) for n, level in levels.items()}
    table = pd.concat(series, names=["id"]).reset_index()
    with pytest.warns(ForecastWarning, match="^id 'new': Far outside"):
        frame = fit(table[table["id"] != "new"], horizon=7).forecast(table)
    assert frame.groupby("id")["forecast"].mean().to_dict() == pytest.approx(levels, rel=0.05)


def test_a_known_driver_cuts_the_error(fit):
    random = np.random.default_rng(0)
    promotion = (random.random(900) < 0.2).astype(float)
    sales = 100 + 10 * np.sin(np.arange(900) * 2 * np.pi / 7) + 50 * promotion
    table = pd.DataFrame(
        {"sales": sales + random.normal(0, 2, 900), "promotion": promotion}, days(900)
    )
    blind = fit(table, horizon=7, targets=["sales"], config=THOROUGH)
    informed = fit(table, horizon=7, known=["promotion"], config=THOROUGH)
    errors = [
        each.checkpoint.manifest.scores.forecasters["model"].mae for each in (blind, informed)
    ]
    assert errors[1] < 0.5 * errors[0]

    ahead = pd.DataFrame({"promotion": [0, 0, 1, 0, 0, 0, 0]}, days(907)[-7:])
    frame = informed.forecast(pd.concat([table, ahead]))
    assert list(frame["timestamp"]) == list(ahead.index)
    assert frame["forecast"].argmax() == 2
    with pytest.raises(InputError, match=r"future is missing.*'promotion'"):
        informed.forecast(pd.concat([table, ahead[:6]]))


def test_a_flag_may_spell_a_variable_loosely(fit, site):
    forecaster = fit(site.rename(columns={"load": "Site Load"}), targets=["site_load"])
    assert forecaster.layout.targets == ("Site Load",)


def test_variables_that_are_only_read_take_nothing_from_the_step_heads(fit, site):
    noise = np.random.default_rng(0).normal(size=(len(site), 40))
    wide = site.join(pd.DataFrame(noise, site.index).add_prefix("other "))
    alone, among = (
        fit(table, targets=["load"], lookback=48).checkpoint.manifest.curves[:2]
        for table in (site[["load"]], wide)
    )
    for one, other in zip(alone, among, strict=True):
        assert other.validation_loss == pytest.approx(one.validation_loss, rel=0.03)


def test_forecasts_of_sparse_items_add_up_to_what_is_sold(fit):
    random = np.random.default_rng(0)
    items = {
        f"item {n}": pd.DataFrame({"sold": random.poisson(0.1 + n / 60, 300)}, days(300))
        for n in range(30)
    }
    table = pd.concat(items, names=["id"]).reset_index()
    forecaster = fit(table, horizon=14, config=THOROUGH)
    frame = forecaster.forecast(table, quantiles=[0.01])
    assert forecaster.layout.point == "mean"
    assert frame["forecast"].mean() == pytest.approx(table["sold"].mean(), rel=0.15)
    assert frame[["forecast", "q0.01"]].min(axis=None) >= 0


@pytest.mark.parametrize("preset", ["paper", "default"])
def test_intervals_cover_about_what_they_claim(fit, preset):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(3000, 2)), days(3000), ["a", "b"])
    scores = fit(noise, preset=preset, horizon=6).checkpoint.manifest.scores
    assert 0.75 < scores.coverage < 0.85


def test_a_short_table_gets_a_shorter_look_back(fit, site):
    assert fit(site[:44]).layout.recent.lookback == 4


def test_the_fewest_rows_train_even_if_they_hold_one_season(fit, site):
    rows = site[: 3 * 96 + 8]
    times = pd.date_range("2024-01-01", periods=len(rows), freq="15min")
    assert fit(rows.set_axis(times), horizon=96).layout.seasons == ()


def test_training_continues_from_a_checkpoint(fit, site, tmp_path):
    parent = fit(site, options=TableOptions(until=str(site.index[-100])))
    arguments = {"models": tmp_path, "continue_from": "model:1", "quiet": True, "promote": False}
    child = train(site, 12, **arguments)
    assert (child.version, child.manifest.parent) == (2, "model:1")
    assert child.manifest.fitted_through == site.index[-1].isoformat()
    assert child.manifest.layout == parent.layout
    assert not weights_of(child).items() & weights(parent).items()
    with pytest.raises(InputError, match="Leave out --horizon"):
        train(site, 6, **arguments)


def test_a_graph_that_disagrees_with_torch_is_not_published(site, backbone, tmp_path, monkeypatch):
    config = CONFIGS["paper"] | {
        "network": {"blocks": 0, "causal_module": False}
    }  # quick to export
    fold = export.fold

    def spoiled(network):
        network.textual_head.bias.data += 0.01
        return fold(network)

    monkeypatch.setattr(export, "fold", spoiled)
    with pytest.raises(export.ExportError, match="'textual'"):
        train_tiny(site, tmp_path, backbone, preset="paper", config=config)
    assert ModelStore(tmp_path).names() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"horizon": 0}, "--horizon must be"),
        ({"lookback": 5000}, "--lookback must be from 4 to"),
        ({"targets": ["lod"]}, "'lod', which is not a variable.*'load'"),
        ({"targets": ["load"], "known": ["load"]}, "cannot be in both"),
        ({"split": (0.5, 0.2)}, "three row counts"),
        ({"split": (0.5, 0.2, 0.2)}, "add up to 1"),
        ({"split": (900, 100, 100)}, "1100 rows, and there are 1008"),
        ({"split": (900, 5, 100)}, "12 validation rows"),
        ({"config": {"branches": {"rate": 1}}}, "Setting branches.rate"),
        ({"known": ["solar"], "preset": "paper"}, "Only the presets"),
        ({"known": ["solar"], "architecture": "sellm"}, "Only the presets"),
        (
            {"config": {"segments": {"learning_rate": 1, **QUICK, "patience": 1}}},
            "Setting segments: .*'branches'",
        ),
        ({"config": {"members": {"tress": 1}}}, "Setting members: .*'linear'"),
        ({"name": "../x"}, "cannot name a model"),
    ],
)
def test_mistakes_are_named(fit, site, arguments, message):
    with pytest.raises(InputError, match=message):
        fit(site, **arguments)


def test_zeros_for_absent_rows_cannot_leak_through_a_known_variable(fit, site):
    with pytest.raises(InputError, match="give the answer away"):
        fit(site.drop(site.index[50:55]), known="solar", options=TableOptions(absent="zero"))


def test_a_new_id_does_not_swamp_the_scores(fit):
    random = np.random.default_rng(0)
    series = {
        f"s{n}": pd.DataFrame({"y": random.normal(5000, 500, 300)}, days(300)) for n in range(6)
    }
    series["new"] = series["s0"].tail(50)
    scores = fit(
        pd.concat(series, names=["id"]).reset_index(), horizon=7
    ).checkpoint.manifest.scores
    assert 0.7 < scores.forecasters["ridge"].mae < 0.95  # 0.8 for pure noise


def test_a_stopped_id_is_not_tested_on_dates_that_others_train_on(fit, site):
    table = pd.concat({"live": site, "stopped": site[:500]}, names=["id"]).reset_index()
    assert pd.Timestamp(fit(table).checkpoint.manifest.scores.first) > site.index[900]


def test_four_years_of_months_keep_their_season(fit):
    months = pd.date_range("2020-01-01", periods=48, freq="MS")
    noise = np.random.default_rng(0).normal(0, 0.1, 48)
    forecaster = fit(pd.DataFrame({"y": 10 + np.sin(months.month * np.pi / 6) + noise}, months))
    scores = forecaster.checkpoint.manifest.scores.forecasters
    assert forecaster.layout.seasons == (12,)
    assert scores["model"].mae < 0.5 * scores["last_value"].mae


def test_continuing_on_a_few_old_rows_forgets_nothing(fit, site, tmp_path):
    parent = fit(site).checkpoint
    child = train(site[:60], models=tmp_path, continue_from="model:1", quiet=True, promote=False)
    assert child.manifest.used_through == parent.manifest.used_through
    assert child.manifest.statistics == parent.manifest.statistics
    old, new = (
        Forecaster(each, "cpu", "torch").ensemble.members["linear"].weights
        for each in (parent, child)
    )
    assert np.abs(new - old).mean() < 0.25 * np.abs(old).mean()


def test_a_lucky_short_validation_range_does_not_take_over_the_blend(fit):
    noise = np.random.default_rng(0).normal(size=200)
    noise[120:] = np.resize(noise[113:120], 80)  # only here does last week repeat exactly
    table = pd.DataFrame({"y": noise}, days(200))
    parts = fit(table, horizon=14, split=(140, 28, 0)).checkpoint.manifest.parts
    assert 0 < parts["seasonal_naive"] < 0.2
    assert sum(parts.values()) == pytest.approx(1, abs=1e-3)


def test_continuing_takes_the_targets_as_they_were_first_spelled(fit, site, tmp_path):
    fit(site, targets=["LOAD"])
    arguments = {"models": tmp_path, "continue_from": "model:1", "promote": False, "quiet": True}
    assert train(site, targets=["LOAD"], **arguments).version == 2
    with pytest.raises(InputError, match="Leave out --targets"):
        train(site, targets=["LOAD", "solar"], **arguments)
