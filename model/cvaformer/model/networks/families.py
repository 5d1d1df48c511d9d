"""The language models that can be a backbone, and where each keeps its parts."""

from dataclasses import dataclass
from typing import Any

from transformers import AutoConfig


@dataclass(frozen=True)
class Family:
    """Each field names modules, whole or by the end of their names."""

    words: str
    positions: str
    keys_and_values: tuple[str, ...]
    other_attention: tuple[str, ...]
    fused: bool = False  # one transposed layer gives the queries, the keys and the values
    rotary: bool = False  # positions turn the queries and keys, and are not added to the tokens
    typed: bool = False  # tokens have a type, and the default ones run out with the positions


_LLAMA = Family(
    words="embed_tokens",
    positions="rotary_emb",
    keys_and_values=("k_proj", "v_proj"),
    other_attention=("q_proj", "o_proj"),
    rotary=True,
)
FAMILIES = {  # by `model_type`
    "gpt2": Family(
        words="wte",
        positions="wpe",
        keys_and_values=("attn.c_attn",),
        other_attention=("attn.c_proj",),
        fused=True,
    ),
    "bert": Family(
        words="embeddings.word_embeddings",
        positions="embeddings.position_embeddings",
        keys_and_values=("self.key", "self.value"),
        other_attention=("self.query", "attention.output.dense"),
        typed=True,
    ),
    "llama": _LLAMA,
    "qwen2": _LLAMA,
}


def first_blocks(stored: dict[str, Any], blocks: int) -> Any:
    """The configuration of a language model that is cut off after `blocks`."""
    config = AutoConfig.for_model(**stored)
    config.num_hidden_layers = blocks
    if getattr(config, "layer_types", None):
        config.layer_types = ["full_attention"] * blocks  # a sliding window would imply an order
    return config
