import ctypes
import mmap
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import numpy as np
import onnxruntime
import pytest
import torch

from cvaformer.data.errors import InputError
from cvaformer.data.prepare import prepare
from cvaformer.data.windows import WindowCutter
from cvaformer.model import Forecaster
from cvaformer.model.engines import choose, cores, huge_pages
from cvaformer.model.engines.engine import DeviceError
from cvaformer.model.engines.torch_engine import TorchEngine
from cvaformer.model.networks.loading import load_network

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
    expected = TorchEngine(load_network(forecaster.checkpoint), "cpu").run(inputs)
    engine = choose.open_engine(forecaster.checkpoint, device, name)
    assert (engine.name, engine.device) == (name, device)
    found = engine.run(inputs)
    assert found.keys() == expected.keys()
    for output in expected:
        np.testing.assert_allclose(found[output], expected[output], atol=1e-4)


def test_runs_at_once_each_get_their_own_result_or_error(forecaster, site):
    engine = choose.open_engine(forecaster.checkpoint, "cpu", "onnxruntime", threads=2)
    cutter = WindowCutter(forecaster.read(site), forecaster.layout)
    inputs = prepare(forecaster.layout, cutter.cut(np.arange(50, 55))).inputs
    alone = engine.run(inputs)

    with engine._lead:  # as while another thread's run is under way
        beside = engine.run(inputs)
        with pytest.raises(RuntimeError, match="past"):
            engine.run(inputs | {"past": inputs["past"][..., 1:].copy()})

    for output in alone:
        np.testing.assert_allclose(beside[output], alone[output], atol=1e-6)


def version_1(group, quota, period):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota, f"cpu/{group}/cpu.cfs_period_us": period}


@pytest.mark.parametrize(
    ("groups", "files", "expected"),
    [
        ("", {}, 8),
        ("0::/", {"cpu.max": "max 100000"}, 8),
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/", {"cpu.max": "5000 100000"}, 1),
        ("0::/", {"cpu.max": "6400000 100000"}, 8),
        ("0::/pod/own", {"pod/own/cpu.max": "400000 100000", "other/cpu.max": "1 100000"}, 4),
        ("0::/pod/own", {"pod/own/cpu.max": "max 100000", "pod/cpu.max": "200000 100000"}, 2),
        ("2:cpuset:/a\n1:cpu:/", version_1(".", -1, 100000) | version_1("a", 1, 100000), 8),
        ("1:cpu,cpuacct:/docker/own", version_1(".", 100000, 50000), 2),
        ("1:cpu,cpuacct:/own\n0::/own", version_1("own", 300000, 100000), 3),
    ],
)
def test_threads_follow_the_quota_and_the_physical_cores(
    tmp_path, monkeypatch, groups, files, expected
):
    files = {f"sys/fs/cgroup/{name}": text for name, text in files.items()}
    for cpu in range(16):
        siblings = f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list"
        files[siblings] = f"{cpu % 8},{cpu % 8 + 8}"
    for name, text in (files | {"proc/self/cgroup": groups}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    monkeypatch.setattr(cores, "ROOT", tmp_path)
    monkeypatch.setattr(cores.os, "sched_getaffinity", lambda _: set(range(16)), raising=False)

    assert cores.usable_cores() == expected


def test_where_cores_are_not_listed_the_engine_is_given_its_threads(models, tmp_path, monkeypatch):
    monkeypatch.setattr(cores, "ROOT", tmp_path)
    monkeypatch.setattr(cores.os, "cpu_count", lambda: 2)
    monkeypatch.delattr(cores.os, "sched_getaffinity", raising=False)

    session = Forecaster.load(models, "paper", device="cpu").predictor.engine._session

    assert session.get_session_options().intra_op_num_threads == 2


@pytest.mark.parametrize("option", ["device", "engine", "precision"])
def test_a_mistyped_option_is_refused_with_the_choices(models, option):
    with pytest.raises(InputError, match=f"{option} is 'gpu'. Give one of"):
        Forecaster.load(models, "paper", **{option: "gpu"})


@pytest.mark.parametrize(
    ("setting", "asked"), [("[madvise] never", True), ("madvise [never]", False), (None, False)]
)
def test_huge_pages_are_asked_for_only_where_they_are_on(tmp_path, monkeypatch, setting, asked):
    library = Mock()
    monkeypatch.setattr(huge_pages, "SETTING", tmp_path / "enabled")
    monkeypatch.setattr(huge_pages, "_filled_pages", Mock(side_effect=[{1}, {1, 2}]))
    monkeypatch.setattr(huge_pages.ctypes, "CDLL", lambda _: library)
    if setting:
        huge_pages.SETTING.write_text(setting)

    with huge_pages.in_huge_pages():
        pass

    assert library.madvise.call_count == asked


@pytest.mark.skipif(sys.platform != "linux", reason="huge pages are asked for on Linux only")
def test_only_memory_that_is_in_use_is_moved_to_huge_pages():
    size = 8 * huge_pages.HUGE_PAGE
    with mmap.mmap(-1, size, flags=mmap.MAP_PRIVATE) as memory:
        memory.madvise(mmap.MADV_DONTDUMP)  # keeps the mapping apart from its neighbours
        middle = (
            ctypes.addressof(ctypes.c_char.from_buffer(memory)) + size // 2
        ) // huge_pages.HUGE_PAGE
        assert middle not in huge_pages._filled_pages()
        memory.write(bytes(size))
        assert middle in huge_pages._filled_pages()


@pytest.mark.skipif(TORCH_CUDA, reason="CUDA works here")
def test_cuda_fails_loudly_and_auto_says_that_it_fell_back(models, monkeypatch, caplog):
    with pytest.raises(DeviceError, match=r"CUDA does not work here.*--device cpu"):
        Forecaster.load(models, "paper", device="cuda")
    monkeypatch.setattr(choose, "_has_cuda_driver", lambda: True)
    assert Forecaster.load(models, "paper").predictor.engine.device == "cpu"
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
    for path in forecaster.checkpoint.folder.iterdir():
        assert source not in path.read_bytes(), path.name
