"""One line of a table of results, and a table of such lines as Markdown."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from benchmarks import markdown
from benchmarks.papers import m4_scores

NAMES = {"mse": "MSE", "mae": "MAE", "smape": "sMAPE", "mase": "MASE", "owa": "OWA"}


@dataclass(frozen=True)
class Row:
    title: str
    results: Sequence[dict | None]  # the runs behind it; None for one that has not been run
    published: Sequence[float] = ()
    goal: float | None = None  # the most that its MSE, or its OWA, should be
    horizon: int | None = None  # only this one of the results' horizons
    comparable: bool = True  # whether the published figure measures the same thing

    @property
    def done(self) -> bool:
        return all(self.results)

    @property
    def parts(self) -> list[dict]:
        return [
            scores
            for result in self.results
            for horizon, scores in result["scores"].items()
            if self.horizon in (None, int(horizon))
        ]

    @property
    def scores(self) -> dict[str, float]:
        if "owa" in self.parts[0]:
            return m4_scores.pooled(self.parts)
        return {name: fmean(part[name] for part in self.parts) for name in ("mse", "mae")}

    def cells(self, measures: Sequence[str]) -> list[str]:
        published = _figures(self.published)
        if not self.done:
            return [self.title, "not run", published, "", "", "", ""]
        scores, gap = self.scores, ""
        if self.published and self.comparable:
            gap = f"{scores[measures[0]] / self.published[0] - 1:+.1%}"
        if self.goal is not None and scores.get("owa", scores.get("mse")) > self.goal:
            gap += " **miss**"
        return [
            self.title,
            _figures(scores[name] for name in measures),
            published,
            gap.strip(),
            _distinct(result["lookback"] for result in self.results),
            _distinct(result["seed"] for result in self.results),
            _distinct(_budget(result["budget"]) for result in self.results),
        ]


def table(title: str, measures: Sequence[str], rows: Iterable[Row]) -> str:
    names = " / ".join(NAMES[name] for name in measures)
    header = [
        title,
        names,
        "Published",
        f"Gap in {NAMES[measures[0]]}",
        "Look-back",
        "Seeds",
        "Budget",
    ]
    return markdown.table(header, [row.cells(measures) for row in rows])


def _figures(values: Iterable[float]) -> str:
    return " / ".join(f"{value:.3f}" for value in values)


def _distinct(values: Iterable) -> str:
    return ", ".join(map(str, sorted(set(values))))


def _budget(budget: dict) -> str:
    return f"{budget['steps']} x {budget['batch']}" if budget["steps"] else "whole epochs"
