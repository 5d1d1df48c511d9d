import numpy as np
import pandas as pd
import pytest

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.series import mask_sentinels

NAN = np.nan


def column(cells, separator=";"):
    rows = [f'2024-01-{day:02}{separator}"{cell}"' for day, cell in enumerate(cells, 1)]
    return "\n".join([f"date{separator}y", *rows])


def daily(**columns):
    frame = pd.DataFrame(columns)
    return frame.set_axis(pd.date_range("2024-01-01", periods=len(frame)))


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.234,5", "44.544", ",8"], [1234.5, 44544, 0.8]),
        (["1,234.5", "12,34,567", "1e3"], [1234.5, 1234567, 1000]),
        (["1 234,5", "1\xa0000", "2"], [1234.5, 1000, 2]),
        (["1'234.5", "1\u2019000", "2"], [1234.5, 1000, 2]),
        (["(12.5)", "12.5-", "\u221212.5", "+1"], [-12.5, -12.5, -12.5, 1]),
        (["$1,200.50", "-$3.00", "($4.00)"], [1200.5, -3, -4]),
        (["12,5 €", "3 €"], [12.5, 3]),
        (["-0.93%", "5%"], [-0.93, 5]),
        (["610.66K", "1.2M", "3B", "7"], [610660, 1.2e6, 3e9, 7]),
        (["5 kWh", "6.5 kWh"], [5, 6.5]),
        (["5%", "0", "6%"], [5, 0, 6]),
        (["$5", "6", "7 $"], [5, 6, 7]),
        ([" 1,200.50 ", " -   ", "-", " 3.00 "], [1200.5, 0, NAN, 3]),
        ([" $1.50 ", " $-   ", " $3.00 "], [1.5, 0, 3]),
        (["TRUE", "false", "Yes"], [1, 0, 1]),
        (["1", ".", "N/A", "-", "#DIV/0!", "inf", "2"], [1, NAN, NAN, NAN, NAN, NAN, 2]),
        (["1000000000.123456", "1.5e-9"], [1000000000.123456, 1.5e-9]),
    ],
)
def test_spellings_of_numbers(read, cells, values):
    np.testing.assert_array_equal(read(column(cells)).values[:, 0], values)


def test_three_digits_after_the_mark_are_settled_by_another_column_or_the_flag(read):
    text = "date;y;x\n2024-01-01;1.234;{}\n2024-01-02;2.345;3\n"
    assert read(text.format("0,5")).values[0, 0] == 1234
    assert read(text.format("0.5")).values[0, 0] == 1.234
    assert read(text.format("5"), decimal=",").values[0, 0] == 1234
    assert read(text.format("5"), remembered=TableOptions(decimal=",")).values[0, 0] == 1234
    with pytest.raises(InputError, match=r"Row 2 has '1\.234' .* --decimal"):
        read(text.format("5"))


def test_a_remembered_decimal_comma_does_not_reach_a_plain_file(read):
    table = read(column(["1.234", "2.345"], ","), remembered=TableOptions(decimal=","))
    assert table.values[0, 0] == 1.234


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (["1.5", "2,5", "3.5"], "Row 3 has '2,5'"),
        (["1.5", "about 2", "3.5"], "Row 3 has 'about 2'.*--missing"),
        (["5 kW", "6 kg", "7 kW"], "mixes the units"),
        (["900k", "1.2m", "850k"], "Row 3 has '1.2m'"),
        (["0.05", "0.06", "7%"], "Row 4 has '7%'"),
        (["20.5", "30.5 CR", "10.5"], "Row 3 has '30.5 CR'"),
    ],
)
def test_doubtful_cells_are_refused(read, cells, message):
    with pytest.raises(InputError, match=message):
        read(column(cells))


def test_a_word_among_numbers_is_missing_and_noted(read):
    table = read(column(["1", "closed", "3"]))
    assert np.isnan(table.values[1, 0])
    assert "'closed'" in table.notes[0]


@pytest.mark.parametrize("sentinel", [-200, -999, -9999, -99.9, 9999, 999.9, 65535, 1e20])
def test_a_conventional_sentinel_is_missing_and_remembered(sentinel):
    values = np.linspace(5, 30, 40)
    values[[7, 20, 21]] = sentinel
    table = read_table(daily(y=values))
    assert np.flatnonzero(np.isnan(table.values)).tolist() == [7, 20, 21]
    assert "--missing=none" in table.notes[0]

    later = read_table(daily(y=[5, sentinel, 6]), variables=["y"], remembered=table.options)
    assert np.isnan(later.values[1, 0])
    assert not np.isnan(read_table(daily(y=values), TableOptions(missing=("none",))).values).any()


@pytest.mark.parametrize("odd", [-1, -127, 500])
def test_an_unusual_repeated_outlier_is_pointed_out(odd):
    values = np.linspace(5, 30, 40)
    values[[7, 20, 21]] = odd
    assert f"--missing={odd}" in read_table(daily(y=values)).notes[0]
    masked = read_table(daily(y=values), TableOptions(missing=(str(odd),)))
    assert np.isnan(masked.values).sum() == 3


