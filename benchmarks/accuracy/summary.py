"""The results as the Markdown tables of docs/accuracy.md."""

import json
from pathlib import Path
from statistics import geometric_mean

from benchmarks.accuracy.fev import PUBLISHED
from benchmarks.accuracy.tables import TASKS
from benchmarks.markdown import table

RESULTS = Path(__file__).parents[1] / "results" / "accuracy.json"
METRICS = ("mse", "mae", "pinball")
MEMBERS = {
    "pretrained": "Chronos-2",
    "steps": "step heads",
    "trees": "trees",
    "cvaformer": "CVAformer",
    "smoothing": "smoothing",
}
ROWS = {
    "default": "`default`",
    "fast": "`fast`",
    **{f"without_{m}": f"`default` without {title}" for m, title in MEMBERS.items()},
    **{
        f"{m}_alone": f"{title[0].upper()}{title[1:]} alone"
        for m, title in list(MEMBERS.items())[1:]
    },
    "linear_alone": "Ridge regression",
    "seasonal_naive_alone": "Seasonal naive",
    "untrained": "No training",
}


def load() -> dict:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def beside_chronos(results: dict) -> str:
    rows = []
    for row, title in ROWS.items():
        if compared := _having(results, row, "chronos2"):
            ratios = [
                f"{geometric_mean(f[row][m] / f['chronos2'][m] for f in compared.values()):.3f}"
                if all(m in found[row] for found in compared.values())
                else ""
                for m in METRICS
            ]
            rows.append([title, *ratios, len(compared)])
    return table(["Ratio to Chronos-2", "MSE", "MAE", "Pinball", "Tables"], rows)


def by_table(results: dict) -> str:
    def ratios(found: dict, preset: str) -> str:
        return " / ".join(f"{found[preset][m] / found['chronos2'][m]:.2f}" for m in METRICS)

    compared = _having(results, "default", "chronos2")
    rows = [
        [
            name,
            " / ".join(f"{found['chronos2'][metric]:.4f}" for metric in METRICS),
            ratios(found, "default"),
            ratios(found, "fast"),
            " / ".join(f"{found[row]['coverage']:.0%}" for row in ("chronos2", "default", "fast")),
        ]
        for name, found in compared.items()
    ]
    header = ["MSE / MAE / pinball", "Chronos-2", "`default` over it", "`fast` over it"]
    return table([*header, "80% interval held, in that order"], rows) + _not_run(TASKS, compared)


def costs(results: dict) -> str:
    rows = []
    for name, found in _having(results, "default", "forecast_seconds").items():
        seconds = found["forecast_seconds"]
        rows.append(
            [
                name,
                " / ".join(f"{found['parts'].get(member, 0):.0%}" for member in MEMBERS),
                f"{found['core_seconds']:.0f} s",
                *(f"{1000 * seconds[each]:,.1f}" for each in ("fast", "chronos2")),
            ]
        )
    header = ["Table", f"Weights: {' / '.join(MEMBERS.values())}", "Training"]
    return table([*header, "`fast`, ms", "Chronos-2, ms"], rows)


def fev_bench(results: dict) -> str:
    done = {name: results[name] for name in PUBLISHED if "default" in results.get(name, {})}
    presets = ("default", "fast")
    ratios = {n: [f[p]["sql"] / PUBLISHED[n].chronos_sql for p in presets] for n, f in done.items()}
    rows = [
        [name, f"{PUBLISHED[name].chronos_sql:.4f}", *(f"{ratio:.3f}" for ratio in both)]
        for name, both in ratios.items()
    ]
    means = (f"{geometric_mean(each):.3f}" for each in zip(*ratios.values(), strict=True))
    header = ["SQL", "Chronos-2, as published", "`default` over it", "`fast` over it"]
    return table(header, [*rows, ["Geometric mean", "", *means]]) + _not_run(PUBLISHED, done)


def _having(results: dict, *stages: str) -> dict:
    return {name: results[name] for name in TASKS if results.get(name, {}).keys() >= {*stages}}


def _not_run(every: dict, done: dict) -> str:
    absent = [name for name in every if name not in done]
    return f"\n\nNot run: {', '.join(absent)}." if absent else ""
