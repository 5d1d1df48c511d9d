"""A picture of forecasts after the history that they came from."""

from pathlib import Path

import pandas as pd

from cvaformer.data.table import Table
from cvaformer.evaluation.report.drawing import (
    COLOURS,
    MOST_PANELS,
    add_legend,
    house_style,
    on_clock,
    panels,
    short,
)

HORIZONS_OF_HISTORY = 5


def plot_forecasts(table: Table, forecasts: pd.DataFrame, path: Path) -> None:
    """The first few ids and variables. The band spans the outermost quantiles, if there are two."""
    keys = ["id", "variable"] if table.ids else ["variable"]
    groups = forecasts.groupby(keys, sort=False)
    shown = forecasts[groups.ngroup() < MOST_PANELS].groupby(keys, sort=False)
    levels = [name for name in forecasts.columns if name.startswith("q")]
    with house_style():
        figure, axes = panels(shown.ngroups)
        for panel, (key, rows) in zip(axes, shown, strict=True):
            names = [str(part) for part in key]
            series = table.ids.index(names[0]) if table.ids else 0
            span = slice(table.bounds[series], table.bounds[series + 1])
            past = pd.Series(
                table.values[span, table.variables.index(names[-1])], table.times[span]
            )
            past = past[past.index < rows["timestamp"].iloc[0]]
            past = past.tail(max(48, HORIZONS_OF_HISTORY * len(rows)))
            ahead = on_clock(pd.Index(rows["timestamp"]))
            panel.plot(on_clock(past.index), past, color=COLOURS["actual"], label="history")
            marker = "." if len(rows) < 8 else ""
            panel.plot(
                ahead, rows["forecast"], marker=marker, color=COLOURS["model"], label="forecast"
            )
            if len(levels) > 1:
                low, high = levels[0], levels[-1]
                panel.fill_between(
                    ahead, rows[low], rows[high], alpha=0.2, lw=0, label=f"{low} to {high}"
                )
            panel.set_title(short(": ".join(names)))
        if groups.ngroups > shown.ngroups:
            figure.supxlabel(f"The first {shown.ngroups} of {groups.ngroups:,} series", size=9)
        add_legend(figure)
        figure.savefig(path, dpi=110)
