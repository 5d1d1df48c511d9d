"""Chronos-2 (Amazon, Apache-2.0) as a pretrained network. All that is particular to it is here.

The library's layers do the arithmetic. They are arranged so that a batch holds whole windows:
attention between variables then never spans two of them, and needs no mask of groups.
"""

from typing import Any, NamedTuple

import torch
import transformers
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.model.networks.settings import FittedPretrained
from cvaformer.model.quantiles import LEVELS

MASKED = -1e9


class SeriesInputs(NamedTuple):
    """Each variable is standardised by its own past. Steps come in whole patches."""

    past: Tensor  # (window, variable, patch, step) 0 where nothing was observed
    observed: Tensor  # like `past`, 1 or 0
    future: Tensor  # (window, variable, patch, step) 0 where nothing is known
    known: Tensor  # like `future`, 1 or 0


class Chronos2(nn.Module):
    # Of its large products. Rounding those that read and write the patches costs several times
    # as much accuracy as rounding all the others.
    rounded = slice(1, -2)

    def __init__(self, source: str, revision: str | None) -> None:
        from chronos import Chronos2Pipeline

        super().__init__()
        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self.model: Any = Chronos2Pipeline.from_pretrained(
            source, revision=revision, dtype=torch.float32
        ).model
        own = self.model.chronos_config
        self.levels = [own.quantiles.index(level) for level in LEVELS]
        self.shape = FittedPretrained(
            source=source,
            revision=revision,
            patch=own.input_patch_size,
            longest_horizon=own.max_output_patches * own.output_patch_size,
        )

    def forward(self, inputs: SeriesInputs) -> dict[str, Tensor]:
        """The "quantiles", (window, variable, step, LEVELS), in the units of `inputs.past`."""
        model, ahead = self.model, inputs.future.shape[2]
        tokens, present = self._embed(inputs)
        mask = MASKED * (1 - present)  # (window, variable, token)
        time = model.encoder.block[0].layer[0].self_attention
        positions = torch.arange(tokens.shape[2])[None]
        cos, sin = (part[0] for part in time.rope_embed(tokens, positions))  # (token, key width)
        for block in model.encoder.block:
            in_time, in_group, feed_forward = block.layer
            # Only the future's tokens leave the last block.
            kept = slice(-ahead if block is model.encoder.block[-1] else None, None)
            tokens = tokens[:, :, kept] + _attend(in_time, tokens, mask, kept, (cos, sin))
            across = _attend(in_group, tokens.transpose(1, 2), mask[..., kept].transpose(1, 2))
            tokens = feed_forward(tokens + across.transpose(1, 2))
        raw = model.output_patch_embedding(model.encoder.final_layer_norm(tokens))
        by_level = raw.unflatten(-1, (model.num_quantiles, -1))[:, :, :, self.levels]
        return {"quantiles": by_level.transpose(-1, -2).flatten(2, 3).sinh()}

    def _embed(self, inputs: SeriesInputs) -> tuple[Tensor, Tensor]:
        """(window, variable, token, width) of the past, a separator and the future; and which of
        these tokens hold anything.
        """
        model, (behind, size), ahead = self.model, inputs.past.shape[2:], inputs.future.shape[2]
        values = torch.cat([inputs.past, inputs.future], dim=2).asinh()
        given = torch.cat([inputs.observed, inputs.known], dim=2)
        steps = torch.arange(-behind, ahead)[:, None] * size + torch.arange(size)
        clock = (steps / model.chronos_config.time_encoding_scale).expand_as(values)
        patches = model.input_patch_embedding(torch.cat([clock, values, given], dim=-1))
        separator = model.shared.weight[model.config.reg_token_id].expand_as(patches[:, :, :1])
        tokens = torch.cat([patches[:, :, :behind], separator, patches[:, :, behind:]], dim=2)
        return tokens, functional.pad(inputs.observed.amax(dim=-1), (0, 1 + ahead), value=1.0)


def _attend(
    layer: Any,
    tokens: Tensor,
    mask: Tensor,
    kept: slice = slice(None),
    rotation: tuple[Tensor, Tensor] | None = None,
) -> Tensor:
    """Along the third axis of (window, row, token, width), for the `kept` tokens."""
    attention, normed = layer.self_attention, layer.layer_norm(tokens)

    def by_head(values: Tensor) -> Tensor:  # (window * row, head, token, key width)
        return torch.unflatten(values.flatten(0, 1), -1, (attention.n_heads, -1)).transpose(1, 2)

    queries = by_head(attention.q(normed[:, :, kept]))
    keys, values = by_head(attention.k(normed)), by_head(attention.v(normed))
    if rotation:
        (cos, sin), turn = rotation, attention.rope_embed.rotate_half
        queries, keys = (
            queries * cos[kept] + turn(queries) * sin[kept],
            keys * cos + turn(keys) * sin,
        )
    weights = (queries @ keys.mT + mask.flatten(0, 1)[:, None, None]).softmax(dim=-1)
    read = torch.unflatten((weights @ values).transpose(1, 2).flatten(2), 0, tokens.shape[:2])
    mixed: Tensor = attention.o(read)
    return mixed
