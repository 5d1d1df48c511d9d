"""Windows in, checked forecasts out. Python, the commands, backtests and HTTP all come here."""

import copy
from collections.abc import Iterator, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.layout import Layout
from cvaformer.data.review import find_faults, find_unfamiliar, find_warnings, set_aside_wild
from cvaformer.data.windows import WindowCutter, Windows
from cvaformer.model.engines.engine import RUNS_AT_ONCE
from cvaformer.model.engines.halving import run_in_halves
from cvaformer.model.ensemble import Ensemble
from cvaformer.model.prediction import Prediction
from cvaformer.model.quantiles import at_levels
from cvaformer.model.rollout import roll_out

TOKENS_A_RUN = 1024  # enough to keep the cores busy; more only takes memory
VALUES_A_RUN = 200_000  # the step heads take 2 kB for each value forecast
NOT_FINITE = "The forecast is not finite, so the engine or the checkpoint is at fault."


class Query(NamedTuple):
    """What a caller wants to know of each window."""

    horizon: int
    levels: tuple[float, ...] = ()
    outputs: frozenset[str] = frozenset()  # as for `Ensemble.predict`
    review: bool = True  # off for a backtest, which scores what it can of a faulty window

    @property
    def wanted(self) -> frozenset[str]:
        return self.outputs | {"quantiles"} if self.levels else self.outputs

    def curves(self, prediction: Prediction) -> Floats:
        """(window, target, horizon, forecast then levels)"""
        forecast = prediction.forecast[..., None]
        if prediction.quantiles is None or not self.levels:
            return forecast
        return np.concatenate([forecast, at_levels(prediction.quantiles, self.levels)], axis=-1)


@dataclass(frozen=True)
class Outcome:
    """Of one query. `faults` and `warnings` are by the place of a window among those given."""

    answered: Ints  # the places without a fault
    windows: Windows  # of those places
    prediction: Prediction | None  # of those places, if there are any
    faults: dict[int, str]
    warnings: dict[int, list[str]]


class Pipeline:
    def __init__(self, ensemble: Ensemble, familiar: Floats | None = None) -> None:
        """`familiar` is (variable, lowest and highest): values beyond it are warned of."""
        self.ensemble, self.layout, self._familiar = ensemble, ensemble.layout, familiar

    def with_ensemble(self, ensemble: Ensemble) -> Self:
        """For other variables, of which no range is familiar."""
        other = copy.copy(self)
        other.ensemble, other.layout, other._familiar = ensemble, ensemble.layout, None
        return other

    def run(self, windows: Windows, query: Query) -> Outcome:
        return self.run_together({query: windows})[0]

    def check(self) -> None:
        """Long jobs call this as they go, so that a pipeline whose caller has left can raise."""

    def run_together(self, work: Mapping[Query, Windows]) -> list[Outcome]:
        """Queries with the same number of rounds, in one batch. Each is answered as if alone."""
        reviewed = [self._review(windows, query) for query, windows in work.items()]
        windows = Windows.join([outcome.windows for outcome in reviewed])
        if not len(windows):
            return reviewed
        wanted = frozenset().union(*(query.wanted for query in work))
        prediction, outcomes, start = roll_out(self.ensemble, windows, wanted), [], 0
        for query, outcome in zip(work, reviewed, strict=True):
            rows = slice(start, start := start + len(outcome.answered))
            own = _only(prediction, query.wanted).part(rows, query.horizon)
            outcomes.append(_checked(outcome, own))
        return outcomes

    def run_over(
        self, cutter: WindowCutter, origins: Ints, query: Query
    ) -> Iterator[tuple[Ints, Outcome]]:
        """Any number of a table's origins, in order and in batches that fit in memory."""
        steps = self.layout.steps_for(query.horizon)

        def run(part: Ints) -> list[tuple[Ints, Outcome]]:
            return [(part, self.run(cutter.cut(part, steps), query))]

        in_last_round = cutter.rows_up_to(origins) + steps - self.layout.horizon
        lengths, places = np.unique(in_last_round, return_inverse=True)
        costs = np.array([self.ensemble.cost(query.wanted, rows) for rows in lengths.tolist()])
        batches = batches_of(origins, self.layout, costs[places])
        with ThreadPoolExecutor(RUNS_AT_ONCE) as pool:
            for halves in pool.map(lambda batch: run_in_halves(run, batch), batches):
                yield from halves

    def _review(self, windows: Windows, query: Query) -> Outcome:
        layout, usable = self.layout, np.arange(len(windows))
        screened, set_aside = set_aside_wild(layout, windows)
        if not query.review:
            return Outcome(usable, screened, None, {}, {})
        # Most members read the recent rows alone, so those must be sound.
        recent, rows = layout.recent, layout.recent.lookback
        warnings = find_warnings(recent, screened.latest(rows), windows.latest(rows), query.horizon)
        ranges = self._familiar
        far = {} if ranges is None else find_unfamiliar(recent, screened.latest(rows), ranges)
        for row, text in (*far.items(), *set_aside.items()):
            warnings.setdefault(row, []).insert(0, text)
        if faults := find_faults(recent, windows.latest(rows), query.horizon):
            usable = np.delete(usable, list(faults))
        return Outcome(usable, screened[usable] if faults else screened, None, faults, warnings)


def batches_of(origins: Ints, layout: Layout, costs: Ints | int | None = None) -> list[Ints]:
    """`costs` has that of each window, by default a token for each variable."""
    tokens = np.broadcast_to(len(layout.columns) if costs is None else costs, len(origins))
    by_values = len(layout.targets) * layout.horizon / VALUES_A_RUN
    shares = np.maximum(tokens / TOKENS_A_RUN, by_values)  # of a batch
    ends = shares.cumsum()
    numbers = (ends - shares / 2) // (ends[-1] / np.ceil(ends[-1]))  # of about equal size
    return np.split(origins, np.flatnonzero(np.diff(numbers)) + 1)


def _only(prediction: Prediction, wanted: Set[str]) -> Prediction:
    """What another query asked for must not decide whether this one's answer is finite."""
    return replace(
        prediction,
        quantiles=prediction.quantiles if "quantiles" in wanted else None,
        branches=prediction.branches if "branches" in wanted else {},
        members={name: values for name, values in prediction.members.items() if name in wanted},
        gate=prediction.gate if "gate" in wanted else None,
    )


def _checked(outcome: Outcome, prediction: Prediction) -> Outcome:
    if not (finite := prediction.is_finite()).all():
        broken = dict.fromkeys(outcome.answered[~finite].tolist(), NOT_FINITE)
        rows = np.flatnonzero(finite)
        prediction, faults = prediction.part(rows), outcome.faults | broken
        outcome = Outcome(
            outcome.answered[rows], outcome.windows[rows], None, faults, outcome.warnings
        )
    return replace(outcome, prediction=prediction if len(outcome.answered) else None)
