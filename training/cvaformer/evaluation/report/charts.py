"""The report's charts."""

from collections.abc import Callable
from functools import cached_property
from itertools import product
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.evaluation.evaluate import Evaluation
from cvaformer.evaluation.origins import thin
from cvaformer.evaluation.report.drawing import (
    COLOURS,
    MOST_PANELS,
    WIDTH,
    add_legend,
    on_clock,
    panels,
    short,
)
from cvaformer.evaluation.verdict import TITLES
from cvaformer.model.members.neural import stored_attention
from cvaformer.model.pipeline import NOT_FINITE, Query
from cvaformer.model.prediction import Prediction
from cvaformer.model.quantiles import HIGH, LOW

FORECASTS_SHOWN = 7
MOST_LABELS = 40
SAMPLED_TOKENS = 256
ERROR_HEADROOM = 3  # times the model's worst step; a baseline far above would flatten the others


class _Latest(NamedTuple):
    """The last few forecasts of one series, end to end."""

    series: int
    origins: Ints
    prediction: Prediction


class Charts:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.layout = evaluation.forecaster.layout
        self.targets = self.layout.targets[:MOST_PANELS]
        self.cutter = evaluation.source.cutter
        self.sample = self._predict(
            thin(evaluation.source.origins, max(1, SAMPLED_TOKENS // len(self.layout.columns)))
        )
        self.attention_map = stored_attention(evaluation.forecaster.checkpoint)
        self.curves = evaluation.forecaster.checkpoint.manifest.curves

    @cached_property
    def latest(self) -> list[_Latest]:
        """For as many ids as there is room for, spread over those that were scored."""
        origins = self.evaluation.source.origins
        series = self.cutter.series_of(origins)
        found = []
        for each in thin(np.unique(series), MOST_PANELS // len(self.targets)).tolist():
            first, last = origins[series == each][[0, -1]]
            chosen = np.arange(last, first - 1, -self.layout.horizon)[:FORECASTS_SHOWN][::-1]
            found.append(_Latest(each, chosen, self._predict(chosen)))
        return found

    def forecasts(self) -> Figure:
        return self._against_actuals(_draw_forecast)

    def branches(self) -> Figure:
        return self._against_actuals(_draw_branches)

    def error_by_step(self) -> Figure:
        figure, (panel,) = panels(1, height=3)
        steps = np.arange(1, self.layout.horizon + 1)
        by_step = self.evaluation.describe()["by_step"]
        errors = {name: np.array(each["mae"], dtype=float) for name, each in by_step.items()}
        for name, mae in errors.items():
            panel.plot(steps, mae, ".-", ms=3, color=COLOURS[name], label=TITLES[name])
        top = min(panel.get_ylim()[1], ERROR_HEADROOM * np.nanmax(errors["model"])) or None
        panel.set(xlabel="steps ahead", ylabel="MAE, in standard deviations", ylim=(0, top))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        add_legend(figure)
        return figure

    def gate(self) -> Figure:
        gate = self.sample.gate
        assert gate is not None
        names = self.layout.targets[:MOST_LABELS]
        means = gate.mean(axis=(0, 2))[[self.layout.position[name] for name in names]]
        figure, (panel,) = panels(1, height=0.3 * len(names) + 0.3)
        bars = panel.barh(range(len(names)), means, color=COLOURS["textual"])
        panel.bar_label(bars, fmt="%.2f", padding=3)
        panel.set_yticks(range(len(names)), [short(name, 30) for name in names])
        panel.set(xlim=(0, 1), xlabel="mean gate")
        panel.yaxis.grid(False)
        panel.invert_yaxis()
        return figure

    def attention(self) -> Figure:
        weights = self.attention_map
        assert weights is not None
        names = self.layout.variables
        order = [self.layout.position[name] for name in names]
        figure = Figure(figsize=(WIDTH, min(9, 3 + 0.2 * len(names))), layout="compressed")
        panel = figure.subplots()
        figure.colorbar(panel.imshow(weights[np.ix_(order, order)], cmap="Blues", vmin=0))
        if len(names) <= MOST_LABELS:
            labels = [short(name, 24) for name in names]
            panel.set_xticks(range(len(names)), labels, rotation=45, ha="right")
            panel.set_yticks(range(len(names)), labels)
        panel.set(xlabel="reads this variable", ylabel="this variable")
        panel.grid(False)
        return figure

    def training_curves(self) -> Figure:
        curves = self.curves
        stages = list(dict.fromkeys(point.stage for point in curves))
        figure = Figure(figsize=(WIDTH, 4))
        columns = figure.subplots(2, len(stages), squeeze=False, sharex="col").T
        for (upper, lower), stage in zip(columns, stages, strict=True):
            steps, training, validation = np.array(
                [(p.step, p.training_loss, p.validation_loss) for p in curves if p.stage == stage]
            ).T
            upper.plot(steps, training, ".-", color=COLOURS["last_value"])
            lower.plot(steps, validation, ".-", color=COLOURS["model"])
            upper.set(title=stage, ylabel="training loss")
            lower.set(xlabel="step", ylabel="validation loss")
        return figure

    def _predict(self, origins: Ints) -> Prediction:
        outputs = frozenset({"quantiles", "branches", "gate"})
        query = Query(self.layout.horizon, outputs=outputs, review=False)
        outcome = self.evaluation.forecaster.pipeline.run(self.cutter.cut(origins), query)
        if outcome.faults or not outcome.prediction:
            raise InputError(NOT_FINITE)
        return outcome.prediction

    def _against_actuals(self, draw: Callable[[Axes, pd.Index, Prediction, int], None]) -> Figure:
        table, horizon = self.cutter.table, self.layout.horizon
        shown = list(product(self.latest, self.targets))
        figure, axes = panels(len(shown), height=1.6)
        for panel, ((series, origins, prediction), name) in zip(axes, shown, strict=True):
            target, stop = self.layout.position[name], origins[-1] + horizon + 1
            # Where there are few forecasts, the rows before them fill the panel.
            rows = slice(max(table.bounds[series], stop - FORECASTS_SHOWN * horizon), stop)
            times, actual = on_clock(table.times[rows]), self.cutter.values[target, rows]
            panel.plot(times, actual, color=COLOURS["actual"], lw=1, label="actual")
            ahead = times[-len(origins) * horizon :]
            draw(panel, ahead, prediction, target)
            for start in ahead[::horizon]:
                panel.axvline(start, color=COLOURS["last_value"], lw=0.6, ls=":")
            panel.xaxis.grid(False)
            panel.set_title(short(f"{table.ids[series]}: {name}" if table.ids else name))
        add_legend(figure)
        return figure


def _draw_forecast(panel: Axes, times: pd.Index, prediction: Prediction, target: int) -> None:
    assert prediction.quantiles is not None
    line = prediction.forecast[:, target].ravel()
    panel.plot(times, line, color=COLOURS["model"], label="forecast")
    low, high = (prediction.quantiles[:, target, :, level].ravel() for level in (LOW, HIGH))
    panel.fill_between(times, low, high, alpha=0.2, lw=0, label="80% interval")


def _draw_branches(panel: Axes, times: pd.Index, prediction: Prediction, target: int) -> None:
    for name, values in prediction.branches.items():
        dashes = "--" if name == "textual" else "-"  # the branches often lie on each other
        panel.plot(times, values[:, target].ravel(), dashes, color=COLOURS[name], label=name)
