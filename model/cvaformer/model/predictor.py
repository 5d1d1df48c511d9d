"""Windows in, forecasts out, both in the user's units. Every interface comes through here."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.layout import Layout
from cvaformer.data.naive import seasonal_naive
from cvaformer.data.prepare import prepare
from cvaformer.data.windows import Windows
from cvaformer.model.engines.engine import Engine
from cvaformer.model.engines.halving import run_in_halves
from cvaformer.model.quantiles import Calibration

BRANCHES = ("temporal", "textual")
WINDOW_AXIS, STEP_AXIS = 0, 2
TOKENS_A_RUN = 1024  # enough to keep the cores busy; more only takes memory
VALUES_A_RUN = 200_000  # the step heads take 2 kB for each value forecast
NOT_FINITE = (
    "The forecast is not finite. Rescale the history's most extreme values. If it has none, "
    "the engine is at fault."
)


def windows_a_run(layout: Layout) -> int:
    by_values = VALUES_A_RUN // (len(layout.targets) * layout.horizon)
    return max(1, min(TOKENS_A_RUN // len(layout.columns), by_values))


@dataclass(frozen=True)
class Prediction:
    """Variables are in `Layout.columns` order, and the steps are all those of the windows."""

    forecast: Floats  # (window, target, step)
    quantiles: Floats | None  # (window, target, step, LEVELS)
    branches: dict[str, Floats]  # each (window, target, step); empty if the network has none
    gate: Floats | None  # (window, target, width)
    priors: Floats  # (window, variable, PRIORS)


@dataclass(frozen=True)
class Predictor:
    layout: Layout
    calibration: Calibration
    engine: Engine

    @property
    def batch_size(self) -> int:
        """How many windows to give `predict` at a time."""
        return windows_a_run(self.layout)

    def predict(self, windows: Windows, *, quantiles: bool = False) -> Prediction:
        """Forecast windows that passed `find_faults`, rolling forward as far as their steps go."""
        rounds = [self._predict_round(windows, quantiles)]
        rolled = windows
        while rolled.future.shape[-1] > self.layout.horizon:
            rolled = self._roll(rolled, rounds[-1].forecast)
            rounds.append(self._predict_round(rolled, quantiles))
        prediction = _joined(rounds, STEP_AXIS)
        self._fall_back(windows, prediction)
        return prediction

    def predict_in_halves(self, windows: Windows, *, quantiles: bool = False) -> Prediction:
        """`predict`, in smaller runs if the windows do not fit in memory together."""
        parts = run_in_halves(lambda part: [self.predict(part, quantiles=quantiles)], windows)
        return _joined(parts, WINDOW_AXIS)

    def _predict_round(self, windows: Windows, quantiles: bool) -> Prediction:
        prepared = prepare(self.layout, windows)
        outputs = self.engine.run(prepared.inputs)
        floored = self._floored(windows) if self.layout.non_negative else None

        def restore(normalised: Floats) -> Floats:
            values = prepared.restore(normalised)
            if floored is not None:
                values[floored] = np.maximum(values[floored], 0)
            return values

        return Prediction(
            forecast=restore(outputs["forecast"]),
            quantiles=restore(self.calibration.apply(outputs)) if quantiles else None,
            branches={name: restore(outputs[name]) for name in BRANCHES if name in outputs},
            gate=outputs.get("gate"),
            priors=prepared.priors,
        )

    def _floored(self, windows: Windows) -> Bools:
        """(window, target): a floor of zero holds only while the history respects it."""
        past = windows.past[:, : len(self.layout.targets)]
        floored: Bools = self.layout.floored & ~(past < 0).any(axis=-1)
        return floored

    def _roll(self, windows: Windows, forecast: Floats) -> Windows:
        """Take the forecast for history. Variables that are neither targets nor known get a gap."""
        layout, steps = self.layout, self.layout.horizon
        newest = np.full((*windows.past.shape[:2], steps), np.nan)
        newest[:, : len(layout.targets)] = forecast
        newest[:, len(layout.columns) - len(layout.known) :] = windows.future[..., :steps]
        past = np.concatenate([windows.past, newest], axis=-1)[..., -layout.lookback :]
        return Windows(past, windows.future[..., steps:], windows.clock[:, steps:])

    def _fall_back(self, windows: Windows, prediction: Prediction) -> None:
        """Where a target has too few values for the network, centre on seasonal naive."""
        past = windows.past[:, : len(self.layout.targets)]
        short = (~np.isnan(past)).sum(axis=-1) < self.layout.min_history
        if not short.any():
            return
        naive = seasonal_naive(past[short], self.layout.season, prediction.forecast.shape[-1])
        if prediction.quantiles is not None:
            moved = prediction.quantiles[short] + (naive - prediction.forecast[short])[..., None]
            floored = self._floored(windows)[short]
            moved[floored] = np.maximum(moved[floored], 0)
            prediction.quantiles[short] = moved
        prediction.forecast[short] = naive


def _joined(parts: Sequence[Prediction], axis: int) -> Prediction:
    """Along the steps, the gate and the priors are those of the first round."""
    if len(parts) == 1:
        return parts[0]

    def join(arrays: list[Any]) -> Any:
        return None if arrays[0] is None else np.concatenate(arrays, axis)

    stepless = parts if axis == WINDOW_AXIS else parts[:1]
    return Prediction(
        forecast=join([part.forecast for part in parts]),
        quantiles=join([part.quantiles for part in parts]),
        branches={key: join([part.branches[key] for part in parts]) for key in parts[0].branches},
        gate=join([part.gate for part in stepless]),
        priors=join([part.priors for part in stepless]),
    )
