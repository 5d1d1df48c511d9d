"""Does the gate tell steady variables from erratic ones, and attention related ones from others?

python -m benchmarks.papers.gate

The table is made up, so that the answers are known. Each erratic variable has a twin.
"""

import json

import numpy as np
import pandas as pd
import torch

from benchmarks.papers import results
from benchmarks.papers.__main__ import CACHE
from benchmarks.papers.bench import Bench
from benchmarks.papers.branches import TOKENS, inspect
from benchmarks.papers.runs import SEEDS, Model
from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.training.config.plan import plan_layout
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.examples import ExampleSource

ROWS, TRAINING_ROWS, HORIZON, LOOKBACK = 6000, 5000, 24, 96
WEIGHTS = (0.0, 0.05)  # of the invariance loss: none, and the most that the paper gives it
KIND = 4  # variables of each kind


def made_up(seed: int) -> pd.DataFrame:
    random = np.random.default_rng(seed)
    phases = np.arange(ROWS)[:, None] * 2 * np.pi / 24 + random.uniform(0, 2 * np.pi, KIND)
    steady = np.sin(phases) + random.normal(0, 0.1, phases.shape)
    shocks = pd.DataFrame(random.standard_t(3, (ROWS, KIND // 2)))
    erratic = shocks.ewm(alpha=0.05).mean().to_numpy().repeat(2, axis=1) * 4
    names = [f"{kind} {number}" for kind in ("erratic", "steady") for number in range(KIND)]
    return pd.DataFrame(
        np.hstack([erratic + random.normal(0, 0.1, erratic.shape), steady]),
        pd.date_range("2020-01-01", periods=ROWS, freq="h"),
        names,
    )


def measure(invariance: float, seed: int) -> dict:
    stage = {"invariance": invariance, "variation": 0.0, "warm_up": 4, "validation_tokens": 800}
    settings = {"network": {"blocks": 2}, "branches": stage}
    bench = Bench(CACHE, CACHE)
    model = Model("gate", HORIZON, LOOKBACK, settings=settings, seed=seed)
    table, recipe = read_table(made_up(seed)), bench.recipe(model)
    layout = plan_layout(
        table,
        recipe,
        training_ends=np.array([TRAINING_ROWS]),
        horizon=HORIZON,
        lookback=LOOKBACK,
        targets=table.variables,
        point="median",
    )
    training, validation = (
        ExampleSource(WindowCutter(table, layout), np.arange(start, stop), layout.scales[None])
        for start, stop in ((LOOKBACK, TRAINING_ROWS - HORIZON), (TRAINING_ROWS, ROWS - HORIZON))
    )
    ensemble, _ = bench.fit(model, recipe, training, validation)
    network = ensemble.members["cvaformer"].engine.network
    with torch.inference_mode():
        attention = network.attention(Batch.of(validation.few(TOKENS), "cpu").inputs).mean((0, 1))
    gates, erratic = inspect(network, validation)["gates"], np.arange(KIND)
    return {
        "invariance": invariance,
        "seed": seed,
        "erratic": gates[:KIND],
        "steady": gates[KIND:],
        "to_twin": round(float(attention[erratic, erratic ^ 1].mean()), 4),
        "to_unrelated": round(float(attention[erratic, erratic ^ 2].mean()), 4),
    }


def main() -> None:
    found = [measure(weight, seed) for weight in WEIGHTS for seed in SEEDS]
    results.GATE.write_text(json.dumps(found, indent=1) + "\n")


if __name__ == "__main__":
    main()
