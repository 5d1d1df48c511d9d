"""Backtesting a checkpoint on a table, on rows that it has not seen if there are any."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.errors import InputError
from cvaformer.data.table import Table
from cvaformer.data.windows import WindowCutter
from cvaformer.data.wording import counted, figure, quoted, written
from cvaformer.evaluation.backtest import Backtest, backtest
from cvaformer.evaluation.cleaning import without_wild_values
from cvaformer.evaluation.error_scales import error_scales
from cvaformer.evaluation.origins import WindowSet, origins_between, series_ends
from cvaformer.evaluation.planning import Outcomes, as_json
from cvaformer.evaluation.unseen import unseen_rows
from cvaformer.evaluation.verdict import TITLES, describe_scores, known_future_note, verdict
from cvaformer.model.forecaster import Forecaster

MOST_TOKENS = 30_000  # windows times their cost; beyond it, origins are spread over the range
MOST_LINES = 30
MOST_WORST = 5
SEEN_SHARE = 0.2  # of each series, scored when the model has seen it all


@dataclass(frozen=True)
class Evaluation:
    forecaster: Forecaster
    source: WindowSet
    backtest: Backtest
    seen: bool  # whether the model trained on the rows that were scored

    @cached_property
    def outcomes(self) -> Outcomes:
        assert self.backtest.kept is not None
        return Outcomes(self.source.cutter, self.source.origins, self.backtest.kept)

    @property
    def headline(self) -> str:
        """What a planner asks first."""
        scores = self.outcomes.overall()
        wape, bias = scores["wape"], scores["bias_percent"]
        if wape is None or bias is None:
            return "Every actual value is 0, so there is no WAPE or bias."
        return (
            f"{'On rows that it trained on, forecasts' if self.seen else 'Forecasts'} were off by "
            f"{wape:.1%} of the actual values (WAPE), and {abs(bias):.1f}% too "
            f"{'high' if bias > 0 else 'low'} in total (bias)."
        )

    @property
    def other_scores(self) -> str:
        mase, pinball = map(self.outcomes.overall().get, ("mase", "pinball"))
        scaled = "" if mase is None else f"MASE is {mase:.2f}. "
        return f"{scaled}The pinball loss is {figure(pinball or 0)}, in table units."

    def worst(self) -> dict[str, pd.DataFrame]:
        """The ids and the periods with the most of the error, in words and figures for a person."""
        found = {
            "ids": self.outcomes.by_id(),
            "periods": self.outcomes.by_time().rename(index=written),
        }
        styles = {"share": "{:.1%}", "wape": "{:.1%}", "bias_percent": "{:+.1f}%", "mase": "{:.2f}"}
        titles = {
            "share": "share of the error",
            "wape": "WAPE",
            "bias_percent": "bias",
            "mase": "MASE",
        }
        tables: dict[str, pd.DataFrame] = {}
        for kind, scores in found.items():
            rows = scores[scores["share"] > 0].sort_values("share", ascending=False)[:MOST_WORST]
            cells = {
                titles[n]: rows[n].map(s.format, "ignore").fillna("") for n, s in styles.items()
            }
            tables |= {kind: pd.DataFrame(cells)} if len(rows) > 1 else {}
        return tables

    @property
    def verdict(self) -> str:
        manifest = self.forecaster.checkpoint.manifest
        if not self.seen:
            return f"On rows that it has not trained on: {verdict(self.backtest.scores())}"
        if manifest.scores:
            return f"On the rows held out during training: {verdict(manifest.scores)}"
        return "No verdict: there are no rows that the model has not trained on."

    @property
    def notes(self) -> list[str]:
        manifest = self.forecaster.checkpoint.manifest
        notes = list(self.source.cutter.table.notes)
        if manifest.layout.any_length:
            notes.append("Training had too few rows to learn from, so the ridge repeats the mean.")
        elif self.seen:
            notes.append(
                f"The model trained on the period scored here "
                f"(through {written(manifest.fitted_through)}), "
                "and so did the ridge regression, so these errors flatter them. For a fair test, "
                f"add at least {manifest.layout.horizon} newer rows, or train with --until."
            )
        if known := manifest.layout.given.known:
            notes.append(known_future_note(known))
        return notes

    def summarise(self) -> str:
        """For the terminal."""
        result, held_out = self.describe(), self.forecaster.checkpoint.manifest.scores
        lines = [self.headline, self.other_scores, "", self.verdict]
        if self.seen and held_out:
            lines.append(describe_scores(held_out))
        lines += ["", *self.notes, describe_scores(self.backtest.scores()), ""]
        variables = list(result["by_variable"].items())[:MOST_LINES]
        by_variable = {
            name: {**{TITLES[n]: s["mae"] for n, s in each.items()}, "bias": each["model"]["bias"]}
            for name, each in variables
        }
        by_step = pd.DataFrame({TITLES[name]: s["mae"] for name, s in result["by_step"].items()})
        by_step.index += 1
        steps = np.unique(np.linspace(0, len(by_step) - 1, 6).round().astype(int))
        style = figure
        lines += [
            f"MAE and the model's bias for {counted(len(variables), 'variable')}, in table units:",
            pd.DataFrame.from_dict(by_variable, orient="index").to_string(float_format=style),
            "\nMAE by step, in standard deviations:",
            by_step.iloc[steps].to_string(float_format="{:.4f}".format),
        ]
        for kind, rows in self.worst().items():
            lines += [
                f"\nThe worst {kind}:",
                rows.rename(index=quoted if kind == "ids" else str).to_string(),
            ]
        return "\n".join(lines)

    def describe(self) -> dict[str, Any]:
        """Overall and by step in standard deviations; by variable in each one's own units."""
        result, checkpoint = self.backtest, self.forecaster.checkpoint
        layout, held_out = checkpoint.manifest.layout, checkpoint.manifest.scores
        by_variable = {
            name: _means(sums.sum(2), result.counts.sum(1))
            for name, sums in result.sums_in_units.items()
        }
        planned = as_json(self.outcomes.by_variable())
        by_step = {n: _means(sums.sum(1), result.counts.sum(0)) for n, sums in result.sums.items()}
        return {
            "model": checkpoint.name,
            "version": checkpoint.version,
            "verdict": self.verdict,
            "trained_on_these_rows": self.seen,
            "notes": self.notes,
            **result.scores().model_dump(),
            **self.outcomes.overall(),
            "by_id": as_json(self.outcomes.by_id()),
            "by_variable": {
                target: {
                    name: {kind: each[layout.position[target]] for kind, each in means.items()}
                    | (planned.get(target, {}) if name == "model" else {})
                    for name, means in by_variable.items()
                }
                for target in layout.targets
            },
            "by_step": by_step,
            "held_out": held_out.model_dump() if held_out else None,
        }


