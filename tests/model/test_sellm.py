"""SE-LLM's six acceptance tests come first."""

import numpy as np
import pytest
import torch
from torch import nn

from cvaformer.data.prepare import prepare
from cvaformer.data.windows import Windows
from cvaformer.model.networks.contract import Inputs, fold
from cvaformer.model.networks.semantic_space import FreeSpace
from cvaformer.model.networks.settings import TSCCSettings
from cvaformer.model.networks.time_adapter import TimeAdapted, TimeAdapter
from cvaformer.model.networks.tscc import TSCC
from cvaformer.training.config.stages import SegmentStage
from cvaformer.training.fit.objectives.segments import SegmentObjective
from cvaformer.training.samples.batch import Batch
from tests.networks import FAMILIES, LAYOUT, MEDIANS, random_inputs, start, stirred

VARIANTS = [
    {},
    {"space": "learned", "adapter_width": 0, "activation": "relu"},
    {"space": "free"},
    {"adapter": "lora"},
    {"tscc": False, "adapter": "none"},
    *({"tscc": {name: False}} for name in TSCCSettings.model_fields if name != "nearest"),
]


@pytest.fixture(params=FAMILIES)
def family(backbones, request):
    return backbones[request.param]


@pytest.fixture
def network(family):
    return stirred(start(family, "sellm"))


def forecast(network, inputs):
    return network(inputs)["forecast"]


def test_two_identical_calls_agree_exactly(network):
    inputs = random_inputs()
    assert torch.equal(forecast(network, inputs), forecast(network, inputs))


def test_a_series_alone_and_inside_a_batch_agree(network):
    inputs = random_inputs()
    alone = inputs._replace(past=inputs.past[1:2, 2:3], targets=inputs.targets[:1, :1])
    together = forecast(network, inputs)
    assert together.std(dim=0).mean() > 0.01
    torch.testing.assert_close(forecast(network, alone), together[1:2, 2:3], atol=1e-4, rtol=0)


def test_a_segment_changes_no_output_before_its_own(network):
    inputs = random_inputs()
    past = inputs.past.clone()
    past[..., 24:36] += 1  # the third of four
    change = network.after_each_segment(inputs._replace(past=past))
    change = (change - network.after_each_segment(inputs)).abs().amax(dim=(0, 1, 3))
    assert change[:2].max() == 0
    assert change[2:].min() > 1e-4


@pytest.mark.parametrize("adapter", ["time", "lora"])
def test_a_fresh_adapter_changes_nothing(family, adapter):
    plain, adapted = (
        start(family, "sellm", sellm={"adapter": each}).backbone for each in ("none", adapter)
    )
    tokens = torch.randn(2, 4, 32)
    assert torch.equal(adapted(tokens), plain(tokens))
    assert not torch.allclose(stirred(adapted)(tokens), plain(tokens))


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_folded_and_unfolded_models_agree(backbone, variant):
    network, inputs = stirred(start(backbone, "sellm", sellm=variant)), random_inputs()
    expected = forecast(network, inputs)
    torch.testing.assert_close(forecast(fold(network), inputs), expected, atol=1e-5, rtol=1e-4)
    assert not [name for name in network.state_dict() if "space" in name or "lora" in name]


def test_a_constant_window_gives_finite_output(network):
    windows = Windows(
        np.full((1, 4, 48), 7.0), np.zeros((1, 0, 12)), np.full((1, 60), np.nan), np.array([None])
    )
    inputs = Inputs.from_arrays(prepare(LAYOUT, windows).inputs, "cpu")
    assert forecast(network, inputs).isfinite().all()


@pytest.mark.parametrize("variant", VARIANTS, ids=str)
def test_the_loss_reaches_every_weight_but_the_language_model(backbone, variant):
    network = stirred(start(backbone, "sellm", sellm=variant))
    truth = torch.randn(3, 4, 12)
    batch = Batch(random_inputs(), truth, torch.ones_like(truth), *torch.ones(2, 3, 4, 1), MEDIANS)
    SegmentObjective(network, SegmentStage(learning_rate=1, batch=1, rounds=1, patience=1)).train()(
        batch
    ).backward()
    for name, weight in network.named_parameters():
        frozen = name.startswith("backbone") and "adapters" not in name and "lora" not in name
        assert (weight.grad is not None and weight.grad.any()) != frozen, name


@pytest.mark.parametrize("switch", TSCCSettings.model_fields)
def test_each_setting_of_tscc_changes_its_output(switch):
    def output(**settings):
        torch.manual_seed(0)
        tscc = TSCC(8, FreeSpace(40, 8), TSCCSettings(**settings)).eval()
        return tscc(torch.linspace(-1, 1, 48).view(2, 3, 8))

    assert not torch.allclose(output(), output(**{switch: 1 if switch == "nearest" else False}))


def test_each_segment_is_trained_on_what_follows_it(backbone, monkeypatch):
    # Three segments of 20, the first with 12 steps of padding, each forecasting 12 steps.
    network = start(backbone, "sellm", sellm={"tokens": 3})
    network.segment_length = 20
    inputs, truth = random_inputs(), torch.randn(3, 4, 12)
    perfect = torch.stack([inputs.past[..., 8:20], inputs.past[..., 28:40], truth / 2], dim=2)
    monkeypatch.setattr(network, "after_each_segment", lambda _: perfect)
    objective = SegmentObjective(
        network, SegmentStage(learning_rate=1, batch=1, rounds=1, patience=1)
    )
    batch = Batch(inputs, truth, torch.ones_like(truth), *torch.full((2, 3, 4, 1), 2.0), MEDIANS)
    assert objective(batch) == 0
    perfect[:, :, 0] += 3
    assert objective(batch) == pytest.approx(2.0)
    inputs.observed[..., :8] = 0  # now the first segment holds no value
    assert objective(batch) == 0


def test_rounding_that_swaps_two_near_prototypes_does_not_move_the_output():
    torch.manual_seed(0)
    space = FreeSpace(8, 8)
    space.rows.data = torch.eye(8)
    tscc = TSCC(8, space, TSCCSettings(nearest=2)).eval()
    tied, nudge = torch.tensor([[[3.0, 2, 2, 1, 0, 0, 0, 0]]]), 1e-6 * torch.eye(8)
    torch.testing.assert_close(tscc(tied + nudge[1]), tscc(tied + nudge[2]), atol=1e-5, rtol=0)


def test_adapters_on_a_fused_layer_leave_the_queries_alone():
    layer, tokens = nn.Linear(4, 12), torch.randn(2, 3, 4)
    adapted = TimeAdapted(layer, [stirred(TimeAdapter(4, 4)) for _ in range(2)])
    assert (adapted(tokens) != layer(tokens)).any(dim=1)[0].tolist() == [False] * 4 + [True] * 8
