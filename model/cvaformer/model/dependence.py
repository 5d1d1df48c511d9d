"""How errors move together over steps and across ids, which sets the interval of their total."""

from collections.abc import Mapping, Sequence
from typing import Self

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats
from cvaformer.data.gaps import mean_of_known
from cvaformer.data.record import Record

ALL_IDS = ""
FARTHEST = 5  # deviations that one error counts for
OWN_SHARE = 0.6  # a target's own correlations are noisy, so they are pulled to the common ones
UNKNOWN = 0.5  # the correlation where no error has been seen
LONGEST_HISTORY = 1000  # rows
MOST_ORIGINS = 40
MOST_VALUES = 2_000_000

ByLag = tuple[tuple[float, ...], ...]  # (target, lag)


class Dependence(Record):
    """Correlations of errors that are some steps apart."""

    over_steps: ByLag  # within one id
    across_ids: dict[str, ByLag]  # between two that share the attribute of that name, or any two

    @classmethod
    def of(cls, errors: Floats, spreads: Floats, attributes: Mapping[str, Sequence[str]]) -> Self:
        """From two (origin, series, target, step), with NaN where nothing was scored.

        `spreads` are the deviations that the errors were expected to have.
        """
        scored = np.isfinite(errors * spreads)
        limit = FARTHEST * spreads
        both = np.where(scored, [np.clip(errors, -limit, limit), spreads], 0)
        own = _lagged_products(both)
        variance = _ratio(own[..., :1], 1.0)

        def correlations(products: Floats) -> ByLag:
            found = _ratio(products, UNKNOWN * variance) / np.maximum(variance, 1e-12)
            found = OWN_SHARE * found + (1 - OWN_SHARE) * found.mean(axis=0)
            return tuple(map(tuple, found.clip(-1, 1).round(4).tolist()))

        across = {}
        for name, labels in {ALL_IDS: [""] * errors.shape[1], **attributes}.items():
            groups, distinct = pd.factorize(np.array(labels, object))
            if len(distinct) < len(groups):
                sums = np.zeros((*both.shape[:2], len(distinct), *both.shape[3:]))
                np.add.at(np.moveaxis(sums, 2, 0), groups, np.moveaxis(both, 2, 0))
                across[name] = correlations(_lagged_products(sums) - own)
        return cls(over_steps=correlations(own), across_ids=across)

    @classmethod
    def from_history(
        cls, past: Floats, season: int, steps: int, attributes: Mapping[str, Sequence[str]]
    ) -> Self:
        """For a model that held no rows out: from plain forecasts of (series, target, row)."""
        past = past[..., np.isnan(past).all(axis=(0, 1)).argmin() :][..., -LONGEST_HISTORY:]
        rows, most = past.shape[-1], MOST_VALUES // (steps * past[..., 0].size)
        steps = max(1, min(steps, rows // 3))
        stops = np.arange(rows - steps, rows // 3, -max(1, steps // 3))[
            : np.clip(most, 2, MOST_ORIGINS)
        ]
        best = np.full((max(len(stops), 1), *past.shape[:2], steps), np.nan)
        least = np.full((*past.shape[:2], 1), np.inf)
        for period in {1, season if 3 * season < rows else 1} if len(stops) else ():
            for count in (1, 4, 16):
                back = np.arange(steps)[:, None] % period - period * np.arange(1, count + 1)
                errors = np.stack(
                    [
                        past[..., stop : stop + steps]
                        - mean_of_known(past[..., stop + back[:, : stop // period]], np.nan)[..., 0]
                        for stop in stops
                    ]
                )
                loss = mean_of_known(np.square(np.concatenate([*errors], -1)), np.inf)
                best, least = np.where(loss < least, errors, best), np.minimum(loss, least)
        best /= np.sqrt(np.where(least > 0, least, np.nan))
        by_step = np.sqrt(
            mean_of_known(np.square(best).transpose(2, 3, 0, 1).reshape(*best.shape[2:], -1))
        )
        return cls.of(best, np.broadcast_to(by_step[..., 0], best.shape), attributes)

    def matrices(self, steps: int, shared: Sequence[str]) -> tuple[Floats, Floats]:
        """Two (target, step, step): within an id, and between ids that have `shared` attributes."""
        rivals = [self.across_ids[name] for name in (*shared, ALL_IDS) if name in self.across_ids]
        across = max(rivals, key=lambda each: np.sum(each), default=np.zeros_like(self.over_steps))
        lags = np.abs(np.arange(steps) - np.arange(steps)[:, None])

        def matrix(by_lag: Floats) -> Floats:
            beyond = by_lag[:, by_lag.shape[1] // 2 :].mean(axis=1, keepdims=True)
            return np.hstack([by_lag, beyond.clip(0, UNKNOWN)])[:, lags.clip(max=by_lag.shape[1])]

        within = matrix(np.array(self.over_steps))
        return np.where(lags, within, 1), matrix(np.array(across))


def _lagged_products(both: Floats) -> Floats:
    """Map (2, origin, series, target, step) to (2, target, lag), summed."""
    steps = both.shape[-1]
    power = np.square(np.abs(np.fft.rfft(both, 2 * steps))).sum(axis=(1, 2))
    return np.fft.irfft(power)[..., :steps]


def _ratio(products: Floats, otherwise: float | Floats) -> Floats:
    seen = products[1] > 1e-9
    return np.where(seen, products[0] / np.where(seen, products[1], 1), otherwise)
