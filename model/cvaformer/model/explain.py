"""What each variable adds to a forecast: Shapley values over what-ifs with its usual values."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import NamedTuple

import numpy as np

from cvaformer.data.arrays import Bools, Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.gaps import mean_of_known
from cvaformer.data.layout import Layout
from cvaformer.data.windows import Windows
from cvaformer.model.pipeline import NOT_FINITE, Pipeline, Query, batches_of

TOKENS = 8_192  # that the what-ifs of one series may cost before they are sampled
MOST_TOKENS = 65_536  # that the fewest may cost
MOST_WHAT_IFS = 512
BASE, HOLIDAY = "base", "holiday"
RESTING, FEW_VALUES = 0.5, 20  # a flag or a price that has one value so often is usually that


class Explanation(NamedTuple):
    """Of the windows without a fault."""

    forecast: Floats  # (window, target, step)
    contributions: Floats  # (window, target, step, base then sources); 0 for the target itself
    faults: dict[int, str]
    warnings: dict[int, list[str]]


class Explainer:
    def __init__(self, pipeline: Pipeline, horizon: int, targets: Sequence[str]) -> None:
        layout = self.layout = pipeline.layout
        self.pipeline, self.horizon, self.targets = pipeline, horizon, targets
        own = layout.given.variables
        # By source, its columns.
        self.sources = {name: [layout.position[name]] for name in own}
        if layout.holidays:
            name = f"public {HOLIDAY}" if HOLIDAY in map(str.lower, own) else HOLIDAY
            self.sources[name] = [layout.position[each] for each in layout.holidays.variables]
        self.titles = [BASE, *(f"{n} (variable)" if n == BASE else n for n in self.sources)]
        self._players = [[*self.sources].index(name) for name in targets]
        rounds = layout.steps_for(horizon) // layout.horizon
        self._window_cost = pipeline.ensemble.cost(set())
        self.kept = _coalitions(len(self.sources), self._players, self._window_cost * rounds)
        self._solvers = [_solver(self.kept, player) for player in self._players]

    @property
    def windows_at_once(self) -> int:
        return max(1, 4 * TOKENS // (len(self.kept) * self._window_cost))

    def explain(self, windows: Windows) -> Explanation:
        outcome = self.pipeline.run(windows, Query(self.horizon))
        columns = [self.layout.position[name] for name in self.targets]
        values = np.empty((len(outcome.answered), len(self.kept), len(columns), self.horizon))
        if outcome.prediction:
            values[:, 0] = outcome.prediction.forecast[:, columns]
            usual = _usual(self.layout, outcome.windows)
            pairs = np.flatnonzero(np.arange(values[:, :, 0, 0].size) % len(self.kept))
            for batch in batches_of(pairs, self.layout, self._window_cost) if len(pairs) else ():
                rows, what_ifs = np.divmod(batch, len(self.kept))
                forecasts = self._forecast(outcome.windows[rows], usual[rows], what_ifs)
                values[rows, what_ifs] = forecasts[:, columns]
        parts = [values[:, :, at].mT @ solver.T for at, solver in enumerate(self._solvers)]
        return Explanation(values[:, 0], np.stack(parts, 1), outcome.faults, outcome.warnings)

    def _forecast(self, windows: Windows, usual: Windows, what_ifs: Ints) -> Floats:
        kept = np.ones((len(windows), len(self.layout.columns), 1), bool)
        for source, columns in enumerate(self.sources.values()):
            kept[:, columns] = self.kept[what_ifs, source, None, None]
        changed = replace(
            windows,
            past=np.where(kept, windows.past, usual.past),
            future=np.where(kept[:, self.layout.known_part], windows.future, usual.future),
        )
        outcome = self.pipeline.run(changed, Query(self.horizon, review=False))
        if outcome.faults or not outcome.prediction:
            raise InputError(NOT_FINITE)
        return outcome.prediction.forecast


def _usual(layout: Layout, windows: Windows) -> Windows:
    """Each variable at its mean for that point of the season, or at the value that it rests at.

    A known variable keeps its past, from which the members learn what it does.
    """
    past, steps = windows.past, windows.future.shape[-1]
    season = layout.season if layout.seasons else min(layout.grid.seasons, default=1)
    recent = past[..., -layout.recent.lookback :]
    length = recent.shape[-1]
    season = season if 2 * season <= length else 1
    # How far a history was padded must not matter.
    whole = np.pad(recent, [(0, 0), (0, 0), (-length % season, 0)], constant_values=np.nan)
    profile = mean_of_known(whole.reshape(*past.shape[:2], -1, season).mT, np.nan)[..., 0]
    short = length - np.isnan(recent).argmin(axis=-1, keepdims=True) < 2 * season
    profile = np.where(np.isnan(profile) | short, mean_of_known(recent), profile)
    ordered, seen = np.sort(recent), (~np.isnan(recent)).sum(axis=-1, keepdims=True)
    middle = np.take_along_axis(ordered, seen // 2 % ordered.shape[-1], axis=-1)
    rests = (recent == middle).sum(axis=-1, keepdims=True) > RESTING * seen
    # Sunshine rests too, at night, but otherwise it takes many values.
    rests &= (np.diff(ordered) > 0).sum(axis=-1, keepdims=True) < FEW_VALUES
    usual = np.where(rests, middle, profile)[..., np.arange(-past.shape[-1], steps) % season]
    if layout.holidays:
        usual[:, [layout.position[name] for name in layout.holidays.variables]] = 0
    before = np.where(np.isnan(past), np.nan, usual[..., :-steps])
    before[:, layout.known_part] = past[:, layout.known_part]
    return replace(windows, past=before, future=usual[:, layout.known_part, -steps:])


def _coalitions(sources: int, players: Sequence[int], cost: int) -> Bools:
    """(what-if, source): which keep their values. The first is the forecast itself."""
    # Each target alone, and each source left out, say the most. Of one or two, some are alike.
    fewest = (
        sources + len(players) + (len(players) > 1) if sources > 2 else sources + len(players) - 1
    )
    if fewest * cost > MOST_TOKENS:
        raise InputError(
            f"Explaining {len(players):,} targets by {sources:,} variables would cost "
            f"{fewest * cost:,} tokens, and the limit is {MOST_TOKENS:,}. Name fewer --targets, "
            "or use a model with fewer variables."
        )
    most, every = min(TOKENS // cost, MOST_WHAT_IFS), np.eye(sources, dtype=bool)
    found = [np.ones(sources, bool), *every[list(players)], *~every]
    if 2 ** (sources - (len(players) == 1)) <= max(most, min(2 * len(found), MOST_TOKENS // cost)):
        found += map(np.array, product((True, False), repeat=sources))
    else:
        random, sizes = np.random.default_rng(0), np.arange(1, sources)
        chances = 1 / (sizes * (sources - sizes))
        while len(found) + 2 <= most:
            kept = random.permutation(sources) < random.choice(sizes, p=chances / chances.sum())
            pair = np.array([kept, ~kept])
            pair[:, players[0]] |= len(players) == 1
            found += [*pair]
    return np.array([*dict.fromkeys(tuple(each) for each in found if each[list(players)].any())])


def _solver(kept: Bools, player: int) -> Floats:
    """(base then sources, what-if): from the forecasts of one target to its contributions.

    Least squares under the Shapley kernel, which gives the exact values from all coalitions.
    """
    others, rows = np.delete(kept, player, axis=1).astype(float), np.flatnonzero(kept[:, player])
    count, sizes, forecasts = others.shape[1], others[rows].sum(axis=1), np.eye(len(kept))
    base = forecasts[rows[sizes == 0][0]]
    even = (forecasts[0] - base) / max(count, 1)
    shares = np.tile(even, (count, 1))
    if len(rows := rows[(sizes > 0) & (sizes < count)]):
        sizes = others[rows].sum(axis=1, keepdims=True)
        alike = (sizes == sizes.T).sum(axis=1, keepdims=True)
        roots = np.sqrt(1 / (sizes * (count - sizes) * alike))
        design, rest = others[rows] - sizes / count, forecasts[rows] - base - sizes * even
        shares += np.linalg.pinv(roots * design, rtol=1e-9) @ (roots * rest)
    return np.insert(np.vstack([base, shares]), 1 + player, 0, axis=0)
