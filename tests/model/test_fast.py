"""`--precision fast` on a CPU. Of the shared models, only `paper` has large matrices."""

import numpy as np
import onnx_ir
import pytest

from cvaformer.data.prepare import prepare
from cvaformer.data.windows import WindowCutter
from cvaformer.model import Forecaster
from cvaformer.model.engines.engine import FAST_GRAPH
from cvaformer.model.engines.onnx_engine import OnnxEngine
from cvaformer.model.export import eight_bits
from cvaformer.model.export.precision import compare
from cvaformer.model.quantiles import NORMAL_SCORES
from tests.tiny import CONFIGS, train_tiny


@pytest.fixture(scope="module")
def fast(models):
    return Forecaster.load(models, "paper", device="cpu", precision="fast")


@pytest.fixture(scope="module")
def cutter(fast, site):
    return WindowCutter(fast.read(site), fast.layout)


def test_fast_is_close_to_exact_and_is_the_default(models, fast, cutter):
    exact = Forecaster.load(models, "paper", device="cpu", precision="exact").ensemble.engines[0]
    assert Forecaster.load(models, "paper", device="cpu").ensemble.engines[0].precision == "fast"
    inputs = prepare(fast.layout, cutter.cut(np.arange(50, 900, 7))).inputs

    found, expected = fast.ensemble.engines[0].run(inputs), exact.run(inputs)

    assert (exact.precision, fast.ensemble.engines[0].precision) == ("exact", "fast")
    assert fast.checkpoint.manifest.fast.passed
    for output in expected:
        assert 0 < np.abs(found[output] - expected[output]).max() < 0.02


def test_a_fast_forecast_does_not_depend_on_its_neighbours(fast, cutter):
    inputs = prepare(fast.layout, cutter.cut(np.arange(50, 900, 70))).inputs
    before = fast.ensemble.engines[0].run(inputs)
    inputs["past"][1:] *= -1000
    inputs["past"][-1] = np.nan

    after = fast.ensemble.engines[0].run(inputs)

    for output in before:
        np.testing.assert_array_equal(after[output][0], before[output][0])
    assert np.isnan(after["forecast"][-1]).all()  # rounding must not turn it into a number


def test_8_bit_products_hold_for_tokens_of_zeros_and_of_extremes(tmp_path, monkeypatch):
    weights = np.stack([np.ones(256), -np.ones(256), np.zeros(256)], axis=1, dtype=np.float32)
    tokens = np.outer([0, 1, -1, 1e30, 1e-12], np.ones(256)).astype(np.float32)
    given = onnx_ir.val("tokens", onnx_ir.DataType.FLOAT, tokens.shape)
    matrix = onnx_ir.val("weights", const_value=onnx_ir.tensor(weights, name="weights"))
    node = onnx_ir.node("MatMul", [given, matrix], outputs=[onnx_ir.val("product")])
    graph = onnx_ir.Graph(
        [given], node.outputs, nodes=[node], initializers=[matrix], opset_imports={"": 20}, name="g"
    )
    model = onnx_ir.Model(graph, ir_version=10)
    monkeypatch.setattr(eight_bits, "FEWEST_WEIGHTS", 1)

    assert eight_bits.to_eight_bits(model)
    onnx_ir.save(model, tmp_path / FAST_GRAPH)

    (found,) = OnnxEngine(tmp_path / FAST_GRAPH, "cpu").run({"tokens": tokens}).values()
    np.testing.assert_allclose(found, tokens @ weights, rtol=1e-4)


def test_the_check_fails_if_only_the_quantiles_move():
    truth = np.random.default_rng(0).normal(size=(50, 2, 8))
    exact = {"forecast": 0 * truth, "quantiles": 0 * truth[..., None] + NORMAL_SCORES}
    narrow = exact | {"quantiles": exact["quantiles"] / 2}

    assert compare(exact, exact, truth, np.ones(1)).passed
    assert "pinball loss" in compare(exact, narrow, truth, np.ones(1)).fault


def test_a_graph_that_moves_the_error_is_left_out(site, backbone, tmp_path, monkeypatch, caplog):
    to_eight_bits = eight_bits.to_eight_bits

    def spoil(model, rounded):
        to_eight_bits(model, rounded)
        for name, value in model.graph.initializers.items():
            if value.const_value.dtype == onnx_ir.DataType.INT8:
                value.const_value = onnx_ir.tensor(
                    np.full_like(value.const_value.numpy(), 63), name=name
                )
        return True

    monkeypatch.setattr(eight_bits, "FEWEST_WEIGHTS", 1)
    monkeypatch.setattr(eight_bits, "to_eight_bits", spoil)
    config = CONFIGS["paper"] | {
        "network": {"blocks": 0, "causal_module": False}
    }  # quick to export
    checkpoint = train_tiny(site, tmp_path, backbone, preset="paper", config=config)

    assert not list(checkpoint.folder.rglob(f"{FAST_GRAPH}*"))
    assert Forecaster(checkpoint, "cpu", precision="fast").ensemble.engines[0].precision == "exact"
    assert "8 bits moved its validation MAE" in caplog.text


@pytest.mark.parametrize(
    ("name", "engine", "reason"),
    [("site", "onnxruntime", "too small"), ("paper", "torch", "needs ONNX Runtime on the CPU")],
)
def test_where_there_is_no_fast_path_exact_runs_and_says_why(models, caplog, name, engine, reason):
    forecaster = Forecaster.load(models, name, device="cpu", engine=engine, precision="fast")

    assert forecaster.ensemble.engines[0].precision == "exact"
    assert reason in caplog.text
