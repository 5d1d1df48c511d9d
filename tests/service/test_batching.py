"""Requests that share the engine. The tests hold the engine, so they decide what is batched."""

from contextlib import closing

import numpy as np
import pytest

from cvaformer.model import Forecaster
from tests.servers import running_server, wait_for
from tests.service.callers import Caller, answer_to_a_caller_that_closes, callers_of
from tests.service.faults import Faults
from tests.service.tables import request_for

CAPACITY = 2048  # tokens, of which a request to these models has four


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return Faults(tmp_path_factory.mktemp("faults"))


def serve(models, engine):
    flags = ("--default-model", "site", "--queue-tokens", CAPACITY, "--in-flight-megabytes", 16)
    patient = ("--timeout", 600, "--stall-timeout", 600)  # however long a test holds the engine
    with running_server(models, *flags, *patient, **engine.server_arguments) as started:
        yield started


server = pytest.fixture(serve, scope="module", name="server")


@pytest.fixture
def call(server, engine, site):
    """Queues a request behind a first one, on which the engine is held."""
    engine.forget_batches()
    engine.set("hold")
    with callers_of(server) as queue:
        queue(request_for(site.tail(48)))
        wait_for(engine.batches)
        yield queue
    engine.mend()
    wait_for(lambda: not server.metric("requests_in_flight") + server.metric("queue_tokens"))
    assert server.http.post("/forecast", json=request_for(site.tail(48))).status_code == 200


def test_a_caller_that_hangs_up_in_the_queue_is_skipped(server, engine, call, site):
    leaver, stayer = call(request_for(site.tail(48))), call(request_for(site.tail(48), id="stays"))
    leaver.close()
    wait_for(lambda: server.metric("queue_tokens") == 8)
    engine.clear("hold")

    assert stayer.answer()[1]["id"] == "stays"
    assert engine.batches() == [1, 1]
    assert server.metric("requests_total", status=499) >= 1


def test_a_caller_that_hangs_up_in_a_batch_does_not_harm_it(server, engine, call, site):
    leaver, stayer = call(request_for(site.tail(48))), call(request_for(site.tail(48), id="stays"))
    engine.step()
    wait_for(lambda: engine.batches() == [1, 2])
    leaver.close()
    wait_for(lambda: server.metric("queue_tokens") == 4)
    engine.mend()

    assert stayer.answer()[1]["id"] == "stays"


