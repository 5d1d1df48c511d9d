"""Train the tiny checkpoints that later releases must still open, and record their forecasts.

    python -m tests.frozen.make

Run it once for a new checkpoint format. Never write an old format's folder again.
"""

import os
import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

import numpy as np

from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.model import Forecaster, untrained
from cvaformer.model.checkpoints.manifest import FORMAT
from cvaformer.model.export import eight_bits, weights
from cvaformer.model.pipeline import Query
from cvaformer.training.demo import synthetic_site
from tests.tiny import CONFIGS, save_backbone, save_chronos, train_tiny

HORIZON = 6
QUANTILES = (0.05, 0.25, 0.9)
MODELS = {
    "default": {
        "preset": "default",
        "config": CONFIGS["default"] | {"pretrained": {"least_gain": -1e9}},
        "lookback": 168,
        "targets": ["load", "solar"],
        "known": ["temperature", "event"],
        "holidays": "DE",
    },
    "paper": {"lookback": 48, "preset": "paper"},
    "sellm": {"lookback": 48, "architecture": "sellm"},
}


def answer(forecaster, folder):
    """The forecast with its quantiles; and the branches and the gate, which may weigh 0 in it."""
    layout, table = forecaster.layout, forecaster.read(folder / "table.csv")
    frame = forecaster.forecasts(table, quantiles=QUANTILES).frame
    windows = WindowCutter(table, layout).cut(latest_origins(table, layout.targets))
    query = Query(HORIZON, outputs=frozenset({"branches", "gate"}))
    prediction = forecaster.pipeline.run(windows, query).prediction
    order = [layout.position[name] for name in layout.targets]
    for name, values in prediction.branches.items():
        frame[name] = values[0, order].ravel()
    if prediction.gate is not None:
        frame["gate"] = prediction.gate[0, order, :HORIZON].ravel()  # a few of each target's
    return frame


def members_and_totals(forecaster, folder):
    """What format 1 did not hold. A member's own forecast shows it even at weight 0."""
    asked = {"horizon": HORIZON, "targets": forecaster.checkpoint.manifest.layout.targets}
    if not forecaster.checkpoint.manifest.trained:
        asked |= {"targets": ["load"], "known": ["temperature"]}
    table = folder / "table.csv"
    frame = forecaster.forecasts(table, ["members"], quantiles=QUANTILES, **asked).frame
    totals = forecaster.forecasts(table, quantiles=[0.9], total_over=HORIZON, **asked).frame
    return frame.assign(total=totals["q0.9"].repeat(HORIZON).to_numpy())


def main():
    folder = Path(__file__).parent / f"format-{FORMAT}"
    folder.mkdir()
    site = synthetic_site(days=63).tz_localize("UTC").tz_convert("Europe/Berlin")
    site["bookings"] = site["load"].shift(-3).ffill()  # for the default network's leads
    site["event"] = np.where(site.index.day % 9 == 3, "fair", "none")
    # A change of the clock in the look-back, a gap, and a known future.
    table = site[:"2026-03-30 05:00"].tail(180).astype({"occupancy": float})
    table.iloc[-20, 0] = None
    table.loc[table.index[-HORIZON:], ["load", "solar", "occupancy", "bookings"]] = None
    table.to_csv(folder / "table.csv")
    # A manifest records the backbone's path as it was given.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        backbone = save_backbone("random-gpt2")
        os.environ.update(
            CVAFORMER_PRETRAINED=save_chronos("random-chronos"), CVAFORMER_CACHE="cache"
        )
        made = {"pretrained": untrained.cached_checkpoint()}
        for name, arguments in MODELS.items():
            # One model has a graph in 8 bits and files of large tensors, as those of real size do.
            eight_bits.FEWEST_WEIGHTS = 3000 if name == "paper" else 2**19
            weights.LARGE_BYTES = 2**14 if name == "paper" else 2**21
            made[name] = train_tiny(
                site, "models", backbone, name=name, horizon=HORIZON, **arguments
            )
        for name, checkpoint in made.items():
            shutil.copytree(checkpoint.folder, folder / name / "1")
            forecaster = Forecaster(checkpoint, "cpu", precision="exact")
            members_and_totals(forecaster, folder).to_csv(
                folder / f"{name}-members.csv", index=False
            )
            if checkpoint.manifest.trained:
                answer(forecaster, folder).to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
