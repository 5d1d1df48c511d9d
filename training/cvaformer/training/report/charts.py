"""The report's charts."""

from functools import cached_property

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.prepare import prepare
from cvaformer.model.predictor import Prediction
from cvaformer.training.backtest import HIGH, LOW
from cvaformer.training.evaluation import Evaluation
from cvaformer.training.report.drawing import (
    COLOURS,
    MOST_PANELS,
    WIDTH,
    add_legend,
    on_clock,
    panels,
    short,
)
from cvaformer.training.split import thin
from cvaformer.training.verdict import TITLES

FORECASTS_SHOWN = 7
MOST_LABELS = 40
SAMPLED_WINDOWS = 32


class Charts:
    def __init__(self, evaluation: Evaluation) -> None:
        self.evaluation = evaluation
        self.predictor = evaluation.forecaster.predictor
        self.layout = self.predictor.layout
        self.cutter = evaluation.source.cutter
        most = min(SAMPLED_WINDOWS, self.predictor.batch_size)
        self.sample = self.cutter.cut(thin(evaluation.source.origins, most))

    @cached_property
    def latest(self) -> tuple[Ints, Prediction]:
        """The last few forecasts of the last series scored, end to end."""
        origins = self.evaluation.source.origins
        series = self.cutter.series_of(origins)
        first = origins[series == series[-1]][0]
        chosen = np.arange(origins[-1], first - 1, -self.layout.horizon)[:FORECASTS_SHOWN][::-1]
        return chosen, self.predictor.predict(self.cutter.cut(chosen), quantiles=True)

    def forecasts(self) -> Figure:
        _, prediction = self.latest
        return self._against_actuals({"model": prediction.forecast}, prediction.quantiles)

    def branches(self) -> Figure:
        return self._against_actuals(self.latest[1].branches, None)

    def error_by_step(self) -> Figure:
        figure, (panel,) = panels(1, height=3)
        steps = np.arange(1, self.layout.horizon + 1)
        for name, errors in self.evaluation.describe()["by_step"].items():
            mae = np.array(errors["mae"], dtype=float)
            panel.plot(steps, mae, ".-", ms=3, color=COLOURS[name], label=TITLES[name])
        panel.set(xlabel="steps ahead", ylabel="MAE, in standard deviations", ylim=(0, None))
        panel.xaxis.set_major_locator(MaxNLocator(integer=True))
        add_legend(figure)
        return figure

    def gate(self) -> Figure:
        gate = self.predictor.predict(self.sample).gate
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
        import torch

        from cvaformer.model.networks.contract import Inputs
        from cvaformer.model.networks.loading import cvaformer_of, load_network

        network = cvaformer_of(load_network(self.evaluation.forecaster.checkpoint))
        inputs = Inputs.from_arrays(prepare(self.layout, self.sample).inputs, "cpu")
        with torch.inference_mode():
            weights = network.attention(inputs).mean(dim=(0, 1)).numpy()
        names = self.layout.variables
        order = [self.layout.position[name] for name in names]
        figure = Figure(figsize=(WIDTH, min(9, 3 + 0.2 * len(names))))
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
        curves = self.evaluation.forecaster.checkpoint.manifest.curves
        stages = list(dict.fromkeys(point.stage for point in curves))
        figure = Figure(figsize=(WIDTH, 3))
        for panel, stage in zip(
            figure.subplots(1, len(stages), squeeze=False)[0], stages, strict=True
        ):
            points = [point for point in curves if point.stage == stage]
            steps = [point.step for point in points]
            training, validation = np.array(
                [(p.training_loss, p.validation_loss) for p in points]
            ).T
            panel.plot(steps, training, ".-", color=COLOURS["last_value"], label="training")
            panel.plot(steps, validation, ".-", color=COLOURS["model"], label="validation")
            panel.set(title=stage, xlabel="step")
        add_legend(figure)
        return figure

    def _against_actuals(self, lines: dict[str, Floats], quantiles: Floats | None) -> Figure:
        origins, _ = self.latest
        table, horizon = self.cutter.table, self.layout.horizon
        rows = np.arange(origins[0] + 1, origins[-1] + horizon + 1)
        times = on_clock(table.times[rows])
        prefix = f"{table.ids[self.cutter.series_of(origins)[0]]}: " if table.ids else ""
        names = self.layout.targets[:MOST_PANELS]
        figure, axes = panels(len(names), height=1.6)
        for panel, name in zip(axes, names, strict=True):
            target = self.layout.position[name]
            actual = self.cutter.values[target, rows]
            panel.plot(times, actual, color=COLOURS["actual"], lw=1, label="actual")
            for kind, values in lines.items():
                label = "forecast" if kind == "model" else kind
                dashes = "--" if kind == "textual" else "-"  # the branches often lie on each other
                line = values[:, target].ravel()
                panel.plot(times, line, dashes, color=COLOURS[kind], label=label)
            if quantiles is not None:
                low, high = (quantiles[:, target, :, level].ravel() for level in (LOW, HIGH))
                panel.fill_between(times, low, high, alpha=0.2, lw=0, label="80% interval")
            for start in times[::horizon]:
                panel.axvline(start, color=COLOURS["last_value"], lw=0.6, ls=":")
            panel.xaxis.grid(False)
            panel.set_title(short(prefix + name))
        add_legend(figure)
        return figure
