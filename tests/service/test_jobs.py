"""Tables, explanations and anomalies beside other requests, and when things go wrong."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
import weakref
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import orjson
import pandas as pd
import pytest

from cvaformer.api.errors import HungUpError, OverloadedError, TooLargeError
from cvaformer.client import Client
from cvaformer.data.any_table import untrained_layout
from cvaformer.data.windows import Windows
from cvaformer.model.pipeline import Pipeline, Query
from cvaformer.service.jobs import tables as table_jobs
from cvaformer.service.jobs.reader import Reader
from cvaformer.service.jobs.workers import JOBS_AT_ONCE, Workers
from cvaformer.service.scheduling.budget import Budget
from tests.servers import running_server, wait_for
from tests.service.tables import columns_of, shops

JSON = {"Accept": "application/json"}
SHOPS = shops()


def is_running(pid):
    try:
        return "\nState:\tZ" not in Path(f"/proc/{pid}/status").read_text()
    except OSError:
        return False


def test_a_reader_is_silent_and_ends_when_its_caller_leaves(capfd):
    def leave():
        raise HungUpError

    reader = Reader()
    for stream in (1, 2):
        assert reader.call(os.write, [stream, b"a cell"], lambda: None) == 6
    assert capfd.readouterr() == ("", "")
    pid = reader.call(os.getpid, [], lambda: None)
    with pytest.raises(HungUpError):
        reader.call(time.sleep, [600], leave)
    assert not is_running(pid)
    with pytest.raises(TooLargeError, match="memory"):
        reader.call(signal.raise_signal, [signal.SIGKILL], lambda: None)


def test_a_busy_reader_does_not_outlive_a_killed_service():
    script = """
import os, time
from cvaformer.service.jobs.reader import Reader
reader = Reader()
print(reader.call(os.getpid, [], lambda: None), flush=True)
reader.call(time.sleep, [90], lambda: os._exit(0))
"""
    pid = int(subprocess.check_output([sys.executable, "-c", script]))
    wait_for(lambda: not is_running(pid), "the reader to end")


def test_a_job_that_is_left_while_it_waits_holds_no_memory():
    async def leave():
        workers, free, body = Workers(None, 1), threading.Event(), np.zeros(1)
        works = [*[lambda _: free.wait()] * JOBS_AT_ONCE, lambda _, body=body: body]
        tasks, kept = [asyncio.create_task(workers.run(work)) for work in works], weakref.ref(body)
        del works, body
        await asyncio.sleep(0)
        tasks.pop().cancel()
        await asyncio.sleep(0.01)
        held = kept() is not None
        free.set()
        await asyncio.gather(*tasks)
        return held

    assert not asyncio.run(leave())


def test_jobs_queue_one_batch_at_a_time_and_none_that_would_stall_the_engine():
    class Parts:
        """The batcher, the ensemble and the forecaster."""

        layout, queued, most = untrained_layout("y", "y", (), 4, 1), 0, 0

        def cost(self, wanted, rows):
            return 20_000

        async def run(self, work):
            self.queued += 1
            self.most = max(self.most, self.queued)
            await asyncio.sleep(0.05)
            self.queued -= 1
            return [[[None]]]

    parts = Parts()
    parts.pipeline = Pipeline(parts)

    async def run(steps):
        windows = Windows(np.zeros((1, 1, 4)), np.zeros((1, 0, steps)), None, None)

        def work(job):
            pipeline = job.queued(parts).pipeline
            assert pipeline._familiar is None
            pipeline.run(windows, Query(steps))

        workers = Workers(parts, 1)
        await asyncio.gather(workers.run(work), workers.run(work))

    asyncio.run(run(1))
    assert parts.most == 1
    with pytest.raises(TooLargeError, match="40,000 tokens"):
        asyncio.run(run(2))


def test_jobs_and_their_answers_leave_room_for_forecasts():
    budget = Budget(1000)
    with budget.claim(10, slow=True) as first, budget.claim(10, slow=True) as second:
        first.add(5000, answered=True)
        second.add(5000, answered=True)
        with pytest.raises(OverloadedError), budget.claim(1, slow=True):
            pass
        assert not budget.exhausted
        with budget.claim(250), budget.claim(10):
            pass
    assert budget.used == 0


def test_json_rows_are_written_in_parts(monkeypatch):
    monkeypatch.setattr(table_jobs, "ROWS_AT_ONCE", 2)
    for rows in (0, 5):
        frame = pd.DataFrame({"timestamp": range(rows), "variable": "y"})
        assert orjson.loads(orjson.dumps(table_jobs.records(frame))) == frame.to_dict("records")


@pytest.mark.parametrize("model", ["shops", "pretrained"])
def test_a_history_has_the_anomalies_of_its_table(server, model):
    rows = SHOPS[SHOPS["shop"] == "T1"][:130].reset_index(drop=True)
    rows.loc[120, "visits"], rows.loc[123:, ["visits", "takings", "rain"]] = 50, np.nan
    found = server.http.post(
        "/anomalies/table",
        params={"model": model, "known": "promotion"},
        content=rows.to_parquet(),
        headers=JSON,
    ).json()
    body = {
        "model": model,
        "history": columns_of(rows.drop(columns=["time", "shop"])[:126]),
        "timestamps": [time.isoformat() for time in rows["time"][:126]],
        "future": columns_of(rows[["promotion"]][126:]),
        "horizon": 7,
    }
    answer = server.http.post("/anomalies", json=body).json()
    expected = pd.DataFrame(found["rows"]).drop(columns="id", errors="ignore")
    assert 50 in expected["actual"].tolist()
    pd.testing.assert_frame_equal(pd.DataFrame(answer["anomalies"]), expected, rtol=1e-5)


def test_long_names_count_towards_the_size_of_an_answer(server):
    rows = SHOPS[SHOPS["shop"] == "T1"][:24].assign(shop="x" * 2_000_000)
    answer = server.http.post("/forecast/table?model=shops&horizon=96", content=rows.to_parquet())
    assert "The answer would have" in answer.text


@pytest.mark.parametrize("query", ["encoding=%00", f"horizon={'9' * 400}", "a&b&c"])
def test_odd_parameters_are_refused(server, query):
    assert server.http.post(f"/forecast/table?{query}", content=b"a\n1\n").status_code == 422


def test_the_client_takes_names_as_python_does(server):
    with Client(server.url) as client:
        found = client.anomalies(SHOPS, "pretrained", ids=np.array(["T1", "007"]), level=0.9)
    assert set(found["id"]) == {"T1", "007"}


def test_a_job_that_a_stopping_service_cuts_short_may_be_tried_again(tmp_path):
    body = {"model": "pretrained", "history": {"y": [1, 2]}, "timestamps": [0, 3_000_000]}
    with running_server(tmp_path, "--timeout", "0.5") as server, ThreadPoolExecutor() as pool:
        answer = pool.submit(server.http.post, "/anomalies", json=body | {"freq": "step"})
        wait_for(lambda: server.metric("requests_in_flight"))
        server.process.terminate()
        assert (answer.result().status_code, server.process.wait(30)) == (503, 0)
        assert server.log()[-1]["message"] == "Stopped"
