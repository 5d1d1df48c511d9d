"""One result file a run, named after it."""

import json
from pathlib import Path

from benchmarks.papers.runs import RUNS, Run

FOLDER = Path(__file__).parents[1] / "results" / "papers"
GATE = FOLDER / "gate.json"
Results = dict[str, dict]  # by run


def save(folder: Path, run: Run, result: dict) -> None:
    path = folder / f"{run.name}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    lines = ",\n".join(f" {json.dumps(key)}: {json.dumps(value)}" for key, value in result.items())
    draft = path.with_suffix(".draft")
    draft.write_text(f"{{\n{lines}\n}}\n")
    draft.replace(path)


def load(folder: Path) -> Results:
    return {name: result for name, run in RUNS.items() if (result := _read(folder, run))}


def is_done(folder: Path, run: Run, multiple: int) -> bool:
    """A result from a smaller budget is replaced, whatever its score."""
    result = _read(folder, run)
    return result is not None and result["budget"]["multiple"] >= multiple


def _read(folder: Path, run: Run) -> dict | None:
    path = folder / f"{run.name}.json"
    return json.loads(path.read_text()) if path.exists() else None
