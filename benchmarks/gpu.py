"""Time training and forecasts on CUDA beside the same machine's CPU.

python -m benchmarks.gpu [--output FILE]

GPT-2 and Chronos-2 have their real sizes and random weights, so nothing is downloaded.
"""

import argparse
import json
import os
import time
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import torch
from transformers import GPT2Config, GPT2Model

from benchmarks.accuracy.scoring import median_seconds
from benchmarks.random_chronos import save_random_chronos
from cvaformer.data.windows import WindowCutter
from cvaformer.model import Forecaster, untrained
from cvaformer.model.arguments import Asked
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.engines.engine import usable_cores
from cvaformer.model.pipeline import Query
from cvaformer.training import train
from cvaformer.training.demo import synthetic_site

RESULTS = Path(__file__).parent / "results" / "gpu.json"
HORIZON, BATCH = 24, 32
RUNTIMES = {
    "CPU": ("cpu", "auto", "auto"),
    "CUDA": ("cuda", "auto", "auto"),
    "CUDA, `exact`": ("cuda", "auto", "exact"),
    "CUDA, `exact` on torch": ("cuda", "torch", "exact"),
}


def save_random_networks(folder: Path) -> None:
    GPT2Model(GPT2Config()).save_pretrained(folder / "gpt2")
    save_random_chronos(
        folder / "chronos", 64, d_model=768, d_kv=64, d_ff=3072, num_layers=12, num_heads=12
    )
    os.environ.update(CVAFORMER_PRETRAINED=str(folder / "chronos"), CVAFORMER_CACHE=str(folder))


def forecast_times(checkpoint: Checkpoint, site) -> dict:
    """By runtime: milliseconds for one window and for a batch, and how far it is from exact."""
    found, exact = {}, None
    for title, runtime in {"exact": ("cpu", "auto", "exact"), **RUNTIMES}.items():
        model, table = Forecaster(checkpoint, *runtime).with_table(
            site, Asked.of(None, {"horizon": HORIZON})
        )
        windows = WindowCutter(table, model.layout).cut(len(site) - 1 - np.arange(BATCH))
        one, batch = (
            partial(model.pipeline.run, each, Query(HORIZON, (0.1, 0.9)))
            for each in (windows[:1], windows)
        )
        forecast = one().prediction.forecast / windows.past[0].std(axis=-1)[:, None]
        if exact is None:
            exact = forecast
            continue
        batch()
        found[title] = {
            "one": 1000 * median_seconds(one, 1),
            "batch": 1000 * median_seconds(batch, 1),
            "deviations_off": float(np.abs(forecast - exact).max()),
            "engines": sorted(
                {f"{e.name} {e.device} {e.precision}" for e in model.ensemble.engines}
            ),
        }
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=RESULTS)
    output, site = parser.parse_args().output, synthetic_site()
    results = {
        "gpu": torch.cuda.get_device_name(),
        "cores": usable_cores(),
        "torch": torch.__version__,
    }
    results |= {"training": {}, "forecasts": {}}
    with TemporaryDirectory() as folder:
        save_random_networks(Path(folder))
        for preset in ("paper", "fast"):
            for device in ("cpu", "cuda"):
                started = time.perf_counter()
                arguments = {"preset": preset, "device": device, "backbone": f"{folder}/gpt2"}
                checkpoint = train(
                    site, HORIZON, name=f"{preset}-{device}", models=folder, quiet=True, **arguments
                )
                mae = checkpoint.manifest.scores.forecasters["model"].mae
                found = {"seconds": time.perf_counter() - started, "mae": mae}
                results["training"].setdefault(preset, {})[device] = found
            results["forecasts"][preset] = forecast_times(checkpoint, site)
            output.write_text(json.dumps(results, indent=1) + "\n")
        results["forecasts"]["pretrained"] = forecast_times(untrained.cached_checkpoint(), site)
    output.write_text(json.dumps(results, indent=1) + "\n")


if __name__ == "__main__":
    main()
