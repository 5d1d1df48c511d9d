"""The ensemble: which members run, how they are mixed, and what it takes to add one."""

import shutil
from pathlib import Path

import numpy as np
import pytest

import cvaformer.training.members
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.verdict import describe_training
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints import store
from cvaformer.model.checkpoints.checkpoint import CheckpointError
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.members import MEMBERS
from cvaformer.model.members.member import Member, MemberForecast
from cvaformer.model.pipeline import NOT_FINITE, Pipeline, Query
from cvaformer.service.registry.served import ServedModel
from cvaformer.service.settings import ServeSettings
from cvaformer.training import train
from tests.model.toy.member import Drift
from tests.tiny import CONFIGS, skip_export, train_tiny


class Constant(Member):
    def __init__(self, layout, value, extras=()):
        super().__init__(layout)
        self.value, self.extras, self.runs = value, frozenset(extras), 0

    def predict(self, windows, wanted):
        self.runs += 1
        shape = (len(windows.past), len(self.layout.targets), self.layout.horizon)
        forecast = np.full(shape, self.value)
        return MemberForecast(forecast, gate=forecast if "gate" in self.extras & wanted else None)


@pytest.fixture
def windows(models, site):
    forecaster = Forecaster.load(models, "site", device="cpu")
    return forecaster.layout, WindowCutter(forecaster.read(site), forecaster.layout).cut(
        np.arange(60, 63)
    )


@pytest.mark.parametrize(
    ("outputs", "runs"), [((), 0), (("quantiles", "branches"), 0), (("gate",), 1), (("idle",), 1)]
)
def test_a_member_with_no_weight_runs_only_if_its_output_is_asked_for(windows, outputs, runs):
    layout, batch = windows
    idle = Constant(layout, 1000.0, ["gate"])
    members = {"low": Constant(layout, 10.0), "high": Constant(layout, 20.0), "idle": idle}
    pipeline = Pipeline(Ensemble(layout, members, {"low": 0.75, "high": 0.25, "idle": 0}))

    outcome = pipeline.run(batch, Query(12, outputs=frozenset(outputs)))

    assert idle.runs == runs
    assert (outcome.prediction.forecast == 12.5).all()


def test_a_broken_output_fails_only_the_query_that_asked_for_it(windows):
    layout, batch = windows
    members = {"sound": Constant(layout, 10.0), "broken": Constant(layout, np.nan, ["gate"])}
    work = {Query(5): batch[:2], Query(12, outputs=frozenset({"gate"})): batch[2:]}

    plain, gated = Pipeline(Ensemble(layout, members, {"sound": 1})).run_together(work)

    assert (plain.faults, plain.prediction.forecast.shape) == ({}, (2, 4, 5))
    assert (gated.faults, gated.prediction) == ({0: NOT_FINITE}, None)


def test_a_new_kind_is_a_file_on_each_side_and_a_line_in_the_registry(
    site, backbone, tmp_path, monkeypatch
):
    skip_export(monkeypatch)
    fitters = cvaformer.training.members
    monkeypatch.setattr(
        fitters, "__path__", [*fitters.__path__, str(Path(__file__).parent / "toy")]
    )
    monkeypatch.setitem(MEMBERS, "drift", Drift)
    rising = site[["load"]].assign(load=3.0 * np.arange(len(site)))
    shares = dict.fromkeys(("steps", "trees", "smoothing", "linear"), 0) | {"drift": 1}
    config = CONFIGS["default"] | {"members": shares, "drift": {"damping": 0.5}}

    checkpoint = train_tiny(rising, tmp_path, backbone, config=config)
    child = train(rising, models=tmp_path, continue_from="model", quiet=True)

    assert "drift" in describe_training(checkpoint)
    served = ServedModel(child, ServeSettings(device="cpu", engine="torch"))
    assert served.cost == Drift.cost
    cutter = WindowCutter(served.forecaster.read(rising), served.layout)
    query = Query(12, outputs=frozenset({"drift"}))
    found = served.forecaster.pipeline.run(cutter.cut(np.array([100])), query).prediction
    np.testing.assert_allclose(found.members["drift"][0, 0], 300 + 1.5 * np.arange(1, 13))
    monkeypatch.delitem(MEMBERS, "drift")
    with pytest.raises(CheckpointError, match="no member 'drift'"):
        Forecaster(child, "cpu", "torch")


def test_versions_share_the_files_that_did_not_change_and_a_copy_is_whole(
    site, backbone, tmp_path, monkeypatch
):
    monkeypatch.setattr("cvaformer.model.export.weights.LARGE_BYTES", 2**14)
    monkeypatch.setattr(store, "SHARED_BYTES", 2**14)
    models, arguments = tmp_path / "models", {"preset": "paper", "name": "m"}
    first, second = (train_tiny(rows, models, backbone, **arguments) for rows in (site[:-24], site))
    expected = Forecaster(second, "cpu").forecast(site)

    files = second.manifest.files
    shared = {name for name in files if (second.folder / name).stat().st_nlink > 1}
    assert all((first.folder / name).samefile(second.folder / name) for name in shared)
    assert sum(".mlp." in name for name in shared) == 4  # the frozen matrices of two blocks
    assert sum("network.onnx." in name for name in shared) == 4

    shutil.copytree(second.folder, tmp_path / "elsewhere/m/2")
    shutil.rmtree(models)
    assert (
        Forecaster.load(tmp_path / "elsewhere", "m", 2, device="cpu")
        .forecast(site)
        .equals(expected)
    )
