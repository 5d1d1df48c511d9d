"""Results as they appear in docs/."""

import re
from pathlib import Path
from types import ModuleType

DOCS = Path(__file__).parents[1] / "docs"
# Each such comment names a function, whose text goes before the next "end".
PART = re.compile(r"(<!-- generated: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def table(header: list, rows: list) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join(f"| {' | '.join(map(str, line))} |" for line in lines)


def filled(text: str, writers: ModuleType, results: dict) -> str:
    """Write afresh the parts that `writers` has a function for."""

    def part(found: re.Match[str]) -> str:
        write = getattr(writers, found[2], None)
        return f"{found[1]}\n{write(results)}\n\n{found[3]}" if write else found[0]

    return PART.sub(part, text)
