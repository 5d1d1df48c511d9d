"""From a table and a recipe to the model's layout and the step heads' settings."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.review import LARGEST_VALUE
from cvaformer.data.table import Table
from cvaformer.data.wording import listed, quoted
from cvaformer.model.manifest import Statistics
from cvaformer.model.settings import StepHeadSettings
from cvaformer.training.recipe import Point, Recipe, changed
from cvaformer.training.split import FEWEST_WINDOWS, SHORTEST_LOOKBACK, rows_before
from cvaformer.training.traits import Traits

LONGEST_DEFAULT_LOOKBACK = 2016
LONGEST_LOOKBACK = 8192
LONGEST_HORIZON = 4096
LAGS_OF_SEASON = (7, 4)  # how many of the shorter season, and of the longer, a step reads


def choose_roles(
    table: Table, targets: Sequence[str] | None, known: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The targets and the known variables, each in the table's order."""
    targets = [_variable_named(table, name, "--targets") for name in targets or ()]
    known = [_variable_named(table, name, "--known") for name in known]
    if known and table.options.absent == "zero" and table.absent_steps:
        raise InputError(
            "With --absent zero, a --known variable would be 0 on just the steps with no row, and "
            "give the answer away. Give a row for every step, and leave out --absent."
        )
    if both := sorted({*targets} & {*known}):
        raise InputError(f"{listed(both)} cannot be in both --targets and --known.")
    chosen = tuple(
        n for n in table.variables if n in (targets or table.variables) and n not in known
    )
    if not chosen:
        raise InputError("Every variable is --known, so there is nothing to forecast.")
    return chosen, tuple(name for name in table.variables if name in known)


def _variable_named(table: Table, name: str, flag: str) -> str:
    alike = [each for each in table.variables if each.casefold() == name.casefold()]
    if name in alike or len(alike) == 1:
        return name if name in alike else alike[0]
    why = f" (left out: {table.ignored[name]})" if name in table.ignored else ""
    raise InputError(
        f"{flag} names {quoted(name)}, which is not a variable{why}. "
        f"Variables: {listed(table.variables, 20)}."
    )


def plan_model(
    table: Table,
    recipe: Recipe,
    *,
    training_ends: Ints,
    horizon: int,
    lookback: int | None,
    targets: tuple[str, ...],
    known: tuple[str, ...] = (),
    point: Point | None = None,
) -> tuple[Layout, Recipe]:
    """The layout, and the recipe with all that it takes from the table."""
    layout = plan_layout(
        table,
        recipe,
        training_ends=training_ends,
        horizon=horizon,
        lookback=lookback,
        targets=targets,
        known=known,
        point=point or recipe.point,
    )
    if head := recipe.network.step_head:
        head = plan_step_head(table, layout, training_ends, head)
        recipe = changed(recipe, {"network": {"step_head": head.model_dump()}})
    return layout, recipe


def plan_layout(
    table: Table,
    recipe: Recipe,
    *,
    training_ends: Ints,
    horizon: int,
    lookback: int | None,
    targets: tuple[str, ...],
    known: tuple[str, ...],
    point: Point,
) -> Layout:
    """Everything is read off the training rows, so nothing leaks from those held out."""
    rows = rows_before(table, training_ends)
    traits = Traits(table, targets, rows)
    lengths = training_ends - table.bounds[:-1]
    longest = int(lengths.max()) - horizon - FEWEST_WINDOWS + 1
    if lookback is None:
        usable = lengths[lengths >= SHORTEST_LOOKBACK + horizon]
        # Many series give many windows; a single one must leave half of its rows to slide over.
        room = (int(np.quantile(usable, 0.75)) - horizon) * (3 if len(usable) >= 20 else 2) // 4
        # One season is worth windows that start before the table does.
        reach = longest if recipe.whole_windows else int(lengths.max())
        room = max([room, *traits.seasons(reach)[:1]])
        wanted = recipe.lookback or _wanted_lookback(traits.seasons(room), horizon)
        lookback = max(SHORTEST_LOOKBACK, min(wanted, room))
    elif not SHORTEST_LOOKBACK <= lookback <= min(longest, LONGEST_LOOKBACK):
        raise InputError(
            f"--lookback must be from {SHORTEST_LOOKBACK} to {min(longest, LONGEST_LOOKBACK)} "
            f"with {lengths.max()} training rows and a horizon of {horizon}."
        )
    seasons = traits.seasons(lookback)
    season = seasons[0] if seasons else 1
    means = {"auto": traits.intermittent(season), "mean": targets, "median": ()}[point]
    return Layout(
        variables=table.variables,
        targets=targets,
        known=known,
        lookback=lookback,
        horizon=horizon,
        min_history=max(SHORTEST_LOOKBACK, min(lookback // 4, max(2 * season, 12))),
        frequency=table.frequency.alias,
        timezone=table.options.timezone,
        seasons=seasons,
        uses_calendar=recipe.steps is not None and any(calendar_fields(table, rows)),
        many_series=len(lengths) > 1,
        scaling={name: (s.mean, s.std) for name, s in statistics(table, rows).items()},
        non_negative=traits.non_negative(),
        mean_targets=means,
    )


def plan_step_head(
    table: Table, layout: Layout, training_ends: Ints, settings: StepHeadSettings
) -> StepHeadSettings:
    pairs = zip(layout.seasons or (1,), LAGS_OF_SEASON, strict=False)
    lags = tuple((season, min(count, layout.lookback // season)) for season, count in pairs)
    calendar = calendar_fields(table, rows_before(table, training_ends))
    return settings.model_copy(update={"lags": lags, "calendar": calendar})


def calendar_fields(table: Table, rows: Ints) -> tuple[bool, bool, bool]:
    """Time of day, weekday, month: each is used if it varies and came round often enough."""
    times = table.times[rows]
    if not isinstance(times, pd.DatetimeIndex):
        return False, False, False
    days = (times.max() - times.min()).days
    unit, size = table.frequency.step
    within_day = table.frequency.seconds is not None
    within_week = within_day or (unit in ("day", "business day") and size < 5)
    within_year = unit != "month" or size < 12
    return within_day and days >= 7, within_week and days >= 42, within_year and days >= 3 * 365


def statistics(table: Table, rows: Ints) -> dict[str, Statistics]:
    found = {}
    for column, name in enumerate(table.variables):
        values = table.values[rows, column]
        values = values[~np.isnan(values)]
        if not len(values):
            values = np.zeros(1)  # a variable that only starts in the held-out rows
        if np.abs(values).max() > LARGEST_VALUE:
            raise InputError(
                f"{quoted(name)} has values beyond {LARGEST_VALUE:.0e}. Name them in --missing."
            )
        low, high = values.min(), values.max()
        deviation = values.std() if high > low else 0.0
        found[name] = Statistics(mean=values.mean(), std=deviation, min=low, max=high)
    return found


def _wanted_lookback(seasons: tuple[int, ...], horizon: int) -> int:
    cycles = (count * season for season, count in zip(seasons, LAGS_OF_SEASON, strict=False))
    return min(LONGEST_DEFAULT_LOOKBACK, max(96, 3 * horizon, *cycles))
