"""A frame of pandas, polars or pyarrow, as a sheet."""

import pandas as pd
import pyarrow as pa

from cvaformer.data.errors import InputError
from cvaformer.data.reading.cells.sheet import Sheet, unique_names
from cvaformer.data.sources import ArrowStream
from cvaformer.data.text import tidy


def from_frame(source: pd.DataFrame | ArrowStream) -> Sheet:
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
    elif hasattr(source, "__arrow_c_stream__"):
        frame = pa.table(source).to_pandas()
    else:
        raise InputError(
            f"A {type(source).__name__} is not a table. Give a path, or a frame of pandas, "
            "polars or pyarrow. Collect a lazy frame first."
        )
    names = [_name(label) for label in frame.columns]
    columns: list[pd.Series | pd.Index] = [column for _, column in frame.items()]
    if frame.index.name is not None or not frame.index.equals(pd.RangeIndex(len(frame))):
        for level in reversed(range(frame.index.nlevels)):
            index = frame.index.get_level_values(level)
            name = "index" if index.name is None else _name(index.name)
            if index.name is None or name not in names:
                names.insert(0, name)
                columns.insert(0, index)
    cells = dict(zip(unique_names(names), map(_cells, columns), strict=True))
    nameless = len(columns) > frame.shape[1] and frame.index.names == [None]
    rows = pd.RangeIndex(1, len(frame) + 1).to_numpy()
    return Sheet(cells, rows, index=next(iter(cells)) if nameless else None)


def _name(label: object) -> str:
    return tidy(" ".join(map(str, label)) if isinstance(label, tuple) else str(label))


def _cells(column: pd.Series | pd.Index) -> pa.ChunkedArray:
    """Integers, floats and timestamps keep their type. All else is read as a file's text is."""
    values = column if column.dtype == "float64" else pd.Series(column.array)
    if isinstance(values.dtype, pd.CategoricalDtype | pd.SparseDtype):
        values = values.astype(object).infer_objects()
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.Series(pd.PeriodIndex(values).to_timestamp())
    if values.dtype.kind not in "iufM":
        values = values.astype("str")
    cells = pa.chunked_array(pa.array(values, from_pandas=True))
    return cells.cast(pa.string()) if pa.types.is_date(cells.type) else cells
