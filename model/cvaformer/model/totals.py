"""Forecasts of totals over steps and over ids, whether the parts come from here or a server."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import TableForecasts, gather_forecasts
from cvaformer.data.table import Table
from cvaformer.data.text import find_name
from cvaformer.data.time.clock import instants
from cvaformer.data.windows import latest_origins
from cvaformer.data.wording import counted, quoted
from cvaformer.model.arguments import Asked
from cvaformer.model.dependence import LONGEST_HISTORY, Dependence
from cvaformer.model.quantiles import (
    LEVELS,
    NORMAL_SCORES,
    at_levels,
    deviation_of_quantiles,
    mean_of_quantiles,
)

EVERY_ID = "all"
LEAST_VARIANCE = 0.25  # of a total, beside that of independent parts
MOST_LATE = 2  # horizons that an id's rows may end before the others' of its total

Forecast = Callable[[Table, int, Sequence[float]], TableForecasts]  # from a horizon and levels


def add_up(
    forecast: Floats,
    quantiles: Floats,
    by_mean: Bools,
    groups: Ints,
    run: int,
    correlations: tuple[Floats, Floats],
) -> tuple[Floats, Floats]:
    """Map (series, target, step) and its LEVELS to the mean and LEVELS of (group, target, run).

    Parts that move as one have the sums of their quantiles. As they move apart, their total
    narrows and its shape tends to the normal, both by the ratio of its deviation to that bound.
    """
    count = forecast.shape[2] // run

    def in_runs(values: Floats) -> Floats:
        return values[:, :, : count * run].reshape(*values.shape[:2], count, run, *values.shape[3:])

    def by_group(values: Floats) -> Floats:
        sums = np.zeros((groups.max() + 1, *values.shape[1:]))
        np.add.at(sums, groups, values)
        return sums

    means = np.where(by_mean[:, None], forecast, mean_of_quantiles(quantiles))
    mean, sums = (by_group(in_runs(each).sum(axis=3)) for each in (means, quantiles))
    parts = in_runs(deviation_of_quantiles(quantiles))  # (series, target, run, step)
    together, (within, across) = by_group(parts), correlations
    variance = by_group(np.vecdot(parts @ (within - across), parts))
    variance += np.vecdot(together @ across, together)
    least, bound = LEAST_VARIANCE * by_group(np.vecdot(parts, parts)), together.sum(axis=-1)
    deviation = np.sqrt(variance.clip(least, bound**2))[..., None]
    ratio = deviation / np.where(bound > 0, bound, 1)[..., None]
    spread = (1 - ratio) * deviation * NORMAL_SCORES + ratio**2 * (sums - mean[..., None])
    return mean, (mean[..., None] + spread).clip(sums[..., :1], sums[..., -1:])


def check_run(total_over: int | None, horizon: int) -> list[str]:
    """The warning, if steps are left over."""
    if total_over is None:
        return []
    if not 1 <= total_over <= horizon:
        raise InputError(f"total_over must be from 1 to the horizon, which is {horizon}.")
    left = horizon % total_over
    return [f"No whole total covers the last {counted(left, 'step')} of the horizon."] * bool(left)


def forecast_totals(
    table: Table,
    forecast: Forecast,
    targets: Sequence[str],
    mean_targets: Sequence[str],
    horizon: int,
    asked: Asked,
    dependence: Dependence | None,
) -> TableForecasts:
    """`dependence` is by sorted targets."""
    told: list[tuple[str | None, str]] = [
        (None, text) for text in check_run(asked.total_over, horizon)
    ]
    shared, groups, names = _groups(table, asked.total_by)
    origins = latest_origins(table, targets)
    totals = history_of_totals(table, asked.total_by)
    ends = latest_origins(totals, targets)
    late = table.frequency.nearest_steps(table.times[origins], totals.times[ends][groups])
    ids: Sequence[str | None] = table.ids or [None]
    stale = np.isin(np.array(ids, object), table.stale)
    gone = (late > 0) & (stale | (late > MOST_LATE * horizon))
    told += [
        (ids[at], "Its rows stop early, so it is in no total.")
        for at in np.flatnonzero(gone).tolist()
    ]

    curves, failed, warnings = _parts(table, forecast, targets, horizon, np.where(gone, -1, late))
    faults = {
        int(groups[at]): f"Its part {quoted(ids[at])} failed: " * bool(names) + why
        for at, why in failed.items()
    }

    run, levels = asked.total_over or 1, asked.levels
    if dependence is None or (names and not dependence.across_ids):  # it was trained on one id
        past = _latest(table, origins, sorted(targets))
        season, own = (
            min(table.frequency.seasons, default=1),
            {n: table.attributes[n] for n in shared},
        )
        dependence = Dependence.from_history(past, season, horizon, own)
    order = [sorted(targets).index(name) for name in targets]
    within, across = (each[order] for each in dependence.matrices(run, shared))
    by_mean = np.isin(targets, mean_targets)
    mean, quantiles = add_up(
        curves[..., 0], curves[..., 1:], by_mean, groups, run, (within, across)
    )
    values = np.concatenate([mean[..., None], at_levels(quantiles, levels)], axis=-1)
    result = gather_forecasts(
        replace(totals, stale=()),
        origins=ends,
        targets=targets,
        mean_targets=targets,
        levels=levels,
        values=np.delete(values, [*faults], axis=0),
        notes={},
        faults=faults,
        run=run,
    )
    return replace(result, warnings=[*result.warnings, *told, *warnings])


def _parts(
    table: Table, forecast: Forecast, targets: Sequence[str], horizon: int, late: Ints
) -> tuple[Floats, dict[int, str], list[tuple[str | None, str]]]:
    """(series, target, step, forecast and LEVELS), the faults by series, and the warnings.

    A series sees further by as many steps as it is `late`. One at -1 is not forecast.
    """
    ids: Sequence[str | None] = table.ids or [None]
    answers: list[tuple[list[int], Floats]] = []
    faults: dict[int, str] = {}
    warnings: list[tuple[str | None, str]] = []
    shape = len(targets), horizon, 1 + len(LEVELS)
    for steps in np.unique(late[late >= 0]).tolist():
        series = np.flatnonzero(late == steps).tolist()
        part = replace(table.only(np.array(series)), notes=())
        try:
            found = forecast(part, horizon + steps, LEVELS)
        except InputError as error:
            if not steps:  # every total has a part that is not late
                raise
            faults |= dict.fromkeys(series, str(error))
            continue
        failed = dict(found.failures)
        faults |= {at: failed[ids[at]] for at in series if ids[at] in failed}
        values: Floats = found.frame.iloc[:, -shape[2] :].to_numpy()
        values = values.reshape(-1, shape[0], horizon + steps, shape[2])[:, :, steps:]
        answers.append(([at for at in series if at not in faults], values))
        warnings += found.warnings
    curves = np.zeros((len(ids), *shape))  # only now, since the model has accepted the horizon
    for series, values in answers:
        curves[series] = values
    return curves, faults, warnings


def history_of_totals(table: Table, total_by: Sequence[str] | None) -> Table:
    _, groups, names = _groups(table, (*(total_by or ()),))
    return _summed(table, groups, names) if names else table


def _groups(table: Table, asked: tuple[str, ...]) -> tuple[list[str], Ints, tuple[str, ...]]:
    """The attributes, each series' group, and the groups' ids if they are not the series'."""
    count = len(table.bounds) - 1
    if not asked:
        return [], np.arange(count), ()
    if [*map(str.lower, asked)] == [EVERY_ID] and not find_name(asked[0], table.attributes):
        return [], np.zeros(count, np.int64), ("total",)
    shared = [table.attribute(name, "--total-by") for name in asked]
    rows = zip(*(table.attributes[name] for name in shared), strict=True)
    labels = ["/".join(label or "(blank)" for label in row) for row in rows]
    groups, names = pd.factorize(np.array(labels, object), sort=True)
    return shared, groups, (*names,)


