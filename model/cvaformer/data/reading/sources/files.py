"""Open whatever the user gave. A file's first bytes say what it is."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from cvaformer.data.errors import InputError, TooLargeTableError, raise_if_passing
from cvaformer.data.options import TableOptions
from cvaformer.data.reading.cells.sheet import Sheet
from cvaformer.data.reading.sources.delimited import read_delimited
from cvaformer.data.reading.sources.frames import from_frame
from cvaformer.data.reading.sources.json_records import read_json
from cvaformer.data.reading.sources.workbooks import read_workbook
from cvaformer.data.sources import Limits, Source, Upload
from cvaformer.data.wording import listed

_DAMAGE = (OSError, EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, pa.ArrowException)
_PARQUET, _ZIP, _OLD_EXCEL = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_JSON = re.compile(rb'(?:\xef\xbb\xbf)?\s*(?:\{\s*"|\[\s*[\[{\]])')
_UNPACKERS: dict[bytes, Callable[[io.BytesIO], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"BZh": bz2.open,
    b"\xfd7zXZ": lzma.open,
    b"\x28\xb5\x2f\xfd": lambda packed: pa.CompressedInputStream(packed, "zstd"),
}
# Tables pack to a tenth or so. Only a file that unpacks to more than this is held to the ratio.
_SMALL_BYTES, _MOST_PACKING = 2**28, 50


def open_sheet(source: Source, options: TableOptions, remembered: TableOptions) -> Sheet:
    limits = source.limits if isinstance(source, Upload) else Limits()
    name = source if isinstance(source, str | Path) else "the table"
    try:
        if isinstance(source, str | Path) and Path(source).expanduser().is_dir():
            sheet = from_frame(pd.read_parquet(Path(source).expanduser()))
        elif isinstance(source, str | Path | Upload):
            sheet = _from_bytes(as_bytes(source), options, remembered, limits)
        else:
            sheet = from_frame(source)
    except _DAMAGE as error:
        raise_if_passing(error)
        reason = str(error).partition("\n")[0][:200]
        raise InputError(f"Cannot read {name}: {reason}. Check or export it again.") from error
    return replace(sheet, options=options, remembered=remembered, limits=limits)


def as_bytes(source: Source) -> bytes:
    """A file's own, or a frame's as Parquet."""
    if isinstance(source, Upload):
        return source.data
    if not isinstance(source, str | Path):
        pq.write_table(pa.table(from_frame(source).columns), written := io.BytesIO())
        return written.getvalue()
    if not (path := Path(source).expanduser()).exists():
        raise InputError(
            f"There is no file {path}. Give the path of a CSV, Parquet, JSON or Excel file."
        )
    return path.read_bytes()


def _from_bytes(data: bytes, options: TableOptions, past: TableOptions, limits: Limits) -> Sheet:
    most = min(limits.unpacked_bytes, max(_SMALL_BYTES, _MOST_PACKING * len(data)))
    for signature, unpack in _UNPACKERS.items():
        if data.startswith(signature):
            data = unpack(io.BytesIO(data)).read(most + 1)
            _check_unpacked(len(data), most)
            break
    for _ in range(2):  # an archive may hold a workbook, which is an archive too
        if data.startswith(_ZIP):
            data = _unzipped(data, most)
    if data.startswith((_ZIP, _OLD_EXCEL)):
        return read_workbook(data, options.sheet, past.sheet, limits)
    if options.sheet is not None:
        raise InputError("Only a workbook has sheets. Leave out --sheet.")
    if data.startswith(_PARQUET):
        about = pq.read_metadata(pa.BufferReader(data))
        limits.check_cells(about.num_rows * about.num_columns)
        groups = map(about.row_group, range(about.num_row_groups))
        _check_unpacked(sum(group.total_byte_size for group in groups), most)
        return from_frame(pd.read_parquet(io.BytesIO(data)))
    if _JSON.match(data):
        return read_json(data, limits)
    return read_delimited(data, options.encoding, past.encoding, limits)


def _unzipped(data: bytes, most: int) -> bytes:
    """The one file of an archive. A workbook stays as it is."""
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        _check_unpacked(sum(each.file_size for each in archive.infolist()), most)
        names = [name for name in archive.namelist() if not name.startswith("__MACOSX/")]
        names = [name for name in names if not name.endswith("/")]
        if {"[Content_Types].xml", "content.xml"} & {*names}:
            return data
        if len(names) != 1:
            raise InputError(f"The archive holds {listed(names) or 'nothing'}. Give one table.")
        return archive.read(names[0])


def _check_unpacked(size: int, most: int) -> None:
    if size > most:
        raise TooLargeTableError(
            f"The file unpacks to over {most // 2**20:,} MiB, which is the limit for one of its "
            "size. Unpack it first, or split it."
        )
