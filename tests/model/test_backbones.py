import json

import pytest
import torch
import transformers
from safetensors.torch import load_file, save_file

from cvaformer.data.errors import InputError
from cvaformer.model.members import MEMBERS
from cvaformer.model.networks.contract import fold
from tests.networks import FAMILIES, LAYOUT, random_inputs, start, start_with_settings, stirred


@pytest.fixture(params=FAMILIES)
def family(backbones, request):
    return backbones[request.param]


def test_sellm_runs_the_language_model_as_it_is(family):
    causal = {"is_decoder": True} if "bert" in family.name else {}
    original = transformers.AutoModel.from_pretrained(family, **causal)
    size = float(original.get_input_embeddings().weight.detach().std())
    backbone, tokens = start(family, "sellm").backbone, torch.randn(2, 5, 32)
    assert backbone.word_size == pytest.approx(size, rel=0.05)
    expected = original(inputs_embeds=backbone.word_size * tokens).last_hidden_state
    torch.testing.assert_close(backbone.train()(tokens), expected)  # with no dropout


def test_cvaformer_reads_variables_in_no_order(family):
    backbone, tokens = stirred(start(family).backbone), torch.randn(2, 5, 32)
    order = torch.tensor([3, 0, 4, 2, 1])
    torch.testing.assert_close(backbone(tokens[:, order]), backbone(tokens)[:, order])
    assert backbone.attention(tokens).min() > 0


def test_cvaformer_reads_more_variables_than_the_model_has_positions(family):
    backbone = start(family, blocks=1).backbone
    tokens = torch.randn(1, min(backbone.model.config.max_position_embeddings + 1, 600), 32)
    assert backbone(tokens).isfinite().all()


def test_the_causal_mask_hides_later_variables(family):
    backbone, tokens = start(family, causal_mask=True).backbone, torch.randn(2, 5, 32)
    torch.testing.assert_close(backbone(tokens)[:, :3], backbone(tokens[:, :3]))
    assert not backbone.attention(tokens).triu(1).any()


def test_cvaformer_trains_the_norms_and_an_adapter_on_each_attention_layer(family):
    backbone = start(family, blocks=1).backbone
    trained = [name for name, weight in backbone.named_parameters() if weight.requires_grad]
    norms = [name for name in trained if "lora_" not in name and name.endswith("weight")]
    assert len(norms) == 3
    assert sum("lora_A" in name for name in trained) == (2 if backbone.family.fused else 4)


@pytest.mark.parametrize("architecture", ["cvaformer", "sellm"])
@pytest.mark.parametrize("blocks", [0, 1])
def test_stored_settings_and_weights_give_the_same_network(family, architecture, blocks):
    network, settings = start_with_settings(family, architecture, "paper", {"blocks": blocks})
    again = MEMBERS[architecture].build(LAYOUT, json.loads(settings.model_dump_json()))
    inputs = random_inputs()
    again.load_state_dict(stirred(network).state_dict())
    torch.testing.assert_close(fold(again)(inputs), network.eval()(inputs), atol=1e-4, rtol=1e-4)


def test_random_blocks_keep_only_the_prototypes(backbone):
    pretrained, random = (start(backbone, random_blocks=each) for each in (False, True))
    layers = [network.backbone.model.h[0].mlp.c_fc.weight for network in (pretrained, random)]
    assert not torch.equal(*layers)
    assert not layers[1].requires_grad
    assert torch.equal(*(each.textual.alignment.prototypes for each in (pretrained, random)))


def test_an_unsupported_backbone_is_refused_by_name(tmp_path):
    transformers.T5Config().save_pretrained(tmp_path)
    with pytest.raises(InputError, match=r"is a t5 model.*gpt2, bert, llama, qwen2"):
        start(tmp_path)


def test_a_backbone_that_lacks_weights_is_refused(backbone, tmp_path):
    (tmp_path / "config.json").write_bytes((backbone / "config.json").read_bytes())
    weights = load_file(backbone / "model.safetensors")
    del weights["h.1.mlp.c_fc.weight"]
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(InputError, match=r"no weights for h\.1\.mlp"):
        start(tmp_path)


@pytest.mark.parametrize(
    ("architecture", "settings", "message"),
    [
        ("cvaformer", {"blocks": 6}, "network.blocks.*at most 2"),
        ("cvaformer", {"prototypes": 33}, "network.prototypes.*at most 32"),
        ("cvaformer", {"sellm": {"hidden": 8}}, "--architecture sellm"),
        ("sellm", {"sellm": {"tokens": 9}}, "sellm.tokens.*at most 8"),
        ("sellm", {"causal_mask": True}, "SE-LLM has no causal_mask"),
    ],
)
def test_a_setting_that_cannot_take_effect_is_refused(backbone, architecture, settings, message):
    with pytest.raises(InputError, match=message):
        start(backbone, architecture, **settings)
