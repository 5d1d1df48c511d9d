"""A table saved or typed in any ordinary way gives what the clean one gives."""

import bz2
import gzip
import io
import lzma
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from cvaformer.data.errors import InputError
from cvaformer.data.reading import read_table

CLEAN = pd.DataFrame(
    {"Größe": np.arange(20) * 371.25 + 900.5, "temp": np.cos(np.arange(20)).round(2)},
    pd.date_range("2024-01-05", periods=20, name="date"),
)
TEXT = CLEAN.to_csv(lineterminator="\n")
HEADER, BODY = TEXT.split("\n", 1)


def assert_clean(table):
    assert table.variables == tuple(CLEAN.columns)
    assert list(table.times) == list(CLEAN.index)
    np.testing.assert_array_equal(table.values, CLEAN)


def zipped(data):
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        archive.writestr("table.csv", data)
    return packed.getvalue()


@pytest.mark.parametrize(
    ("name", "pack"),
    [
        ("t.CSV.GZ", gzip.compress),
        ("t.csv.bz2", bz2.compress),
        ("t.csv.xz", lzma.compress),
        ("t.csv.zst", lambda data: pa.compress(data, "zstd", asbytes=True)),
        ("t.zip", zipped),
    ],
)
def test_compressed_files(read, name, pack):
    assert_clean(read(pack(TEXT.encode()), name))


def test_parquet(read):
    assert_clean(read(CLEAN.to_parquet(), "t.parquet"))


def test_a_workbook_with_a_cover_sheet_and_a_title(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"About": ["Made on Monday"]}).to_excel(book, sheet_name="Cover")
        CLEAN.to_excel(book, sheet_name="Data", startrow=3, startcol=1)
    table = read_table(tmp_path / "t.xlsx")
    assert_clean(table)
    assert "'Data'" in table.notes[-1]


@pytest.mark.parametrize(
    "frame",
    [
        CLEAN,
        CLEAN.reset_index(),
        CLEAN.rename_axis(None),
        CLEAN.to_period(),
        CLEAN.reset_index().set_index("date", drop=False),
        CLEAN.reset_index().sample(frac=1, random_state=0),
        CLEAN.reset_index().astype(str),
        CLEAN.reset_index().astype(object),
        CLEAN.set_axis(CLEAN.index.date),
        CLEAN.set_axis(CLEAN.index.as_unit("ns")),
        CLEAN.reset_index().convert_dtypes(dtype_backend="pyarrow"),
    ],
)
def test_frames(frame):
    before = frame.copy()
    assert_clean(read_table(frame))
    pd.testing.assert_frame_equal(frame, before)


@pytest.mark.parametrize(
    "text",
    [
        "Site report\n\n" + TEXT,
        "Exported,2024-02-01\nRows,20\nSite,North\n" + TEXT,
        "# made by hand, on a Monday\n" + TEXT,
        "# a note; a long one\n" * 200 + TEXT,
        "latitude,longitude,elevation,offset,zone\n52.5,13.4,38.0,0,GMT\n\n" + TEXT,
        f"{HEADER}\nTS,Volts,Deg C\n,,Avg\n{BODY}",
        "sep=,\n" + TEXT,
        ",Readings,\n" + TEXT,
        f"{HEADER}\n,kW,°C\n{BODY}",
        f"{HEADER}\n(local),(kW),(°C)\n{BODY}",
        TEXT + "Total,88547.5,0.8\n\nSource: the meter\n",
        TEXT + ",,\n,,\n",
        TEXT + "2024-01-25,,\n2024-01-26,n/a,\n",
        TEXT + TEXT,
        TEXT.replace("\n", ",\n"),
        TEXT.replace("\n", "\n\n"),
        TEXT.replace(",", " , "),
        TEXT.replace("\n", "\r"),
        CLEAN.reset_index().to_csv(),
    ],
)
def test_rows_and_columns_around_the_data(read, text):
    assert_clean(read(text))


