import numpy as np
import pandas as pd
import pytest

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table

DAYS = pd.date_range("2024-01-01", periods=60)


def panel(**labels):
    frame = pd.MultiIndex.from_product([*labels.values(), DAYS], names=[*labels, "date"])
    frame = frame.to_frame(index=False)
    return frame.assign(y=np.random.default_rng(0).normal(50, 9, len(frame)).round(2))


def series_of(table):
    return dict(zip(table.ids, np.split(table.values[:, 0], table.bounds[1:-1]), strict=True))


@pytest.mark.parametrize("name", ["unique_id", "zone"])
@pytest.mark.parametrize("ids", [["T1", "T2", "T11"], ["2", "10", "007", "NA"], ["1", "01", "2"]])
def test_each_id_keeps_its_spelling_and_its_values(read, name, ids):
    frame = panel(**{name: ids})
    found = series_of(read(frame.sample(frac=1, random_state=0).to_csv(index=False)))
    assert list(found) == sorted(ids)
    for each, rows in frame.groupby(name):
        np.testing.assert_array_equal(found[each], rows["y"])


def test_several_columns_make_one_id_and_the_rest_are_not_taken_for_ids():
    frame = panel(store=[1, 2], family=["milk", "tea", "jam"])
    random = np.random.default_rng(1)
    frame["region"] = frame["store"].map({1: "north", 2: "north"})
    frame["weather"] = random.choice(["sun", "rain"], len(frame))
    frame["promo"] = random.integers(0, 2, len(frame))
    table = read_table(frame)
    assert table.ids == ("1/jam", "1/milk", "1/tea", "2/jam", "2/milk", "2/tea")
    assert (table.variables, set(table.ignored)) == (("y", "promo"), {"region", "weather"})


def test_ids_in_a_frames_index():
    table = read_table(panel(city=["Oslo", "Rome"]).set_index(["city", "date"]))
    assert table.ids == ("Oslo", "Rome")


def test_a_remark_does_not_excuse_a_repeated_time():
    frame = panel(remark=["fine"])
    with pytest.raises(InputError, match="2024-01-01 has two different values"):
        read_table(pd.concat([frame, frame[:1].assign(remark="again", y=0.0)]))


def test_series_without_their_id_column_are_refused():
    frame = panel(store=["a", "b"]).drop(columns="store")
    frame["promo"] = np.random.default_rng(0).integers(0, 2, len(frame))
    with pytest.raises(InputError, match=r"2024-01-01 has two different values.*--id"):
        read_table(frame)


@pytest.mark.parametrize(
    ("frame", "columns", "message"),
    [
        (panel(store=["a", ""]), None, "Row 61 has nothing in column 'store'"),
        (panel(store=["a", "b"]), ("shop",), "--id names 'shop'.*'store'"),
        (panel(a=["x", "x/y"], b=["y/z", "z"]), None, "two series the id 'x/y/z'"),
    ],
)
def test_unusable_ids(frame, columns, message):
    with pytest.raises(InputError, match=message):
        read_table(frame, TableOptions(id=columns))


def test_a_total_below_a_table_of_steps_is_not_a_series(read):
    rows = [f"{name},{step},{step * 1.5}" for name in "ab" for step in range(1, 6)]
    assert read("\n".join(["unique_id,ds,y", *rows, "Total,30,45.0"])).ids == ("a", "b")


@pytest.fixture
def sales():
    """Daily sales with no row on days with no sale. Item c stopped a year before the end."""
    days = pd.date_range("2023-01-01", "2024-06-30")
    random = np.random.default_rng(0)
    rates = {"a": 3, "b": 0.1, "c": 3 * (days < "2023-07-01")}
    wide = pd.DataFrame(
        {item: random.poisson(rate, len(days)) for item, rate in rates.items()}, days
    )
    long = wide.rename_axis(index="date", columns="item").stack().rename("units").reset_index()
    return wide, long[long["units"] > 0]


def test_gappy_counts_need_a_decision(sales):
    with pytest.raises(InputError, match=r"--absent zero.*--absent missing"):
        read_table(sales[1])
    with pytest.raises(InputError, match="--absent"):
        read_table(sales[1].query("item == 'b'"))


def test_absent_rows_as_zero_run_to_the_tables_end(sales):
    wide, long = sales
    table = read_table(long, TableOptions(absent="zero"))
    for item, values in series_of(table).items():
        np.testing.assert_array_equal(values, np.trim_zeros(wide[item].to_numpy(), "f"))
    assert table.stale == ("c",)
    assert "'c'" in table.notes[-1]


def test_zeros_stop_where_only_known_values_go_on(sales):
    long = sales[1].assign(price=2.5, rare=np.where(sales[1]["date"] < "2023-02-01", 1.5, np.nan))
    ahead = pd.DataFrame({"date": pd.to_datetime(["2024-07-02"]), "item": "a", "price": 3.0})
    frame = pd.concat([long, ahead], ignore_index=True)
    table = read_table(frame, TableOptions(absent="zero"), variables=["units", "price", "rare"])
    assert list(table.times[np.isnan(table.values[:, 0])].day) == [1, 2]


def test_absent_rows_as_missing(sales):
    table = read_table(sales[1], TableOptions(absent="missing"))
    assert (~np.isnan(table.values)).sum() == len(sales[1])
    assert (np.nanmin(table.values), table.stale) == (1, ("c",))


def test_an_id_with_no_values_is_left_out_and_named():
    frame = panel(store=["a", "b"])
    table = read_table(frame.assign(y=frame["y"].where(frame["store"] == "b")))
    assert table.ids == ("b",)
    assert "'a'" in table.notes[0]
