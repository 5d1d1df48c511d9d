"""Untrained networks on tiny backbones, for tests of their structure."""

import torch
import transformers

from cvaformer.model.networks.contract import Inputs
from cvaformer.model.networks.cvaformer import CVAformer
from cvaformer.model.networks.sellm import SELLM
from cvaformer.training.config.recipe import load_recipe
from cvaformer.training.fit.backbones import start_network
from cvaformer.training.fit.fitter import fitter_of
from tests.layouts import plain_layout

FAMILIES = ("gpt2", "bert", "llama", "qwen2")

LAYOUT = plain_layout("abcd", lookback=48, horizon=12)
MEDIANS = torch.zeros(3, 4, 1, dtype=torch.bool)  # `Batch.by_mean` for `random_inputs`


def save_family(folder, family):
    """Width 32 and two blocks, with random weights. Keys are narrower where they can be."""
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "intermediate_size": 48, "num_hidden_layers": 2, "vocab_size": 200}
    config = transformers.AutoConfig.for_model(
        family, **sizes, num_attention_heads=4, num_key_value_heads=2, initializer_range=0.1
    )
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    return folder


def start_with_settings(backbone, architecture, preset, settings):
    torch.manual_seed(0)
    recipe = load_recipe(architecture, preset, {"network": {"backbone": str(backbone), **settings}})
    network = recipe.read(fitter_of(architecture).Settings).network
    return start_network(
        {"cvaformer": CVAformer, "sellm": SELLM}[architecture], LAYOUT, network, settings
    )


def start(backbone, architecture="cvaformer", **settings):
    preset = "paper" if architecture == "cvaformer" else "default"
    return start_with_settings(backbone, architecture, preset, settings)[0].eval()


@torch.no_grad()
def stirred(module):
    """As if trained: the weights that start at zero no longer hide what lies before them."""
    for weight in module.parameters():
        if weight.requires_grad:
            weight += 0.1 * torch.randn_like(weight)
    return module


def random_inputs(variables=4):
    torch.manual_seed(0)
    past = torch.randn(3, variables, 48)
    return Inputs(
        past=past,
        observed=torch.ones_like(past),
        priors=torch.randn(3, variables, 3),
        state=torch.zeros(3, variables, 2),
        calendar=torch.zeros(3, 12, 3, dtype=torch.long),
        known=torch.zeros(3, 0, 60),
        targets=torch.arange(variables).expand(3, -1),
    )
