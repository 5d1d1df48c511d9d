"""The anomalies of a table, with a trained model's forecasts if there is one."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from cvaformer.data.any_table import untrained_layout
from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.forecasts import TableForecasts, named_rows
from cvaformer.data.holidays import Holidays
from cvaformer.data.layout import Layout
from cvaformer.data.review import LARGEST_VALUE
from cvaformer.data.sources import Source
from cvaformer.data.table import Table
from cvaformer.data.time.spans import since
from cvaformer.data.windows import WindowCutter, latest_origins
from cvaformer.data.wording import moment
from cvaformer.model.anomalies.detector import Detector
from cvaformer.model.anomalies.next_value import NextValue
from cvaformer.model.arguments import Asked
from cvaformer.model.pipeline import Pipeline, Query

JUDGED_FROM = 20  # rows
CELLS_AT_ONCE = 2048
UNDATED_SEASONS = (7, 12, 24, 48, 96, 168, 288, 336)  # the regression finds which of them is there
LONGEST_SEASON = 10_080
MOST_KNOWN = 8  # that the regression reads
WARM_UP = 500  # rows before `since` that a trained model forecasts too
COLUMNS = ["actual", "expected", "lower", "upper", "score"]


def anomalies_untrained(
    source: Source | Table, asked: Asked, check: Callable[[], None] = lambda: None
) -> TableForecasts:
    """With no model, the detector's own forecasts stand alone."""
    table, targets, known, _ = replace(asked, horizon=1).read_any(source)
    grid, holidays = table.frequency.alias, Holidays.of(asked.holidays, table.frequency)
    layout = untrained_layout(table.variables, targets, known, 1, 1, grid, None, holidays)
    return find_anomalies(table.with_ids(asked.ids), layout, None, asked, check)


def find_anomalies(
    table: Table, layout: Layout, pipeline: Pipeline | None, asked: Asked, check: Callable[[], None]
) -> TableForecasts:
    """`check` may raise to stop the search."""
    level, first_rows = asked.level, table.bounds[:-1]
    if asked.since is not None:
        early = ~since(table.times, asked.since, table.options.date_format)
        if early.all():
            raise InputError(f"--since is after the last row, {moment(table.times.max())}.")
        first_rows = first_rows + np.add.reduceat(early, first_rows, dtype=np.int64)
    cutter = WindowCutter(table, layout)
    cutter.values = cutter.values.clip(-LARGEST_VALUE, LARGEST_VALUE)
    lengths = latest_origins(table, layout.targets) + 1 - table.bounds[:-1]
    order, size = np.argsort(-lengths, kind="stable"), max(1, CELLS_AT_ONCE // len(layout.targets))
    found: list[Floats] = [np.empty((0, 2 + len(COLUMNS)))]
    for series in np.array_split(order, -(-len(order) // size)):
        search = _Search(
            cutter, pipeline, table.bounds[series], lengths[series], first_rows[series]
        )
        with np.errstate(all="ignore"):  # gaps are NaN, and so is all that follows from them
            found += search.run(level, check)
    cells = np.concatenate(found)
    rows, targets = cells[:, :2].T.astype(np.int64)
    series = cutter.series_of(rows)
    order = np.lexsort((targets, rows))
    order = order[(rows >= first_rows[series])[order]]
    frame = named_rows(
        table, series[order], table.times[rows[order]], layout.columns, targets[order]
    )
    frame[COLUMNS] = cells[order, 2:]
    ids: Sequence[str | None] = table.ids or [None]
    short = f"It has under {JUDGED_FROM} rows, which is too few to judge any."
    told = [(ids[at], short) for at in np.flatnonzero(lengths < JUDGED_FROM).tolist()]
    return TableForecasts(frame, [*((None, note) for note in table.notes), *told], [], table)


@dataclass
class _Search:
    """Some series, each from its first row. What is kept out becomes a gap in `cutter`."""

    cutter: WindowCutter
    pipeline: Pipeline | None
    starts: Ints
    lengths: Ints
    first_rows: Ints

    def run(self, level: float, check: Callable[[], None]) -> Iterator[Floats]:
        """Each (report, row then target then COLUMNS)."""
        layout, values, longest = self.cutter.layout, self.cutter.values, int(self.lengths.max())
        targets, known = len(layout.targets), values[layout.known_part][:MOST_KNOWN]
        natural = layout.seasons or (layout.grid.seasons if layout.grid.dated else UNDATED_SEASONS)
        seasons = [season for season in natural if season <= LONGEST_SEASON]
        cells, hints = len(self.starts) * targets, 2 * len(known) + 2 * bool(self.pipeline)
        detector = Detector(
            NextValue(cells, seasons, hints, bool(self.pipeline)), min(seasons, default=1), level
        )
        lowest: Floats = np.full(cells, np.inf)
        planned: Floats = np.empty(0)
        last_unusual: Floats = np.zeros((cells, len(known)))
        for step in range(longest):
            check()
            rows, ended = self.starts + np.minimum(step, self.lengths - 1), step >= self.lengths
            actual = np.where(ended[:, None], np.nan, values[:targets, rows].T).ravel()
            changes: list[Floats] = [np.empty((cells, 0))]
            if len(known):
                back = min(seasons, default=1) * np.arange(4)[:, None]
                now, *earlier = known[:, np.maximum(rows - back, self.starts)].transpose(1, 2, 0)
                unusual = (now - np.median(earlier, axis=0)).repeat(targets, axis=0)
                changes, last_unusual = [unusual, last_unusual], unusual
            if self.pipeline:
                if not (ahead := step % layout.horizon):
                    planned = self._planned(self.pipeline, rows - 1, step)
                last = detector.forecast.last
                before = planned[:, ahead - 1] if ahead else last
                changes.append(planned[:, ahead, None] - np.column_stack([before, last]))
            verdict = detector.judge(
                actual, np.hstack(changes), planned[:, ahead] if self.pipeline else None
            )
            if verdict.kept_out.any():
                series, target = np.divmod(np.flatnonzero(verdict.kept_out), targets)
                values[target, rows[series]] = np.nan
            if verdict.scores is not None:
                floor = np.where(lowest >= 0, 0, -np.inf)
                expected, reach = np.maximum(verdict.expected, floor), verdict.reach
                series, target = np.divmod(np.arange(cells), targets)
                ends = np.maximum(verdict.expected - reach, floor), expected + reach
                report = [rows[series], target, actual, expected, *ends, verdict.scores]
                yield np.column_stack(report)[verdict.reported]
            lowest = np.fmin(lowest, actual)

    def _planned(self, pipeline: Pipeline, origins: Ints, step: int) -> Floats:
        """(cell, horizon) what the model forecasts from each origin, or NaN."""
        layout = pipeline.layout
        planned = np.full((len(origins), len(layout.targets), layout.horizon), np.nan)
        wanted = (step < self.lengths) & (origins + WARM_UP + layout.horizon >= self.first_rows)
        if step >= layout.min_history and wanted.any():
            query = Query(layout.horizon, review=False)
            for done, outcome in pipeline.run_over(self.cutter, origins[wanted], query):
                if outcome.prediction:
                    places = pd.Index(origins[wanted]).get_indexer(pd.Index(done[outcome.answered]))
                    planned[np.flatnonzero(wanted)[places]] = outcome.prediction.forecast
        return planned.reshape(-1, layout.horizon)
