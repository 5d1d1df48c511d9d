"""Pictures of forecasts, of what explains them, and of anomalies. Each shows a few series."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from cvaformer.data.forecasts import TableForecasts
from cvaformer.data.table import Table
from cvaformer.data.time import spans
from cvaformer.evaluation.report.drawing import (
    COLOURS,
    MOST_PANELS,
    add_legend,
    house_style,
    on_clock,
    panels,
    short,
)
from cvaformer.model.explain import BASE

HORIZONS_OF_HISTORY = 5
MOST_SOURCES = 6
OTHERS = "all others"

Key = tuple[str, ...]  # the id, if there are ids, and the variable


def plot_forecasts(table: Table, forecasts: pd.DataFrame, path: Path) -> None:
    """The band spans the outermost quantiles, or a lone one and the forecast.

    Rows of `table` beyond the origin are drawn too.
    """
    levels = [name for name in forecasts if str(name).startswith("q")]
    levels = ["forecast", *levels] if len(levels) == 1 else levels
    groups, run = _by_series(forecasts), forecasts.attrs["total_over"]
    for panel, key in _panels([*groups.indices], path):
        rows, values = groups.get_group(key), _series(table, key)
        origin = int(values.index.searchsorted(rows["timestamp"].iloc[0]))
        if run > 1:  # the history in totals too, each dated at its first step
            values = values.rolling(run).sum().shift(1 - run).iloc[origin % run :: run]
            origin //= run
            panel.set_ylabel(f"total of {run} steps")
        past = values.iloc[:origin].tail(max(48 // run, HORIZONS_OF_HISTORY * len(rows), 12))
        actual, ahead = (
            values.iloc[origin : origin + len(rows)],
            on_clock(pd.Index(rows["timestamp"])),
        )
        marker = "." if len(rows) < 8 else ""
        panel.plot(on_clock(past.index), past, color=COLOURS["actual"], label="history")
        if actual.notna().any():
            style: Any = {"ls": "--", "lw": 1, "marker": marker, "label": "actual"}
            panel.plot(on_clock(actual.index), actual, color=COLOURS["actual"], **style)
        panel.plot(ahead, rows["forecast"], marker=marker, color=COLOURS["model"], label="forecast")
        if levels:
            band = panel.fill_between if len(rows) > 1 else panel.vlines
            width, label = 0 if len(rows) > 1 else 8, f"{levels[0]} to {levels[-1]}"
            band(ahead, rows[levels[0]], rows[levels[-1]], alpha=0.2, lw=width, label=label)


def plot_explanation(explanation: pd.DataFrame, path: Path) -> None:
    """The base, and the contributions stacked on it: gains above, and losses below."""
    groups, others = _by_series(explanation), explanation[explanation["source"] != BASE]
    sizes = others["contribution"].abs().groupby(others["source"]).sum()
    named = sizes.nlargest(MOST_SOURCES).index.tolist()
    for panel, key in _panels([*groups.indices], path, height=2.4):
        parts = groups.get_group(key).pivot(
            index="timestamp", columns="source", values="contribution"
        )
        times, base = on_clock(parts.index), parts.pop(BASE).to_numpy()
        shown = parts.reindex(columns=named).fillna(0)
        if len(sizes) > len(named):
            shown[OTHERS] = parts.sum(axis=1) - shown.sum(axis=1)
        edges = np.array([base, base])
        width: Any = 0.8 * np.diff(times).min() if len(times) > 1 else 0.8
        for place, (source, values) in enumerate(shown.items()):
            side, steps = (values.to_numpy() < 0).astype(int), np.arange(len(times))
            label = short(str(source), 24).lstrip("_")
            panel.bar(times, values, width, edges[side, steps], color=f"C{place + 1}", label=label)
            edges[side, steps] += values.to_numpy()
        panel.use_sticky_edges = False
        panel.plot(times, base, "--", color=COLOURS["actual"], lw=1, label=BASE)
        panel.plot(times, base + parts.sum(axis=1), color=COLOURS["model"], label="forecast")


def plot_anomalies(found: TableForecasts, since: str | None, path: Path) -> None:
    """The series with the most come first."""
    table, groups = found.table, _by_series(found.frame)
    first = (*(table.ids or ())[:1], table.variables[0])
    for panel, key in _panels(
        groups.size().sort_values(ascending=False).index.tolist() or [first], path
    ):
        values = _series(table, key)
        if since:
            values = values[spans.since(values.index, since, table.options.date_format)]
        panel.plot(on_clock(values.index), values, color=COLOURS["actual"], lw=0.6, label="actual")
        if len(found.frame):
            rows = groups.get_group(key)
            times = on_clock(pd.Index(rows["timestamp"]))
            panel.vlines(times, rows["lower"], rows["upper"], lw=3, alpha=0.5, label="expected")
            panel.plot(times, rows["actual"], "o", ms=4, color=COLOURS["textual"], label="anomaly")


def _by_series(frame: pd.DataFrame) -> Any:
    return frame.groupby(frame.columns.intersection(["id", "variable"]).tolist(), sort=False)


def _series(table: Table, key: Key) -> pd.Series:
    series = table.ids.index(key[0]) if table.ids else 0
    span = slice(table.bounds[series], table.bounds[series + 1])
    return pd.Series(table.values[span, table.variables.index(key[-1])], table.times[span])


def _panels(
    keys: Sequence[Key | str], path: Path, height: float = 1.8
) -> Iterator[tuple[Axes, Key]]:
    """A panel to draw in for each of the first keys. The picture is saved after the last."""
    with house_style():
        figure, axes = panels(min(len(keys), MOST_PANELS), height)
        for panel, given in zip(axes, keys, strict=False):
            key = (given,) if isinstance(given, str) else given
            panel.set_title(short(": ".join(key)))
            yield panel, key
        if len(keys) > len(axes):
            figure.supxlabel(
                f"{len(axes)} of {len(keys):,} series. Choose with --ids or --targets.", size=9
            )
        add_legend(figure)
        figure.savefig(path, dpi=110)
