"""The results as the Markdown tables of docs/accuracy.md."""

import json
from pathlib import Path
from statistics import geometric_mean

from benchmarks.markdown import table

RESULTS = Path(__file__).parents[1] / "results" / "accuracy.json"
BASELINES = ("last_value", "seasonal_naive", "ridge")
METRICS = ("mse", "mae", "pinball")
ROWS = {
    "cvaformer": "Default model",
    "steps_alone": "Its step heads alone",
    "cvaformer_alone": "Its CVAformer alone",
    "ridge": "Ridge regression",
    "seasonal_naive": "Seasonal naive",
}


def load() -> dict:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def beside_chronos(results: dict) -> str:
    compared = {name: found for name, found in results.items() if "chronos2" in found}
    means = [
        [title, *(_mean_ratio(compared, row, metric) for metric in METRICS)]
        for row, title in ROWS.items()
    ]
    accuracy, cost = [], []
    for name, found in results.items():
        ours, theirs = found["cvaformer"], found.get("chronos2")
        seconds = found["forecast_seconds"]
        best = min(found[baseline]["mae"] for baseline in BASELINES)
        pairs = [
            f"{ours[metric]:.4f}" + (f" / {theirs[metric]:.4f}" if theirs else "")
            for metric in METRICS
        ]
        accuracy.append([name, *pairs, f"{ours['mae'] / best:.3f}", f"{ours['coverage']:.0%}"])
        cost.append(
            [
                name,
                found["lookback"],
                " / ".join(f"{weight:.2f}" for weight in found["parts"].values()),
                f"{found['training_seconds']:.0f} s",
                f"{1000 * seconds['cvaformer']:.1f} ms",
                f"{seconds['chronos2'] / seconds['cvaformer']:.0f}x" if theirs else "",
            ]
        )
    weights = "Steps / linear / CVAformer / seasonal naive / last value"
    return "\n\n".join(
        [
            table(
                [f"Ratio to Chronos-2 on {len(compared)} tables", "MSE", "MAE", "Pinball"], means
            ),
            table(
                ["Ours / Chronos-2", "MSE", "MAE", "Pinball", "MAE over best baseline", "80% held"],
                accuracy,
            ),
            table(["Table", "Look-back", weights, "Training", "Forecast", "Chronos-2 takes"], cost),
        ]
    )


def _mean_ratio(compared: dict, row: str, metric: str) -> str:
    ratios = [f[row][metric] / f["chronos2"][metric] for f in compared.values() if metric in f[row]]
    return f"{geometric_mean(ratios):.3f}" if ratios else ""
