"""Small pieces of the messages that users read."""

from collections.abc import Sequence

import pandas as pd


def quoted(value: object, limit: int = 60) -> str:
    """A name or cell from the user's table, on one line and with control characters escaped."""
    text = str(value)
    return repr(text if len(text) <= limit else text[: limit - 3] + "...")


def listed(names: Sequence[object], limit: int = 8) -> str:
    shown = ", ".join(quoted(name) for name in names[:limit])
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def moment(time: object) -> str:
    """A time or step as short as it can be written."""
    if isinstance(time, pd.Timestamp):
        return time.isoformat(" ").removesuffix(" 00:00:00")
    return str(time)
