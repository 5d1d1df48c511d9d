"""What a command leaves behind, and how it exits, when the machine fails it."""

import errno
import socket
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pandas as pd
import pytest

from cvaformer import cli
from cvaformer.cli.output import write_frame
from cvaformer.client import ServerError
from cvaformer.model.checkpoints.store import ModelStore
from tests.servers import CLI

FRAME = pd.DataFrame({"variable": ["load"], "forecast": [1.5]})
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="needs limits, links and modes")


@posix_only
@pytest.mark.parametrize("name", ["out.csv", "out.parquet"])
def test_a_write_that_fails_leaves_the_earlier_output(server, site, tmp_path, name):
    site.to_csv(tmp_path / "site.csv")
    (tmp_path / name).write_text("earlier")
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))\n"
        "from cvaformer.cli import main; main()"
    )
    command = ["forecast", "site.csv", "--model", "site", "--url", server.url, "--output", name]

    done = subprocess.run(
        [sys.executable, "-B", "-c", program, *command], cwd=tmp_path, capture_output=True
    )

    assert (done.returncode, b"too large" in done.stderr) == (1, True), done.stderr
    assert (tmp_path / name).read_text() == "earlier"
    assert {path.name for path in tmp_path.iterdir()} == {"site.csv", name}


@posix_only
def test_output_keeps_a_link_a_mode_and_the_format_of_its_name(tmp_path):
    (real := tmp_path / "real").touch(0o600)
    (link := tmp_path / "link.csv.gz").symlink_to(real)

    write_frame(FRAME, link)

    assert link.is_symlink()
    assert real.stat().st_mode & 0o777 == 0o600
    assert pd.read_csv(real, compression="gzip").forecast.tolist() == [1.5]


@pytest.mark.parametrize(
    ("error", "status"),
    [
        *((OSError(code, "text"), 1) for code in (errno.EIO, errno.ESTALE, errno.ENOSPC)),
        *((OSError(code, "text"), 2) for code in (errno.ENOENT, errno.EACCES, errno.EROFS)),
        (OSError("The hub answered 503."), 1),
        (ServerError("Full.", 429), 1),
        (ServerError("The key is wrong.", 401), 2),
    ],
)
def test_only_what_a_retry_cannot_mend_exits_2(monkeypatch, error, status):
    monkeypatch.setattr(cli, "app", Mock(side_effect=error))
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    assert stopped.value.code == status


def failure_of(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, "argv", ["cvaformer", *map(str, arguments)])
    with pytest.raises(SystemExit) as stopped:
        cli.main()
    return stopped.value.code, capsys.readouterr().err


def test_a_rollback_on_a_full_disk_says_what_to_free(monkeypatch, capsys):
    monkeypatch.setattr(ModelStore, "rollback", Mock(side_effect=OSError(errno.ENOSPC, "Full")))
    status, message = failure_of(monkeypatch, capsys, "models", "rollback", "site")
    assert (status, "models prune site" in message) == (1, True)


@pytest.mark.parametrize(("code", "status"), [(errno.EIO, 1), (errno.ESTALE, 1), (errno.EACCES, 2)])
def test_a_table_on_a_failing_disk_is_worth_a_retry(monkeypatch, capsys, tmp_path, code, status):
    (table := tmp_path / "table.csv").touch()
    monkeypatch.setattr(Path, "read_bytes", Mock(side_effect=OSError(code, "text")))
    assert failure_of(monkeypatch, capsys, "inspect", table)[0] == status


def test_a_server_that_is_down_is_worth_a_retry(site, tmp_path):
    site.to_csv(table := tmp_path / "site.csv")
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{closed.getsockname()[1]}"
        command = [sys.executable, *CLI, "forecast", table, "--model", "site", "--url", url]
        done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, "Cannot reach" in done.stderr) == (1, True)
