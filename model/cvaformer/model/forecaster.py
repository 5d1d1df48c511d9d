"""A checkpoint, loaded and ready: DataFrame in, DataFrame out."""

from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import TableForecasts, gather_forecasts
from cvaformer.data.layout import MAX_ROUNDS, as_horizon
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.engines.engine import Device, EngineName, Precision, Runtime
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.pipeline import Pipeline, Query
from cvaformer.model.quantiles import as_levels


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
        self.ensemble = Ensemble.load(checkpoint, Runtime(device, engine, precision, threads))
        self.pipeline = Pipeline(self.ensemble, checkpoint.manifest.familiar_ranges())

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
        query = Query(horizon, as_levels(quantiles))
        origins = latest_origins(table, layout.targets)
        cutter = WindowCutter(table, layout)
        order = [layout.position[name] for name in layout.targets]
        faults: dict[int, str] = {}
        notes: dict[int, list[str]] = {}
        values: list[Floats] = [np.empty((0, len(order), horizon, 1 + len(query.levels)))]
        for done, outcome in self.pipeline.run_over(cutter, origins, query):
            series = cutter.series_of(done).tolist()
            faults |= {series[row]: fault for row, fault in outcome.faults.items()}
            notes |= {series[row]: told for row, told in outcome.warnings.items()}
            if outcome.prediction:
                values.append(query.curves(outcome.prediction)[:, order])
        return gather_forecasts(
            table,
            origins=origins,
            targets=layout.targets,
            mean_targets=layout.mean_targets,
            levels=query.levels,
            values=np.concatenate(values),
            notes=notes,
            faults=faults,
        )
