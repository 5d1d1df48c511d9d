"""From a table and a recipe to the model's layout."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.derived import with_derived
from cvaformer.data.effects import static_numbers, with_holiday_effects
from cvaformer.data.errors import InputError
from cvaformer.data.holidays import Holidays
from cvaformer.data.layout import MAX_VALUES, MAX_VARIABLES, Bounds, Layout
from cvaformer.data.table import Table
from cvaformer.data.time.clock import DAY
from cvaformer.training.config.recipe import Point, Recipe
from cvaformer.training.config.split import FEWEST_WINDOWS, SHORTEST_LOOKBACK, rows_before
from cvaformer.training.config.traits import Traits, statistics

LONGEST_DEFAULT_LOOKBACK = 2016
LONGEST_LOOKBACK = 8192
LONGEST_HORIZON = 4096
PADDED = 4  # a window with one value in this many is always enough for the network
LAGS_OF_SEASON = (7, 4)  # how many of the shorter season, and of the longer, a step reads


def plan_layout(
    table: Table,
    recipe: Recipe,
    *,
    training_ends: Ints,
    horizon: int,
    lookback: int | None,
    targets: tuple[str, ...],
    known: tuple[str, ...] = (),
    point: Point | None = None,
    bounds: Mapping[str, Bounds] | None = None,
    learns: bool = True,
    holidays: Holidays | None = None,
    static: Sequence[str] = (),
) -> Layout:
    """Everything is read off the training rows, so nothing leaks from those held out.

    Without `learns`, the table is too short for any member to be fitted to it.
    """
    if (count := len(table.variables)) > MAX_VARIABLES:
        raise InputError(
            f"The table has {count:,} variables, and a model takes {MAX_VARIABLES:,}. If they are "
            "series of one kind, give them a row each and an id column."
        )
    rows = rows_before(table, training_ends)
    numbers = {name: static_numbers(table, name, targets, rows) for name in static}
    if holidays and learns:
        holidays = with_holiday_effects(holidays, table, targets, rows)
    given, table = table.variables, with_derived(table, holidays, numbers)
    traits = Traits(table, targets, rows)
    lengths = training_ends - table.bounds[:-1]
    if learns:
        lookback = _lookback(lookback, recipe, traits, lengths, horizon)
    elif lookback is not None and lookback < SHORTEST_LOOKBACK:
        raise InputError(f"--lookback must be {SHORTEST_LOOKBACK} or more.")
    else:
        lookback = most_rows(table, lookback, LONGEST_DEFAULT_LOOKBACK)
    seasons = traits.seasons(lookback if learns else min(lookback, int(lengths.max())))
    season = seasons[0] if seasons else 1
    uneven = {*traits.intermittent(season), *traits.skewed(season)}
    means = {"auto": [name for name in targets if name in uneven], "mean": targets, "median": ()}
    return Layout(
        variables=table.variables,
        targets=targets,
        known=(*known, *table.variables[len(given) :]),
        holidays=holidays,
        static=numbers,
        lookback=lookback,
        horizon=horizon,
        min_history=max(SHORTEST_LOOKBACK, learns * min(lookback // PADDED, max(2 * season, 12))),
        any_length=not learns,
        frequency=table.frequency.alias,
        timezone=table.options.timezone,
        seasons=seasons,
        calendar=_calendar_fields(table, rows) if recipe.reads_future else (False, False, False),
        many_series=len(lengths) > 1,
        scaling={name: (s.mean, s.std) for name, s in statistics(table, rows).items()},
        bounds=dict(bounds or {}),
        seen_bounds=traits.bounds(),
        screening=None,
        detrend=recipe.detrend,
        mean_targets=tuple(means[point or recipe.point]),
    )


def most_rows(table: Table, given: int | None, longest: int = LONGEST_LOOKBACK) -> int:
    """That a member may read. Histories go on growing, so it is twice what the table has."""
    # One request must hold a look-back of every variable, and a little besides.
    servable = min(longest, int(0.99 * MAX_VALUES) // len(table.variables))
    return max(SHORTEST_LOOKBACK, min(given or 2 * int(np.diff(table.bounds).max()), servable))


def _lookback(
    given: int | None, recipe: Recipe, traits: Traits, lengths: Ints, horizon: int
) -> int:
    """`lengths` (series,) counts the training rows."""
    rows = int(lengths.max())
    longest = rows - horizon - FEWEST_WINDOWS + 1
    servable = most_rows(traits.table, LONGEST_LOOKBACK)
    if given is not None:
        if not SHORTEST_LOOKBACK <= given <= min(longest, servable):
            raise InputError(
                f"--lookback must be from {SHORTEST_LOOKBACK} to {min(longest, servable)} "
                f"with {rows} training rows and a horizon of {horizon}."
            )
        return given
    usable = lengths[lengths >= SHORTEST_LOOKBACK + horizon]
    # Many series give many windows; a single one must leave half of its rows to slide over.
    room = (int(np.quantile(usable, 0.75)) - horizon) * (3 if len(usable) >= 20 else 2) // 4
    # One season is worth windows that start before the table does, if `min_history` still fits.
    reach = longest if recipe.whole_windows else min(rows, PADDED * (rows - horizon))
    room = max([room, *traits.seasons(reach)[:1]])
    wanted = recipe.lookback or _wanted_lookback(traits.seasons(room), horizon)
    return max(SHORTEST_LOOKBACK, min(wanted, room, servable))


def _wanted_lookback(seasons: tuple[int, ...], horizon: int) -> int:
    cycles = (count * season for season, count in zip(seasons, LAGS_OF_SEASON, strict=False))
    return min(LONGEST_DEFAULT_LOOKBACK, max(96, 3 * horizon, *cycles))


def _calendar_fields(table: Table, rows: Ints) -> tuple[bool, bool, bool]:
    """Time of day, weekday, month: each is used if it varies and came round often enough."""
    times = table.times[rows]
    if not isinstance(times, pd.DatetimeIndex):
        return False, False, False
    days = (times.max() - times.min()).days
    within_day, length = table.frequency.within_day, table.frequency.length / DAY
    within_week, within_year = within_day or 1 <= length < 5, length < 360
    return within_day and days >= 7, within_week and days >= 42, within_year and days >= 3 * 365
