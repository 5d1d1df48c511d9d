"""Running a network's pretrained blocks in bfloat16, and where that pays."""

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from cvaformer.model.networks.backbone import Backbone


def bfloat16_is_faster(device: str) -> bool:
    """True only with bfloat16 instructions: emulated, it is a hundred times slower.

    The hardware is asked rather than timed, so that a seed gives the same model every time.
    """
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    features = torch.cpu.get_capabilities()
    return bool(features.get("avx512_bf16") or features.get("amx_bf16"))


def to_bfloat16(network: nn.Module) -> None:
    """Change a folded network in place.

    The rest stays in float32: heads in bfloat16 would round a forecast to under three digits.
    """
    for name, module in list(network.named_modules()):
        if isinstance(module, Backbone):
            network.set_submodule(name, _Autocast(module))


class _Autocast(nn.Module):
    def __init__(self, backbone: Backbone) -> None:
        super().__init__()
        self.backbone = backbone
        for layer in backbone.modules():
            if isinstance(layer, nn.Linear | Conv1D):
                layer.bfloat16()  # autocast would convert its weights again in every run

    def forward(self, tokens: Tensor) -> Tensor:
        with torch.autocast(tokens.device.type, torch.bfloat16):
            hidden: Tensor = self.backbone(tokens)
        return hidden.float()
