"""A frame of results as a file, with dates and digits as a person would write them."""

import gzip
import io
import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.time.frequency import Frequency
from cvaformer.data.time.stamps import format_times

DIGITS = 7  # as many as the networks compute
DIGITS_OF_RANGE = 4  # where values differ little beside their size
FORMULA = re.compile(r"(?![+-][\d.]+$)[=+\-@\t\r]")
_WORKBOOK_ROWS = 2**20 - 1


def as_file(frame: pd.DataFrame, ending: str) -> bytes:
    """`ending` is that of the file's name. Parquet keeps every digit."""
    if ending == ".parquet":
        return frame.to_parquet(index=False)
    if ending == ".xlsx":
        return _workbook(_rounded(frame))
    text = _delimited(frame, "\t" if ending == ".tsv" else ",")
    return gzip.compress(text, 6) if ending == ".gz" else text


def as_written(frame: pd.DataFrame) -> pd.DataFrame:
    """Rounded, and with its times as text."""
    frame = _rounded(frame)
    for name in frame.select_dtypes(["datetime", "datetimetz"]):
        which, found = frame[name].factorize()
        distinct = pd.DatetimeIndex(found)
        texts = pd.Index(format_times(distinct), dtype="str")
        frame[name] = (texts.str[:10] if _dates_alone(frame, distinct) else texts).take(which)
    return frame


def _dates_alone(frame: pd.DataFrame, times: pd.Index) -> bool:
    daily = "freq" in frame.attrs and Frequency(frame.attrs["freq"]).length >= 86_400e6
    # Where the clocks go forward at midnight, that day starts at one.
    local, before = (
        (pd.DatetimeIndex(times) - pd.Timedelta(seconds=back)).tz_localize(None).normalize()
        for back in (0, 1)
    )
    return daily and bool((before < local).all())


def _rounded(frame: pd.DataFrame) -> pd.DataFrame:
    frame, names = frame.copy(), frame.select_dtypes("float").columns.drop("score", errors="ignore")
    if "score" in frame:
        frame["score"] = frame["score"].round(DIGITS)
    if not len(frame) or not len(names):
        return frame
    values = frame[names].to_numpy()
    keys = frame.columns.intersection(["id", "variable"]).tolist()
    if "variable" not in keys or frame["variable"].dtype.kind == "f":
        return frame
    groups = frame.groupby(keys, sort=False).ngroup().to_numpy()
    low, high = np.full((2, groups.max() + 1), np.nan)
    np.fmin.at(low, groups, np.fmin.reduce(values, axis=1))
    np.fmax.at(high, groups, np.fmax.reduce(values, axis=1))
    decimals = DIGITS - _magnitude(np.maximum(-low, high))
    finer = np.where(high > low, DIGITS_OF_RANGE - _magnitude(high - low), 0)
    scale = 10.0 ** np.maximum(decimals, finer.clip(0, decimals + 8)).clip(0, 300)[groups, None]
    frame[names] = np.rint(values * scale) / scale + 0.0
    return frame


def _magnitude(sizes: Floats) -> Floats:
    """The digits before the point."""
    return np.asarray(np.floor(np.log10(np.where(sizes > 0, sizes, 1))) + 1)


def _delimited(frame: pd.DataFrame, separator: str) -> bytes:
    def cell(text: str) -> str:
        # A leading apostrophe stops a spreadsheet from running a name as a formula.
        text = f"'{text}" if FORMULA.match(text) else text
        return (
            '"' + text.replace('"', '""') + '"' if re.search(f'["\r\n{separator}]', text) else text
        )

    columns = []
    for _, column in as_written(frame).items():
        if column.dtype.kind in "fi":
            texts = pa.array(column, from_pandas=True).cast(pa.large_string()).fill_null("")
            large = column.abs().between(1e10, 1e16).to_numpy()  # Arrow gives these an exponent
            plain = [np.format_float_positional(each, trim="-") for each in column[large]]
            texts = pc.replace_with_mask(texts, large, pa.array(plain, pa.large_string()))
        else:
            which, distinct = column.fillna("").factorize()
            texts = pa.array([*map(cell, distinct)], pa.large_string()).take(which)
        columns.append(texts)
    comma, newline = (pa.scalar(each, pa.large_string()) for each in (separator, "\n"))
    header = pa.array([separator.join(map(cell, frame.columns))], pa.large_string())
    lines = pa.concat_arrays([header, pc.binary_join_element_wise(*columns, comma)])
    whole = pc.binary_join(pa.LargeListArray.from_arrays([0, len(lines)], lines), newline)
    return bytes(whole[0].as_buffer()) + b"\n"


def _workbook(frame: pd.DataFrame) -> bytes:
    if len(frame) > _WORKBOOK_ROWS:
        raise InputError(
            f"A workbook holds {_WORKBOOK_ROWS:,} rows, and there are {len(frame):,}. Write CSV or "
            "Parquet instead."
        )
    for name in frame.select_dtypes(["datetime", "datetimetz"]):
        # A workbook has no zones, so its times are those of the local clock.
        times = pd.DatetimeIndex(frame[name]).tz_localize(None)
        frame[name] = times.date if _dates_alone(frame, times) else times
    text_stays_text = {"options": {"strings_to_formulas": False, "strings_to_urls": False}}
    with pd.ExcelWriter(file := io.BytesIO(), "xlsxwriter", engine_kwargs=text_stays_text) as book:
        frame.to_excel(book, index=False, freeze_panes=(1, 0))
        book.sheets["Sheet1"].set_column(0, frame.shape[1], 19)
    return file.getvalue()
