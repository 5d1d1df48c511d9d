"""Reading a table for a model, and laying out a model that was trained on none."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from cvaformer.data.effects import with_label_effects
from cvaformer.data.errors import InputError
from cvaformer.data.holidays import Holidays
from cvaformer.data.layout import Layout, as_horizon
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.roles import as_names, choose_roles
from cvaformer.data.screening import ABSURD, Screening
from cvaformer.data.sources import Source
from cvaformer.data.table import KnownAhead, Table
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.vocabulary import is_temperature

FEWEST_VALUES = 4
TOLERANCE = 10.0  # of the screening: no training rows say how far real spikes go
NEEDS_HORIZON = "The model `pretrained` needs a horizon. Say how many steps to forecast."


def read_any_table(
    source: Source | Table,
    options: TableOptions | None,
    targets: Sequence[str] | None,
    known: Sequence[str] | None,
    horizon: int | None,
) -> tuple[Table, tuple[str, ...], tuple[str, ...], int]:
    """The table, its targets and known variables as it spells them, and the horizon."""
    if horizon is None:
        raise InputError(NEEDS_HORIZON)
    targets, known, horizon = as_names(targets), as_names(known), as_horizon(horizon)
    if isinstance(source, Table):
        return source, *choose_roles(source, targets, known), horizon
    options = options or TableOptions()
    table = read_table(source, options, keep=targets, known=known)
    targets, known = choose_roles(table, targets, known)
    table = with_label_effects(table, targets, np.arange(len(table.values)))
    if known and options.until:  # only now is it clear which later rows hold the known future
        ahead = KnownAhead(known, table.frequency, max(horizon, 1))
        table = read_table(
            source,
            options,
            variables=table.variables,
            remembered=table.options,
            known=known,
            ahead=ahead,
        )
    return table, targets, known, horizon


class TrainedReader(NamedTuple):
    """Reads a model's variables, the way that its training table was read."""

    variables: Sequence[str]
    known: Sequence[str]
    static: Sequence[str]
    steps: int  # the most that it forecasts
    remembered: TableOptions

    def read(self, source: Source | Table, options: TableOptions | None) -> Table:
        if isinstance(source, Table):
            return source
        ahead = KnownAhead(self.known, Frequency(self.remembered.freq or "step"), self.steps)
        return read_table(
            source,
            options or TableOptions(),
            variables=self.variables,
            remembered=self.remembered,
            known=self.known,
            static=self.static,
            ahead=ahead if self.known else None,
        )


def untrained_layout(
    variables: Sequence[str],
    targets: Sequence[str],
    known: Sequence[str],
    lookback: int,
    horizon: int,
    frequency: str = "step",
    timezone: str | None = None,
    holidays: Holidays | None = None,
) -> Layout:
    derived = holidays.variables if holidays else ()
    variables, known = (*variables, *derived), (*known, *derived)
    tolerances = dict.fromkeys(variables, TOLERANCE) | dict.fromkeys(known, ABSURD)
    return Layout(
        variables=tuple(variables),
        targets=tuple(targets),
        known=tuple(known),
        holidays=holidays,
        lookback=lookback,
        horizon=horizon,
        min_history=FEWEST_VALUES,
        frequency=frequency,
        timezone=timezone,
        seasons=(),
        calendar=(False, False, False),
        many_series=True,
        scaling=dict.fromkeys(variables, (0.0, 1.0)),
        bounds={},
        seen_bounds={name: (0, None) for name in targets if not is_temperature(name)},
        mean_targets=(),
        screening=Screening(tolerances=tolerances, real_zeros=tuple(known)),
        detrend=False,
        any_length=True,
    )
