import numpy as np
import pytest
import torch

from cvaformer.data.windows import WindowCutter
from cvaformer.model import Forecaster
from cvaformer.model.networks.cvaformer import InvariantPart
from cvaformer.training.config.stages import BranchStage
from cvaformer.training.fit.objectives.branches import BranchObjective
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.examples import ExampleSource
from tests.tiny import module_of

TEXTUAL = {
    f"textual.{part}" for part in ("invariant", "dynamic", "confounder", "alignment", "gate")
}
TEMPORAL = {"embedding", "backbone", "temporal_head"}


@pytest.fixture
def setting(models, site):
    forecaster = Forecaster.load(models, "paper", device="cpu")
    cutter = WindowCutter(forecaster.read(site), forecaster.layout)
    source = ExampleSource(cutter, np.arange(100, 108), forecaster.layout.scales[None])
    batch = Batch.of(next(source.in_order()), "cpu", lambda: batch.inputs)
    stage = BranchStage(learning_rate=1, batch=8, rounds=1, patience=1, queue=20, momentum=0.9)
    network = module_of(forecaster.checkpoint)
    return BranchObjective(network, stage).train(), batch


@pytest.mark.parametrize(
    ("loss", "parts"),
    [
        ("supervised", TEMPORAL),
        ("consistency", TEMPORAL | TEXTUAL | {"textual_head"}),
        ("invariance", {"embedding", "textual.invariant"}),
    ],
)
def test_each_loss_reaches_the_weights_that_it_should(setting, loss, parts):
    objective, batch = setting
    objective.losses(batch)[loss].backward()
    reached = {
        ".".join(name.split(".")[: 2 if name.startswith("textual.") else 1])
        for name, weight in objective.cvaformer.named_parameters()
        if weight.grad is not None and weight.grad.any()
    }
    assert reached == parts
    projection = objective.invariance.queries.project[0].weight
    assert (projection.grad is not None) == (loss == "invariance")
    assert all(weight.grad is None for weight in objective.invariance.keys.parameters())


def test_the_total_weighs_the_three_losses(setting, monkeypatch):
    objective, batch = setting
    losses = {"supervised": 1.0, "consistency": 10.0, "invariance": 1000.0}
    monkeypatch.setattr(
        objective, "losses", lambda _: {n: torch.tensor(v) for n, v in losses.items()}
    )
    stage = objective.stage
    assert objective(batch) == pytest.approx(1 + 10 * stage.consistency + 1000 * stage.invariance)


def test_the_key_encoder_trails_the_query_encoder_and_the_queue_is_first_in_first_out(setting):
    objective, batch = setting
    invariance = objective.invariance.eval()
    slow, fast = invariance.keys.project[0].bias, invariance.queries.project[0].bias
    fast.data += 1
    expected, queue = slow + 0.1, invariance.queue.clone()
    invariance(batch.inputs, batch.inputs)
    torch.testing.assert_close(slow, expected)
    torch.testing.assert_close(
        invariance.queue, torch.cat([invariance.keys(batch.inputs), queue[:12]])
    )


def test_a_missing_value_is_never_scored(setting):
    _, batch = setting
    batch.scored[:, :, 3] = 0
    assert not batch.errors(torch.full_like(batch.truth, 1e6))[:, :, 3].any()


def test_gradients_repeat_exactly_at_a_size_that_several_threads_share():
    part, tokens = InvariantPart((1, 49)), torch.randn(4, 7, 768)
    gradients = [
        torch.autograd.grad(part(tokens).square().sum(), part.kernels[1]) for _ in range(5)
    ]
    assert all(torch.equal(each, gradients[0][0]) for (each,) in gradients)
