"""`--precision fast` on CUDA. Where there is no GPU, the CPU stands in and emulates bfloat16."""

import copy
from dataclasses import replace
from unittest.mock import Mock

import numpy as np
import pytest
import torch

from cvaformer.data.windows import WindowCutter
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.engines import bfloat16, choose, onnx_engine, torch_engine
from cvaformer.model.engines.engine import FastCheck
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.networks.contract import fold
from cvaformer.training.export import precision
from cvaformer.training.samples.examples import ExampleSource
from tests.networks import FAMILIES, random_inputs, start, stirred
from tests.tiny import skip_export, train_tiny

ON_A_GPU = pytest.mark.skipif(
    not (torch.cuda.is_available() and bfloat16.bfloat16_is_faster("cuda")),
    reason="no CUDA with bfloat16",
)
DEVICES = ["cpu", pytest.param("cuda", marks=ON_A_GPU)]
PASSED = FastCheck(windows=9, exact_mae=1, fast_mae=1.004)
FAILED = FastCheck(windows=9, exact_mae=1, fast_mae=1.006)


def stand_in_for_a_gpu(monkeypatch, *, has_bfloat16=True):
    monkeypatch.setattr(torch_engine, "torch_device", lambda _: "cpu")
    for module in (bfloat16, precision):
        monkeypatch.setattr(module, "bfloat16_is_faster", lambda _: has_bfloat16)


def checked(models, check):
    checkpoint = ModelStore(models).open("paper")
    members = {
        n: m.model_copy(update={"bfloat16": check}) for n, m in checkpoint.manifest.members.items()
    }
    return replace(checkpoint, manifest=checkpoint.manifest.model_copy(update={"members": members}))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("architecture", ["cvaformer", "sellm"])
@pytest.mark.parametrize("family", FAMILIES)
def test_only_the_blocks_are_rounded(backbones, family, architecture, device):
    network = fold(stirred(start(backbones[family], architecture, blocks=1)))
    inputs = {name: tensor.numpy() for name, tensor in random_inputs()._asdict().items()}
    expected = TorchEngine(copy.deepcopy(network), device).run(inputs)["forecast"]

    found = TorchEngine(network, device, "fast").run(inputs)["forecast"]

    assert 0 < np.abs(found - expected).max() < 0.05 * expected.std()
    assert (torch.tensor(found).bfloat16().float().numpy() != found).mean() > 0.9
    assert any(weight.dtype == torch.bfloat16 for weight in network.parameters())


@pytest.mark.parametrize("device", DEVICES)
def test_training_checks_bfloat16_and_fast_then_uses_it(
    site, backbone, tmp_path, monkeypatch, device
):
    if device == "cpu":
        stand_in_for_a_gpu(monkeypatch)
    skip_export(monkeypatch)
    checkpoint = train_tiny(site, tmp_path, backbone, preset="paper", lookback=48, device=device)
    check = checkpoint.manifest.bfloat16

    fast, exact = (
        Forecaster(checkpoint, "cuda", engine, precision)
        for engine, precision in (("auto", "fast"), ("torch", "exact"))
    )

    assert check.passed
    assert (fast.ensemble.engines[-1].name, fast.ensemble.engines[-1].precision) == (
        "torch",
        "fast",
    )
    assert exact.ensemble.engines[-1].precision == "exact"
    found, expected = (each.forecast(site).query("variable == 'load'") for each in (fast, exact))
    np.testing.assert_allclose(found.forecast, expected.forecast, atol=0.01 * site.load.std())


def test_the_check_needs_the_hardware_and_spares_the_network(models, backbone, site, monkeypatch):
    forecaster = Forecaster.load(models, "paper", device="cpu")
    cutter = WindowCutter(forecaster.read(site), forecaster.layout)
    validation = ExampleSource(cutter, np.arange(800, 820), forecaster.layout.scales[None])
    network = stirred(start(backbone))
    before = copy.deepcopy(network.state_dict())

    stand_in_for_a_gpu(monkeypatch, has_bfloat16=False)
    assert precision.check_bfloat16(network, validation, "cpu") is None
    stand_in_for_a_gpu(monkeypatch)
    check = precision.check_bfloat16(network, validation, "cpu")

    assert 0 < abs(check.fast_mae / check.exact_mae - 1) < 0.05
    torch.testing.assert_close(network.state_dict(), before, rtol=0, atol=0)

    broken = Mock(**{"run.return_value": {"forecast": np.float32("nan")}})
    check = precision.check_on(validation, forecaster.ensemble.engines[-1], broken)
    assert not FastCheck.model_validate_json(check.model_dump_json()).passed


@pytest.mark.parametrize(
    ("check", "has_bfloat16", "reason"),
    [
        (None, True, "trained on hardware with no bfloat16"),
        (FAILED, True, "bfloat16 moved its validation MAE from 1 to 1.006"),
        (PASSED, False, "this GPU has no bfloat16"),
    ],
)
def test_otherwise_exact_runs_and_says_why(
    models, monkeypatch, caplog, check, has_bfloat16, reason
):
    stand_in_for_a_gpu(monkeypatch, has_bfloat16=has_bfloat16)

    assert (
        Forecaster(checked(models, check), "cuda", "auto", "fast").ensemble.engines[0].precision
        == "exact"
    )
    assert reason in caplog.text


def test_an_install_without_torch_says_that_bfloat16_needs_it(models, monkeypatch, caplog):
    monkeypatch.setattr(choose, "find_spec", lambda _: None)
    monkeypatch.setattr(onnx_engine, "OnnxEngine", Mock())
    Forecaster(checked(models, PASSED), "cuda", "auto", "fast")
    assert "bfloat16 runs on torch, and torch is not installed" in caplog.text
