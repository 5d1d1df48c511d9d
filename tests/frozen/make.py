"""Train the tiny checkpoints that later releases must still open, and record their forecasts.

    python -m tests.frozen.make

Run it once for a new checkpoint format. Never write an old format's folder again.
"""

import shutil
import tempfile
from contextlib import chdir
from pathlib import Path

from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.manifest import FORMAT
from cvaformer.model.pipeline import Query
from cvaformer.training.demo import synthetic_site
from tests.tiny import save_backbone, train_tiny

HORIZON = 6
QUANTILES = (0.05, 0.25, 0.9)
MODELS = {
    "default": {"lookback": 168, "targets": ["load", "solar"], "known": ["temperature"]},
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


def main():
    folder = Path(__file__).parent / f"format-{FORMAT}"
    folder.mkdir()
    site = synthetic_site(days=63).tz_localize("UTC").tz_convert("Europe/Berlin")
    site["bookings"] = site["load"].shift(-3).ffill()  # for the default network's leads
    # A change of the clock in the look-back, a gap, and a known future.
    table = site[:"2026-03-30 05:00"].tail(180).astype(float)
    table.iloc[-20, 0] = None
    table.loc[table.index[-HORIZON:], ["load", "solar", "occupancy", "bookings"]] = None
    table.to_csv(folder / "table.csv")
    # A manifest records the backbone's path as it was given.
    with tempfile.TemporaryDirectory() as scratch, chdir(scratch):
        backbone = save_backbone("random-gpt2")
        for name, arguments in MODELS.items():
            checkpoint = train_tiny(
                site, "models", backbone, name=name, horizon=HORIZON, **arguments
            )
            shutil.copytree(checkpoint.folder, folder / name / "1")
            expected = answer(Forecaster(checkpoint, "cpu"), folder)
            expected.to_csv(folder / f"{name}.csv", index=False)


if __name__ == "__main__":
    main()
