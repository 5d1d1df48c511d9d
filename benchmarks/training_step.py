"""Time a step of training beside a plain float32 loop over the same network and losses.

python -m benchmarks.training_step NAME [--models DIR] [--steps 4] [--profile]

NAME is a checkpoint of the paper preset. It is trained on made-up rows, and not changed.
"""

import math
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from rich.progress import Progress

from benchmarks import saved
from benchmarks.serving.subject import parser_for
from cvaformer.data.prepare import prepare
from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.engines.bfloat16 import bfloat16_is_faster
from cvaformer.model.members.neural import CVAformerMember
from cvaformer.model.networks.contract import Inputs
from cvaformer.training.config.recipe import load_recipe
from cvaformer.training.config.stages import BranchStage
from cvaformer.training.fit.fitter import RunContext
from cvaformer.training.fit.loop import Loop
from cvaformer.training.fit.objectives.branches import BranchObjective
from cvaformer.training.fit.resume import SavedState
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.corruption import another_view
from cvaformer.training.samples.examples import ExampleSource

RECIPE = load_recipe("cvaformer", "paper")
STAGE = BranchStage(
    **RECIPE.sections["branches"] | {"batch": 128, "batch_tokens": 2048, "variation": 0}
)


def our_loop(objective: BranchObjective, source: ExampleSource, steps: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        context = RunContext(
            source.cutter.layout, RECIPE, "cpu", 0, SavedState(Path(folder)), Progress(disable=True)
        )
        Loop("timed", STAGE, objective, source, None, context, steps).run(math.inf)


def plain_loop(objective: BranchObjective, source: ExampleSource, steps: int) -> None:
    cutter, random = source.cutter, np.random.default_rng(0)
    optimiser = torch.optim.Adam(objective.train().parameters(), STAGE.learning_rate)

    def view(origins: np.ndarray) -> Inputs:
        windows = another_view(cutter, origins, None, random)
        return Inputs.from_arrays(prepare(cutter.layout, windows).inputs, "cpu")

    for origins in random.choice(source.origins, (steps, STAGE.batch)):
        examples = source.examples(origins, cutter.cut(origins))
        optimiser.zero_grad()
        objective(Batch.of(examples, "cpu", partial(view, origins))).backward()
        optimiser.step()


def main() -> None:
    parser = parser_for(__doc__)
    parser.add_argument("--steps", type=int, default=4)
    parser.add_argument("--profile", action="store_true", help="list one step's operators instead")
    arguments = parser.parse_args()

    checkpoint = ModelStore(arguments.models).open(*parse_reference(arguments.model))
    layout, windows = checkpoint.manifest.layout, 8 * STAGE.batch
    shape = windows + layout.lookback + layout.horizon, len(layout.variables)
    rows = pd.DataFrame(np.random.default_rng(0).normal(size=shape), columns=layout.variables)
    table = read_table(rows.set_index(pd.date_range("2020", periods=len(rows), freq="h")))
    origins = layout.lookback - 1 + np.arange(windows)
    source = ExampleSource(WindowCutter(table, layout), origins, layout.scales[None])
    objective = BranchObjective(CVAformerMember.load_module(checkpoint.member("cvaformer")), STAGE)
    our_loop(objective, source, 1)  # the first step is slower
    if arguments.profile:
        with torch.profiler.profile(record_shapes=True) as profile:
            our_loop(objective, source, 1)
        operators = profile.key_averages(group_by_input_shape=True)
        print(operators.table(sort_by="self_cpu_time_total", row_limit=40))
        return
    figures: dict[str, float] = {"bfloat16": bfloat16_is_faster("cpu"), "batch": STAGE.batch}
    for name, loop in (("ours", our_loop), ("plain", plain_loop)):
        started = time.perf_counter()
        loop(objective, source, arguments.steps)
        figures[name] = (time.perf_counter() - started) / arguments.steps
    saved.save("training", "seconds a step", figures)


if __name__ == "__main__":
    main()
