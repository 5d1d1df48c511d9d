"""A language model's first blocks, frozen, with adapters that train."""

from typing import Any

import torch
from peft import LoraConfig, inject_adapter_in_model
from peft.tuners.lora import LoraLayer
from torch import Tensor, nn
from transformers import AutoModel

from cvaformer.model.networks.families import FAMILIES, first_blocks
from cvaformer.model.networks.settings import FittedNetwork, SELLMSettings
from cvaformer.model.networks.time_adapter import TimeAdapted, TimeAdapter


class OnePosition(nn.Module):
    """Stands in for the position table: every token is at the same, ordinary place.

    With no position at all, GPT-2 takes each token for the first of a text. That sets off its few
    huge activations, and its output then hardly varies.
    """

    position: Tensor  # (width,)

    def __init__(self, table: Tensor) -> None:
        super().__init__()
        self.register_buffer("position", table[len(table) // 20].clone())

    def forward(self, positions: Tensor) -> Tensor:
        return self.position


class NoRotation(nn.Module):
    """Stands in for rotary positions: the cosine and sine of no angle."""

    def forward(self, tokens: Tensor, position_ids: Tensor) -> tuple[Tensor, Tensor]:
        return tokens.new_ones(1, 1, 1), tokens.new_zeros(1, 1, 1)


class Backbone(nn.Module):
    """For CVAformer it reads a set of variables, and for SE-LLM a sequence of segments."""

    def __init__(self, settings: FittedNetwork, pretrained: nn.Module | None = None) -> None:
        super().__init__()
        config = _configuration(settings)
        self.family = FAMILIES[config.model_type]
        self.width: int = config.hidden_size
        self.heads: int = config.num_attention_heads
        self.word_size = settings.word_size
        self.model: Any = AutoModel.from_config(config, dtype=torch.float32)  # type: ignore[no-untyped-call]
        self.model.set_submodule(self.family.words, nn.Identity())
        self.model.pooler = None  # only BERT has one
        if pretrained is not None and not settings.random_blocks:
            weights = pretrained.state_dict()
            self.model.load_state_dict({name: weights[name] for name in self.model.state_dict()})
        self.model.requires_grad_(False)
        if settings.sellm:
            self._adapt_to_segments(settings, settings.sellm)
        else:
            self._adapt_to_variables(settings)

    def forward(self, tokens: Tensor) -> Tensor:
        """Map (batch, token, width), of about size 1, to the same shape."""
        hidden: Tensor = self._run(tokens).last_hidden_state
        return hidden

    def attention(self, tokens: Tensor) -> Tensor:
        """(batch, block, token, token read), averaged over the heads."""
        self.model.set_attn_implementation("eager")  # the fused kernel keeps no weights
        maps = self._run(tokens, output_attentions=True).attentions
        self.model.set_attn_implementation("sdpa")
        return torch.stack(maps, dim=1).mean(dim=2)

    def fold(self) -> None:
        """Merge LoRA into the weights that it adapts."""
        for name, module in list(self.model.named_modules()):
            if isinstance(module, LoraLayer):
                module.merge()
                self.model.set_submodule(name, module.get_base_layer())

    def _run(self, tokens: Tensor, **options: Any) -> Any:
        if self.family.typed:
            options["token_type_ids"] = torch.zeros_like(tokens[..., 0], dtype=torch.long)
        # Tokens enter at the size of the word vectors. At size 1 they set off GPT-2's few huge
        # activations, and the final norm then flattens all else that the blocks computed.
        return self.model(inputs_embeds=self.word_size * tokens, **options)

    def _adapt_to_variables(self, settings: FittedNetwork) -> None:
        """Variables have no order. LoRA and the norms train."""
        family = self.family
        positions = self.model.get_submodule(family.positions)
        stand_in = NoRotation() if family.rotary else OnePosition(positions.weight)
        self.model.set_submodule(family.positions, stand_in)
        self._add_lora(settings, family.keys_and_values + family.other_attention)
        for module in self.model.modules():
            if type(module).__name__.endswith("Norm"):  # each family has an RMSNorm of its own
                module.requires_grad_(True)

    def _adapt_to_segments(self, settings: FittedNetwork, sellm: SELLMSettings) -> None:
        """Only the adapters on keys and values train, and the blocks drop nothing out."""
        for module in self.model.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0.0
        if sellm.adapter == "lora":
            self._add_lora(settings, self.family.keys_and_values)
        elif sellm.adapter == "time":
            self._add_time_adapters(settings.lora_rank, sellm.adapter_width or self.width)

    def _add_lora(self, settings: FittedNetwork, layers: tuple[str, ...]) -> None:
        if settings.blocks:
            lora = LoraConfig(
                r=settings.lora_rank,
                lora_alpha=settings.lora_alpha,
                target_modules=list(layers),
                fan_in_fan_out=self.family.fused,
            )
            inject_adapter_in_model(lora, self.model)

    def _add_time_adapters(self, rank: int, memory: int) -> None:
        for name, layer in list(self.model.named_modules()):
            if name.endswith(self.family.keys_and_values):
                sizes = [self.width] * 2 if self.family.fused else [layer.out_features]
                adapters = [TimeAdapter(self.width, size, rank, memory) for size in sizes]
                self.model.set_submodule(name, TimeAdapted(layer, adapters))


def _configuration(settings: FittedNetwork) -> Any:
    config = first_blocks(settings.backbone_config, settings.blocks)
    causal = settings.causal_mask or settings.sellm is not None
    config.update({"use_cache": False, "is_causal": causal})
    if config.model_type == "bert":
        config.is_decoder = causal
    if settings.sellm:
        config.attention_dropout = 0.0  # Llama and Qwen2 have no module for it
    # The word table is only needed once, for the prototypes.
    config.update({"vocab_size": 1} | {f"{t}_token_id": None for t in ("bos", "eos", "pad")})
    if getattr(config, "activation_function", None) == "gelu_new":
        config.activation_function = "gelu_pytorch_tanh"  # the same function, in one kernel
    return config