def _summed(table: Table, groups: Ints, names: tuple[str, ...]) -> Table:
    """The history of each total."""
    owners = groups.repeat(np.diff(table.bounds))
    start = table.times[[int(instants(table.times).argmin())]]
    steps = table.frequency.nearest_steps(start, table.times)
    spans = pd.Series(steps).groupby(owners).agg(["min", "max"]).to_numpy().T
    bounds = np.append(0, np.cumsum(lengths := spans[1] - spans[0] + 1))
    places = steps + (offsets := bounds[:-1] - spans[0])[owners]
    sums = pd.DataFrame(table.values).groupby(places).sum(min_count=1).reindex(range(bounds[-1]))
    times = table.frequency.shift(start, np.arange(bounds[-1]) - offsets.repeat(lengths))
    return replace(
        table, values=sums.to_numpy(), times=times, bounds=bounds, ids=names, attributes={}
    )


def _latest(table: Table, origins: Ints, targets: Sequence[str]) -> Floats:
    """(series, target, row) up to each origin."""
    length = min(LONGEST_HISTORY, int((origins + 1 - table.bounds[:-1]).max()))
    rows = origins[:, None] + np.arange(1 - length, 1)
    values = table.values[:, [table.variables.index(name) for name in targets]][rows.clip(0)]
    return np.where((rows >= table.bounds[:-1, None])[..., None], values, np.nan).swapaxes(1, 2)
