"""Open whatever the user gave: a DataFrame, Parquet, a workbook or delimited text."""

import bz2
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Callable
from itertools import zip_longest
from pathlib import Path

import pandas as pd
import pyarrow as pa

from cvaformer.data.errors import InputError, raise_if_passing
from cvaformer.data.reading.cells.sheet import Sheet, unique_names
from cvaformer.data.reading.sources.delimited import read_delimited
from cvaformer.data.reading.sources.header import split_header
from cvaformer.data.text import tidy
from cvaformer.data.wording import listed, quoted

Source = str | Path | pd.DataFrame

_WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)


def open_sheet(source: Source, encoding: str | None, legacy: str | None) -> Sheet:
    """Unless `encoding` is given, text is Unicode or else in the `legacy` encoding."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return _from_frame(pd.DataFrame(source))
    path = Path(source).expanduser()
    if not path.exists():
        raise InputError(f"There is no file {path}. Give the path of a CSV, Parquet or Excel file.")
    suffix = path.suffix.lower()
    try:
        if suffix in (".parquet", ".pq"):
            return _from_frame(pd.read_parquet(path))
        if suffix in _WORKBOOKS:
            return _from_workbook(path)
        return read_delimited(_UNPACKERS.get(suffix, bytes)(path.read_bytes()), encoding, legacy)
    except _DAMAGE as error:
        raise_if_passing(error)
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {path}: {reason}. Check or export it again.") from error


def _unzip(data: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        names = [name for name in names if not name.endswith("/")]
        if len(names) != 1:
            raise InputError(f"The archive holds {listed(names) or 'nothing'}. Give one table.")
        return archive.read(names[0])


_UNPACKERS: dict[str, Callable[[bytes], bytes]] = {
    ".gz": gzip.decompress,
    ".bz2": bz2.decompress,
    ".xz": lzma.decompress,
    ".zst": lambda data: pa.CompressedInputStream(pa.BufferReader(data), "zstd").read(),
    ".zip": _unzip,
}


def _from_frame(frame: pd.DataFrame) -> Sheet:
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
    return Sheet(cells, pd.RangeIndex(1, len(frame) + 1).to_numpy())


def _name(label: object) -> str:
    return tidy(" ".join(map(str, label)) if isinstance(label, tuple) else str(label))


def _cells(column: pd.Series | pd.Index) -> pa.ChunkedArray:
    """Integers, floats and timestamps keep their type. All else is read as a file's text is."""
    values = column if column.dtype == "float64" else pd.Series(column.array)
    if isinstance(values.dtype, pd.CategoricalDtype):
        values = values.astype(object).infer_objects()
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.Series(pd.PeriodIndex(values).to_timestamp())
    if values.dtype.kind not in "iufM":
        values = values.astype("str")
    cells = pa.chunked_array(pa.array(values, from_pandas=True))
    return cells.cast(pa.string()) if pa.types.is_date(cells.type) else cells


def _from_workbook(path: Path) -> Sheet:
    # Imported here, so that the service can do without a reader of workbooks.
    from python_calamine import CalamineError, CalamineWorkbook

    try:
        with CalamineWorkbook.from_path(path) as book:
            # Empty rows at the top stay, so that messages give the row numbers that the user sees.
            pages = {
                name: book.get_sheet_by_name(name, load_merged_cells=False).to_python(
                    skip_empty_area=False
                )
                for name in book.sheet_names
            }
    except CalamineError as error:
        raise InputError(f"Cannot read {path} as a workbook: {error}. Save it again.") from error
    # A cover page or a summary often comes before the data.
    longest = max(map(len, pages.values()), default=0)
    if not longest:
        raise InputError("The workbook is empty. Export the table again.")
    name = next(name for name, rows in pages.items() if 2 * len(rows) > longest)
    columns = [list(map(_text, cells)) for cells in zip_longest(*pages[name], fillvalue="")]
    sheet = split_header(pa.table({str(place): cells for place, cells in enumerate(columns)}))
    if len(pages) > 1:
        sheet.notes.append(f"Read the sheet {quoted(name)}, one of {len(pages)} in the workbook.")
    return sheet


def _text(cell: object) -> str:
    if not isinstance(cell, float):
        return str(cell)
    text = repr(cell).removesuffix(".0")
    # A fourth decimal stops 1.234 from being taken for a number with a thousands point.
    return f"{text}0" if text[-4:-3] == "." and "e" not in text else text
