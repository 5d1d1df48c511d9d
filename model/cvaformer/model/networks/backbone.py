"""A language model's first blocks, made to read a set of variables instead of a sentence."""

from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from transformers import GPT2Config, GPT2Model

from cvaformer.model.settings import NetworkSettings

# Tokens enter at the size of GPT-2's word vectors. At size 1 they set off its few huge
# activations, and the final norm then flattens all else that the blocks computed.
WORD_SIZE = 0.14


class NoPositions(nn.Module):
    """Stands in for the position table, which is added even to `inputs_embeds`."""

    def forward(self, positions: Tensor) -> Tensor:
        return torch.zeros((), device=positions.device)


class Backbone(nn.Module):
    """No mask and no positions, so variables have no order. Only LoRA and the norms train."""

    def __init__(self, settings: NetworkSettings, pretrained: nn.Module | None = None) -> None:
        super().__init__()
        config = GPT2Config.from_dict(settings.backbone_config)
        config.update({"n_layer": settings.blocks, "use_cache": False, "is_causal": False})
        # The word table is only needed once, for the prototypes.
        config.update({"vocab_size": 1, "bos_token_id": None, "eos_token_id": None})
        if config.activation_function == "gelu_new":
            config.activation_function = "gelu_pytorch_tanh"  # the same function, in one kernel
        self.width: int = config.n_embd
        self.heads: int = config.n_head
        self.model: Any = GPT2Model(config)
        del self.model.wte
        self.model.set_submodule("wpe", NoPositions())
        if pretrained is not None:
            weights = pretrained.state_dict()
            self.model.load_state_dict({name: weights[name] for name in self.model.state_dict()})
        lora = LoraConfig(
            r=settings.lora_rank,
            lora_alpha=settings.lora_alpha,
            target_modules=["attn.c_attn", "attn.c_proj"],
            fan_in_fan_out=True,
        )
        inject_adapter_in_model(lora, self.model)  # this freezes everything else
        for module in self.model.modules():
            if isinstance(module, nn.LayerNorm):
                module.requires_grad_(True)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map (batch, variable, width) to the same shape."""
        hidden: Tensor = self.model(inputs_embeds=WORD_SIZE * tokens).last_hidden_state
        return hidden

    def attention(self, tokens: Tensor) -> Tensor:
        """(batch, variable, variable read), averaged over blocks and heads."""
        self.model.set_attn_implementation("eager")  # the fused kernel keeps no weights
        maps = self.model(inputs_embeds=WORD_SIZE * tokens, output_attentions=True).attentions
        self.model.set_attn_implementation("sdpa")
        return torch.stack(maps).mean(dim=(0, 2))

    def fold(self) -> None:
        """Merge LoRA into the weights that it adapts."""
        for name, module in list(self.model.named_modules()):
            if isinstance(module, LoraLayer):
                module.merge()
                self.model.set_submodule(name, module.get_base_layer())
