"""Chronos-2 (Amazon, Apache-2.0) as a pretrained network. All that is particular to it is here.

Its library loads the weights, and the graph is written from them: tracing takes over a minute, and
cannot leave out the work that changes no answer. A batch holds whole windows, so attention between
variables never spans two of them.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import onnx_ir as ir
import torch
import transformers
from numpy.typing import NDArray
from onnx_ir.passes.common import NameFixPass
from onnxscript import GraphBuilder

from cvaformer.data.arrays import Floats
from cvaformer.model.networks.settings import FittedPretrained
from cvaformer.model.quantiles import LEVELS

MASKED = -1e9
END = np.iinfo(np.int64).max
OPSET, IR_VERSION = 23, 11


class Chronos2:
    # Of its large products. Rounding those that read and write the patches costs several times
    # as much accuracy as rounding all the others.
    rounded = slice(1, -2)

    def __init__(self, source: str, revision: str | None) -> None:
        from chronos import Chronos2Pipeline

        transformers.logging.disable_progress_bar()  # type: ignore[no-untyped-call]
        self._model: Any = Chronos2Pipeline.from_pretrained(
            source, revision=revision, dtype=torch.float32
        ).model.eval()
        own = self._model.chronos_config
        self._levels = [own.quantiles.index(level) for level in LEVELS]
        self.shape = FittedPretrained(
            source=source,
            revision=revision,
            patch=own.input_patch_size,
            longest_horizon=own.max_output_patches * own.output_patch_size,
        )

    def graph(self) -> ir.Model:
        """From `members.pretrained.as_inputs` to "quantiles", (window, variable, step, LEVELS)."""
        return _Writer(self._model, self._levels).write()

    @torch.no_grad()
    def by_its_library(self, past: Floats, future: Floats) -> Floats:
        """The same quantiles, from two (window, variable, patch, step) with NaN for gaps."""
        windows, variables, ahead, _ = future.shape
        behind, known = (torch.tensor(x).float().flatten(2).flatten(0, 1) for x in (past, future))
        found = self._model(
            behind,
            group_ids=torch.arange(windows).repeat_interleave(variables),
            future_covariates=known,
            num_output_patches=ahead,
        ).quantile_preds  # (window * variable, level, step)
        return np.asarray(found[:, self._levels].mT.unflatten(0, (windows, variables)).numpy())


class _Writer:
    """Tokens are (window * variable, token, width): the past's, a separator and the future's."""

    def __init__(self, model: Any, levels: Sequence[int]) -> None:
        self.model, self.levels, self.config = model, levels, model.config
        self.graph = ir.Graph([], [], nodes=[], name="chronos2", opset_imports={"": OPSET})
        self.builder = GraphBuilder(self.graph)
        self.op: Any = self.builder.op

    def write(self) -> ir.Model:
        op, size = self.op, self.model.chronos_config.input_patch_size
        past, observed, future, known = (
            self.builder.input(name, ir.DataType.FLOAT, ["window", "variable", patches, size])
            for name, patches in (
                ("past", "behind"),
                ("observed", "behind"),
                ("future", "ahead"),
                ("known", "ahead"),
            )
        )
        self.groups = op.Shape(past, end=2)  # windows and variables
        self.alone = op.Equal(op.Shape(past, start=1, end=2), [1])
        self.behind, self.ahead = (op.Shape(each, start=2, end=3) for each in (past, future))
        tokens = self._embed(op.Concat(past, future, axis=2), op.Concat(observed, known, axis=2))
        pads = op.Concat([0], op.Add(self.ahead, [1]), axis=0)
        present = op.Pad(op.ReduceMax(observed, [-1], keepdims=0), pads, 1.0, [2])
        mask = op.Mul(op.Sub(1.0, present), MASKED)  # (window, variable, token)
        rotation = self._rotation(tokens)
        blocks = self.model.encoder.block
        for block in blocks:
            in_time, in_group, feed_forward = block.layer
            last = block is blocks[-1]  # only the future's tokens leave it
            tokens = self._in_time(in_time, tokens, mask, rotation, last)
            mask = self._of_future(mask, axis=2) if last else mask
            tokens = op.Add(tokens, self._in_group(in_group, tokens, mask))
            normed, mlp = self._norm(feed_forward.layer_norm, tokens), feed_forward.mlp
            tokens = op.Add(tokens, self._layer(mlp.wo, op.Relu(self._layer(mlp.wi, normed))))
        quantiles = self._read_out(tokens)
        quantiles.dtype = ir.DataType.FLOAT
        self.builder.add_output(quantiles, "quantiles")
        model = ir.Model(self.graph, ir_version=IR_VERSION)
        return NameFixPass()(model).model  # each branch numbers its values from 0

    def _embed(self, values: ir.Value, given: ir.Value) -> Any:
        op, own = self.op, self.model.chronos_config
        size = own.input_patch_size
        first, stop = (
            op.Squeeze(op.Mul(*x)) for x in ((self.behind, [-size]), (self.ahead, [size]))
        )
        steps = op.Cast(op.Reshape(op.Range(first, stop, 1), [-1, size]), to=ir.DataType.FLOAT)
        clock = op.Expand(op.Div(steps, float(own.time_encoding_scale)), op.Shape(values))
        features = self._flat(op, op.Concat(clock, op.Asinh(values), given, axis=-1))
        patches = self._residual(self.model.input_patch_embedding, features)
        separator = op.Expand(
            self._constant(self.model.shared.weight[self.config.reg_token_id]),
            op.Concat(op.Shape(patches, end=1), [1, 1], axis=0),
        )
        before = op.Slice(patches, [0], self.behind, [1])
        return op.Concat(before, separator, self._of_future(patches), axis=1)

    def _rotation(self, tokens: ir.Value) -> tuple[Any, Any, Any]:
        """Cosines and sines, (token, half a head's width), and each token's place among them."""
        op, attention = self.op, self.model.encoder.block[0].layer[0].self_attention
        places = op.Range(0, op.Squeeze(op.Shape(tokens, start=1, end=2)), 1)
        column = op.Unsqueeze(op.Cast(places, to=ir.DataType.FLOAT), [1])
        angles = op.Mul(column, self._constant(attention.rope_embed.inv_freq))
        return op.Cos(angles), op.Sin(angles), op.Expand(places, op.Shape(tokens, end=2))

    def _in_time(
        self, layer: Any, tokens: Any, mask: Any, rotation: tuple[Any, Any, Any], last: bool
    ) -> Any:
        op, attention, (cos, sin, places) = self.op, layer.self_attention, rotation
        normed = self._norm(layer.layer_norm, tokens)

        def kept(whole: Any) -> Any:
            return self._of_future(whole) if last else whole

        queries, keys = (
            op.RotaryEmbedding(each, cos, sin, at, num_heads=self.config.num_heads)
            for each, at in (
                (self._layer(attention.q, kept(normed)), kept(places)),
                (self._layer(attention.k, normed), places),
            )
        )
        read = self._attend(op, queries, keys, self._layer(attention.v, normed), mask)
        return op.Add(kept(tokens), self._layer(attention.o, read))

    def _in_group(self, layer: Any, tokens: Any, mask: Any) -> Any:
        attention, normed = layer.self_attention, self._norm(layer.layer_norm, tokens)

        def alone(op: Any) -> Any:
            """A lone variable reads only itself, so four products are one."""
            return op.MatMul(normed, self._constant((attention.o.weight @ attention.v.weight).T))

        def together(op: Any) -> Any:
            shape = op.Concat(self.groups, op.Shape(normed, start=1), axis=0)
            across = op.Transpose(op.Reshape(normed, shape), perm=[0, 2, 1, 3])
            rows = self._flat(op, across)  # (window * token, variable, width)
            q, k, v = (self._layer(x, rows, op) for x in (attention.q, attention.k, attention.v))
            read = self._attend(op, q, k, v, op.Transpose(mask, perm=[0, 2, 1]))
            mixed = op.Reshape(self._layer(attention.o, read, op), op.Shape(across))
            return self._flat(op, op.Transpose(mixed, perm=[0, 2, 1, 3]))

        branches = {}
        for key, write in {"then_branch": alone, "else_branch": together}.items():
            name = f"{write.__name__}_{len(self.graph)}"
            result = ir.val(name, ir.DataType.FLOAT)
            branches[key] = self.builder.subgraph(write, [], [result], name=name)
        return self.op.If(self.alone, **branches)

    def _attend(self, op: Any, queries: Any, keys: Any, values: Any, mask: Any) -> Any:
        """The first three are (row, token, width), and the mask's last axis is the keys'."""
        by_row = op.Reshape(mask, op.Concat([-1, 1, 1], op.Shape(mask, start=-1), axis=0))
        bias = op.Expand(by_row, op.Concat(op.Shape(queries, start=1, end=2), [1], axis=0))
        heads = dict.fromkeys(("q_num_heads", "kv_num_heads"), self.config.num_heads)
        return op.Attention(queries, keys, values, bias, scale=1.0, **heads)

    def _read_out(self, tokens: Any) -> Any:
        op, size = self.op, self.model.chronos_config.output_patch_size
        normed = self._norm(self.model.encoder.final_layer_norm, tokens)
        raw = self._residual(self.model.output_patch_embedding, normed)
        by_level = op.Gather(op.Reshape(raw, [0, 0, -1, size]), self.levels, axis=2)
        shape = op.Concat(self.groups, [-1, len(self.levels)], axis=0)
        return op.Sinh(op.Reshape(op.Transpose(by_level, perm=[0, 1, 3, 2]), shape))

    def _of_future(self, tokens: Any, axis: int = 1) -> Any:
        return self.op.Slice(tokens, self.op.Neg(self.ahead), [END], [axis])

    def _flat(self, op: Any, values: Any) -> Any:
        """With its first two axes as one."""
        return op.Reshape(values, op.Concat([-1], op.Shape(values, start=2), axis=0))

    def _residual(self, block: Any, values: Any) -> Any:
        hidden = self.op.Relu(self._layer(block.hidden_layer, values))
        return self.op.Add(
            self._layer(block.output_layer, hidden), self._layer(block.residual_layer, values)
        )

    def _layer(self, linear: Any, values: Any, op: Any = None) -> Any:
        op = op or self.op
        product = op.MatMul(values, self._constant(linear.weight.T))
        return product if linear.bias is None else op.Add(product, self._constant(linear.bias))

    def _norm(self, norm: Any, tokens: Any) -> Any:
        weight = self._constant(norm.weight)
        return self.op.RMSNormalization(tokens, weight, epsilon=norm.variance_epsilon)

    def _constant(self, tensor: torch.Tensor) -> ir.Value:
        array: NDArray[Any] = tensor.detach().contiguous().numpy()
        name = f"weights_{len(self.graph.initializers)}"
        return self.builder.initializer(ir.tensor(array, name=name))
