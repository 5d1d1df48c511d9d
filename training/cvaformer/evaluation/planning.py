"""A backtest in the user's own units: the scores that planners use, and every forecast."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.forecasts import named_rows
from cvaformer.data.windows import WindowCutter

DECILES = tuple(level / 10 for level in range(1, 10))
KEPT = ("actual", "forecast", "q0.1", "q0.5", "q0.9", "pinball")
SCORES = ("wape", "bias_percent", "mase", "pinball")
FEWEST_CHANGES = 12  # that MASE's scale comes from, even if some of them are scored


def kept_of(truth: Floats, forecast: Floats, deciles: Floats) -> Floats:
    """(window, target, step, KEPT)"""
    under = truth[..., None] - deciles
    pinball = (under * (np.array(DECILES) - (under < 0))).mean(axis=-1)
    return np.stack([truth, forecast, *np.moveaxis(deciles[..., ::4], -1, 0), pinball], axis=-1)


@dataclass(frozen=True)
class Outcomes:
    cutter: WindowCutter
    origins: Ints
    values: Floats  # (window, target, step, KEPT), with an actual of NaN where none was scored

    def frame(self) -> pd.DataFrame:
        """`[id,] origin, timestamp, step, variable, actual, forecast, q0.1, q0.5, q0.9`"""
        table, (window, target, step) = (
            self.cutter.table,
            np.indices(self.values.shape[:3]).reshape(3, -1),
        )
        origins = self.origins[window]
        cells = self.cutter.series_of(origins), table.times[origins + step + 1]
        frame = named_rows(table, *cells, self.cutter.layout.columns, target)
        frame.insert(frame.shape[1] - 1, "step", step + 1)
        frame.insert(frame.shape[1] - 3, "origin", table.times[origins])
        frame[[*KEPT[:-1]]] = self.values.reshape(len(frame), -1)[:, :-1]
        return frame

    def overall(self) -> dict[str, float | None]:
        return as_json(self.scores(np.zeros((1, 1, 1), np.int64)))[0]

    def by_variable(self) -> pd.DataFrame:
        found = self.scores(np.arange(self.values.shape[1])[:, None])
        return found.rename(index=dict(enumerate(self.cutter.layout.columns)))

    def by_id(self) -> pd.DataFrame:
        found = self.scores(self.cutter.series_of(self.origins)[:, None, None])
        ids = self.cutter.table.ids
        return found.rename(index=dict(enumerate(ids))) if ids else found[:0]

    def by_time(self) -> pd.DataFrame:
        rows = self.origins[:, None] + 1 + np.arange(self.values.shape[2])
        codes, times = self.cutter.table.times[rows.ravel()].factorize()
        found = self.scores(codes.reshape(len(rows), 1, -1))
        return found.set_axis(pd.Index(times).take(found.index.to_numpy()))

    def scores(self, groups: Ints) -> pd.DataFrame:
        """By group, SCORES and its `share` of all the error. `groups` broadcasts to the cells.

        Units differ between variables, so each is scored alone and the scores are averaged.
        """
        targets, scored = self.values.shape[1], ~np.isnan(self.values[..., 0])
        keys = np.broadcast_to(groups * targets + np.arange(targets)[:, None], scored.shape)[scored]
        actual, forecast, *_, pinball = self.values[scored].T
        errors, size = forecast - actual, (groups.max() + 1) * targets
        scales = np.broadcast_to(self._naive_errors[..., None], scored.shape)[scored]
        scaled = np.abs(errors) / np.where(scales > 0, scales, np.inf)
        cells = (
            np.ones(len(keys)),
            np.abs(actual),
            np.abs(errors),
            errors,
            scaled,
            scales > 0,
            pinball,
        )
        count, volume, absolute, signed, relative, comparable, loss = (
            pd.DataFrame(np.bincount(keys, each, size).reshape(-1, targets)) for each in cells
        )
        volume = volume.where(volume > 0)
        found = [absolute / volume, 100 * signed / volume, relative / comparable, loss / count]
        found.append((absolute / absolute.sum()).where(count > 0))
        means = {
            name: each.mean(axis=1) for name, each in zip((*SCORES, "share"), found, strict=True)
        }
        return pd.DataFrame(means)[count.sum(axis=1) > 0]

    @cached_property
    def _naive_errors(self) -> Floats:
        """(window, target): seasonal naive's MAE on its series, before the rows scored."""
        cutter, series = self.cutter, self.cutter.series_of(self.origins)
        starts, season = cutter.table.bounds[:-1], cutter.layout.season
        values = pd.DataFrame(cutter.values[: self.values.shape[1]].T)
        owners = np.arange(len(starts)).repeat(np.diff(cutter.table.bounds))
        stops = np.full(len(starts), len(values))
        np.minimum.at(stops, series, self.origins)
        changes = values.groupby(owners).diff(season).abs()
        early = (
            np.arange(len(values))
            <= np.maximum(stops, starts + season + FEWEST_CHANGES - 1)[owners]
        )
        return changes[early].groupby(owners[early]).mean().reindex(series).to_numpy()


def as_json(scores: pd.DataFrame) -> dict[object, dict[str, float | None]]:
    """None where there was nothing to divide by."""
    rows = zip(scores.index, scores[[*SCORES]].to_numpy().tolist(), strict=True)
    return {
        key: {name: None if np.isnan(x) else x for name, x in zip(SCORES, row, strict=True)}
        for key, row in rows
    }
