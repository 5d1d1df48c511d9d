"""Write the tables and the plot in docs/ from the saved results.

python -m benchmarks.pages
"""

from benchmarks import planning_tables, saved
from benchmarks.accuracy import summary
from benchmarks.markdown import DOCS, filled
from benchmarks.papers import results, tables
from benchmarks.robustness import summary as robustness
from benchmarks.serving import tables as serving_tables
from benchmarks.serving.plot import draw


def current() -> dict[str, str]:
    """Each page's text as the results make it."""
    sources = [
        ("accuracy.md", summary, summary.load()),
        ("accuracy.md", tables, results.load(results.FOLDER)),
        ("robustness.md", robustness, robustness.load()),
        ("performance.md", serving_tables, saved.load()),
        *(
            (name, planning_tables, saved.load())
            for name in ("planning.md", "explaining.md", "performance.md")
        ),
    ]
    pages = {name: (DOCS / name).read_text("utf-8") for name, _, _ in sources}
    for name, writers, found in sources:
        pages[name] = filled(pages[name], writers, found)
    return pages


def main() -> None:
    for name, text in current().items():
        (DOCS / name).write_text(text, "utf-8")
    draw(saved.load()["compare"], DOCS / "performance.png")


if __name__ == "__main__":
    main()
