import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
import torch

from cvaformer.data.errors import InputError
from cvaformer.data.prepare import prepare
from cvaformer.data.windows import WindowCutter
from cvaformer.model import Forecaster
from cvaformer.model.engines import choose
from cvaformer.model.engines.engine import DeviceError
from cvaformer.model.engines.torch_engine import TorchEngine
from tests.tiny import module_of

TORCH_CUDA = torch.cuda.is_available()
ONNX_CUDA = TORCH_CUDA and "CUDAExecutionProvider" in onnxruntime.get_available_providers()
ENGINES = [
    ("onnxruntime", "cpu"),
    ("torch", "cpu"),
    pytest.param("onnxruntime", "cuda", marks=pytest.mark.skipif(not ONNX_CUDA, reason="no CUDA")),
    pytest.param("torch", "cuda", marks=pytest.mark.skipif(not TORCH_CUDA, reason="no CUDA")),
]


@pytest.mark.parametrize(("name", "device"), ENGINES)
@pytest.mark.parametrize("windows", [1, 33])
def test_every_engine_agrees_with_the_module_as_trained(forecaster, site, name, device, windows):
    cutter = WindowCutter(forecaster.read(site), forecaster.layout)
    inputs = prepare(forecaster.layout, cutter.cut(20 + 7 * np.arange(windows))).inputs
    members = Forecaster(forecaster.checkpoint, device, name, "exact").ensemble.members
    for kind in members.keys() & {"steps", "cvaformer"}:
        expected = TorchEngine(module_of(forecaster.checkpoint, kind), "cpu").run(inputs)
        engine = members[kind].engine
        assert (engine.name, engine.device) == (name, device)
        found = engine.run(inputs)
        assert found.keys() == expected.keys()
        for output in expected:
            np.testing.assert_allclose(found[output], expected[output], atol=1e-4)


def test_runs_at_once_each_get_their_own_result_or_error(forecaster, site):
    engine = Forecaster(forecaster.checkpoint, "cpu", threads=2).ensemble.engines[0]
    cutter = WindowCutter(forecaster.read(site), forecaster.layout)
    sound = [prepare(forecaster.layout, cutter.cut(np.arange(50) + n)).inputs for n in (50, 99)]
    malformed = sound[0] | {"past": sound[0]["past"][..., 1:].copy()}
    alone = [engine.run(inputs)["forecast"] for inputs in sound]

    with ThreadPoolExecutor(3) as pool:
        runs = [[pool.submit(engine.run, each) for each in (*sound, malformed)] for _ in range(20)]

    for *good, bad in runs:
        np.testing.assert_allclose([run.result()["forecast"] for run in good], alone, atol=1e-5)
        assert "past" in str(bad.exception())


def test_any_failure_to_open_cuda_is_a_device_error_and_prints_nothing(models, monkeypatch, capsys):
    def full_gpu(*_, enable_fallback):
        assert not enable_fallback
        raise onnxruntime.capi.onnxruntime_pybind11_state.Fail("out of memory\nat some line")

    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: print("Skip loading CUDA"))
    monkeypatch.setattr(onnxruntime, "InferenceSession", full_gpu)

    with pytest.raises(DeviceError, match=r"could not open the GPU \(out of memory\)"):
        Forecaster.load(models, "paper", device="cuda", engine="onnxruntime")
    assert not capsys.readouterr().out


@pytest.mark.parametrize("option", ["device", "engine", "precision"])
def test_a_mistyped_option_is_refused_with_the_choices(models, option):
    with pytest.raises(InputError, match=f"{option} is 'gpu'. Give one of"):
        Forecaster.load(models, "paper", **{option: "gpu"})


@pytest.mark.skipif(TORCH_CUDA, reason="CUDA works here")
def test_cuda_fails_loudly_and_auto_says_that_it_fell_back(models, monkeypatch, caplog):
    with pytest.raises(DeviceError, match=r"CUDA does not work here.*--device cpu"):
        Forecaster.load(models, "paper", device="cuda")
    monkeypatch.setattr(choose, "_has_cuda_driver", lambda: True)
    assert Forecaster.load(models, "paper").ensemble.engines[0].device == "cpu"
    assert "Running on the CPU" in caplog.text


def test_forecasting_imports_no_torch(models, site, tmp_path):
    site.to_csv(tmp_path / "site.csv")
    program = (
        "import sys; from cvaformer.model import Forecaster;"
        "Forecaster.load(sys.argv[1], 'site', device='cpu').forecast(sys.argv[2]);"
        "assert not {'torch', 'transformers', 'cvaformer.training'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, models, tmp_path / "site.csv"], check=True)


def test_a_checkpoint_holds_no_path_of_the_source(forecaster):
    source = str(Path(choose.__file__).parents[3]).encode()
    for path in forecaster.checkpoint.folder.rglob("*.*"):
        assert source not in path.read_bytes(), path.name
