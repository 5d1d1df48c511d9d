"""The results beside the published figures. Each function gives one part of the accuracy page."""

from collections.abc import Iterable, Sequence
from statistics import fmean

from benchmarks.papers import published
from benchmarks.papers.files import TABLES
from benchmarks.papers.results import Results
from benchmarks.papers.rows import Row, table
from benchmarks.papers.runs import (
    CVAFORMER_ABLATIONS,
    HORIZONS,
    M3,
    M4,
    RUNS,
    SEEDS,
    SELLM_ABLATIONS,
    SELLM_TABLES,
)

LONG, SHORT = ("mse", "mae"), ("smape", "mase", "owa")
GROUPS = {"M4 Weekly, Daily and Hourly": M4[3:], "All of M4": M4, "All of M3": M3}
# This project's goals, as ratios to the published MSE unless they name their measure.
LONG_TERM_ROW, LONG_TERM_MEAN, LITTLE_DATA = 1.04, 1.02, 1.05
DEFAULT_MEAN = {"96": 1.0, "own": 0.93}  # by look-back
YEARLY_OWA, SELLM_MSE = 0.79, 0.41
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
    return _long_term(results, "cvaformer/long", LONG_TERM_ROW, LONG_TERM_MEAN)


def default_preset(results: Results) -> str:
    return "\n\n".join(
        _long_term(results, f"default/{lookback}", None, goal)
        for lookback, goal in DEFAULT_MEAN.items()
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
        "full": ["cvaformer/long/ETTh1-96", *(f"cvaformer/ablation/full-{s}" for s in SEEDS[1:])]
    }
    for name, (_, seeds) in CVAFORMER_ABLATIONS.items():
        runs[name] = [f"cvaformer/ablation/{name}-{seed}" for seed in seeds]
    rows = {
        name: Row(TITLES[name], _found(results, names), published.ABLATIONS.get(name, ()))
        for name, names in runs.items()
    }
    return f"{table('ETTh1, 96', LONG, rows.values())}\n\n{_do_blocks_help(rows)}"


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
    return "\n\n".join(
        [
            _competitions(results, "sellm/short", "Series", published.SELLM_M4, {}),
            _competitions(results, "sellm/zero", "Zero-shot on", published.SELLM_ZERO_SHOT, {}),
        ]
    )


def _long_term(results: Results, prefix: str, row_goal: float | None, mean_goal: float) -> str:
    rows, unlisted = [], []
    for data in TABLES:
        figures = dict(zip(HORIZONS, published.LONG_TERM.get(data, ()), strict=False))
        rows += _by_horizon(results, prefix, data, figures, row_goal, unlisted)
    compared = [row for row in rows if row.done and row.published]
    text = table("Table, horizon", LONG, rows) + _not_run(unlisted)
    if not compared:
        return text
    ratio = fmean(row.scores["mse"] / row.published[0] for row in compared)
    return (
        f"{text}\n\nThe mean gap over the {len(compared)} rows run is {ratio - 1:+.1%}, against a "
        f"goal of {mean_goal - 1:+.0%}: {'met' if ratio <= mean_goal else '**a miss**'}."
    )


def _little_data(results: Results, prefix: str, title: str, figures: dict) -> str:
    rows, unlisted = [], []
    for data, known in figures.items():
        rows += _by_horizon(results, prefix, data, known, LITTLE_DATA, unlisted)
        every = _found(results, [f"{prefix}/{data}-{horizon}" for horizon in HORIZONS])
        if all(every):
            rows.append(Row(f"{data}, mean", every, known["mean"], LITTLE_DATA * known["mean"][0]))
    return table(f"{title}, horizon", LONG, rows) + _not_run(unlisted)


def _by_horizon(
    results: Results, prefix: str, data: str, figures: dict, ratio: float | None, unlisted: list
) -> list[Row]:
    """The rows to list. Those that are not get a few words in `unlisted`."""
    rows, others = [], []
    for horizon in HORIZONS:
        name, theirs = f"{prefix}/{data}-{horizon}", figures.get(horizon, ())
        if _listed(results, name):
            goal = ratio * theirs[0] if ratio and theirs else None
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
