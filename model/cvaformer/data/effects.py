"""What labels and holidays do to the targets. Members read each as the size of its effect."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.holidays import ANY, OFFSETS, REACH, Holidays
from cvaformer.data.labels import YES_OR_NO, as_label
from cvaformer.data.table import Table
from cvaformer.data.time.clock import DAY, SECOND, clock_times

NEIGHBOURS = np.arange(-4, 5)  # of a value, whose median stands for its median forecast
MOST_VALUES = 1_000_000
FEW_ROWS = 3  # with this many, a label's effect counts for half


def less_median(values: Floats, series: Ints, lag: int) -> Floats:
    """Each of (row, target) less the median of its series' nearest values `lag` rows apart."""
    rows = (np.arange(len(values))[:, None] + lag * NEIGHBOURS).clip(0, len(values) - 1)
    around = np.where((series[rows] == series[:, None])[..., None], values[rows], np.nan)
    middle = (~np.isnan(around)).sum(axis=1, keepdims=True) - 1
    around.sort(axis=1)
    both = np.take_along_axis(around, np.hstack([middle, middle + 1]) // 2, axis=1)
    return np.asarray(values - both.mean(axis=1))


def with_label_effects(table: Table, targets: Sequence[str], rows: Ints) -> Table:
    """The table with each label's number replaced by its effect in those `rows`."""
    labels = {name: each for name, each in table.options.labels.items() if each != YES_OR_NO}
    if not labels:
        return table
    rows, departures = _departures(table, targets, rows)
    values = table.values.copy()
    for name, numbers in labels.items():
        column = values[:, table.variables.index(name)]
        response = pd.Series(_response(departures, column[rows])).groupby(column[rows])
        effects = (response.sum() / (response.count() + FEW_ROWS)).reindex([*numbers.values()])
        # No two may be equal, so that a number still says which label it was.
        apart = effects.fillna(0).round(4) + 1e-7 * np.arange(1, len(effects) + 1)
        labels[name] = dict(zip(numbers, apart.tolist(), strict=True))
        column[:] = apart.reindex(column).to_numpy()
    options = table.options.model_copy(update={"labels": table.options.labels | labels})
    return replace(table, values=values, options=options)


def with_holiday_effects(
    holidays: Holidays, table: Table, targets: Sequence[str], rows: Ints
) -> Holidays:
    """An effect stands only as far as it stands out from ordinary days."""
    rows, departures = _departures(table, targets, rows)
    local = clock_times(table.times[rows])
    names, which, offsets = holidays.nearest(table.frequency, local / SECOND)
    response = _response(departures, np.where(offsets == 0, 1.0, 0.0))
    steps = pd.DataFrame({"name": which, "offset": offsets, "response": response})
    days = steps.groupby(local // DAY).mean().dropna().astype({"name": int, "offset": int})
    days["name"] = np.array(names)[days["name"]]
    days["response"] -= days["response"].median()
    noise = np.nan_to_num(days["response"][days["offset"] != 0].var())
    near = days[days["offset"].abs() <= REACH]

    def shrunk(departure: pd.Series, count: pd.Series) -> pd.Series:
        kept: pd.Series = departure * (1 - 2 * noise / (count * departure**2 + 1e-300)).clip(0)
        return kept

    by_offset = near.groupby("offset")["response"]
    usual = shrunk(by_offset.median(), by_offset.count()).reindex(OFFSETS).fillna(0)
    found = {ANY: usual}
    for name, own in near.groupby("name"):
        by_offset = own.groupby("offset")["response"]
        found[str(name)] = usual + shrunk(by_offset.mean() - usual, by_offset.count()).fillna(0)
    effects = {name: tuple(each.round(4).tolist()) for name, each in found.items()}
    return Holidays(places=holidays.places, effects=effects)


def static_numbers(table: Table, name: str, targets: Sequence[str], rows: Ints) -> dict[str, float]:
    """A number for each label, near those of labels whose ids are of like size. Or else none, if
    the labels are numbers.
    """
    labels = pd.Series([*map(as_label, table.attributes[name])])
    if pd.to_numeric(labels[labels != ""], errors="coerce").notna().all():
        return {}
    sizes = np.log1p(np.abs(table.values[rows, table.variables.index(targets[0])]))
    codes, distinct = pd.factorize(labels, sort=True)
    series = np.searchsorted(table.bounds, rows, side="right") - 1
    means = pd.Series(sizes).groupby(codes[series]).mean().reindex(range(len(distinct)))
    return dict(zip(distinct, means.fillna(0).rank(method="first").tolist(), strict=True))


def _departures(table: Table, targets: Sequence[str], rows: Ints) -> tuple[Ints, Floats]:
    """Some of the rows, and (row, target) how far each is from usual, in its series' deviations."""
    rows, columns = rows[-MOST_VALUES:], [table.variables.index(name) for name in targets]
    values = table.values[rows[:, None], columns[: max(1, MOST_VALUES // len(rows))]]
    series = np.searchsorted(table.bounds, rows, side="right") - 1
    # Holidays and events come round each year, so a year's season would explain them away.
    longest = min(7 * DAY / table.frequency.length, np.median(np.bincount(series)[series]) / 3)
    season = max((s for s in table.frequency.seasons if s <= longest), default=1)
    scales = pd.DataFrame(values).groupby(series).transform("std").to_numpy()
    return rows, less_median(values, series, season) / np.where(scales > 0, scales, np.nan)


def _response(departures: Floats, groups: Floats) -> Floats:
    """(row,) the mix of the targets that differs most between the groups."""
    if departures.shape[1] == 1:
        return departures[:, 0]
    means = pd.DataFrame(departures).groupby(groups).mean().fillna(0).to_numpy()
    mix = np.linalg.svd(means - means.mean(axis=0), full_matrices=False)[2][0]
    response: Floats = np.nan_to_num(departures) @ (mix * np.sign(mix[np.abs(mix).argmax()]))
    return np.where(np.isnan(departures).all(axis=1), np.nan, response)
