"""Imports point one way: between the packages, and between the parts of every folder."""

import ast
import subprocess
import sys
from collections import defaultdict
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = {
    path.relative_to(ROOT / top / "cvaformer").with_suffix("").parts: path
    for top in ("model", "training", "service")
    for path in (ROOT / top).rglob("*.py")
}
MAY_IMPORT = {
    "data": set(),
    "model": {"data"},
    "evaluation": {"data", "model"},
    "training": {"data", "model", "evaluation"},
    "api": {"data", "model"},
    "service": {"data", "model", "api"},
    "client": {"data", "model", "api"},
    "cli": {"data", "model", "evaluation", "training", "service", "client"},
}


def imports_of(path):
    """Our own modules that a file imports, in functions too, as keys of MODULES."""
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for top, *name in ((prefix + alias.name).split(".") for alias in node.names):
                if top == "cvaformer":
                    guesses = (name, [*name, "__init__"], name[:-1], [*name[:-1], "__init__"])
                    yield next(guess for guess in map(tuple, guesses) if guess in MODULES)


IMPORTS = [(module, other) for module, path in MODULES.items() for other in imports_of(path)]


def test_packages_import_only_those_below_them():
    found = {package: set() for package, *_ in MODULES}
    for (package, *_), (other, *_) in IMPORTS:
        found[package] |= {other} - {package}
    assert found == MAY_IMPORT


def test_the_parts_of_a_folder_import_each_other_in_one_direction():
    needs = defaultdict(set)
    for module, other in IMPORTS:
        depth = next(
            at for at, pair in enumerate(zip(module, other, strict=False), 1) if len({*pair}) > 1
        )
        needs["/".join(module[:depth])].add("/".join(other[:depth]))
    order = list(TopologicalSorter(needs).static_order())  # a cycle raises, and names itself
    assert (
        order.index("model/engines") < order.index("model/members") < order.index("model/pipeline")
    )


def test_nothing_reaches_into_the_reader():
    inside = {m for m in MODULES if m[:2] == ("data", "reading")}
    used = {other for module, other in IMPORTS if module not in inside and other in inside}
    assert used == {("data", "reading", "__init__")}


@pytest.mark.parametrize("package", ["evaluation", "service", "client"])
def test_a_package_imports_without_torch(package):
    names = [
        ".".join(("cvaformer", *m)).removesuffix(".__init__") for m in MODULES if m[0] == package
    ]
    program = f"import sys; sys.modules['torch'] = None; import {', '.join(names)}"
    subprocess.run([sys.executable, "-c", program], check=True)
