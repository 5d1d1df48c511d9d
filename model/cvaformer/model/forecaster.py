"""A checkpoint, loaded and ready: DataFrame in, DataFrame out."""

import copy
from collections.abc import Sequence
from dataclasses import astuple, replace
from datetime import datetime
from functools import lru_cache
from pathlib import Path
from typing import Any, Self, Unpack

import numpy as np
import pandas as pd

from cvaformer.data.any_table import FEWEST_VALUES, TrainedReader, untrained_layout
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import TableForecasts
from cvaformer.data.holidays import Holidays
from cvaformer.data.layout import MAX_ROUNDS, MAX_TOKENS
from cvaformer.data.options import TableOptions
from cvaformer.data.roles import check_holidays, check_roles
from cvaformer.data.sources import Source
from cvaformer.data.table import Table
from cvaformer.data.text import find_name
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.wording import listed
from cvaformer.model import untrained
from cvaformer.model.anomalies.search import anomalies_untrained, find_anomalies
from cvaformer.model.arguments import AnomalyArguments, Asked, ForecastArguments, TableArguments
from cvaformer.model.checkpoints.checkpoint import Checkpoint, CheckpointError
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.engines.engine import Device, EngineName, Runtime, WantedPrecision
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.explain import Explainer
from cvaformer.model.members.pretrained import LONGEST_CONTEXT, Pretrained
from cvaformer.model.pipeline import Pipeline
from cvaformer.model.tables import explain_series, forecast_series
from cvaformer.model.totals import forecast_totals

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
        self.checkpoint, self.runtime = checkpoint, Runtime(device, engine, precision, threads)
        self.layout = checkpoint.manifest.layout
        self.ensemble = Ensemble.load(checkpoint, self.runtime)
        self.pipeline = Pipeline(self.ensemble, checkpoint.manifest.familiar_ranges())

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle names the checkpoint. Each process that reads it loads that once."""
        if not self.checkpoint.manifest.trained and self.checkpoint.folder.is_relative_to(
            untrained.cache_folder()
        ):
            return _reopened, (None, self.runtime)
        return _reopened, (
            self.checkpoint.folder.absolute(),
            self.runtime,
            self.checkpoint.manifest.created,
        )

    def __copy__(self) -> Self:
        (twin := object.__new__(type(self))).__dict__.update(self.__dict__)
        return twin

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
        holidays: str | None = None,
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
        shaped.layout = untrained_layout(
            variables,
            targets,
            known,
            *size,
            frequency,
            timezone,
            Holidays.of(holidays, Frequency(frequency)),
        )
        members = {untrained.NAME: member.for_layout(shaped.layout)}
        shaped.ensemble = replace(self.ensemble, layout=shaped.layout, members=members)
        shaped.pipeline = self.pipeline.with_ensemble(shaped.ensemble)
        return shaped

    def forecast(self, table: Source, **arguments: Unpack[ForecastArguments]) -> pd.DataFrame:
        """Forecast what follows each series: `[id,] timestamp, variable, forecast, q0.1, ...`."""
        return self.forecasts(table, **arguments).frame_or_raise()

    def explain(self, table: Source, **arguments: Unpack[TableArguments]) -> pd.DataFrame:
        """What makes each forecast: `[id,] timestamp, variable, source, contribution`."""
        return self.explanations(table, **arguments).frame_or_raise()

    def anomalies(self, table: Source, **arguments: Unpack[AnomalyArguments]) -> pd.DataFrame:
        """The flagged rows: `[id,] timestamp, variable, actual, expected, lower, upper, score`."""
        return self.anomaly_search(table, **arguments).frame_or_raise()

    def forecasts(
        self,
        table: Source | Table,
        include: Sequence[str] = (),
        **arguments: Unpack[ForecastArguments],
    ) -> TableForecasts:
        """Like `forecast`, but returns the warnings and the ids that failed beside the frame."""
        asked = Asked.of(ForecastArguments, arguments)
        model, rows = self.with_table(table, asked)
        layout, horizon = model.layout, asked.steps(self.layout.horizon)

        def forecast(part: Table, steps: int, levels: Sequence[float]) -> TableForecasts:
            # `pretrained` is laid out for one horizon, and a part that ends early needs another.
            own = (
                model
                if steps == horizon
                else self.with_table(rows, replace(asked, horizon=steps))[0]
            )
            return forecast_series(own.pipeline, part, steps, (*levels,), include)

        if not asked.totals:
            return forecast(rows, horizon, asked.levels)
        if include:
            raise InputError("Totals have no members or branches. Leave include out.")
        dependence = self.checkpoint.manifest.dependence
        return forecast_totals(
            rows, forecast, layout.targets, layout.mean_targets, horizon, asked, dependence
        )

    def explanations(
        self, table: Source | Table, **arguments: Unpack[TableArguments]
    ) -> TableForecasts:
        """Like `explain`, with the warnings and the ids that failed."""
        asked = Asked.of(TableArguments, arguments)
        model, rows = self.with_table(table, asked, some_targets=True)
        targets = model.chosen_targets(asked.targets)
        explainer = Explainer(model.pipeline, asked.steps(self.layout.horizon), targets)
        return explain_series(explainer, rows)

    def anomaly_search(
        self, table: Source | Table, **arguments: Unpack[AnomalyArguments]
    ) -> TableForecasts:
        """Like `anomalies`, with the table and the reader's notes."""
        asked = Asked.of(AnomalyArguments, arguments)
        if not self.checkpoint.manifest.trained:
            return anomalies_untrained(table, asked, self.pipeline.check)
        targets = self.chosen_targets(asked.targets)
        _, rows = self.with_table(table, asked, some_targets=True)
        found = find_anomalies(rows, self.layout, self.pipeline, asked, self.pipeline.check)
        chosen = found.frame["variable"].isin(targets)
        return replace(found, frame=found.frame[chosen].reset_index(drop=True))

    def chosen_targets(self, names: Sequence[str] | None) -> list[str]:
        own = self.layout.targets
        found = {find_name(name, own) for name in names or own}
        if None in found:
            raise InputError(f"targets must be among this model's, which are {listed(own, 20)}.")
        return [name for name in own if name in found]

    def with_table(
        self, table: Source | Table, asked: Asked, *, some_targets: bool = False
    ) -> tuple[Self, Table]:
        """This model as it forecasts that table, and the table as it reads it."""
        if self.checkpoint.manifest.trained:
            layout = self.layout
            targets = None if some_targets else asked.targets
            check_roles(layout.targets, layout.given.known, targets, asked.known)
            check_holidays(layout.holidays, asked.holidays)
            return self, self.read(table, asked.options).with_ids(asked.ids)
        rows, targets, known, steps = asked.read_any(table)
        longest, grid = int(np.diff(rows.bounds).max()), rows.frequency.alias
        shape = rows.variables, targets, known, longest, steps, grid, rows.options.timezone
        return self.for_shape(*shape, asked.holidays), rows.with_ids(asked.ids)

    @property
    def reader(self) -> TrainedReader:
        if not self.checkpoint.manifest.trained:
            raise InputError(
                f"{self.checkpoint} has no variables or horizon of its own, so it cannot be "
                "backtested. Train a model, or replay a date with `cvaformer forecast --until`."
            )
        layout, remembered = self.layout, self.checkpoint.manifest.table_options
        given, steps = layout.given, MAX_ROUNDS * layout.horizon
        return TrainedReader(given.variables, given.known, [*layout.static], steps, remembered)

    def read(self, table: Source | Table, options: TableOptions | None = None) -> Table:
        """Read this model's variables, the way that its training table was read."""
        return self.reader.read(table, options)


@lru_cache(maxsize=2)
def _reopened(folder: Path | None, runtime: Runtime, created: datetime | None = None) -> Forecaster:
    checkpoint = Checkpoint.open(folder) if folder else untrained.cached_checkpoint()
    if folder and checkpoint.manifest.created != created:
        raise CheckpointError(f"{folder} holds another model than the one that was pickled.")
    return Forecaster(checkpoint, *astuple(runtime))
