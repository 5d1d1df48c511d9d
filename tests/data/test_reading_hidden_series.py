"""Series that never share a time, and the ordinary labels that look like them."""

import numpy as np
import pandas as pd
import pytest

from cvaformer.data.errors import InputError
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table

ROWS = 168
IN_TURN, IN_BLOCKS = np.arange(ROWS) % 3, np.arange(ROWS) // 56


def labelled(name, labels, levels, freq="h"):
    noise = np.random.default_rng(0).normal(size=ROWS)
    times = pd.date_range("2024-01-01", periods=ROWS, freq=freq)
    return pd.DataFrame({"time": times, name: labels, "y": (50 + levels + noise).round(2)})


def feeders(codes, jump=20, freq="h"):
    return labelled("feeder", np.array(["F1", "F2", "F3"])[codes], jump * codes, freq)


@pytest.mark.parametrize(
    "frame",
    [
        feeders(IN_TURN),
        feeders(IN_TURN, jump=0),
        feeders(IN_TURN, freq="8h"),
        feeders(IN_TURN).sort_values("feeder"),
        feeders(IN_TURN).drop([7, 30, 31]).assign(site="north"),
        feeders(IN_BLOCKS, freq="D"),
        feeders(IN_BLOCKS, freq="MS")[::-1],
    ],
)
def test_series_that_never_share_a_time_are_not_merged(read, frame):
    text = frame.to_csv(index=False)
    with pytest.raises(InputError, match=r"'feeder'.*Give --id (site,)?feeder .*--id (none|site)"):
        read(text)
    assert read(text, id=("feeder",)).ids == ("F1", "F2", "F3")


def test_a_number_under_a_series_name_is_asked_about():
    with pytest.raises(InputError, match="--id machine"):
        read_table(labelled("machine", IN_TURN + 1, 20 * IN_TURN))


@pytest.mark.parametrize("no_id", [("none",), ()])
def test_no_id_can_be_said_and_is_remembered(no_id):
    table = read_table(feeders(IN_TURN), TableOptions(id=no_id))
    remembered = TableOptions.model_validate_json(table.options.model_dump_json())
    later = read_table(feeders(IN_TURN), variables=["y"], remembered=remembered)
    assert (table.ids, later.ids) == (None, None)


STEPS = np.arange(ROWS)
RAIN = np.random.default_rng(1).integers(0, 2, ROWS)


@pytest.mark.parametrize(
    "frame",
    [
        labelled("dzien", np.array(list("abcdefg"))[STEPS % 7], 20 * (STEPS % 7), "D"),
        labelled("okres", np.array(list("abcd"))[STEPS % 4], 20 * (STEPS % 4), "QS"),
        labelled("Schicht", np.array(list("FSN"))[IN_TURN], 20 * IN_TURN, "8h"),
        labelled("part", np.array(["early", "late", "night"])[IN_TURN], 20 * IN_TURN, "8h"),
        labelled("sky", np.array(["sun", "rain"])[RAIN], 20 * RAIN),
        labelled("status", np.array(["off", "low", "on"])[IN_BLOCKS], 20 * IN_BLOCKS),
        labelled("release", np.array(["a", "b", "c"])[IN_BLOCKS], STEPS),
        labelled("tag", np.array(["a", "b", "c"])[IN_TURN], 5 * STEPS),
    ],
    ids=lambda frame: frame.columns[1],
)
def test_an_ordinary_label_is_not_asked_about(frame):
    assert read_table(frame).ids is None


def test_a_label_that_training_accepted_does_not_stop_a_forecast():
    frame = labelled("manager", np.array(["Ann", "Bob", "Cy"])[IN_BLOCKS], 20 * (IN_BLOCKS == 2))
    remembered = read_table(frame[:100]).options
    assert read_table(frame[-100:], variables=["y"], remembered=remembered).ids is None


def test_a_models_id_column_under_another_name_is_asked_about():
    remembered = read_table(feeders(IN_TURN), TableOptions(id="feeder")).options
    later = feeders(IN_TURN).rename(columns={"feeder": "circuit"})
    with pytest.raises(InputError, match="--id circuit"):
        read_table(later, variables=["y"], remembered=remembered)
