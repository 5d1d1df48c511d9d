import errno
import io
import json
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pandas as pd
import pytest

from cvaformer.cli import main
from cvaformer.cli.output import write_frame
from cvaformer.model import Forecaster
from cvaformer.model.checkpoints.store import ModelStore
from tests.tiny import skip_export


@pytest.fixture
def cvaformer(monkeypatch, capsys, tmp_path, site):
    """Run a command in a folder that holds site.csv. Gives its status, output and errors."""
    monkeypatch.chdir(tmp_path)
    site.to_csv("site.csv")

    def command(*arguments):
        monkeypatch.setattr(sys, "argv", ["cvaformer", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return command


def test_help_imports_nothing_heavy():
    program = (
        "import sys, cvaformer.cli; assert not {'numpy', 'pydantic', 'torch'} & {*sys.modules}"
    )
    subprocess.run([sys.executable, "-c", program], check=True)


@pytest.mark.parametrize(
    ("given", "used"), [({}, "PASSIVE"), ({"OMP_WAIT_POLICY": "ACTIVE"}, "ACTIVE")]
)
def test_train_stops_threads_from_spinning_before_torch_is_imported(given, used):
    program = (
        "import os, sys, cvaformer.cli\n"
        "def report(event, arguments):\n"
        "    if event == 'import' and arguments[0] == 'torch':\n"
        "        print(os.environ.get('OMP_WAIT_POLICY'), flush=True)\n"
        "        os._exit(0)\n"
        "sys.addaudithook(report)\n"
        "cvaformer.cli.app(['train', 'site.csv'])"
    )
    env = {name: value for name, value in os.environ.items() if name != "OMP_WAIT_POLICY"} | given
    assert (
        subprocess.check_output([sys.executable, "-c", program], env=env, text=True) == f"{used}\n"
    )


def test_inspect_takes_table_flags(cvaformer, site):
    status, output, _ = cvaformer("inspect", "site.csv", "--json", "--until", site.index[99])
    reading = json.loads(output)
    assert (status, reading["rows"], reading["frequency"]) == (0, 100, "h")
    assert reading["variables"]["load"]["mean"] == pytest.approx(site["load"][:100].mean())


def test_train_prints_the_reading_and_the_comparison(cvaformer, backbone, tmp_path, monkeypatch):
    skip_export(monkeypatch)
    (tmp_path / "quick.toml").write_text(
        "[steps]\nrounds = 1\nround_steps = 2\n"
        "[branches]\nrounds = 1\nwarm_up = 1\n[trees]\nrows = 500"
    )
    flags = [
        "--preset",
        "fast",
        "--config",
        "quick.toml",
        "--backbone",
        backbone,
        "--targets",
        "solar, load",
    ]
    status, output, errors = cvaformer(
        "train", "site.csv", "--horizon", 6, "--lookback", 30, *flags
    )
    assert status == 0
    assert "1,008 rows" in errors
    assert "Published site:1" in output
    assert "seasonal naive" in output
    assert Forecaster.load("models", "site", engine="torch").layout.targets == ("load", "solar")


def test_forecast_writes_seven_digits_and_a_plot(cvaformer, models, site, tmp_path):
    flags = ["--model", "site:1", "--models", models, "--quantiles", "0.1,0.9", "--plot", "f.png"]
    status, output, errors = cvaformer("forecast", "site.csv", *flags)
    assert (status, errors) == (0, "The forecast is a median.\n")
    written = pd.read_csv(io.StringIO(output), parse_dates=[0])
    expected = Forecaster.load(models, "site").forecast(site, quantiles=[0.1, 0.9])
    pd.testing.assert_frame_equal(written, expected, rtol=1e-6, atol=1e-4)
    assert (tmp_path / "f.png").read_bytes().startswith(b"\x89PNG")


def test_failed_ids_are_listed_and_the_rest_written(cvaformer, models, site):
    parts = {"007": site.tail(20), "bad": site.tail(48).assign(load=np.nan)}
    pd.concat(parts, names=["id"]).to_csv("ids.csv")
    flags = ["--model", "site", "--models", models, "--output", "out.csv"]
    status, _, errors = cvaformer("forecast", "ids.csv", *flags)
    assert status == 3
    assert "Warning: id '007': The history has 20" in errors
    assert "Failed: id 'bad'" in errors
    assert set(pd.read_csv("out.csv", dtype=str)["id"]) == {"007"}


def test_names_cannot_run_as_formulas_in_a_spreadsheet(capsys):
    write_frame(pd.DataFrame({"id": ["-5", "@a"], "variable": "=1+1", "forecast": -1.5}), None)
    assert capsys.readouterr().out.splitlines()[1:] == ["-5,'=1+1,-1.5", "'@a,'=1+1,-1.5"]


def test_standard_output_is_utf_8_as_a_file_is(monkeypatch):
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(io.BytesIO(), "cp1252"))  # as on Windows
    write_frame(pd.DataFrame({"id": ["東京"]}), None)
    sys.stdout.flush()
    assert sys.stdout.buffer.getvalue().decode().split() == ["id", "東京"]


def test_evaluate_prints_text_or_json(cvaformer, models):
    flags = ["evaluate", "site.csv", "--model", "paper", "--models", models]
    assert "trained on the period scored here" in cvaformer(*flags)[1]
    forecasters = json.loads(cvaformer(*flags, "--json")[1])["forecasters"]
    assert list(forecasters) == ["model", "last_value", "seasonal_naive", "ridge"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("inspect nowhere.csv", "nowhere.csv"),
        ("train site.csv", "--horizon"),
        ("train site.csv --horizon 6 --split a,b", "--split takes numbers"),
        ("train site.csv --horizon 6 --config nowhere.toml", "nowhere.toml"),
        ("forecast site.csv --model sight", "no model 'sight'"),
        ("forecast site.csv --model site --output site.csv", "overwrite the table"),
        ("forecast site.csv --model site --output no/where.csv", "folder that does not exist"),
        ("forecast site.csv --model site --plot .png", "needs a name"),
        ("forecast site.csv --model site --url=", "URL must look like"),
        ("evaluate site.csv --model site:x", "NAME:VERSION"),
    ],
)
def test_a_mistake_exits_2_with_one_line(cvaformer, arguments, message):
    status, output, errors = cvaformer(*arguments.split())
    assert (status, output, errors.count("\n")) == (2, "", 1)
    assert message in errors


