"""A short run of the load script."""

from benchmarks.serving.soak import MOST_GROWTH, soak
from benchmarks.serving.traffic import SHARES


def test_mixed_traffic_with_swaps_is_answered_rightly_in_level_memory(models):
    result = soak(models, "paper", 4000, 8, "--poll-seconds", 0.05, "--live-megabytes", 1)

    assert not result.failures
    assert not result.server_errors
    assert result.sent.keys() == SHARES.keys()
    assert result.growth < MOST_GROWTH
    assert len(set(result.series[3:])) == 1
