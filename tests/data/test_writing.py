import io

import numpy as np
import openpyxl
import pandas as pd
import pytest

from cvaformer.data.writing import as_file


def frame_of(values, freq="D", names=("a",)):
    times = pd.date_range("2024-01-01", periods=len(values), freq=freq)
    frame = pd.DataFrame({"id": np.resize(names, len(values)), "timestamp": times})
    frame.attrs["freq"] = freq
    return frame.assign(variable="y", forecast=values)


@pytest.mark.parametrize(
    ("values", "freq", "line"),
    [
        ([183.20470123456, 12.0], "D", "a,2024-01-01,y,183.2047"),
        ([1e-12, 250.0], "D", "a,2024-01-01,y,0"),
        ([1e9 + 0.123456, 1e9 + 1.5], "D", "a,2024-01-01,y,1000000000.123"),
        ([0.5], "h", "a,2024-01-01T00:00:00,y,0.5"),
    ],
)
def test_dates_and_digits_are_as_a_person_would_write_them(values, freq, line):
    assert as_file(frame_of(values, freq), ".csv").decode().splitlines()[1] == line


def test_names_stay_text():
    names = ("=1+1", 'a,"b"', "two\nlines", "http://example.com")
    frame = frame_of([1.5] * 4, names=names)
    assert pd.read_csv(io.BytesIO(as_file(frame, ".csv")))["id"].tolist() == ["'=1+1", *names[1:]]
    rows = list(openpyxl.load_workbook(io.BytesIO(as_file(frame, ".xlsx"))).active)[1:]
    assert [(row[0].value, row[0].data_type) for row in rows] == [(name, "s") for name in names]
    assert (rows[0][1].is_date, rows[0][3].value) == (True, 1.5)
