"""The widest table that the limits promise to serve."""

import numpy as np

from cvaformer.client import Client
from cvaformer.data.options import TableOptions
from cvaformer.model import Forecaster
from tests.servers import running_server
from tests.service.tables import WIDE_LOOKBACK, columns_of, wide
from tests.tiny import CONFIGS, train_tiny


def test_a_thousand_variables_with_a_long_look_back_are_served(backbone, tmp_path):
    table = wide()
    branches = CONFIGS["paper"]["branches"] | {"rounds": 1, "round_steps": 1, "batch": 2}
    config = CONFIGS["paper"] | {"branches": branches}
    arguments = {"name": "wide", "preset": "paper", "lookback": WIDE_LOOKBACK, "config": config}
    train_tiny(
        table,
        tmp_path,
        backbone,
        horizon=4,
        split=(len(table) - 4, 4, 0),
        options=TableOptions(freq="step"),
        **arguments,
    )
    local = Forecaster.load(tmp_path, "wide", device="cpu").forecast(table)

    with running_server(tmp_path) as server, Client(server.url) as client:
        remote = client.forecast(table, quantiles=[0.5])
        request = {"history": columns_of(table.tail(WIDE_LOOKBACK)), "horizon": 32}
        answer = server.http.post("/forecast", json={**request, "quantiles": [0.1, 0.9]})
        example = server.http.post("/forecast", json=server.example("wide"))

    np.testing.assert_array_equal(remote.forecast, local.forecast)
    np.testing.assert_array_equal(remote.timestamp, local.timestamp)
    assert list(answer.json()["forecast"]) == list(table.columns)
    assert answer.json()["forecast"]["<script>"][:4] == local.forecast[:4].tolist()
    assert example.status_code == 200
