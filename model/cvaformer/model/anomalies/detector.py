"""Judging one row after another, for many series at once. It never sees a later row."""

from typing import NamedTuple

import numpy as np

from cvaformer.data.arrays import Bools, Floats
from cvaformer.model.anomalies.next_value import NextValue
from cvaformer.model.anomalies.tails import Tails

# The signs of a fault. The last four are the value and its recent mean, upward and downward.
SURPRISE, ERROR, RUN, ZEROS, DEPARTURE, WOBBLE, *EXTREMES = range(10)
CREEP = np.array([0.05, 0.05, 0.4, np.nan, 0.1, *[np.nan] * 5])
ERROR_RATES = np.array([0.1, 0.005])  # at which the recent and the lasting size of errors move
PHASE_RATE = 0.1  # and their size at each point of the season
SMOOTHING = np.array([0.15, 0.05, 0.15])[:, None]  # of the departure, the wobble and the mean
LARGEST_ERROR = 8.0  # in usual errors, that is learned from
FIRST_ERRORS = 5  # that make a usual one
BOTH = 0.3  # of its limit, that an error must reach for a surprise to count
LEAST_SURPRISE = 5.0
PATIENCE = 2  # rows that are kept out, before a change is taken for a new level
SETTLING = 8  # rows after that, which are learned from whatever they hold
SHORT_RUN = 2  # equal values, by which a run must pass its limit
# Rows after a report in which a sudden fault, and a gradual one, are taken for the same.
SHARP_ROWS, QUIET_ROWS = 12, 48
SLOW_FROM = 24  # rows, before which the smoothed signs have not settled
FIRST_SEASON = 52  # rows, at most
REFIT_ROWS = 32


class Verdict(NamedTuple):
    """Each is (cell,)."""

    reported: Bools
    kept_out: Bools  # of later forecasts
    expected: Floats
    reach: Floats  # from `expected` to either end of the interval
    scores: Floats | None  # if any is reported