@settings(
    derandomize=True,
    deadline=None,
    max_examples=60,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    style=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", "|.", ",,"]),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    date_format=st.sampled_from(["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d-%b-%y", "%B %d, %Y"]),
    line_end=st.sampled_from(["\n", "\r\n"]),
    quoting=st.sampled_from([0, 1]),
    title=st.sampled_from(["", "Report\n", "Meter 7, north; daily\n\n"]),
    order=st.permutations(range(20)),
)
def test_any_mix_of_ways_to_save(
    read, style, encoding, date_format, line_end, quoting, title, order
):
    text = CLEAN.iloc[order].to_csv(
        sep=style[0],
        decimal=style[1],
        date_format=date_format,
        lineterminator=line_end,
        quoting=quoting,
    )
    assert_clean(read((title + text).encode(encoding)))


def test_another_encoding_is_given_once_and_remembered(read):
    data = TEXT.replace("Größe", "продажи").encode("cp1251")
    with pytest.raises(InputError, match="--encoding"):
        read(data)
    trained = read(data, encoding="cp1251").options
    for later in (data, data.decode("cp1251").encode()):
        assert read(later, remembered=trained).variables == ("продажи", "temp")


def test_names_stay_text_and_namesakes_are_told_apart(read):
    table = read("date,<script>,=1+1,x,x\n2024-01-01,1,2,3,4\n2024-01-02,5,6,7,8\n")
    assert table.variables == ("<script>", "=1+1", "x", "x (2)")


def test_a_header_of_two_rows_names_each_column_by_both(read):
    text = "date,North,,South,\n,sold,price,sold,price\n2024-01-01,1,2,3,4\n2024-01-02,5,6,7,8\n"
    names = ("sold (North)", "price (North)", "sold (South)", "price (South)")
    assert read(text).variables == names


def test_a_table_with_no_header_keeps_its_first_row(read):
    table = read(BODY)
    assert table.variables == ("column 2", "column 3")
    np.testing.assert_array_equal(table.values, CLEAN)


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "t.csv", "empty"),
        (HEADER, "t.csv", "no rows"),
        (TEXT.replace("1271.75", "1,271.75"), "t.csv", "Row 3 has more cells than the header"),
        (TEXT.replace(".", ","), "t.csv", "more cells than the header"),
        (TEXT.replace("1271.75,", '1271.75,"'), "t.csv", "Row 3 .* Close or remove the quote"),
        (TEXT.replace(",", " "), "t.csv", "one column"),
        ("a,b\n1.5,2.5\n3.5,1.5\n", "t.csv", "--freq step"),
        (gzip.compress(TEXT.encode())[:-20], "t.csv.gz", "Cannot read"),
        (CLEAN.to_parquet()[:-20], "t.parquet", "Cannot read"),
        (zipped(TEXT)[:-20], "t.xlsx", "Cannot read"),
    ],
)
def test_unusable_files_say_why(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


@pytest.mark.parametrize("cells", [',"1.5,2.5', ',1.5,"2.5'])
def test_an_unclosed_quote_in_a_file_of_several_blocks(read, cells):
    rows = [f"{step},1.5{'0' * 200},2.5" for step in range(30_000)]
    rows[50] = f"50{cells}"
    with pytest.raises(InputError, match="quote"):
        read("\n".join(["step,x,y", *rows]))


def test_a_file_that_is_not_there(tmp_path):
    with pytest.raises(InputError, match="no file"):
        read_table(tmp_path / "absent.csv")


@settings(
    derandomize=True,
    deadline=None,
    max_examples=150,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)
@given(
    header=st.lists(
        st.sampled_from(["date", "time", "year", "month", "hour", "id", "ds", "y"]), max_size=4
    ),
    rows=st.lists(
        st.lists(
            st.sampled_from(
                [
                    "",
                    "1",
                    "2",
                    "-3.5",
                    "1,5",
                    "2024",
                    "2024-01-01",
                    "1/2/24",
                    "10:00",
                    "a",
                    '"',
                    "1e99",
                ]
            ),
            max_size=4,
        ),
        max_size=6,
    ),
)
def test_nonsense_is_read_or_refused_but_never_crashes(read, header, rows):
    try:
        table = read("\n".join(";".join(row) for row in [header, *rows]))
    except InputError:
        return
    assert table.values.shape == (table.bounds[-1], len(table.variables))
