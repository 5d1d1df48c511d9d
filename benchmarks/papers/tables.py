"""The results beside the published figures. Each function gives one part of the accuracy page."""

import json
from collections.abc import Iterable, Sequence
from statistics import fmean

from benchmarks import markdown
from benchmarks.papers import published
from benchmarks.papers.branches import INSPECTED
from benchmarks.papers.results import GATE, Results
from benchmarks.papers.rows import Row, table
from benchmarks.papers.runs import (
    CVAFORMER_ABLATIONS,
    HORIZONS,
    M3,
    M4,
    RUNS,
    SELLM_ABLATIONS,
    SELLM_TABLES,
)

LONG, SHORT = ("mse", "mae"), ("smape", "mase", "owa")
GROUPS = {"M4 Weekly, Daily and Hourly": M4[3:], "All of M4": M4, "All of M3": M3}
# This project's goals, as ratios to the published MSE unless they name their measure.
LONG_TERM_MEAN, LITTLE_DATA_MEAN = 1.02, 1.05
MOST_MSE = {
    "cvaformer/long/ETTh1-96": 0.380,
    "cvaformer/long/ETTm1-96": 0.320,
    "cvaformer/long/Weather-96": 0.165,
}
YEARLY_OWA, SELLM_MSE = 0.80, 0.41
TITLES = {
    "full": "The full model",
    "no-blocks": "No blocks",
    "random-blocks": "Blocks with random weights",
    "no-causal-module": "No causal module",
    "causal-mask": "Causal mask on",
    "no-invariance": "No invariance loss",
    "bert": "BERT as backbone",
    "smollm2": "SmolLM2-135M as backbone",
    "no-vae": "No anomaly VAE",
    "concatenation": "Concatenation for cross-attention",
    "no-gate": "No gated fusion",
    "free-space": "A free matrix for the semantic space",
    "no-prior": "No prior",
    "lora": "LoRA for the Time-Adapter",
    "no-adapter": "No adapter",
    "no-tscc-or-adapter": "No TSCC and no adapter",
}


def long_term(results: Results) -> str:
    rows, unlisted = [], []
    for data, published_rows in published.LONG_TERM.items():
        figures = dict(zip(HORIZONS, published_rows, strict=True))
        rows += _by_horizon(results, "cvaformer/long", data, figures, unlisted)
    return (
        table("Table, horizon", LONG, rows) + _not_run(unlisted) + _mean_gap(rows, LONG_TERM_MEAN)
    )


def few_shot(results: Results) -> str:
    return _little_data(results, "cvaformer/few", "Few-shot", published.FEW_SHOT)


def zero_shot(results: Results) -> str:
    return _little_data(results, "cvaformer/zero", "Source-target", published.ZERO_SHOT)


def short_term(results: Results) -> str:
    goals = {"M4-Yearly": YEARLY_OWA}
    return _competitions(results, "cvaformer/short", "Series", published.M4, goals)


def ablations(results: Results) -> str:
    runs = {
        name: [f"cvaformer/ablation/{name}-{seed}" for seed in seeds]
        for name, (_, seeds) in CVAFORMER_ABLATIONS.items()
    }
    rows = {
        name: Row(TITLES[name], _found(results, names), published.ABLATIONS.get(name, ()))
        for name, names in runs.items()
    }
    listed = [row for name, row in rows.items() if _listed(results, runs[name][0])]
    unlisted = [row.title for row in rows.values() if row not in listed]
    return f"{table('ETTh1, 96', LONG, listed)}{_not_run(unlisted)}\n\n{_do_blocks_help(rows)}"


def branches(results: Results) -> str:
    found = {RUNS[name].target: results[name]["branches"] for name in INSPECTED if name in results}
    lines = {
        "The blocks' output varies between windows, as a share of how the embedding does": (
            "{blocks_variation:.0%}"
        ),
        "The branches differ, as a share of the error": "{difference:.1%}",
        "The textual branch's MSE over the temporal one's": "{textual_mse:.3f}",
        "The mean gate, which starts at 0.5": "{gate:.2f}",
        "The mean distance of a gate weight from 0.5": "{gate_moved:.2f}",
    }
    rows = [[title, *(form.format(**f) for f in found.values())] for title, form in lines.items()]
    return markdown.table(["On validation windows", *found], rows)


def gate(_: Results) -> str:
    header = ["Invariance loss", "Seed", "Gates of steady variables", "Of erratic ones"]
    rows = [
        [
            each["invariance"],
            each["seed"],
            *(f"{min(each[kind]):.2f} to {max(each[kind]):.2f}" for kind in ("steady", "erratic")),
            f"{each['to_twin']:.2f} / {each['to_unrelated']:.2f}",
        ]
        for each in json.loads(GATE.read_text())
    ]
    return markdown.table([*header, "Attention to its twin / to another"], rows)