def test_mixed_requests_each_get_the_answer_that_they_would_get_alone(server, engine, call, site):
    requests = [
        request_for(
            site.iloc[index : index + 40 + index] * (1 + index),
            id="same",
            model=["site", "paper"][index % 2],
            horizon=[3, 12, 20][index % 3],
            quantiles=[[], [0.5], [0.1, 0.9], [0.25]][index // 6],
            include=[["branches", "gate"], ["priors"]][index // 12],
        )
        for index in range(24)
    ]
    callers = [call(request) for request in requests]
    engine.clear("hold")
    answers = [caller.answer()[1] for caller in callers]
    assert max(engine.batches()) == 8

    for request, answer in zip(requests, answers, strict=True):
        assert_same(answer, server.http.post("/forecast", json=request).json())


def assert_same(got, expected):
    if isinstance(expected, dict):
        assert list(got) == list(expected)
        for name in expected:
            assert_same(got[name], expected[name])
    elif np.asarray(expected).dtype == float:
        np.testing.assert_allclose(got, expected, atol=1e-4 * np.max(np.abs(expected), initial=0))
    else:
        assert got == expected


@pytest.mark.parametrize(
    ("fault", "value", "status"), [("none", 1e308, 422), ("nan", None, 500), ("raise", None, 500)]
)
def test_a_request_that_fails_in_the_network_fails_alone(engine, call, site, fault, value, status):
    good, bad = request_for(site.tail(48)), request_for(site.tail(48))
    bad["history"]["load"][5] = value
    callers = [call(each) for each in (good, bad, good, good)]
    engine.set(fault)
    engine.clear("hold")

    assert [caller.answer()[0] for caller in callers] == [200, status, 200, 200]
    assert engine.batches()[1] >= 3


def test_a_batch_that_runs_out_of_memory_is_split(engine, call, site):
    callers = [call(request_for(site.tail(48), id=str(index))) for index in range(7)]
    engine.set("memory")
    engine.clear("hold")

    assert [caller.answer()[1]["id"] for caller in callers] == list("0123456")
    assert engine.batches() == [1, 7, 3, 1, 2, 4, 2, 2]


def test_two_threads_share_a_large_request_and_keep_its_order(models, tmp_path, site):
    faults = Faults(tmp_path, threads=2)
    requests = [
        request_for(site.iloc[index : index + 48], model="paper", include=[])
        for index in range(150)
    ]
    with (
        running_server(models, **faults.server_arguments) as server,
        callers_of(server) as call,
    ):
        faults.forget_batches()
        faults.set("hold")
        caller = call({"requests": requests}, "/forecast/batch")
        wait_for(lambda: faults.batches() == [40, 40])
        faults.mend()
        results = caller.answer()[1]["results"]
        described = server.http.get("/models").json()["models"]

    assert {each["name"]: each["precision"] for each in described} == {
        "paper": "fast",
        "site": "exact",
    }
    exact = Forecaster.load(models, "paper", device="cpu", precision="exact")
    for index in (0, 39, 40, 79, 149):
        expected = exact.forecast(site.iloc[index : index + 48]).query("variable == 'load'")
        found = results[index]["forecast"]["load"]
        np.testing.assert_allclose(found, expected.forecast, atol=0.01 * site.load.std())


class TestOneModelInUse:
    @pytest.fixture
    def server(self, models, engine):
        yield from serve(models, engine)

    def test_a_full_queue_refuses_at_once_and_keeps_room_for_small_requests(
        self, server, engine, call, site
    ):
        request = request_for(site.tail(48), include=[])

        def batch(count):
            return {"requests": [request] * count}

        accepted = [call(batch(count), "/forecast/batch") for count in (250, 130)]
        assert server.http.post("/forecast/batch", json=batch(20)).status_code == 429
        accepted += [call(batch(count), "/forecast/batch") for count in [8] * 16 + [3]]
        assert server.metric("queue_tokens") == server.metric("queue_capacity_tokens") == CAPACITY

        for _ in range(50):
            refusal = server.http.post("/forecast", json=request)
            assert (refusal.status_code, refusal.headers["retry-after"]) == (429, "1")
        assert refusal.json()["error"]["code"] == "overloaded"
        counted = server.metric("requests_total", route="/forecast", status=429)
        last = answer_to_a_caller_that_closes(server, b"X-Request-ID: last\r\n")
        assert last.startswith(b"HTTP/1.1 429")
        assert b"x-request-id: last\r\n" in last
        assert server.metric("requests_total", route="/forecast", status=429) == counted + 1
        for _ in range(2):  # a long body that is dropped leaves the connection usable
            assert server.http.post("/forecast", content=b" " * 2**20).status_code == 429
        assert (
            server.http.get("/health").status_code == server.http.get("/ready").status_code == 200
        )
        engine.clear("hold")
        assert {caller.answer()[0] for caller in accepted} == {200}
        assert sum(engine.batches()) == CAPACITY // 4


def test_a_model_that_is_held_up_does_not_hold_up_another(server, engine, call, site):
    engine.set("spare-paper")
    waiting = call(request_for(site.tail(48)))

    answer = server.http.post("/forecast", json=request_for(site.tail(48), model="paper"))
    assert answer.json()["model"] == "paper"
    assert server.metric("queue_tokens") == 8
    engine.mend()
    assert waiting.answer()[0] == 200


def test_a_model_whose_queue_is_full_leaves_room_for_another(server, engine, call, site):
    engine.set("spare-paper")
    request, other = request_for(site.tail(48)), request_for(site.tail(48), model="paper")
    assert server.http.post("/forecast", json=other).status_code == 200
    for count in (250, 130, *[8] * 16, 3):
        call({"requests": [request] * count}, "/forecast/batch")

    with closing(Caller(server, request, "/forecast")) as refused:
        assert refused.answer()[0] == 429
    assert server.http.post("/forecast", json=other).status_code == 200


def test_a_small_request_does_not_wait_for_all_of_a_large_one(engine, call, site):
    large = call({"requests": [request_for(site.tail(48))] * 250}, "/forecast/batch")
    small = call(request_for(site.tail(48), horizon=20))
    for _ in range(4):  # the first request, one batch of the large one, and the small one's two
        engine.step()

    assert small.answer()[0] == 200
    assert sum(engine.batches()) < 200
    engine.mend()
    assert len(large.answer()[1]["results"]) == 250


def test_bytes_in_flight_are_bounded(server, call, site):
    request = request_for(site.tail(48))
    padded = {**request, "history": {name: [1 / 3] * 95_000 for name in site}}  # over 7 MB
    call(padded)

    assert server.http.post("/forecast", json=padded).status_code == 429
    assert answer_to_a_caller_that_closes(server).startswith(b"HTTP/1.1 429")
    call(request)
