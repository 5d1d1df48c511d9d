"""The figures from which docs/performance.md is written. Each benchmark replaces its own."""

import json
from pathlib import Path
from typing import Any

FILE = Path(__file__).parent / "results" / "performance.json"


def load() -> dict[str, Any]:
    return json.loads(FILE.read_text()) if FILE.exists() else {}


def save(section: str, name: str, figures: dict[str, Any]) -> None:
    results = load()
    rounded = json.loads(json.dumps(figures), parse_float=lambda text: float(f"{float(text):.4g}"))
    results.setdefault(section, {})[name] = rounded
    FILE.write_text(json.dumps(results, indent=1) + "\n")
    print(f"{name}: {rounded}", flush=True)
