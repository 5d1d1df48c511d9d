"""Later tables, read for a model with what its training table settled."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from cvaformer.cli.flags import names_in
from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table

HOURS = pd.date_range("2024-01-10", periods=200, freq="h")
TRAINING = pd.DataFrame(
    {
        "Datum": HOURS.strftime("%d/%m/%Y"),
        "Zeit": HOURS.strftime("%H:%M"),
        "Höhe": np.sin(np.arange(200)).round(2) + 5,
        "n": np.arange(200) % 7,
    }
)
VARIABLES = ("Höhe", "n")


@pytest.fixture
def trained(read):
    text = TRAINING.to_csv(index=False, sep=";", decimal=",")
    return read(text.encode("latin-1"), timezone="Europe/Berlin", encoding="latin-1").options


def test_options_hold_what_was_settled_and_survive_json(trained):
    assert TableOptions.model_validate_json(trained.model_dump_json()) == TableOptions(
        time="Datum,Zeit",
        freq="h",
        timezone="Europe/Berlin",
        encoding="latin-1",
        date_format="%d/%m/%Y",
        decimal=",",
    )


def test_one_ambiguous_row_is_read_as_the_training_table_was(read, trained):
    table = read(
        "Datum;Zeit;Höhe;n\n01/02/2024;05:00;1.234;3", variables=VARIABLES, remembered=trained
    )
    assert list(table.times) == [pd.Timestamp("2024-02-01 05:00", tz="Europe/Berlin")]
    assert (table.frequency.alias, table.values.tolist()) == ("h", [[1234, 3]])


def test_a_clean_table_follows_an_untidy_one(read, trained):
    frame = pd.DataFrame({"n": np.nan, "remark": ["a", "b"], "höhe ": [1.234, 2.345]}, HOURS[:2])
    for table in (
        read_table(frame, variables=VARIABLES, remembered=trained),
        read(frame.rename_axis("stamp").to_csv(), variables=VARIABLES, remembered=trained),
    ):
        assert (table.variables, table.ids) == (VARIABLES, None)
        assert list(table.times) == list(HOURS[:2].tz_localize("Europe/Berlin"))
        np.testing.assert_array_equal(table.values, [[1.234, np.nan], [2.345, np.nan]])


def test_a_flag_wins_over_memory(read, trained):
    text = "Datum;Zeit;Höhe;n\n01/02/2024;05:00;1,5;3"
    table = read(
        text, variables=VARIABLES, remembered=trained, date_format="%m/%d/%Y", timezone="UTC"
    )
    assert table.times[0] == pd.Timestamp("2024-01-02 05:00Z")


def test_a_misspelt_variable_is_refused_with_the_expected_names(trained):
    with pytest.raises(InputError, match=r"no column 'Höhe'\. Is 'Hohe' misspelt.*'Höhe', 'n'"):
        read_table(
            TRAINING.rename(columns={"Höhe": "Hohe"}), variables=VARIABLES, remembered=trained
        )


@pytest.mark.parametrize(
    ("model", "rows"),
    [("h", "D"), ("h", "15min"), ("D", "MS"), ("MS", "W"), ("B", "D")],
)
def test_rows_at_another_frequency_are_refused(model, rows):
    frame = pd.DataFrame({"y": np.sin(np.arange(30))}, pd.date_range("2024", periods=30, freq=rows))
    with pytest.raises(InputError, match="frequency"):
        read_table(frame, variables=["y"], remembered=TableOptions(freq=model))


@pytest.mark.parametrize(
    ("model", "rows"),
    [("MS", "ME"), ("W-TUE", "W-FRI"), ("D", "B"), ("BME", "BME"), ("QS-JAN", "QE")],
)
def test_rows_may_fall_on_another_day_of_the_same_step(model, rows):
    times = pd.date_range("2024", periods=8, freq=rows)
    table = read_table(
        pd.DataFrame({"y": 1.0}, times), variables=["y"], remembered=TableOptions(freq=model)
    )
    assert list(table.times[~np.isnan(table.values[:, 0])]) == list(times)


def test_ids_are_found_with_or_without_the_remembered_column():
    trained = TableOptions(time="date", id=("store",), freq="D")
    one_day = pd.DataFrame({"date": "2024-01-01", "store": [7, 8], "y": [1.5, 2.5]})
    for frame, ids in [
        (one_day, ("7", "8")),
        (one_day[:1], ("7",)),
        (one_day.rename(columns={"store": "shop"}), ("7", "8")),
        (one_day[:1].drop(columns="store"), None),
    ]:
        assert read_table(frame, variables=["y"], remembered=trained).ids == ids


def test_steps_that_look_like_years_stay_steps():
    frame = pd.DataFrame({"ds": np.arange(1990, 2000), "y": 1.5})
    table = read_table(frame, variables=["y"], remembered=TableOptions(time="ds", freq="step"))
    assert list(table.times) == list(frame["ds"])


@pytest.mark.parametrize(("cell", "choice", "last"), [(999, 0, -1), (999, 1, 999), ("4x4", 0, -1)])
def test_the_advice_on_a_later_tables_odd_value_can_be_followed(cell, choice, last):
    remembered = TableOptions(missing=("-7", "gone=5"))
    counts = [-7, *(np.arange(197) % 9).tolist(), cell, cell]
    frame = pd.DataFrame({"time": HOURS, "cars, north": counts, "y": 1.5})

    def read(missing):
        options = TableOptions(missing=missing)
        return read_table(frame, options, variables=["cars, north", "y"], remembered=remembered)

    with pytest.raises(InputError) as refusal:
        read(None)
    flag = re.findall(r"--missing=('.*?'|\S+)", str(refusal.value))[choice]
    missing = names_in(shlex.split(flag)[0])
    assert np.nan_to_num(read(missing).values[[0, -1], 0], nan=-1).tolist() == [-1, last]
    if (cell, choice) == (999, 0):
        assert f"options=TableOptions(missing={missing!r})" in str(refusal.value)