@pytest.mark.parametrize(("value", "count"), [(999, 2), (3333, 3), (-100, 2)])
def test_a_sentinel_that_could_be_a_real_value_is_asked_about(value, count):
    frame = daily(sales=np.arange(40.0) % 20 + 5)
    frame.iloc[7 : 7 + count] = value
    with pytest.raises(InputError, match=f"{value} is far .* --missing=none"):
        read_table(frame)
    np.testing.assert_array_equal(read_table(frame, TableOptions(missing=("none",))).values, frame)


@pytest.mark.parametrize("value", [9999, -99, 65535])
def test_a_lone_one_is_pointed_out_and_left_for_a_model_to_judge(value):
    frame = daily(sales=np.arange(40.0) % 20 + 5)
    frame.iloc[7] = value
    for_training, for_a_model = read_table(frame), read_table(frame, variables=["sales"])
    assert for_training.values[7, 0] == for_a_model.values[7, 0] == value
    assert f"{value} stands out" in for_training.notes[0]
    assert not for_a_model.notes


def test_the_answers_to_that_question_keep_the_other_sentinels_missing():
    frame = daily(sales=np.arange(40.0) % 20 + 5)
    frame.iloc[[3, 4, 5]] = -200
    remembered = read_table(frame).options
    frame.iloc[[7, 9]] = 999
    for model in ({}, {"variables": ["sales"], "remembered": remembered}):
        with pytest.raises(InputError, match=r"--missing=-200,sales=999 .* --missing=-200,none "):
            read_table(frame, **model)
    real = read_table(frame, TableOptions(missing=("-200", "none"))).values
    assert (np.nanmin(real), np.nanmax(real)) == (5, 999)


def test_missing_finds_its_column_as_other_flags_do(read):
    text = "date,Wind,y\n2024-01-01,77,77\n2024-01-02,E1,2\n2024-01-03,3,4\n"
    table = read(text, missing=("wind=77", "wind=E1"))
    np.testing.assert_array_equal(table.values, [[NAN, 77], [NAN, 2], [3, 4]])
    assert table.options.missing == ("Wind=77", "Wind=E1")
    later = read(text.replace("Wind", "WIND"), variables=table.variables, remembered=table.options)
    np.testing.assert_array_equal(later.values, table.values)
    with pytest.raises(InputError, match="--missing names 'gust'"):
        read(text, missing=("gust=77",))


def test_a_sentinel_among_wider_readings_is_pointed_out():
    values = np.linspace(-30000, 30000, 40)
    values[[7, 20, 21]] = -9999
    assert "--missing=-9999" in read_table(daily(y=values)).notes[0]


def test_real_values_are_not_taken_for_sentinels():
    frame = daily(
        pressure=np.tile(np.arange(999, 1019), 2),
        price=np.tile([499, 799, 999, 999], 10),
        balance=np.tile(np.arange(-200, 200, 20), 2),
        solar=np.maximum(0, 50 * np.sin(np.arange(40))),
    )
    table = read_table(frame)
    np.testing.assert_array_equal(table.values, frame)
    assert not table.notes


def test_nines_just_above_the_other_values_are_a_reading():
    frame = daily(humidity=np.tile([85, 86, 87, 88, 89, 86, 87, 99.9], 5))
    np.testing.assert_array_equal(read_table(frame).values, frame)


def test_a_sentinel_of_one_column_is_a_reading_in_another():
    wind, pressure = np.tile(np.linspace(0, 9, 20), 2), np.tile(np.arange(990.0, 1010), 2)
    wind[[3, 4]] = 999
    table = read_table(daily(wind=wind, pressure=pressure))
    request = np.array([[999.0, 999.0]])
    mask_sentinels(request, table.variables, table.options.missing)
    assert np.isnan(table.values).sum(axis=0).tolist() == [2, 0]
    np.testing.assert_array_equal(request, [[NAN, 999]])


def test_columns_that_are_not_variables_are_named():
    wave = np.sin(np.arange(300))
    frame = daily(
        row=np.arange(300) + 500,
        position=np.arange(300),
        y=wave,
        flat=7.0,
        remark="fine",
        nothing=NAN,
        retired=np.where(np.arange(300) < 100, wave, NAN),
        year=2024,
    )
    table = read_table(frame)
    assert table.variables == ("y", "flat")
    assert table.ignored == {
        "row": "counts the rows",
        "position": "counts the rows",
        "remark": "holds text, such as 'fine'",
        "nothing": "is empty",
        "retired": "stopped at 2024-04-09",
        "year": "repeats a part of the time",
    }
    assert read_table(frame, keep=["retired", "year"]).variables == ("y", "flat", "retired", "year")


def test_a_lone_straight_line_is_a_variable():
    assert read_table(daily(y=np.arange(30))).variables == ("y",)


def test_gaps_keep_their_place_and_rows_known_ahead_stay():
    frame = daily(y=[NAN, 1, NAN, 3, NAN, NAN], price=[NAN, 5, 6, NAN, 8, NAN])
    table = read_table(frame)
    assert list(table.times) == list(frame.index[1:5])
    np.testing.assert_array_equal(table.values, frame[1:5])
