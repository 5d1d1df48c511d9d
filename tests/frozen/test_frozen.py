"""Checkpoints of every format that was ever released still open, and forecast as they did."""

import io
from pathlib import Path

import pandas as pd
import pytest

from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.manifest import FORMAT
from cvaformer.training.config.recipe import Recipe
from tests.frozen.make import HORIZON, MODELS, answer

FOLDERS = [Path(__file__).parent / f"format-{number + 1}" for number in range(FORMAT)]


@pytest.mark.parametrize("engine", ["onnxruntime", "torch"])
@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_frozen_checkpoint_forecasts_as_it_did(folder, name, engine):
    forecaster = Forecaster.load(folder, name, 1, device="cpu", engine=engine)

    found = pd.read_csv(io.StringIO(answer(forecaster, folder).to_csv(index=False)))
    pd.testing.assert_frame_equal(found, pd.read_csv(folder / f"{name}.csv"), rtol=1e-4, atol=1e-3)
    # What `evaluate` and `--from` read as well.
    manifest = forecaster.checkpoint.manifest
    assert forecaster.checkpoint.ridge().shape == (manifest.layout.lookback, HORIZON)
    assert bool(manifest.network.leads) == (name == "default")
    assert Recipe.model_validate({**manifest.recipe, "network": manifest.network}).stages
