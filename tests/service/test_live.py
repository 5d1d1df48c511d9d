"""Live accuracy and drift."""

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.stamps import anchor_at
from cvaformer.evaluation.evaluate import evaluate
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.service.live.drift import drifted
from cvaformer.service.live.ledger import Ledger, Pending
from cvaformer.service.live.scoring import WORST_ERROR
from cvaformer.service.metrics import Metrics
from tests.servers import running_server, wait_for
from tests.service.tables import request_for
from tests.tiny import train_tiny

NAMES = ("points", "error", "naive_error", "covered")


@pytest.fixture(scope="module")
def server(models):
    with running_server(models, "--default-model", "site") as started:
        yield started


def changes(server, requests):
    """How far each live counter moves once the monitor has looked at these requests."""

    def read():
        names = [f"live_{name}" for name in NAMES] + ["input_checked", "input_drifted"]
        return pd.Series({name.split("_", 1)[1]: server.metric(f"{name}_total") for name in names})

    def post(request):
        server.http.post("/forecast", json=request).raise_for_status()

    before = read()
    for request in requests:
        post(request)
    # The monitor works in order, so once it has counted this one it is done with the others.
    post({**requests[0], "id": None, "track": True})
    tracked = 1 + sum(request.get("track", True) for request in requests)
    wait_for(lambda: server.metric("input_checked_total") == before.checked + tracked)
    return read() - before


def test_each_point_is_scored_once_against_a_later_history(server, models, site):
    first = request_for(site.iloc[:200].tail(48), id="once")
    answer = server.http.post("/forecast", json={**first, "quantiles": [0.1, 0.9], "track": False})
    forecast = pd.DataFrame(answer.json()["forecast"])
    low, high = (pd.DataFrame(each) for each in answer.json()["quantiles"].values())
    actual, naive = (site.iloc[row : row + 5].reset_index(drop=True) for row in (200, 176))
    gappy = site.iloc[:205].tail(48).copy()
    gappy.iloc[-2, 0] = actual.iloc[-2, 0] = np.nan
    later = request_for(gappy, id="once")

    moved = changes(server, [first, first, later, later])

    scaling = ModelStore(models).open("site").manifest.layout.scaling
    deviations = pd.Series({name: deviation for name, (_, deviation) in scaling.items()})

    def error(predicted):
        return ((predicted[:5] - actual).abs() / deviations).sum().sum()

    assert moved.points == 5 * 4 - 1
    assert moved.error == pytest.approx(error(forecast), rel=1e-4)
    assert moved.naive_error == pytest.approx(error(naive), rel=1e-4)
    assert moved.covered == ((low[:5] <= actual) & (actual <= high[:5])).sum().sum()


def test_what_ifs_and_other_series_are_not_scored(server, site):
    early, late = site.iloc[:200].tail(48), site.iloc[:205].tail(48)
    requests = [
        request_for(early, id="a"),
        request_for(late * 1000, id="a", track=False),
        request_for(late, id="b"),
        request_for(late, id="a", model="paper"),
        request_for(late, id="a", end=None),
        request_for(late, id="a", end="2026-03-10T12:30"),
    ]
    moved = changes(server, requests)
    assert (moved.points, moved.drifted) == (0, 0)


def test_an_absurd_actual_does_not_swamp_the_counters(server, site):
    early, late = site.iloc[:200].tail(48), site.iloc[:204].tail(48).copy()
    late.iloc[-4:, 0] = 1e30  # one alone would be set aside
    moved = changes(server, [request_for(rows, id="absurd") for rows in (early, late)])
    assert 4 * WORST_ERROR <= moved.error < 5 * WORST_ERROR


def test_a_change_of_units_is_drift_and_one_spike_is_not(server, site):
    rows = site.tail(48)
    spike = rows.copy()
    spike.iloc[-1, 0] *= 1000
    assert changes(server, [request_for(rows), request_for(spike)]).drifted == 0
    broken = [rows, rows.assign(load=rows.load * 1000), rows.assign(load=rows.load / 1000)]
    assert changes(server, [request_for(each) for each in broken]).drifted == 2


def test_a_known_future_in_other_units_is_drift(all_models):
    manifest = ModelStore(all_models).open("shops").manifest
    usual = np.array([manifest.statistics[name].mean for name in manifest.layout.columns])
    past = np.broadcast_to(usual[:, None], (4, len(usual), 48))
    future = np.zeros((4, 1, 12))
    future[1], future[2, 0, 0], future[3] = 273.15, 273.15, np.nan
    assert drifted(manifest, past, future).tolist() == [False, True, False, False]


def test_the_ledger_is_bounded_and_counts_what_it_loses():
    metrics = Metrics()

    def forecast():
        return Pending(np.zeros((4, 5, 1)), metrics.live("m", 1))

    def enter(id_, step):
        history = np.arange(step - 2.0, step + 1)[:, None]
        pairs = ledger.enter(id_, anchor_at(step, Frequency("step")), history, forecast())
        return [actuals.ravel().tolist() for _, _, actuals in pairs]

    def count(outcome):
        labels = {"model": "m", "version": "1", "outcome": outcome}
        return metrics.registry.get_sample_value("cvaformer_live_forecasts_total", labels)

    ledger = Ledger(capacity=10 * forecast().size)
    for id_ in range(100):
        enter(id_, 0)
    assert enter(0, 1) == []
    assert enter(99, 1) == [[1]]
    assert enter(99, 5) == [[3, 4], [3, 4, 5]]  # step 2 had left the history by then
    assert (count("stored"), count("matched"), count("evicted")) == (103, 2, 92)


def test_a_replay_of_tetouan_agrees_with_the_backtest(real_data, backbone, tmp_path):
    table = pd.read_csv(real_data / "tetouan_hourly.csv", index_col=0, parse_dates=True)
    seen = len(table) - 20 * 24
    train_tiny(table[:seen], tmp_path, backbone, name="tetouan", horizon=24, lookback=96)
    forecaster = Forecaster.load(tmp_path, "tetouan", device="cpu")
    scores = evaluate(forecaster, forecaster.read(table)).backtest.scores()
    hours = [table[stop - 96 : stop] for stop in range(seen, len(table) + 1)]
    in_watts = [rows.assign(**{table.columns[0]: rows.iloc[:, 0] * 1000}) for rows in hours[-20:]]

    with running_server(tmp_path) as server:
        live = changes(server, [request_for(rows, id="city", include=[]) for rows in hours])
        broken = changes(server, [request_for(rows) for rows in in_watts])

    errors = {name: score.mae for name, score in scores.forecasters.items()}
    assert live.error / live.points == pytest.approx(errors["model"], rel=0.05)
    assert live.naive_error / live.points == pytest.approx(errors["seasonal_naive"], rel=0.05)
    assert live.covered / live.points == pytest.approx(scores.coverage, rel=0.05)
    assert (live.drifted, broken.drifted) == (0, broken.checked)
