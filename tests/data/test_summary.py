import json

import numpy as np
import pandas as pd

from cvaformer.data.reading import read_table
from cvaformer.data.summary import describe, summarise

TEXT = "date,store,y,remark\n2024-01-01,a,1,x\n2024-01-02,a,,x\n2024-01-03,a,3,x\n2024-01-03,b,8,x"


def test_the_description_is_plain_json(read):
    assert json.loads(json.dumps(describe(read(TEXT)), allow_nan=False)) == {
        "rows": 4,
        "frequency": "D",
        "start": "2024-01-01T00:00:00",
        "end": "2024-01-03T00:00:00",
        "timezone": None,
        "time_column": "date",
        "id_columns": ["store"],
        "ids": ["a", "b"],
        "stale_ids": [],
        "variables": {"y": {"missing": 1, "mean": 4, "min": 1, "max": 8}},
        "ignored": {"remark": "holds text, such as 'x'"},
        "notes": [],
    }


def test_an_empty_variable_has_no_mean():
    frame = pd.DataFrame({"y": [1.5, 2.5], "x": np.nan}, pd.date_range("2024", periods=2))
    table = read_table(frame, variables=["y", "x"])
    assert describe(table)["variables"]["x"]["mean"] is None
    assert "'x': no values" in summarise(table)


def test_the_summary_of_a_large_table_is_short():
    index = pd.MultiIndex.from_product([[f"item{each}" for each in range(500)], range(3)])
    values = np.random.default_rng(0).normal(size=(len(index), 100))
    text = summarise(read_table(pd.DataFrame(values, index.set_names(["unique_id", "ds"]))))
    assert "1,500 rows of 100 variables" in text
    assert "495 more" in text
    assert len(text) < 1500
