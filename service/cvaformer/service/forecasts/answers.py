"""Answering a batch of questions to one model: the pipeline's outcomes, laid out for JSON."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from cvaformer.api.errors import NotFiniteError
from cvaformer.data.arrays import Floats
from cvaformer.data.errors import InputError
from cvaformer.data.prepare import PRIORS
from cvaformer.data.windows import Windows
from cvaformer.model.dependence import Dependence
from cvaformer.model.forecaster import Forecaster
from cvaformer.model.pipeline import NOT_FINITE, Query
from cvaformer.model.prediction import Prediction
from cvaformer.model.quantiles import at_levels
from cvaformer.model.totals import add_up
from cvaformer.service.forecasts.question import Question

Answer = dict[str, Any]  # `schemas.Forecast`, with arrays in place of lists
Observer = Callable[[Sequence[Question], Windows, Prediction], None]


def answer_all(
    forecaster: Forecaster, questions: Sequence[Question], observe: Observer | None = None
) -> list[Answer | Exception]:
    """The questions have the same number of steps. One that cannot be answered fails alone."""
    groups: dict[Query, list[Question]] = defaultdict(list)
    for question in questions:
        groups[question.query].append(question)
    work = {query: Windows.join([q.window for q in group]) for query, group in groups.items()}
    results: dict[Question, Answer | Exception] = {}
    for group, outcome in zip(groups.values(), forecaster.pipeline.run_together(work), strict=True):
        for row, text in outcome.faults.items():
            results[group[row]] = (NotFiniteError if text == NOT_FINITE else InputError)(text)
        if outcome.prediction is None:
            continue
        rows = outcome.answered.tolist()
        answered = [group[row] for row in rows]
        for row, answer in zip(
            rows, _lay_out(forecaster, answered, outcome.prediction), strict=True
        ):
            answer["warnings"] = group[row].warnings + outcome.warnings.get(row, [])
            results[group[row]] = answer
        if observe:
            observe(answered, outcome.windows, outcome.prediction)
    return [results[question] for question in questions]


def _lay_out(
    forecaster: Forecaster, questions: Sequence[Question], prediction: Prediction
) -> list[Answer]:
    """The questions have the same query."""
    layout, checkpoint, query = forecaster.layout, forecaster.checkpoint, questions[0].query
    targets = [(name, layout.position[name]) for name in layout.targets]

    def by_target(values: Floats) -> dict[str, Floats]:
        whole = np.ascontiguousarray(values)  # orjson writes only contiguous arrays
        return {name: whole[column] for name, column in targets}

    curves = np.ascontiguousarray(query.curves(prediction).transpose(0, 3, 1, 2))
    gates = None if prediction.gate is None else prediction.gate.mean(axis=-1).tolist()
    answers = []
    for row, question in enumerate(questions):
        forecast, *quantiles = map(by_target, curves[row])
        answer: Answer = {
            "model": checkpoint.name,
            "version": checkpoint.version,
            "id": question.id,
            "timestamps": question.anchor and question.anchor.next_times(query.horizon),
            "forecast": forecast,
            "point": layout.point,
        }
        if quantiles:
            answer["quantiles"] = dict(zip(map(str, query.levels), quantiles, strict=True))
        if prediction.branches:
            answer["branches"] = {
                n: by_target(each[row]) for n, each in prediction.branches.items()
            }
        if "gate" in question.extras and gates is not None:
            answer["gate"] = {name: gates[row][column] for name, column in targets}
        if "gate_full" in question.extras and prediction.gate is not None:
            answer["gate_full"] = by_target(prediction.gate[row])
        if "members" in question.extras:
            varying = forecaster.ensemble.varying_weights(query.horizon)
            answer["members"] = {
                name: {
                    "weight": forecaster.ensemble.mean_weights[name],
                    **({"weights": by_target(varying[name])} if name in varying else {}),
                    "forecast": by_target(each[row]),
                }
                for name, each in prediction.members.items()
            }
        if "priors" in question.extras:
            priors = prediction.priors[row].tolist()
            answer["priors"] = {
                name: dict(zip(PRIORS, priors[layout.position[name]], strict=True))
                for name in layout.given.variables
            }
        if question.total_over:
            _to_totals(answer, forecaster, question, prediction.part([row]), question.total_over)
        answers.append(answer)
    return answers


def _to_totals(
    answer: Answer, forecaster: Forecaster, question: Question, prediction: Prediction, run: int
) -> None:
    """Turn each list of steps in `answer` into one of runs."""
    layout, query = forecaster.layout, question.query
    past, season = (
        question.window.past[:, : len(layout.targets)],
        min(layout.grid.seasons, default=1),
    )
    dependence = forecaster.checkpoint.manifest.dependence
    dependence = dependence or Dependence.from_history(past, season, query.horizon, {})
    assert prediction.quantiles is not None
    parts = prediction.forecast, prediction.quantiles, layout.by_mean, np.zeros(1, np.int64)
    (mean,), (quantiles,) = add_up(*parts, run, dependence.matrices(run, ()))
    curves = [mean, *np.moveaxis(at_levels(quantiles, query.levels), -1, 0).copy()]
    forecast, *others = ({n: each[layout.position[n]] for n in layout.targets} for each in curves)
    answer |= {"forecast": forecast, "point": "mean"}
    answer |= (
        {"quantiles": dict(zip(map(str, query.levels), others, strict=True))} if others else {}
    )
    steps = query.horizon // run * run
    answer["timestamps"] = answer["timestamps"] and answer["timestamps"][:steps:run]
    members = answer.get("members", {}).values()
    for curve in (*answer.get("branches", {}).values(), *(each["forecast"] for each in members)):
        curve |= {name: each[:steps].reshape(-1, run).sum(axis=1) for name, each in curve.items()}
    for member in members:
        member.pop("weights", None)
