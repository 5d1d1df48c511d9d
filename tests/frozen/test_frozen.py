"""Checkpoints of every format that was ever released still open, and forecast as they did.

`format-1-backtests.json` holds what release 0.1.0's `evaluate` gave for `newer_rows`.
"""

import io
import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from cvaformer.evaluation.evaluate import evaluate
from cvaformer.evaluation.report.page import render_report
from cvaformer.evaluation.verdict import describe_training
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.members import MEMBERS
from cvaformer.training import train
from cvaformer.training.demo import synthetic_site
from tests.frozen.make import MODELS, answer, members_and_totals
from tests.servers import running_server
from tests.tiny import skip_export

FORMAT_1, FORMAT_2 = (Path(__file__).parent / f"format-{number}" for number in (1, 2))


def assert_as_stored(frame, file, atol=1e-3):
    found = pd.read_csv(io.StringIO(frame.to_csv(index=False)))
    pd.testing.assert_frame_equal(found, pd.read_csv(file), rtol=1e-4, atol=atol)


@pytest.mark.parametrize("engine", ["onnxruntime", "torch"])
@pytest.mark.parametrize("name", [*MODELS, "pretrained"])
def test_format_2_forecasts_as_it_did(name, engine):
    forecaster = Forecaster.load(FORMAT_2, name, 1, device="cpu", engine=engine, precision="exact")

    assert_as_stored(members_and_totals(forecaster, FORMAT_2), FORMAT_2 / f"{name}-members.csv")
    if name in MODELS:
        assert_as_stored(answer(forecaster, FORMAT_2), FORMAT_2 / f"{name}.csv")


def test_format_2_runs_in_8_bits_by_default():
    forecaster = Forecaster.load(FORMAT_2, "paper", 1, device="cpu")

    assert forecaster.ensemble.engines[0].precision == "fast"
    assert_as_stored(answer(forecaster, FORMAT_2), FORMAT_2 / "paper.csv", atol=0.5)


def test_every_kind_of_member_is_frozen():
    stored = [ModelStore(f).open(name, 1) for f in (FORMAT_1, FORMAT_2) for name in MODELS]
    assert {m.kind for each in stored for m in each.manifest.members.values()} == MEMBERS.keys()


@pytest.fixture(scope="module")
def newer_rows():
    """The fixtures' training table, two weeks on."""
    site = synthetic_site(days=77).tz_localize("UTC").tz_convert("Europe/Berlin")
    return site.assign(bookings=site["load"].shift(-3).ffill())


@pytest.fixture
def store(tmp_path):
    store = ModelStore(shutil.copytree(FORMAT_1, tmp_path / "models"))
    for name in MODELS:
        store.promote(name, 1)
    return store


@pytest.mark.parametrize("engine", ["onnxruntime", "torch"])
@pytest.mark.parametrize("name", MODELS)
def test_format_1_forecasts_as_it_did(name, engine, caplog):
    forecaster = Forecaster.load(FORMAT_1, name, 1, device="cpu", engine=engine)

    assert_as_stored(answer(forecaster, FORMAT_1), FORMAT_1 / f"{name}.csv")
    assert ("runs on ONNX Runtime" in caplog.text) == (engine == "torch")


@pytest.mark.parametrize("name", MODELS)
def test_format_1_backtests_as_it_did(name, newer_rows):
    forecaster = Forecaster.load(FORMAT_1, name, 1, device="cpu")
    expected = json.loads((FORMAT_1.parent / "format-1-backtests.json").read_text())[name]

    evaluation = evaluate(forecaster, forecaster.read(newer_rows))

    found = evaluation.describe()
    assert found["windows"] == expected["windows"]
    assert found["coverage"] == pytest.approx(expected["coverage"], abs=2e-3)
    for forecaster_name, scores in expected["forecasters"].items():
        assert found["forecasters"][forecaster_name] == pytest.approx(scores, abs=1e-5)
    assert ("Gate by variable" in render_report(evaluation)) == (name != "sellm")


def test_format_1_is_served_with_its_parts_scores_and_branches(store):
    stored = json.loads((FORMAT_1 / "default/1/manifest.json").read_text())
    with running_server(store.root) as server:
        details = server.http.get("/models/default").json()
        found = server.http.post("/forecast", json=details["example"]).json()

    assert (details["parts"], details["scores"]) == (stored["parts"], stored["scores"])
    assert found["branches"].keys() == {"temporal", "textual"}
    assert found["gate"].keys() == {"load", "solar"}
    assert "'load' follows 'bookings' by 3 steps" in describe_training(store.open("default"))


@pytest.mark.parametrize("name", MODELS)
def test_continuing_format_1_trains_afresh_with_its_settings_and_can_be_rolled_back(
    store, name, newer_rows, backbone, monkeypatch, capsys
):
    skip_export(monkeypatch)
    parent = store.open(name)

    child = train(newer_rows, models=store.root, continue_from=name, backbone=backbone)

    assert "trained afresh" in capsys.readouterr().err
    assert (store.open(name).version, child.manifest.format) == (2, 2)
    for field in ("targets", "known", "lookback", "horizon", "point"):
        assert getattr(child.manifest.layout, field) == getattr(parent.manifest.layout, field)
    steps = [p.step for p in child.manifest.curves if p.stage != "embedding"]
    assert steps == [p.step for p in parent.manifest.curves]
    assert store.rollback(name) == 1
