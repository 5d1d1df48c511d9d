"""The Prometheus metrics. No label takes its value from a request, so the series are bounded."""

import threading
from functools import partial
from typing import NamedTuple

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector

from cvaformer.service.logs import DROPPED_LINES

SECONDS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
WINDOWS = tuple(2**power for power in range(11))
VERSIONS_KEPT = 4  # of each model's live series, since nightly training adds a version a day

_LIVE_HELP = {
    "live_points": "Forecast values scored against the actuals in a later request.",
    "live_error": "Their absolute errors, each in its variable's deviations.",
    "live_naive_error": "The same for the seasonal naive forecast.",
    "live_covered": "Those whose actual was inside the 80% interval.",
    "input_checked": "Requests compared with the training statistics.",
    "input_drifted": "Those in which a variable is far outside them.",
}
_OUTCOMES = ("stored", "matched", "evicted")


class LiveCounters(NamedTuple):
    """One version's series, in the order of `_LIVE_HELP` and then `_OUTCOMES`."""

    points: Counter
    error: Counter
    naive_error: Counter
    covered: Counter
    checked: Counter
    drifted: Counter
    stored: Counter
    matched: Counter
    evicted: Counter


class Metrics:
    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector("cvaformer", registry=self.registry)
        self.registry.register(DROPPED_LINES)
        counter = partial(Counter, namespace="cvaformer", registry=self.registry)
        gauge = partial(Gauge, namespace="cvaformer", registry=self.registry)
        histogram = partial(
            Histogram, namespace="cvaformer", registry=self.registry, buckets=SECONDS
        )
        self.duration = histogram("request_duration_seconds", "From headers to answer.", ["route"])
        self.requests = counter("requests", "Requests answered.", ["route", "status"])
        self.in_flight = gauge("requests_in_flight", "Forecast requests being handled.")
        self.queue_wait = histogram("queue_wait_seconds", "A request's wait for the engine.")
        self.engine_seconds = histogram("engine_seconds", "The time that a batch took.")
        self.batch_size = histogram("batch_size", "Windows in a batch.", buckets=WINDOWS)
        self.queue_tokens = gauge("queue_tokens", "Work accepted and not yet answered.")
        self.queue_capacity = gauge("queue_capacity_tokens", "The most work accepted.")
        self.batches_failed = counter("batch_requests_failed", "Batches with an internal error.")
        self.folder_missing = gauge("models_folder_missing", "1 while it is empty or unreadable.")
        self._by_version = [counter(*each, ["model", "version"]) for each in _LIVE_HELP.items()]
        self._forecasts = counter(
            "live_forecasts", "Forecasts kept for scoring.", ["model", "version", "outcome"]
        )
        self._live: dict[str, dict[int, LiveCounters]] = {}
        self._lock = threading.Lock()

    def live(self, model: str, version: int) -> LiveCounters:
        """That version's series. Those of the version that was used longest ago make way."""
        with self._lock:
            versions = self._live.setdefault(model, {})
            versions[version] = counters = versions.pop(version, None) or LiveCounters(
                *(counter.labels(model, version) for counter in self._by_version),
                *(self._forecasts.labels(model, version, outcome) for outcome in _OUTCOMES),
            )
            if len(versions) > VERSIONS_KEPT:
                oldest = next(iter(versions))
                del versions[oldest]
                self._remove_live({"model": model, "version": str(oldest)})
            return counters

    def forget(self, model: str) -> None:
        with self._lock:
            self._live.pop(model, None)
            self._remove_live({"model": model})

    def _remove_live(self, labels: dict[str, str]) -> None:
        for counter in (*self._by_version, self._forecasts):
            counter.remove_by_labels(labels)
