"""How a table was read, for people and for programs."""

from typing import Any

import numpy as np

from cvaformer.data.arrays import Floats
from cvaformer.data.table import Table
from cvaformer.data.time.stamps import format_times
from cvaformer.data.wording import counted, listed, quoted

_MOST_LINES = 12  # of variables, of columns left out and of notes


def describe(table: Table) -> dict[str, Any]:
    """The reading as JSON. `rows` counts the steps of all series, gaps among them."""
    start, end = format_times(table.times[[int(table.times.argmin()), int(table.times.argmax())]])
    return {
        "rows": len(table.values),
        "frequency": table.frequency.alias,
        "start": start,
        "end": end,
        "timezone": table.options.timezone,
        "time_column": table.options.time,
        "id_columns": list(table.options.id or ()),
        "ids": list(table.ids or ()),
        "stale_ids": list(table.stale),
        "variables": dict(zip(table.variables, map(_statistics, table.values.T), strict=True)),
        "ignored": dict(table.ignored),
        "notes": list(table.notes),
    }


def summarise(table: Table) -> str:
    """The reading as a few lines of plain text, however large the table."""
    facts = describe(table)
    source = f", from {quoted(facts['time_column'])}" if facts["time_column"] else ""
    zone = f" in {facts['timezone']}" if facts["timezone"] else ""
    lines = [
        f"{counted(facts['rows'], 'row')} of {counted(len(table.variables), 'variable')}",
        f"Time: {facts['start']} to {facts['end']}, frequency {table.frequency}{zone}{source}",
    ]
    if table.ids is not None:
        lengths = np.diff(table.bounds)
        span = " to ".join(f"{length:,}" for length in sorted({lengths.min(), lengths.max()}))
        lines.append(
            f"Series: {len(table.ids):,} of {span} rows, by {listed(facts['id_columns'])}: "
            f"{listed(table.ids, 5)}"
        )
    variables = [_variable_line(name, each) for name, each in facts["variables"].items()]
    lines += _section("Variables", variables)
    lines += _section("Left out", [f"{quoted(name)} {why}" for name, why in table.ignored.items()])
    lines += _section("Notes", list(table.notes))
    return "\n".join(lines)


def _statistics(column: Floats) -> dict[str, float | None]:
    known = column[~np.isnan(column)]
    missing = len(column) - len(known)
    if not len(known):
        return {"missing": missing, "mean": None, "min": None, "max": None}
    with np.errstate(over="ignore", invalid="ignore"):
        mean = known.mean()
    mean = mean if np.isfinite(mean) else (known / len(known)).sum()
    low, high = float(known.min()), float(known.max())
    return {"missing": missing, "mean": float(mean), "min": low, "max": high}


def _variable_line(name: str, facts: dict[str, float | None]) -> str:
    if facts["mean"] is None:
        return f"{quoted(name)}: no values"
    missing = f", {facts['missing']:,} missing" if facts["missing"] else ""
    span = f"{facts['min']:.6g} to {facts['max']:.6g}"
    return f"{quoted(name)}: mean {facts['mean']:.6g}, {span}{missing}"


def _section(title: str, lines: list[str]) -> list[str]:
    if len(lines) > _MOST_LINES + 1:
        more = f"and {len(lines) - _MOST_LINES:,} more (inspect --json lists all)"
        lines = [*lines[:_MOST_LINES], more]
    return [f"{title}:", *(f"  {line}" for line in lines)] if lines else []
