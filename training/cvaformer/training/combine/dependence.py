"""Measuring how an ensemble's held-out errors move together."""

from dataclasses import replace

import numpy as np

from cvaformer.data.time.clock import instants
from cvaformer.evaluation.origins import thin
from cvaformer.model.dependence import MOST_VALUES, Dependence
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.quantiles import deviation_of_quantiles, mean_of_quantiles
from cvaformer.training.samples.examples import ExampleSource

FEWEST_DATES = 16  # that are forecast from, however many ids that leaves out
MOST_DATES = 128


def measure_dependence(ensemble: Ensemble, held_out: ExampleSource, tokens: int) -> Dependence:
    """From forecasts of many ids that start at the same times, as the parts of a total do."""
    cutter, layout = held_out.cutter, held_out.cutter.layout
    shape = len(layout.targets), layout.horizon
    most = max(
        FEWEST_DATES, min(tokens // len(layout.columns), MOST_VALUES // (shape[0] * shape[1]))
    )
    owners, times = (
        cutter.series_of(held_out.origins),
        instants(cutter.table.times[held_out.origins]),
    )
    series = thin(np.unique(owners), most // min(FEWEST_DATES, len(np.unique(times))))
    dates = thin(np.unique(times[np.isin(owners, series)]), min(MOST_DATES, most // len(series)))
    chosen = np.isin(owners, series) & np.isin(times, dates)
    found = []
    for examples in replace(held_out, origins=held_out.origins[chosen]).in_order():
        prediction = ensemble.predict(examples.prepared, {"quantiles"})
        quantiles = prediction.quantiles
        assert quantiles is not None
        mean = np.where(examples.by_mean, prediction.forecast, mean_of_quantiles(quantiles))
        found.append([examples.actual - mean, deviation_of_quantiles(quantiles)] / examples.scales)
    both = np.full((2, len(dates), len(series), *shape), np.nan)
    places = dates.searchsorted(times[chosen]), series.searchsorted(owners[chosen])
    both[:, *places] = np.concatenate(found, axis=1)
    attributes = {
        name: [each[at] for at in series] for name, each in cutter.table.attributes.items()
    }
    return Dependence.of(both[0], both[1], attributes)
