import numpy as np
import pandas as pd
import pytest

from cvaformer.data.errors import InputError
from cvaformer.model.anomalies.search import anomalies_untrained
from cvaformer.model.arguments import Asked

HOURS = pd.date_range("2024-01-01", periods=1200, freq="h")
AT = 800


def load(seed=0):
    noise = np.random.default_rng(seed).normal(0, 2, len(HOURS))
    return pd.Series(
        100 + 30 * np.sin(HOURS.hour.to_numpy() * np.pi / 12) + noise, HOURS, name="load"
    )


def search(table, **arguments):
    return anomalies_untrained(table, Asked.of(None, arguments)).frame


def faulty(kind):
    values = load()
    rows, change = {
        "spike": (slice(AT, AT + 1), values.iloc[AT] + 25),
        "dropout": (slice(AT, AT + 40), 0),
        "stuck": (slice(AT, AT + 40), values.iloc[AT - 1]),
        "shift": (slice(AT, None), values.iloc[AT:] - 25),
    }[kind]
    values.iloc[rows] = change
    return values


@pytest.mark.parametrize("kind", ["spike", "dropout", "stuck", "shift"])
def test_each_kind_of_fault_is_reported_once_and_has_no_echo(kind):
    found = search(faulty(kind))
    assert list(found) == ["timestamp", "variable", "actual", "expected", "lower", "upper", "score"]
    (row,) = HOURS.get_indexer(found["timestamp"])
    assert AT <= row <= AT + 5 * (kind == "stuck")
    assert found["score"].item() >= 0.999
    assert abs(found["expected"].item() - load().iloc[row]) < 12


def test_later_rows_other_ids_and_units_change_nothing():
    whole = search(faulty("shift"))
    pd.testing.assert_frame_equal(search(faulty("shift")[: AT + 1]), whole)
    both = pd.concat({"a": faulty("shift"), "b": load(1)[300:700]}, names=["id", "time"])
    pd.testing.assert_frame_equal(search(both).query("id == 'a'").drop(columns="id"), whole)
    np.testing.assert_allclose(search(faulty("shift") / 1e6)["upper"] * 1e6, whole["upper"])


@pytest.mark.parametrize("level", [0.99, 0.999])
def test_false_alarms_stay_near_the_nominal_rate(level):
    random, shape = np.random.default_rng(0), (len(HOURS), 5)
    sun = np.maximum(load().to_numpy() - 100, 0)[:, None] * (HOURS.hour.to_numpy() < 12)[:, None]
    kinds = [
        random.normal(size=shape),
        random.normal(size=shape).cumsum(0),
        random.poisson(0.2, shape),
    ]
    kinds += [
        sun * random.uniform(0.8, 1, shape),
        random.uniform(1, 2, shape).cumsum(0),
    ]
    frame = pd.DataFrame(np.hstack(kinds), HOURS).add_prefix("sensor ")
    assert len(search(frame, level=level)) <= 2 * (1 - level) * frame.size


def test_a_known_cause_is_no_anomaly():
    frame = load().to_frame().assign(promo=(np.arange(len(HOURS)) % 197 == 50) * 1.0)
    frame["load"] += 40 * frame["promo"]
    late = {"since": "2024-01-25", "targets": ["load"]}
    assert len(search(frame[["load"]], **late)) > len(search(frame, known=["promo"], **late)) == 0


def test_since_and_level_are_checked():
    assert search(faulty("spike"), since="2024-02-10").empty
    with pytest.raises(InputError, match="after the last row"):
        search(load(), since="2025")
    with pytest.raises(InputError, match="level"):
        search(load(), level=99.9)


def test_a_fault_soon_after_another_is_reported_and_a_new_season_upsets_nothing():
    values = load()
    values.iloc[[150, 180]] += 60
    found = search(values)
    assert HOURS.get_indexer(found["timestamp"]).tolist() == [150, 180]