def sellm_long_term(results: Results) -> str:
    rows, unlisted = [], []
    titles = {f"sellm/long/{name}": name for name in SELLM_TABLES}
    for name, title in (titles | {"sellm/published/ETTh1": "ETTh1 as published"}).items():
        if not _listed(results, name):
            unlisted.append(title)
            continue
        found, data = _found(results, [name]), RUNS[name].target
        rows += [Row(f"{title}, {horizon}", found, horizon=horizon) for horizon in HORIZONS]
        goal = SELLM_MSE if data == "ETTh1" else None
        rows.append(Row(f"{title}, mean", found, published.SELLM_LONG_TERM.get(data, ()), goal))
    return table("Table, horizon", LONG, rows) + _not_run(unlisted)


def sellm_ablations(results: Results) -> str:
    runs = {"full": "sellm/long/ETTh1"} | {n: f"sellm/ablation/{n}" for n in SELLM_ABLATIONS}
    figures = published.SELLM_ABLATIONS
    rows = [
        Row(TITLES[name], _found(results, [run]), figures.get(name, ()), None, 96, comparable=False)
        for name, run in runs.items()
    ]
    return table("ETTh1, 96", LONG, rows)


def sellm_short_term(results: Results) -> str:
    goals = {"M4-Yearly": YEARLY_OWA}
    return "\n\n".join(
        [
            _competitions(results, "sellm/short", "Series", published.SELLM_M4, goals),
            _competitions(results, "sellm/zero", "Zero-shot on", published.SELLM_ZERO_SHOT, {}),
        ]
    )


def _mean_gap(rows: Sequence[Row], goal: float) -> str:
    if not (compared := [row for row in rows if row.done and row.published]):
        return ""
    ratio = fmean(row.scores["mse"] / row.published[0] for row in compared)
    return (
        f"\n\nThe mean gap over the {len(compared)} rows run is {ratio - 1:+.1%}, against a "
        f"goal of {goal - 1:+.0%}: {'met' if ratio <= goal else '**a miss**'}."
    )


def _little_data(results: Results, prefix: str, title: str, figures: dict) -> str:
    rows, means, unlisted = [], [], []
    for data, known in figures.items():
        rows += _by_horizon(results, prefix, data, known, unlisted)
        every = _found(results, [f"{prefix}/{data}-{horizon}" for horizon in HORIZONS])
        if all(every):
            means.append(Row(f"{data}, mean", every, known["mean"]))
    text = table(f"{title}, horizon", LONG, rows + means)
    return text + _not_run(unlisted) + _mean_gap(rows, LITTLE_DATA_MEAN)


def _by_horizon(
    results: Results, prefix: str, data: str, figures: dict, unlisted: list
) -> list[Row]:
    """The rows to list. Those that are not get a few words in `unlisted`."""
    rows, others = [], []
    for horizon in HORIZONS:
        name, theirs = f"{prefix}/{data}-{horizon}", figures.get(horizon, ())
        if _listed(results, name):
            goal = MOST_MSE.get(name)
            rows.append(Row(f"{data}, {horizon}", _found(results, [name]), theirs, goal))
        elif name in RUNS:
            others.append(str(horizon))
    if others:
        unlisted.append(f"{data} at {', '.join(others)}" if rows else data)
    return rows


def _competitions(results: Results, prefix: str, title: str, figures: dict, goals: dict) -> str:
    rows, unlisted = [], []
    for name, members in ({name: [name] for name in (*M4, *M3)} | GROUPS).items():
        found = _found(results, [f"{prefix}/{member}" for member in members])
        if name in figures or all(_listed(results, f"{prefix}/{member}") for member in members):
            rows.append(Row(name, found, figures.get(name, ()), goals.get(name)))
        elif name not in GROUPS:
            unlisted.append(name)
    return table(title, SHORT, rows) + _not_run(unlisted)


def _do_blocks_help(rows: dict[str, Row]) -> str:
    """A difference counts only if every seed of one model beats every seed of the other."""
    names = ("full", "no-blocks", "random-blocks")
    if not all(rows[name].done for name in names):
        return "The runs that say whether the pretrained blocks help are not all done."
    full, *others = ([part["mse"] for part in rows[name].parts] for name in names)
    if all(max(full) < min(other) for other in others):
        verdict = "The pretrained blocks help here"
    elif any(min(full) > max(other) for other in others):
        verdict = "The pretrained blocks do not help here, and an ablation does better"
    else:
        verdict = "The pretrained blocks do not help here by more than a change of seed"
    spans = [f"{min(each):.4f} to {max(each):.4f}" for each in (full, *others)]
    return (
        f"**{verdict}.**\nOver the seeds, MSE is {spans[0]} with them, {spans[1]} with no blocks,"
        f"\nand {spans[2]} with random ones."
    )


def _found(results: Results, names: Iterable[str]) -> list[dict | None]:
    return [results.get(name) for name in names]


def _listed(results: Results, name: str) -> bool:
    return name in results or (name in RUNS and RUNS[name].standard)


def _not_run(names: Sequence[str]) -> str:
    return f"\n\nAlso not run: {'; '.join(names)}." if names else ""