class Detector:
    """A cell is one target of one series."""

    def __init__(self, forecast: NextValue, season: int, level: float) -> None:
        self.forecast, cells = forecast, len(forecast.last)
        self._tails = Tails(CREEP, cells, level)
        self._row, self._refit_at = 0, 3
        self._sizes = np.zeros((cells, len(ERROR_RATES)))
        self._by_phase = np.full((cells, season), np.nan)
        self._smoothed = np.full((len(SMOOTHING), cells), np.nan)
        self._run, self._unseen, self._learned, self._reported_size = np.zeros((4, cells))
        self._previous = np.full(cells, np.nan)
        self._reported_at, self._shifted_at = np.full((2, cells), -np.inf)
        self._in_fault = np.zeros(cells, bool)

    def judge(self, values: Floats, hints: Floats, planned: Floats | None = None) -> Verdict:
        """`values` is (cell,), with NaN for a gap. So is `planned`, a trained model's forecast."""
        if self._row >= self._refit_at:
            self.forecast.refit()
            self._tails.refit()
            self._refit_at += min(1 + self._row // 10, REFIT_ROWS)
        expected, usual = self.forecast.expect(hints), self._usual_error()
        errors, widening = values - expected, np.sqrt(1 + self._unseen)
        if planned is not None:  # errors from before the model's start say nothing of its own
            errors[np.isnan(planned)] = np.nan
        present, repeats, sizes = values == values, values == self._previous, np.abs(errors)
        self._run = np.where(present, (self._run + 1) * repeats, self._run)
        # Where causes are known, only a forecast that reads them says what is usual.
        if planned is None:
            planned = expected if hints.size else self.forecast.usual()
        latest = np.array([values - planned, sizes, values])
        smoothed = self._smoothed + SMOOTHING * (latest - self._smoothed)
        departure, wobble, mean = smoothed = np.where(smoothed == smoothed, smoothed, latest)
        runs, error = 1 + self._run * [values != 0, values == 0], sizes / widening
        surprise = np.where(self._learned >= FIRST_ERRORS, error / usual, np.nan)
        signs = np.array(
            [surprise, error, *runs, np.abs(departure), wobble, values, -values, mean, -mean]
        )
        signs[:, ~present] = np.nan
        if self._row <= min(self._by_phase.shape[1], FIRST_SEASON):  # nothing can be forecast yet
            signs[:RUN] = np.nan
        if hints.size:
            signs[EXTREMES] = signs[:, self.forecast.untried(hints)] = np.nan
        signs[DEPARTURE:] = signs[DEPARTURE:] if self._row >= SLOW_FROM else np.nan
        limits = self._tails.limits
        rare = (signs > limits) & np.isfinite(limits[ERROR])
        rare[RUN] &= runs[0] > limits[RUN] + SHORT_RUN
        rare[ZEROS] &= runs[1] > 1.5 * limits[ZEROS] + SHORT_RUN
        # A series that grows sets records all the time, while keeping to its usual course.
        rare[EXTREMES] &= (signs[DEPARTURE] > 2 * self._tails.means[DEPARTURE]) | (
            error > 3 * usual
        )
        reach = np.fmin(limits[ERROR], np.maximum(usual * limits[SURPRISE], BOTH * limits[ERROR]))
        reach = np.maximum(reach, LEAST_SURPRISE * usual)  # errors grow with a series that does
        rare[:RUN] &= error > reach

        # A fault lasts while its value is held. Any other is a spike at first, and then a level.
        far, held = (
            rare[SURPRISE] | rare[ERROR],
            repeats & (self._in_fault | rare[RUN] | rare[ZEROS]),
        )
        stays = self._in_fault & (np.abs(values - self._previous) < sizes / 2)
        new_level = ~held & np.where(
            far, self._unseen >= PATIENCE, stays & (self._unseen <= PATIENCE)
        )
        kept_out = held | (far & ~new_level & (self._row > self._shifted_at + SETTLING))
        reported, scores = rare.any(axis=0) & ~self._in_fault, None
        if reported.any():
            scores = np.where(rare, self._tails.scores(signs), 0).max(axis=0)
            self._report_once(reported, far | held, np.nan_to_num(sizes))
        if new_level.any():
            self.forecast.shift(new_level, errors)
            smoothed[0, new_level], self._shifted_at[new_level] = 0, self._row
        signs[:ZEROS, self._in_fault] = np.nan
        self._tails.add(signs)

        real, known = present & ~kept_out, errors == errors
        sound = real & (self._unseen == 0) & known
        trust = np.where(sound, 1 / np.fmax(self._sizes[:, 1] + 1e-100, sizes / 3), 0)
        self.forecast.follow(values, real, trust)
        self._learn_errors(sizes, usual, sound | (kept_out & ~held & known))
        self._smoothed = np.where(real, smoothed, self._smoothed)
        self._unseen = np.where(real | (expected != expected), 0, self._unseen + 1)
        self._in_fault = np.where(present, kept_out, self._in_fault)
        self._previous, self._row = np.where(present, values, self._previous), self._row + 1
        return Verdict(reported, kept_out, expected, reach * widening, scores)

    def _report_once(self, reported: Bools, sharp: Bools, sizes: Floats) -> None:
        """Take out of `reported` what only carries on an earlier report."""
        since = self._row - self._reported_at
        self._reported_at[reported & ~(sharp & (since <= SHARP_ROWS))] = self._row
        reported &= (since > np.where(sharp, SHARP_ROWS, QUIET_ROWS)) | (
            sharp & (sizes > 2 * self._reported_size)
        )
        self._reported_size[reported] = sizes[reported]

    def _usual_error(self) -> Floats:
        own = self._by_phase[:, self._row % self._by_phase.shape[1]]
        mixed = (self._sizes.sum(axis=1) + np.where(own == own, own, self._sizes[:, 1])) / 3
        return np.asarray(mixed + 1e-9 * np.abs(self.forecast.last) + 1e-100)

    def _learn_errors(self, sizes: Floats, usual: Floats, chosen: Bools) -> None:
        self._learned += chosen
        # After nothing but exact forecasts there is no usual size to hold an error to.
        settled = (self._learned > FIRST_ERRORS) & (usual > 1e-6 * sizes)
        sizes = np.where(settled, np.minimum(sizes, LARGEST_ERROR * usual), sizes)
        self._learned[chosen & ~settled & (usual <= 1e-6 * sizes)] = 1
        rates = np.maximum(ERROR_RATES, 1 / np.maximum(self._learned, 1)[:, None])
        self._sizes += np.where(chosen[:, None], rates * (sizes[:, None] - self._sizes), 0)
        own = self._by_phase[:, self._row % self._by_phase.shape[1]]
        start = np.where(own == own, own, self._sizes[:, 1])
        np.copyto(own, start + PHASE_RATE * (sizes - start), where=chosen)
