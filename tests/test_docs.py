"""The examples of the README and the manual, run in order in one folder, as a reader would.

Models are tiny, and run on torch to spare their export. One server stands in for every `serve`.
"""

import json
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cvaformer.cli import main
from cvaformer.model import forecaster
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.engines.engine import Runtime
from cvaformer.training.config.recipe import PRESETS, load_recipe, merged
from tests.deploy.programs import find
from tests.servers import running_server, wait_for
from tests.tiny import CONFIGS, skip_export

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
RELEASED = sorted(ROOT.glob("tests/frozen/examples-*.txt"))
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
ADDRESS = re.compile(r"(http://)?(localhost|127\.0\.0\.1):8000")
# These install or deploy, or only matter to a shell. A line that is none of them must run.
SKIPPED_LINE = re.compile(r"(make|docker|kubectl|git|cd|pip|\.|exit|cvaformer serve)(\s|$)")
SKIPPED_BLOCK = re.compile(r"python (-m )?benchmarks")  # they take public tables, and hours


class Reader:
    """Each public method runs a block in the language that it is named after."""

    def __init__(self, server, monkeypatch):
        self.server, self.monkeypatch = server, monkeypatch

    def sh(self, text):
        for line in text.replace("\\\n", "").splitlines():
            words = shlex.split(line.removesuffix("; status=$?"), comments=True)
            if not words or SKIPPED_LINE.match(line):
                continue
            if words[0] == "curl":
                self._curl(line)
                continue
            assert words[0] == "cvaformer", f"neither run nor skipped: {line}"
            self.monkeypatch.setattr(sys, "argv", words)
            with pytest.raises(SystemExit) as stopped:
                main()
            assert stopped.value.code == 0, line

    def python(self, text):
        exec(self._at_our_server(text), {})

    def toml(self, text):
        load_recipe("cvaformer", "default", tomllib.loads(text))

    def json(self, text):
        json.loads(text)

    def _curl(self, line):
        command = [find("bash"), "-o", "pipefail", "-c", self._at_our_server(line)]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert done.returncode == 0, done.stderr
        answer = json.loads(done.stdout)
        assert "error" not in answer, answer
        assert not answer.get("warnings")

    def _at_our_server(self, text):
        if ADDRESS.search(text):
            names = ModelStore("models").names()
            wait_for(lambda: all(self.server.metric("model_info", model=name) for name in names))
        return ADDRESS.sub(self.server.url, text)


@pytest.fixture
def reader(tmp_path, monkeypatch, backbone, site):
    """In a folder with the tables that the pages name."""
    find("curl"), find("jq")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    site[["load"]].to_csv("load.csv")
    keys = [["north", "south"], ["milk", "tea"], pd.date_range("2025-01-01", periods=200)]
    rows = pd.MultiIndex.from_product(keys, names=["store", "sku", "date"])
    pd.DataFrame({"sold": np.random.default_rng(0).poisson(3, len(rows))}, rows).to_csv("sales.csv")

    tiny = {"lookback": 48, **CONFIGS["default"]}
    tiny["network"] = {**tiny["network"], "backbone": str(backbone)}
    monkeypatch.setitem(
        PRESETS["cvaformer"], "default", merged(PRESETS["cvaformer"]["default"], tiny)
    )
    skip_export(monkeypatch)
    monkeypatch.setattr(forecaster, "Runtime", lambda *_: Runtime("cpu", "torch"))
    (models := tmp_path / "models").mkdir()
    with running_server(models, "--engine", "torch", "--poll-seconds", 0.05) as server:
        yield Reader(server, monkeypatch)


@pytest.mark.parametrize("pages", [PAGES, RELEASED], ids=["today", "released"])
def test_every_example_runs(reader, capsys, pages):
    reader.sh("cvaformer demo --if-empty")  # what `make serve` does
    printed = capsys.readouterr().out
    assert "synthetic" in printed
    reader.sh(printed.splitlines()[-1])  # the request that it suggests
    reader.sh("cvaformer demo --if-empty")
    assert capsys.readouterr() == ("", "")

    blocks = [(page, *block) for page in pages for block in BLOCK.findall(page.read_text("utf-8"))]
    for page, language, text in blocks:
        if language not in ("", "text") and not SKIPPED_BLOCK.search(text):
            print(f"{page.name}:\n{text}")  # a failure's output then ends with its block
            getattr(reader, language)(text)
    assert {"demo", "sales", "site"} <= {*ModelStore("models").names()}
