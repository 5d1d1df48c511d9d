import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table


def orders(count=6000, days=91, seed=0):
    """At any second of thirteen weeks from Monday 1 January."""
    random = np.random.default_rng(seed)
    seconds = pd.to_timedelta(np.sort(random.integers(0, days * 86_400, count)), "s")
    columns = {"item": random.choice(["a", "b", "c"], count, p=[0.6, 0.39, 0.01])}
    columns |= {
        "units": random.integers(1, 5, count),
        "price": random.uniform(1, 3, count).round(2),
    }
    return pd.DataFrame({"time": pd.Timestamp("2024-01-01") + seconds, **columns})


def combined(frame, aggregate="units=sum", **flags):
    table = read_table(
        frame, TableOptions(aggregate=aggregate, **{"id": "none", "freq": "D", **flags})
    )
    index = [np.repeat(table.ids, np.diff(table.bounds)), table.times] if table.ids else table.times
    return pd.DataFrame(table.values, index, table.variables), table


@settings(derandomize=True, deadline=None, max_examples=12)
@given(st.sampled_from(["sum", "mean", "min", "max", "first", "last"]), st.integers(0, 9))
def test_each_rule_agrees_with_pandas_in_any_order_of_rows(rule, seed):
    frame = orders(seed=seed).drop_duplicates("time")
    found, _ = combined(
        frame.sample(frac=1, random_state=seed), f"units=sum,price={rule}", id="item"
    )
    expected = frame.groupby(["item", frame["time"].dt.floor("D")]).agg(
        {"units": "sum", "price": rule}
    )
    shared = found.index.intersection(expected.index)
    assert len(shared) >= len(expected) - 6
    np.testing.assert_allclose(found.loc[shared], expected.loc[shared])
    assert (found.drop(shared)["units"] == 0).all()


@pytest.mark.parametrize("dates_alone", [False, True])
@pytest.mark.parametrize(
    ("freq", "first", "last"),
    [
        ("W", "2024-01-08", "2024-03-18"),
        ("MS", "2024-02-01", "2024-02-01"),
        ("D", "2024-01-05", "2024-03-26"),
    ],
)
def test_a_period_that_the_rows_cover_in_part_is_left_out(freq, first, last, dates_alone):
    frame = orders().query("'2024-01-04 15:00' < time < '2024-03-27 09:00'")
    frame = frame.assign(time=frame["time"].dt.floor("D")) if dates_alone else frame
    found, table = combined(frame, freq=freq)
    assert list(found.index[[0, -1]]) == [pd.Timestamp(first), pd.Timestamp(last)]
    assert sum("do not cover in whole" in note for note in table.notes) == 2


def test_whole_periods_stay():
    assert combined(orders(), freq="W")[0]["units"].sum() == orders()["units"].sum()
    assert combined(orders(), "count", freq="ME")[0]["count"].tolist() == [
        len(month) for _, month in orders().groupby(pd.Grouper(key="time", freq="ME"))
    ]


def test_a_meter_that_was_out_did_not_read_zero():
    hours = pd.date_range("2024-01-01", periods=24 * 20 + 5, freq="h")
    frame = pd.DataFrame({"time": hours, "kwh": 1.5}).drop(range(24 * 5 + 12, 24 * 7))
    found, _ = combined(frame, "sum")
    assert (len(found), found["kwh"].isna().sum(), found["kwh"].min()) == (20, 2, 36)


def test_closed_hours_are_learned_from_the_transactions():
    frame = orders(60_000).query("9 <= time.dt.hour < 17 and time.dt.day_of_week < 6")
    assert combined(frame, freq="h")[1].frequency.alias == "h MON-SAT 09:00-17:00"


def test_days_follow_the_local_clock():
    frame = orders().assign(time=orders()["time"].dt.tz_localize("UTC"))
    found, _ = combined(frame, timezone="America/New_York")
    days = frame["time"].dt.tz_convert("America/New_York").dt.date
    assert found["units"].tolist() == frame.groupby(days)["units"].sum()[found.index.date].tolist()


def test_a_model_reads_new_lines_and_finished_totals_alike():
    found, table = combined(orders(), id="item")
    totals = found.rename_axis(["item", "time"]).reset_index()
    for source in (orders(), totals):
        again = read_table(source, variables=["units"], remembered=table.options)
        np.testing.assert_array_equal(again.values, table.values)


def test_the_ids_are_asked_for_unless_one_column_is_plainly_them():
    assert combined(orders(), id=None)[1].ids == ("a", "b", "c")
    with pytest.raises(InputError, match="--id with some of 'item', 'store', or --id none"):
        combined(orders().assign(store=np.arange(6000) % 5), id=None)


@pytest.mark.parametrize(
    ("rule", "message"), [("total", "takes sum, mean"), ("qty=sum", "names 'qty'")]
)
def test_a_wrong_rule(rule, message):
    with pytest.raises(InputError, match=message):
        combined(orders(), rule)


def test_a_late_return_adds_no_days_of_zero_sales():
    late = orders().tail(1).assign(time=pd.Timestamp("2024-04-19"), units=-1)
    assert combined(pd.concat([orders(), late]))[0].index[-1] == pd.Timestamp("2024-03-31")


def test_two_periods_are_compared_with_each_other():
    assert len(combined(orders(days=10), freq="W")[0]) == 1
    with pytest.raises(InputError, match="no step of W in whole"):
        combined(orders(days=10).query("time > '2024-01-04'"), freq="W")


@pytest.mark.parametrize(
    ("times", "freq", "count"),
    [
        (pd.bdate_range("2023-01-01", "2024-06-30"), "MS", 18),
        (pd.date_range("2024-01-01", "2024-12-01", freq="MS"), "QS", 4),
        (pd.date_range("2024-01-01", "2024-03-01", freq="MS"), "MS", 3),
    ],
)
def test_weekends_and_long_months_do_not_make_a_period_incomplete(times, freq, count):
    assert len(combined(pd.DataFrame({"time": times, "units": 1.5}), freq=freq)[0]) == count


def test_short_saturdays_lack_no_readings():
    frame = pd.DataFrame({"time": pd.date_range("2024", periods=24 * 70, freq="h"), "units": 1.5})
    frame = frame.query("9 <= time.dt.hour < 18 - 5 * (time.dt.day_of_week == 5)")
    assert combined(frame)[0]["units"].notna().sum() == 70


def test_rows_in_closed_steps_get_advice_that_works():
    with pytest.raises(InputError, match="train with --freq D"):
        combined(orders(), freq="B")


def test_a_known_price_does_not_show_the_days_with_no_sale():
    options = TableOptions(id="item", freq="D", aggregate="units=sum,price=mean")
    table = read_table(orders(), options, known=["price"])
    assert ((table.values[:, 0] == 0).any(), np.isnan(table.values).any()) == (True, False)