def test_bounds_are_read_from_the_flag(cvaformer, backbone, tmp_path, monkeypatch):
    skip_export(monkeypatch)
    (tmp_path / "quick.toml").write_text(
        "steps.rounds = 1\nsteps.round_steps = 2\nbranches.rounds = 1"
    )
    command = [
        "train",
        "site.csv",
        "--horizon",
        6,
        "--config",
        "quick.toml",
        "--backbone",
        backbone,
    ]
    status, _, errors = cvaformer(*command, "--bounds", "load=5")
    assert (status, "such as load=0:" in errors) == (2, True)
    assert cvaformer(*command, "--bounds", "load=100:, temperature=-40:50.5")[0] == 0
    bounds = ModelStore(tmp_path / "models").open("site").manifest.layout.bounds
    assert bounds == {"load": (100, None), "temperature": (-40, 50.5)}


@pytest.mark.parametrize(("answer", "status"), [(503, 1), (404, 2)])
def test_a_hub_that_fails_is_not_taken_for_a_mistake(site, tmp_path, answer, status):
    class Hub(BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_response(answer)
            self.end_headers()

        do_GET = do_HEAD  # noqa: N815

    site.to_csv(tmp_path / "site.csv")
    # The hub's client would otherwise retry for half a minute.
    program = (
        "import time; slept, clock = [], time.monotonic; time.sleep = slept.append; "
        "time.monotonic = lambda: clock() + sum(slept); from cvaformer.cli import main; main()"
    )
    command = [
        sys.executable,
        "-c",
        program,
        "train",
        "site.csv",
        "--horizon",
        "6",
        "--backbone",
        "a/b",
    ]
    with HTTPServer(("127.0.0.1", 0), Hub) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        env = os.environ | {
            "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
            "HF_HOME": str(tmp_path),
            "no_proxy": "127.0.0.1",
        }
        done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
        hub.shutdown()
    assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr


def test_a_disk_that_fails_is_not_taken_for_a_damaged_checkpoint(cvaformer, models, monkeypatch):
    def stale(*_):
        raise OSError(errno.ESTALE, "Stale file handle")

    monkeypatch.setattr("hashlib.file_digest", stale)
    status, _, errors = cvaformer("forecast", "site.csv", "--model", "site", "--models", models)
    assert (status, errors) == (1, "Error: Stale file handle. Try again\n")
