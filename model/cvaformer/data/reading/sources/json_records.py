"""JSON and JSON Lines. The table may lie at any depth, by rows or by columns."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable
from typing import Any

import orjson
import pandas as pd
from pydantic_core import from_json

from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.numerals import looks_like_number
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.columns.ids import is_label_name
from cvaformer.data.reading.sources.frames import from_frame
from cvaformer.data.sources import Limits
from cvaformer.data.time.dates import looks_like_date

_UNIX_TIME = re.compile(r"1\d{9}(\d{3})?(\.\d+)?")
_FEWEST_ROWS = 4  # of a series. A shorter list is a detail
_CELLS_A_VALUE = 8  # a parsed value takes the room of this many cells


def read_json(data: bytes, limits: Limits) -> Sheet:
    limits.check_cells(_CELLS_A_VALUE * sum(map(data.count, b",[{")), "The JSON counts as")
    data = data.removeprefix(BOM_UTF8).strip()
    lines = data.split(b"\n", 1)
    try:
        by_line = len(lines) == 2 and bool(orjson.loads(lines[0].replace(b"NaN", b"0")))
    except orjson.JSONDecodeError:
        by_line = False
    try:  # this parser reads the NaN that Python writes
        parts = filter(bytes.strip, data.splitlines()) if by_line else ()
        content = [from_json(line) for line in parts] or from_json(data)
    except ValueError as error:
        raise InputError(f"The file is not valid JSON: {error}. Export it again.") from None
    if (frame := _table_in(content, limits)) is None:
        raise InputError(
            'The JSON holds no table. Give a list of rows, such as [{"date": "2024-01-01", '
            '"sales": 12}, ...], or a list of values for each column.'
        )
    return from_frame(frame)


def _table_in(node: Any, limits: Limits) -> pd.DataFrame | None:
    if isinstance(node, list):
        return _from_rows(node, limits)
    if not isinstance(node, dict):
        return None
    if isinstance(names := node.get("columns") or node.get("column_names"), list):
        names = [str(each.get("name") if isinstance(each, dict) else each) for each in names]
        for rows in node.values():
            if isinstance(rows, list) and rows and all(_is_flat(row, len(names)) for row in rows):
                index = node.get("index") if _is_flat(node.get("index"), len(rows)) else None
                return pd.DataFrame(rows, index, names)
    if (keyed := _from_keys(node, limits)) is not None:
        return keyed
    tables = {key: _table_in(each, limits) for key, each in node.items()}
    found = {key: each for key, each in tables.items() if each is not None}
    rows = max((len(each) for each in node.values() if _is_flat(each)), default=0)
    columns = {name: each for name, each in node.items() if _is_flat(each, rows)}
    own = pd.DataFrame(columns) if rows > 1 else None
    alike = len({(*each.columns,) for each in found.values()}) == 1
    if alike and len(found) > 1:
        found = {"": _stacked([_labelled(each, {"id": key}) for key, each in found.items()])}
    table = _longest([*found.values(), own])
    # The times may be listed once, beside one or several lists of values.
    if table is None or own is None or rows < _FEWEST_ROWS or len(table) % rows:
        return table
    if _is_timed(own) and not _is_timed(table):
        return table.assign(**{k: v * (len(table) // rows) for k, v in columns.items()})
    return table


def _from_keys(node: dict[str, Any], limits: Limits) -> pd.DataFrame | None:
    """Keyed by time or by row, and perhaps by column too. Times have more digits than names."""
    values = [*node.values()]
    if len(node) > 2 and _is_flat(values) and all(key[:1].isdigit() for key in node):
        return pd.DataFrame({"time": [*node], "value": values})
    if not values or not all(
        isinstance(each, dict) and _is_flat([*each.values()]) for each in values
    ):
        return None
    inner = {key for each in values for key in each}
    limits.check_cells(len(node) * len(inner))
    digits = [sum(map(str.isdigit, "".join(keys))) for keys in (node, inner)]
    frame = pd.DataFrame(node) if digits[0] < digits[1] else pd.DataFrame(node).T
    if max(digits) < len(frame):
        return None
    return frame.reset_index(drop=True) if "0" in frame.index else frame.rename_axis("time")


def _from_rows(rows: list[Any], limits: Limits) -> pd.DataFrame | None:
    if rows and all(map(_is_flat, rows)):
        limits.check_cells(len(rows) * max(map(len, rows)))
        named = all(isinstance(cell, str) for cell in rows[0])
        frame = pd.DataFrame(rows[named:])
        names = dict(enumerate(rows[0])) if named else {}
        return frame.rename(columns=lambda place: names.get(place, f"column {place + 1}"))
    inner = _table_in(rows[0], limits) if rows else None
    if inner is None or not _holds_series(rows, inner):
        if not rows or not all(isinstance(row, dict) for row in rows):
            return _longest(_table_in(row, limits) for row in rows)
        limits.check_cells(len(rows) * len({key for row in rows for key in row}))
        flat = _is_flat([*rows[0].values()])
        return pd.DataFrame(rows) if flat else pd.json_normalize(rows)
    # One series after another, each with its own labels.
    tables = ((row, _table_in(row, limits)) for row in rows)
    return _stacked([_labelled(table, row) for row, table in tables if table is not None])


def _holds_series(rows: list[Any], inner: pd.DataFrame) -> bool:
    """Whether the values are in each row's own table. An order's lines are only its details."""
    items = rows[0].items() if isinstance(rows[0], dict) else ()
    cells = {key: str(cell) for key, cell in items if not isinstance(cell, list | dict)}
    if not _is_timed(inner) and any(map(_is_time, cells.values())):
        return not any(looks_like_number(v) and not is_label_name(k) for k, v in cells.items())
    return len(inner) >= min(_FEWEST_ROWS, len(rows))


def _is_timed(table: pd.DataFrame) -> bool:
    cells = [*table.index[:1], *table[:1].to_numpy(object).flat, *table.columns]
    return any(_is_time(str(cell)) for cell in cells)


def _is_time(text: str) -> bool:
    """A date, or a Unix time."""
    return bool(_UNIX_TIME.fullmatch(text)) or (
        looks_like_date(text) and not looks_like_number(text)
    )


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    return pd.concat(tables, ignore_index=tables[0].index.name is None)


def _labelled(table: pd.DataFrame, parent: Any) -> pd.DataFrame:
    """With the text that stands beside it. Its rows keep their times, if those are its index."""
    items = parent.items() if isinstance(parent, dict) else ()
    nested = [pair for _, each in items if isinstance(each, dict) for pair in each.items()]
    labels = {k: v for k, v in (*nested, *items) if isinstance(v, str) or k.endswith("id")}
    table = table.reset_index(drop=table.index.name is None)
    return table.assign(**{k: str(v) for k, v in labels.items() if k not in table})


def _longest(tables: Iterable[pd.DataFrame | None]) -> pd.DataFrame | None:
    return max([each for each in tables if each is not None], key=len, default=None)


def _is_flat(node: Any, length: int | None = None) -> bool:
    if not isinstance(node, list) or length not in (None, len(node)):
        return False
    return not any(isinstance(each, list | dict) for each in node)
