"""The look that all pictures share."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

COLOURS = {
    "actual": "#30343b",
    "model": "#1769c2",
    "last_value": "#a5abb5",
    "seasonal_naive": "#d98c1f",
    "ridge": "#2b9467",
    "temporal": "#8a4fc4",
    "textual": "#d4506e",
}
STYLE: Any = {
    "axes.formatter.limits": (-5, 10),
    "axes.formatter.useoffset": False,
    "axes.grid": True,
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 10,
    "date.converter": "concise",
    "figure.constrained_layout.use": True,
    "font.size": 9,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "lines.linewidth": 1.3,
    "svg.fonttype": "none",  # the browser draws the text, in any script
    "text.parse_math": False,  # a $ in a variable's name is only a $
}
WIDTH = 10  # inches
MOST_PANELS = 8


@contextmanager
def house_style() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        yield


def panels(count: int, height: float = 1.8) -> tuple[Figure, list[Axes]]:
    """One panel under another."""
    figure = Figure(figsize=(WIDTH, height * count + 0.5))
    return figure, list(figure.subplots(count, squeeze=False)[:, 0])


def add_legend(figure: Figure) -> None:
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper right", ncols=min(len(labels), 5))


def on_clock(times: pd.Index) -> pd.Index:
    """Matplotlib would label times that have a zone in UTC."""
    return times.tz_localize(None) if isinstance(times, pd.DatetimeIndex) else times


def short(name: str, most: int = 60) -> str:
    printable = "".join(letter if letter.isprintable() else " " for letter in name)
    return printable if len(name) <= most else f"{printable[: most - 1]}…"