def evaluate(forecaster: Forecaster, table: Table) -> Evaluation:
    layout, checkpoint = forecaster.layout, forecaster.checkpoint
    # Forecasts are made from the rows as they came, and scored against those that can be real.
    cutter, actuals = (WindowCutter(t, layout) for t in (table, without_wild_values(table, layout)))
    starts, ends = table.bounds[:-1], series_ends(table, layout.targets)
    latest = ends - np.maximum(layout.horizon, ((ends - starts) * SEEN_SHARE).astype(np.int64))
    # A full look-back where the table allows, since that is how the model will be used.
    history = layout.min_history
    if np.median(ends - starts) >= layout.recent.lookback + 2 * layout.horizon:
        history = layout.recent.lookback
    used = np.add.reduceat(~unseen_rows(table, checkpoint.manifest), starts, dtype=np.int64)
    scales = error_scales(actuals, ends)
    if not layout.many_series and len(starts) == 1:
        trained = np.array([layout.scaling[name][1] for name in layout.columns[: scales.shape[1]]])
        scales = np.where(trained > 0, trained, scales)
    for seen, first in ((False, starts + used), (True, latest)):
        origins = origins_between(actuals, first, ends, history)
        if not len(origins):
            continue
        tokens = MOST_TOKENS * len(layout.columns) // forecaster.ensemble.cost(set())
        spread = WindowSet(actuals, origins, scales).thinned(tokens).origins
        owners = actuals.series_of(origins)
        # Every id gets a score, if only from its latest window.
        latest_own = origins[
            (np.diff(owners, append=-1) != 0) & ~np.isin(owners, actuals.series_of(spread))
        ]
        source = WindowSet(actuals, np.union1d(spread, latest_own), scales)
        result = backtest(forecaster.pipeline, source, cutter, keep=True)
        return Evaluation(forecaster, source, result, seen)
    raise InputError(
        f"A backtest of this model needs at least {history + layout.horizon} rows of a series, "
        f"and the longest has {(ends - starts).max()}. Add rows."
    )


def _means(sums: Floats, counts: Ints) -> dict[str, list[float | None]]:
    """None where nothing could be scored."""
    return {
        kind: [float(total / n) if n else None for total, n in zip(row, counts, strict=True)]
        for kind, row in zip(("mse", "mae", "bias"), sums, strict=True)
    }
