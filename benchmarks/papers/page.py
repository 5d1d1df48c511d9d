"""Filling the accuracy page with the tables of the committed results."""

import re
from pathlib import Path

from benchmarks.papers import results, tables

PAGE = Path(__file__).parents[2] / "docs" / "accuracy.md"
# Each such comment names a function of `tables`, and its text goes before the next "end".
PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def filled(text: str, found: results.Results) -> str:
    return PART.sub(lambda m: f"{m[1]}\n{getattr(tables, m[2])(found)}\n\n{m[3]}", text)


def update() -> None:
    PAGE.write_text(filled(PAGE.read_text("utf-8"), results.load(results.FOLDER)), "utf-8")
