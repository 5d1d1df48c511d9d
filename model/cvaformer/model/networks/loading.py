"""Building a network from its settings, and readying it for serving."""

from safetensors.torch import load_file
from torch import nn

from cvaformer.data.layout import Layout
from cvaformer.model.checkpoints.checkpoint import WEIGHTS, Checkpoint
from cvaformer.model.networks.backbone import Backbone
from cvaformer.model.networks.blend import Blend
from cvaformer.model.networks.cvaformer import CVAformer
from cvaformer.model.networks.prototypes import Alignment
from cvaformer.model.networks.sellm import SELLM
from cvaformer.model.networks.settings import NetworkSettings
from cvaformer.model.networks.tscc import TSCC

Network = CVAformer | Blend | SELLM


def build_network(
    layout: Layout, settings: NetworkSettings, pretrained: nn.Module | None = None
) -> Network:
    backbone = Backbone(settings, pretrained)
    if settings.sellm:
        return SELLM(layout, settings, backbone)
    cvaformer = CVAformer(layout, settings, backbone)
    if settings.step_head:
        return Blend(layout, settings.step_head, cvaformer, settings.leads)
    return cvaformer


def load_network(checkpoint: Checkpoint) -> Network:
    """The module as it was trained, with LoRA apart from the weights that it adapts."""
    network = build_network(checkpoint.manifest.layout, checkpoint.manifest.network)
    network.load_state_dict(load_file(checkpoint.folder / WEIGHTS))
    return network.eval()


def cvaformer_of(network: Network) -> CVAformer:
    assert not isinstance(network, SELLM)
    return network.cvaformer if isinstance(network, Blend) else network


def fold(network: Network) -> Network:
    """Do once, in place, the work that every request would repeat. It cannot train after."""
    for module in list(network.modules()):
        if isinstance(module, Backbone | Alignment | TSCC):
            module.fold()
    return network.eval().requires_grad_(False)
