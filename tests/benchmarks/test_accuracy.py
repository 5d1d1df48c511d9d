import numpy as np
import pytest

from benchmarks.accuracy import fev, scoring
from cvaformer.data.gaps import seasonal_naive


@pytest.mark.parametrize("name", fev.PUBLISHED)
def test_seasonal_naive_scores_as_fev_bench_published(real_data, name):
    test, published = scoring.test_windows(name, real_data)(), fev.PUBLISHED[name]
    layout = test.cutter.layout
    past = test.cutter.cut(test.origins).past[:, : len(layout.targets)]
    forecast = seasonal_naive(past, published.period, layout.horizon)
    found = fev.scores(test, np.repeat(forecast[..., None], 9, axis=-1), published.period)
    # The pasta has gaps, which each seasonal naive fills in its own way.
    margin = 3e-3 if name == "pasta_fev" else 1e-4
    assert found["mase"] == pytest.approx(published.naive_mase, abs=margin)
    assert found["sql"] == pytest.approx(found["mase"], abs=2e-4)
