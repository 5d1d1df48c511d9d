"""A checkpoint, loaded and ready: DataFrame in, DataFrame out."""

import math
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import TableForecasts, gather_forecasts
from cvaformer.data.layout import MAX_ROUNDS, as_horizon
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.review import find_faults, find_warnings
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.engines.choose import open_engine
from cvaformer.model.engines.engine import RUNS_AT_ONCE, Device, EngineName, Precision
from cvaformer.model.predictor import NOT_FINITE, Predictor
from cvaformer.model.quantiles import as_levels, at_levels


class Forecaster:
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: Device = "auto",
        engine: EngineName = "auto",
        precision: Precision = "exact",
        threads: int | None = None,
    ) -> None:
        checkpoint.verify()
        self.checkpoint = checkpoint
        self.layout = checkpoint.manifest.layout
        opened = open_engine(checkpoint, device, engine, precision, threads)
        self.predictor = Predictor(self.layout, checkpoint.manifest.calibration, opened)

    @classmethod
    def load(
        cls,
        models: str | Path,
        name: str,
        version: int | None = None,
        *,
        device: Device = "auto",
        engine: EngineName = "auto",
        precision: Precision = "exact",
        threads: int | None = None,
    ) -> Self:
        """Open NAME or NAME:VERSION in a models folder; by default the promoted version."""
        name, named_version = parse_reference(name)
        if None not in (version, named_version) and version != named_version:
            raise InputError(
                f"The name says version {named_version}, not {version}. Give the version once."
            )
        checkpoint = ModelStore(models).open(name, named_version if version is None else version)
        return cls(checkpoint, device, engine, precision, threads)

    def forecast(
        self,
        table: pd.DataFrame | str | Path,
        *,
        horizon: int | None = None,
        quantiles: Sequence[float] = (),
        options: TableOptions | None = None,
    ) -> pd.DataFrame:
        """Forecast what follows each series: `[id,] timestamp, variable, forecast, q0.1, ...`."""
        forecasts = self.forecast_table(self.read(table, options), horizon, quantiles)
        return forecasts.frame_or_raise()

    def read(self, table: pd.DataFrame | str | Path, options: TableOptions | None = None) -> Table:
        """Read this model's variables, the way that its training table was read."""
        layout = self.layout
        ahead = KnownAhead(layout.known, layout.grid, MAX_ROUNDS * layout.horizon)
        return read_table(
            table,
            options or TableOptions(),
            variables=layout.variables,
            remembered=self.checkpoint.manifest.table_options,
            ahead=ahead if layout.known else None,
        )

    def forecast_table(
        self, table: Table, horizon: int | None = None, quantiles: Sequence[float] = ()
    ) -> TableForecasts:
        """Like `forecast`, but returns the warnings and the ids that failed beside the frame."""
        layout = self.layout
        horizon = layout.horizon if horizon is None else as_horizon(horizon)
        steps, levels = layout.steps_for(horizon), as_levels(quantiles)
        cutter = WindowCutter(table, layout)
        origins = latest_origins(table, layout.targets)
        order = [layout.position[name] for name in layout.targets]
        faults: dict[int, str] = {}
        notes: dict[int, list[str]] = {}

        def forecast_batch(series: Ints) -> Floats:
            """(series without a fault, target, step, forecast then levels)"""
            windows, places = cutter.cut(origins[series], steps), series.tolist()
            failed = find_faults(layout, windows, horizon)
            warned = find_warnings(layout, windows, horizon)
            faults.update({places[row]: fault for row, fault in failed.items()})
            notes.update({places[row]: told for row, told in warned.items()})
            if len(failed) == len(windows):
                return np.empty((0, len(order), horizon, 1 + len(levels)))
            usable = np.setdiff1d(np.arange(len(windows)), list(failed))
            prediction = self.predictor.predict_in_halves(windows[usable], quantiles=bool(levels))
            parts = [prediction.forecast[..., None]]
            if prediction.quantiles is not None:
                parts.append(at_levels(prediction.quantiles, levels))
            curves: Floats = np.concatenate(parts, axis=-1)[:, order, :horizon]
            finite = np.asarray(np.isfinite(curves).all(axis=(1, 2, 3)))
            faults.update(dict.fromkeys(series[usable[~finite]].tolist(), NOT_FINITE))
            return curves[finite]

        batches = math.ceil(len(origins) / self.predictor.batch_size)
        with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
            every = np.array_split(np.arange(len(origins)), batches)
            values = list((pool.map if batches > 1 else map)(forecast_batch, every))
        return gather_forecasts(
            table,
            origins=origins,
            targets=layout.targets,
            levels=levels,
            values=np.concatenate(values),
            notes=notes,
            faults=faults,
        )
