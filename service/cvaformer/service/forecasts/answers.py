"""Answering a batch of questions to one model, by the same steps as `Forecaster`."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cvaformer.api.errors import NotFiniteError
from cvaformer.data.arrays import Bools, Floats
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Layout
from cvaformer.data.prepare import PRIORS
from cvaformer.data.review import find_faults, find_warnings
from cvaformer.data.windows import Windows
from cvaformer.model.forecaster import Forecaster
from cvaformer.model.predictor import NOT_FINITE, Prediction
from cvaformer.model.quantiles import at_levels
from cvaformer.service.forecasts.question import Question

Answer = dict[str, Any]  # `schemas.Forecast`, with arrays in place of lists
Observer = Callable[[Sequence[Question], Windows, Prediction], None]


def answer_all(
    forecaster: Forecaster, questions: Sequence[Question], observe: Observer | None = None
) -> list[Answer | Exception]:
    """The questions have the same number of steps. One that cannot be answered fails alone."""
    layout = forecaster.layout
    windows = Windows.join([question.window for question in questions])
    faults, warnings = _review(layout, windows, questions)
    results: dict[int, Answer | Exception] = {row: InputError(text) for row, text in faults.items()}
    if rows := [row for row in range(len(questions)) if row not in faults]:
        usable = [questions[row] for row in rows]
        windows = windows[np.array(rows)] if faults else windows
        quantiles = any(each.levels or (observe and each.scorable) for each in usable)
        prediction = forecaster.predictor.predict(windows, quantiles=quantiles)
        answers, finite = _lay_out(forecaster, usable, prediction), _finite(prediction)
        for row, answer, is_finite in zip(rows, answers, finite.tolist(), strict=True):
            answer["warnings"] = questions[row].warnings + warnings.get(row, [])
            results[row] = answer if is_finite else NotFiniteError(NOT_FINITE)
        if observe:
            observe(usable, windows, prediction)
    return [results[row] for row in range(len(questions))]


def _review(
    layout: Layout, windows: Windows, questions: Sequence[Question]
) -> tuple[dict[int, str], dict[int, list[str]]]:
    faults: dict[int, str] = {}
    warnings: dict[int, list[str]] = {}
    for horizon, rows in _rows_by([question.horizon for question in questions]).items():
        part = windows if len(rows) == len(windows) else windows[np.array(rows)]
        faults |= {rows[at]: text for at, text in find_faults(layout, part, horizon).items()}
        warnings |= {rows[at]: texts for at, texts in find_warnings(layout, part, horizon).items()}
    return faults, warnings


def _lay_out(
    forecaster: Forecaster, questions: Sequence[Question], prediction: Prediction
) -> list[Answer]:
    layout, checkpoint = forecaster.layout, forecaster.checkpoint
    targets = [(name, layout.position[name]) for name in layout.targets]

    def by_target(values: Floats, steps: int | None = None) -> dict[str, Floats]:
        whole = np.ascontiguousarray(values)  # orjson writes only contiguous arrays
        return {name: whole[column, :steps] for name, column in targets}

    quantiles = _quantiles(questions, prediction)
    gates = None if prediction.gate is None else prediction.gate.mean(axis=-1).tolist()
    answers = []
    for row, question in enumerate(questions):
        horizon, extras = question.horizon, question.extras
        answer: Answer = {
            "model": checkpoint.name,
            "version": checkpoint.version,
            "id": question.id,
            "timestamps": question.anchor and question.anchor.next_times(horizon),
            "forecast": by_target(prediction.forecast[row], horizon),
        }
        if question.levels:
            answer["quantiles"] = {
                str(level): by_target(values, horizon)
                for level, values in zip(question.levels, quantiles[row], strict=True)
            }
        if "branches" in extras and prediction.branches:
            answer["branches"] = {
                name: by_target(values[row], horizon)
                for name, values in prediction.branches.items()
            }
        if "gate" in extras and gates is not None:
            answer["gate"] = {name: gates[row][column] for name, column in targets}
        if "gate_full" in extras and prediction.gate is not None:
            answer["gate_full"] = by_target(prediction.gate[row])
        if "priors" in extras:
            priors = prediction.priors[row].tolist()
            answer["priors"] = {
                name: dict(zip(PRIORS, priors[layout.position[name]], strict=True))
                for name in layout.variables
            }
        answers.append(answer)
    return answers


def _quantiles(questions: Sequence[Question], prediction: Prediction) -> dict[int, Floats]:
    """By row: (level, target, step). Rows that ask for the same levels are done together."""
    found: dict[int, Floats] = {}
    for levels, rows in _rows_by([question.levels for question in questions]).items():
        if levels and prediction.quantiles is not None:
            values = at_levels(prediction.quantiles[rows], levels).transpose(0, 3, 1, 2)
            found |= zip(rows, np.ascontiguousarray(values), strict=True)
    return found


def _finite(prediction: Prediction) -> Bools:
    """(window,) JSON would turn any other number into null without a word."""
    parts = [prediction.forecast, prediction.quantiles, prediction.gate, prediction.priors]
    finite = np.ones(len(prediction.forecast), bool)
    for part in (*parts, *prediction.branches.values()):
        if part is not None:
            finite &= np.isfinite(part).reshape(len(part), -1).all(axis=1)
    return finite


def _rows_by(keys: Sequence[Any]) -> dict[Any, list[int]]:
    rows = defaultdict(list)
    for row, key in enumerate(keys):
        rows[key].append(row)
    return rows
