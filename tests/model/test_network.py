import numpy as np
import pytest
import torch
from torch.nn import functional
from transformers import GPT2Model

from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.networks.contract import fold
from cvaformer.model.networks.cvaformer import InvariantPart
from cvaformer.model.networks.prototypes import Alignment, principal_words
from tests.networks import random_inputs, start
from tests.tiny import module_of


@pytest.fixture
def network(models):
    return module_of(ModelStore(models).open("paper"))


def test_reordering_variables_only_reorders_the_forecast(network):
    inputs, order = random_inputs(), torch.arange(4).roll(1)
    reordered = inputs._replace(
        past=inputs.past[:, order], priors=inputs.priors[:, order], targets=inputs.targets[:, order]
    )
    expected = {name: output[:, order] for name, output in network(inputs).items()}
    assert expected["forecast"].std() > 0.01
    torch.testing.assert_close(network(reordered), expected, atol=1e-5, rtol=1e-4)


def test_the_blocks_let_the_first_token_read_the_last(network):
    # The blocks alone: the attention before them would hide a mask that was still on.
    tokens = torch.randn(2, 5, 32)
    changed = torch.cat([tokens[:, :-1], torch.randn(2, 1, 32)], dim=1)
    assert (network.backbone(tokens) - network.backbone(changed))[:, 0].abs().max() > 1e-3


def test_the_attention_map_is_unmasked_and_its_rows_sum_to_one(network):
    weights = network.attention(random_inputs())
    assert weights.min() > 0
    torch.testing.assert_close(weights.sum(-1), torch.ones(3, 2, 4))


def test_training_moves_only_the_norms_and_adapters_of_the_backbone(network, backbone):
    pretrained = GPT2Model.from_pretrained(backbone)
    before = pretrained.state_dict()
    after = network.backbone.model.state_dict()
    assert sum(".mlp." in name for name in after) == 8
    for name, weight in after.items():
        if name == "wpe.position":
            assert (weight == before["wpe.weight"]).all(dim=1).any()
        elif "lora_" in name:
            assert weight.abs().max() > 0, name
        else:
            assert torch.equal(weight, before[name.replace(".base_layer", "")]) != ("ln_" in name)
    words = pretrained.wte.weight.detach()
    assert torch.equal(network.textual.alignment.prototypes, principal_words(words, 32))


def test_prototypes_are_the_principal_components_of_the_transposed_word_table():
    words = torch.randn(60, 8, generator=torch.Generator().manual_seed(0))
    samples = words.T.double().numpy()
    left, lengths, _ = np.linalg.svd(samples - samples.mean(axis=0), full_matrices=False)
    expected = (left * lengths).T[:5]
    expected *= np.sign(expected[range(5), np.abs(expected).argmax(axis=1)])[:, None]
    np.testing.assert_allclose(principal_words(words, 5), expected, atol=1e-4)


def test_the_invariant_part_is_the_mean_of_causal_convolutions():
    part, tokens = InvariantPart((1, 3, 7, 49)), torch.randn(2, 1, 32)
    for kernel in part.kernels:
        torch.nn.init.normal_(kernel)
    each = [
        functional.conv1d(functional.pad(tokens, (len(kernel) - 1, 0)), kernel.flip(0)[None, None])
        for kernel in part.kernels
    ]
    torch.testing.assert_close(part(tokens), torch.stack(each).mean(0))


def test_alignment_is_multi_head_attention_to_the_prototypes():
    alignment, tokens = Alignment(prototypes=6, width=8, heads=2), torch.randn(3, 4, 8)
    alignment.prototypes.normal_()
    reference = torch.nn.MultiheadAttention(8, 2, batch_first=True)
    reference.in_proj_weight.data = torch.cat([alignment.query.weight, alignment.key_value.weight])
    reference.in_proj_bias.data = torch.cat([alignment.query.bias, alignment.key_value.bias])
    reference.out_proj = alignment.output
    words = alignment.prototypes.expand(3, -1, -1)
    torch.testing.assert_close(alignment(tokens), reference(tokens, words, words)[0])


def test_variables_with_the_same_window_get_forecasts_of_their_own(network):
    inputs = random_inputs()
    same = {name: getattr(inputs, name)[:, [0] * 4] for name in ("past", "priors")}
    assert network(inputs._replace(**same))["forecast"].std(dim=1).min() > 1e-4


@pytest.mark.hub
def test_the_real_blocks_tell_windows_apart():
    """With no position, GPT-2's third block answers every token with the same huge activation."""
    network = start("openai-community/gpt2", blocks=4)
    with torch.inference_mode():
        hidden = network.backbone(network.embedding(random_inputs()))
    assert hidden.std(dim=0).mean() > 0.2


def test_folding_removes_the_adapters_and_keeps_the_forecast(network):
    inputs = random_inputs()
    expected = network(inputs)
    folded = fold(network)
    assert not [name for name in folded.state_dict() if "lora" in name]
    folded.textual.alignment.prototypes.zero_()  # no longer read
    torch.testing.assert_close(folded(inputs), expected, atol=1e-5, rtol=1e-4)
