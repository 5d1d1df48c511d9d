"""A checkpoint, loaded and ready: DataFrame in, DataFrame out."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from cvaformer.data.any_table import FEWEST_VALUES, read_any_table, untrained_layout
from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import TableForecasts, gather_forecasts
from cvaformer.data.layout import MAX_ROUNDS, MAX_TOKENS, as_horizon
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.roles import check_roles
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.model import untrained
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.engines.engine import Device, EngineName, Runtime, WantedPrecision
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.members.pretrained import LONGEST_CONTEXT, Pretrained
from cvaformer.model.pipeline import Pipeline, Query
from cvaformer.model.quantiles import as_levels

MOST_TOKEN_PAIRS = 6_000_000  # each token attends to every variable, and a pair takes 100 bytes


class Forecaster:
    def __init__(
        self,
        checkpoint: Checkpoint,
        device: Device = "auto",
        engine: EngineName = "auto",
        precision: WantedPrecision = "auto",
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
        precision: WantedPrecision = "auto",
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

    @classmethod
    def pretrained(
        cls,
        *,
        device: Device = "auto",
        precision: WantedPrecision = "auto",
        threads: int | None = None,
    ) -> Self:
        """A model for any table, with no training. The first call on a machine downloads it."""
        return cls(untrained.cached_checkpoint(), device, "auto", precision, threads)

    def for_shape(
        self,
        variables: Sequence[str],
        targets: Sequence[str],
        known: Sequence[str],
        rows: int,
        horizon: int,
        frequency: str,
        timezone: str | None = None,
    ) -> Self:
        """The model `pretrained`, laid out for histories of at most that many `rows`."""
        member = self.ensemble.members[untrained.NAME]
        assert isinstance(member, Pretrained)
        longest = member.fitted.longest_horizon
        if not 1 <= horizon <= MAX_ROUNDS * longest:
            raise InputError(f"horizon must be from 1 to {MAX_ROUNDS * longest} for this model.")
        size = min(max(rows, FEWEST_VALUES), LONGEST_CONTEXT), min(horizon, longest)
        most = min(MAX_TOKENS, MOST_TOKEN_PAIRS // len(variables))
        if (tokens := member.fitted.tokens(len(variables), *size)) > most:
            raise InputError(
                f"{len(variables):,} variables would cost {tokens:,} tokens, and the limit is "
                f"{most:,} for so many. If they are series of one kind, give them an id column."
            )
        shaped = copy.copy(self)
        shaped.layout = untrained_layout(variables, targets, known, *size, frequency, timezone)
        members = {untrained.NAME: member.for_layout(shaped.layout)}
        shaped.ensemble = replace(self.ensemble, layout=shaped.layout, members=members)
        shaped.pipeline = Pipeline(shaped.ensemble)
        return shaped

    def forecast(
        self,
        table: pd.DataFrame | str | Path,
        *,
        horizon: int | None = None,
        quantiles: Sequence[float] = (),
        options: TableOptions | None = None,
        targets: Sequence[str] | None = None,
        known: Sequence[str] | None = None,
    ) -> pd.DataFrame:
        """Forecast what follows each series: `[id,] timestamp, variable, forecast, q0.1, ...`.

        `targets` and `known` are for the model `pretrained`. A trained model has its own.
        """
        forecaster, rows = self.with_table(table, horizon, options, targets, known)
        return forecaster.forecast_table(rows, horizon, quantiles).frame_or_raise()

    def with_table(
        self,
        table: pd.DataFrame | str | Path,
        horizon: int | None,
        options: TableOptions | None = None,
        targets: Sequence[str] | None = None,
        known: Sequence[str] | None = None,
    ) -> tuple[Self, Table]:
        """This model as it forecasts that table, and the table as it reads it."""
        if self.checkpoint.manifest.trained:
            check_roles(self.layout.targets, self.layout.known, targets, known)
            return self, self.read(table, options)
        rows, targets, known, steps = read_any_table(table, options, targets, known, horizon)
        longest, grid = int(np.diff(rows.bounds).max()), rows.frequency.alias
        return self.for_shape(
            rows.variables, targets, known, longest, steps, grid, rows.options.timezone
        ), rows

    def read(self, table: pd.DataFrame | str | Path, options: TableOptions | None = None) -> Table:
        """Read this model's variables, the way that its training table was read."""
        if not self.checkpoint.manifest.trained:
            raise InputError(
                f"{self.checkpoint} has no variables or horizon of its own, so it cannot be "
                "backtested. Train a model, or replay a date with `cvaformer forecast --until`."
            )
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
