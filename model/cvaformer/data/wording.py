"""Small pieces of the messages that users read."""

import re
from collections.abc import Mapping, Sequence

import pandas as pd


def quoted(value: object, limit: int = 60) -> str:
    """A name or cell from the user's table, on one line and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")


def listed(names: Sequence[object], limit: int = 8) -> str:
    return some_of([quoted(name) for name in names[:limit]], len(names))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(time: object) -> str:
    """A time or step as short as it can be written."""
    if isinstance(time, pd.Timestamp):
        return time.isoformat(" ").removesuffix(" 00:00:00")
    return str(time)


def named_cell(variable: str, value: float, time: str) -> str:
    return f"{quoted(variable)} = {value:.10g} at {time}"


def some_of(shown: Sequence[str], count: int) -> str:
    return ", ".join(shown) + (f" and {count - len(shown):,} more" if count > len(shown) else "")


def describe_points(points: Mapping[str, str]) -> str:
    means = [name for name, point in points.items() if point == "mean"]
    if 0 < len(means) < len(points):
        return f"The forecast is a mean for {listed(means)}, and a median for the rest."
    return f"The forecast is a {'mean' if means else 'median'}."


def written(stamp: str | int) -> str:
    """A time of an answer or a manifest, as a person would write it."""
    return re.sub(r" 00:00:00.*|(?<=:\d\d):00(?=$|[+-])", "", str(stamp).replace("T", " "))


def figure(value: float) -> str:
    """With four digits or all the whole ones, and no exponent at any ordinary size."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"
