"""Drawing the batches of one round of training."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from cvaformer.data.arrays import Ints
from cvaformer.data.prepare import prepare
from cvaformer.model.networks.contract import Inputs
from cvaformer.training.config.stages import Stage
from cvaformer.training.samples.augmentation import cut_varied
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.corruption import another_view, degrade
from cvaformer.training.samples.examples import ExampleSource


class Sampler:
    def __init__(self, source: ExampleSource, stage: Stage, device: str) -> None:
        self.source, self.stage, self.device = source, stage, device
        layout = source.cutter.layout
        left_out = max(0, len(layout.targets) - (stage.most_targets or len(layout.targets)))
        fitting = stage.batch_tokens // (len(layout.columns) - left_out)
        self.batch = max(1, min(stage.batch, fitting))  # windows
        epoch = -(-len(source.origins) // self.batch)
        self.round_steps = min(stage.passes * epoch, stage.round_steps or epoch)

    def round(self, random: np.random.Generator) -> Iterator[Batch]:
        origins, wanted = self.source.origins, self.round_steps * self.batch
        each = min(wanted, len(origins))
        passes = [random.choice(origins, each, replace=False) for _ in range(self.stage.passes)]
        for drawn in np.array_split(np.concatenate(passes)[:wanted], self.round_steps):
            yield self._batch(drawn, random)

    def _batch(self, origins: Ints, random: np.random.Generator) -> Batch:
        source, stage = self.source, self.stage
        subset = source.draw_subset(len(origins), stage.most_targets, random)
        view = partial(self._view, origins, subset, random)
        if stage.variation:
            origins, windows, truth, synthetic = cut_varied(
                source, origins, subset, stage.variation, random, stage.slowed
            )
        else:
            windows, truth, synthetic = source.cutter.cut(origins, subset=subset), None, None
        degrade(source.cutter.layout, windows, stage.degrade, random)
        return Batch.of(source.examples(origins, windows, truth), self.device, view, synthetic)

    def _view(self, origins: Ints, subset: Ints | None, random: np.random.Generator) -> Inputs:
        windows = another_view(self.source.cutter, origins, subset, random)
        return Inputs.from_arrays(prepare(self.source.cutter.layout, windows).inputs, self.device)
