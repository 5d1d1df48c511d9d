"""The results as the Markdown tables of docs/robustness.md."""

import json
from pathlib import Path

from benchmarks.markdown import table
from benchmarks.robustness.disturbances import DISTURBANCES
from benchmarks.robustness.scoring import misses

RESULTS = Path(__file__).parents[1] / "results" / "robustness.json"


def load() -> dict:
    return json.loads(RESULTS.read_text()) if RESULTS.exists() else {}


def disturbances(results: dict) -> str:
    def cell(found: dict | None, title: str) -> str:
        if not found:
            return ""
        missed = ", ".join(misses(found, DISTURBANCES[title]))
        figures = f"{found['mae'] / found['clean_mae']:.2f}x, {found['cover']:.0%}"
        return f"**{figures}** ({missed})" if missed else figures

    rows = [
        [title, *(cell(each[title], title) for each in results.values())] for title in DISTURBANCES
    ]
    return table(["MAE against clean, cover", *results], rows)


def clean(results: dict) -> str:
    figures = {
        "Windows that warn of a wild value": ("Clean", lambda found: f"{found['wild']:.1%}"),
        "The same, or of being far from training": (
            "Clean",
            lambda found: f"{found['warned']:.1%}",
        ),
        "Windows that warn, times 1,000": ("Times 1,000", lambda found: f"{found['warned']:.0%}"),
        "Total of the forecasts, against the real one": (
            "Clean",
            lambda found: f"{found['total'] - 1:+.1%}",
        ),
    }
    rows = [
        [name, *(show(each[run]) for each in results.values())]
        for name, (run, show) in figures.items()
    ]
    return table(["", *results], rows)


def training(results: dict) -> str:
    lines = []
    for name, found in results.items():
        if cell := found.get("wild_cell"):
            lines.append(
                f"- {name}: with one old cell 1,000 times too large, the stored MAE is "
                f"{cell['stored']:.2f} times the clean training's, "
                f"and the real one {cell['real']:.2f} times."
            )
        if peak := found.get("heat_wave"):
            lines.append(
                f"- {name}: for the first day of the heat wave of 2014, the forecast peaks at "
                f"{peak['forecast']:,.0f}, and demand peaked at {peak['actual']:,.0f}."
            )
    return "\n".join(lines)


TABLES = {"disturbances": disturbances, "clean": clean, "training": training}
