"""Draw CVAformer's two analyses for a checkpoint: attention maps, and t-SNE of its tokens."""

import argparse
from pathlib import Path

import numpy as np
import torch
from matplotlib.figure import Figure
from sklearn.manifold import TSNE

from cvaformer.data.prepare import prepare
from cvaformer.data.windows import WindowCutter
from cvaformer.evaluation.origins import origins_between, thin
from cvaformer.evaluation.report.drawing import WIDTH, house_style
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.members.neural import CVAformerMember
from cvaformer.model.networks.contract import Inputs
from cvaformer.model.networks.cvaformer import CVAformer
from cvaformer.model.networks.settings import FittedNetwork
from cvaformer.training.fit.backbones import load_language_model

TOKENS = 700  # of each kind in the t-SNE


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.papers.figures", description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--model", required=True, metavar="NAME[:VERSION]")
    parser.add_argument("--models", type=Path, default="models")
    parser.add_argument("--output", type=Path, default=Path())
    arguments = parser.parse_args()
    checkpoint = ModelStore(arguments.models).open(*parse_reference(arguments.model))
    layout, record = checkpoint.manifest.layout, checkpoint.manifest.members.get("cvaformer")
    if not record or not (settings := FittedNetwork(**record.fitted)).blocks:
        parser.error("These figures are of a CVAformer that has blocks.")
    table = Forecaster(checkpoint, "cpu").read(arguments.table)
    cutter = WindowCutter(table, layout)
    origins = origins_between(cutter, table.bounds[:-1], table.bounds[1:], layout.lookback)
    windows = cutter.cut(thin(origins, max(1, TOKENS // len(layout.columns))))
    inputs = Inputs.from_arrays(prepare(layout, windows).inputs, "cpu")
    network = CVAformerMember.load_module(checkpoint.member("cvaformer"))
    words = load_language_model(settings).get_input_embeddings().weight
    with torch.inference_mode(), house_style():
        attention_maps(network, inputs, layout.columns).savefig(arguments.output / "attention.png")
        tokens_and_words(network, inputs, words).savefig(arguments.output / "tsne.png")


def attention_maps(network: CVAformer, inputs: Inputs, names: tuple[str, ...]) -> Figure:
    maps = network.attention(inputs).mean(dim=0).numpy()  # (block, variable, variable read)
    columns = min(3, len(maps))
    rows = -(-len(maps) // columns)
    figure = Figure(figsize=(WIDTH, 2.7 * rows + 0.6))
    for block, weights in enumerate(maps, start=1):
        panel = figure.add_subplot(rows, columns, block, title=f"block {block}")
        image = panel.imshow(weights, cmap="Blues", vmin=0, vmax=maps.max())
        panel.set_xticks(range(len(names)), names, rotation=90)
        panel.set_yticks(range(len(names)), names)
        panel.grid(False)
    figure.colorbar(image, ax=figure.axes, shrink=0.6, label="share of the row's attention")
    return figure


def tokens_and_words(network: CVAformer, inputs: Inputs, words: torch.Tensor) -> Figure:
    """By cosine, since the kinds differ in length, which alone would set them apart."""
    time, aligned = network.embedding(inputs), []
    with network.textual.alignment.register_forward_hook(lambda *call: aligned.append(call[-1])):
        network.textual(time)
    kinds = {
        "word vectors": words[np.random.default_rng(0).permutation(len(words))[:TOKENS]],
        "tokens before alignment": time.flatten(0, 1),
        "aligned tokens": aligned[0].flatten(0, 1),
    }
    points = TSNE(metric="cosine", random_state=0).fit_transform(
        torch.cat([*kinds.values()]).numpy()
    )
    figure = Figure(figsize=(WIDTH, 5.5))
    panel = figure.subplots()
    edges = np.cumsum([len(vectors) for vectors in kinds.values()])[:-1]
    for name, part in zip(kinds, np.split(points, edges), strict=True):
        panel.scatter(*part.T, s=8, alpha=0.6, label=name)
    panel.set(xticks=[], yticks=[])
    figure.legend(loc="outside upper center", ncols=len(kinds), markerscale=2)
    return figure


if __name__ == "__main__":
    main()
