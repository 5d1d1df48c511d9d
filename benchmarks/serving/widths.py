"""A checkpoint's networks at other numbers of variables. Its forecasts are only good for timing."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd

from cvaformer.data.layout import Layout
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.windows import WindowCutter
from cvaformer.model.checkpoints.checkpoint import Checkpoint, seal
from cvaformer.model.checkpoints.manifest import Statistics
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.export.weights import write_weights
from cvaformer.model.members import MEMBERS
from cvaformer.model.members.neural import NetworkMember
from cvaformer.training.export.graphs import write_graphs
from cvaformer.training.samples.examples import ExampleSource

CACHE = Path(__file__).parents[1] / "cache" / "widths"
LEVEL = Statistics(mean=100, std=10, min=0, max=200)


def at_width(original: Checkpoint, variables: int) -> Checkpoint:
    """Built on first use, each in a models folder of its own."""
    store = ModelStore(
        CACHE / f"{original.name}-{original.manifest.created:%y%j%H%M%S}-{variables}"
    )
    if not store.versions("timed"):
        built = store.publish("timed", lambda folder: _write(folder, original, variables))
        store.promote(built.name, built.version)
    return store.open("timed", None)


def made_up_rows(checkpoint: Checkpoint, layout: Layout, rows: int) -> pd.DataFrame:
    """One series that follows the training rows, with readings of five digits."""
    start = checkpoint.manifest.used_through
    origin = pd.Index([start if isinstance(start, int) else pd.Timestamp(start)])
    values = np.random.default_rng(rows).normal(LEVEL.mean, LEVEL.std, (rows, len(layout.columns)))
    frame = pd.DataFrame(values.round(2), columns=layout.variables)
    frame.insert(0, "time", layout.grid.shift(origin, np.arange(1, rows + 1)))
    return frame


def _write(folder: Path, original: Checkpoint, variables: int) -> None:
    old, names = original.manifest, tuple(f"v{index}" for index in range(variables))
    if old.layout.known:
        raise SystemExit("Only a model with no known variables can be widened.")
    changes = {
        "variables": names,
        "targets": names,
        "bounds": {},
        "seen_bounds": {},
        "mean_targets": (),
        "scaling": dict.fromkeys(names, (LEVEL.mean, LEVEL.std)),
    }
    layout = Layout(**old.layout.model_dump() | changes)
    table = read_table(made_up_rows(original, layout, layout.lookback + layout.horizon + 1))
    origins = layout.lookback - 1 + np.arange(2)
    validation = ExampleSource(WindowCutter(table, layout.recent), origins, layout.scales[None])
    members = {name: m.model_copy(update={"weights": None}) for name, m in old.members.items()}
    for name, record in old.members.items():
        kind, stored = MEMBERS[record.kind], original.member(name)
        if issubclass(kind, NetworkMember):
            fitted = record.fitted | ({"leads": []} if "leads" in record.fitted else {})
            network = kind.build(layout.recent, fitted).eval()
            shapes = {key: tensor.shape for key, tensor in network.state_dict().items()}
            weights = kind.load_module(stored).state_dict().items()
            network.load_state_dict(
                {k: w for k, w in weights if w.shape == shapes.get(k)}, strict=False
            )
            (folder / name).mkdir()
            write_weights(folder / name, network)
            fast = write_graphs(folder / name, network, validation)
            members[name] = members[name].model_copy(update={"fitted": fitted, "fast": fast})
        elif stored.folder.is_dir():
            shutil.copytree(stored.folder, folder / name)
    changes = {
        "members": members,
        "layout": layout,
        "statistics": dict.fromkeys(names, LEVEL),
        "calibration": old.calibration.model_validate(
            {"by_target": (1.0,) * variables, "by_step": old.calibration.by_step}
        ),
        "table_options": TableOptions(time="time", freq=layout.frequency),
    }
    seal(folder, old.model_copy(update=changes))
