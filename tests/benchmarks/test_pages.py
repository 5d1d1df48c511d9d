import pytest

from benchmarks import markdown, pages


@pytest.mark.parametrize(
    "name", ["accuracy.md", "explaining.md", "performance.md", "planning.md", "robustness.md"]
)
def test_every_generated_table_follows_from_the_saved_results(name, tmp_path, monkeypatch):
    committed = (markdown.DOCS / name).read_text("utf-8")
    assert markdown.PART.search(committed)
    for page in markdown.DOCS.glob("*.md"):
        emptied = markdown.PART.sub(r"\1\3", page.read_text("utf-8"))
        (tmp_path / page.name).write_text(emptied, "utf-8")
    monkeypatch.setattr(pages, "DOCS", tmp_path)
    assert pages.current()[name] == committed, "run python -m benchmarks.pages"
