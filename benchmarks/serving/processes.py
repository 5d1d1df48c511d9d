"""Server processes on loopback, and what they cost. Memory is read from Linux's /proc."""

import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import httpx
import psutil

START_SECONDS = 180


@dataclass(frozen=True)
class Running:
    url: str
    process: subprocess.Popen[bytes]
    start_seconds: float

    def pause(self) -> None:
        os.killpg(self.process.pid, signal.SIGSTOP)

    def resume(self) -> None:
        os.killpg(self.process.pid, signal.SIGCONT)

    def megabytes(self, kind: str = "VmRSS") -> float:
        """Resident memory now, or with "VmHWM" at its peak."""
        lines = Path(f"/proc/{self.process.pid}/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(kind)) / 1000

    def shared_megabytes(self) -> float:
        """Over the process and its workers, with pages that they share counted once."""
        parent = psutil.Process(self.process.pid)
        family = [parent, *parent.children(recursive=True)]
        return sum(each.memory_full_info().pss for each in family) / 1e6


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def our_command(models: Path, *flags: object) -> list[object]:
    return [sys.executable, "-m", "cvaformer.cli", "serve", "--models", models, *flags, "--port"]


@contextmanager
def running(command: list[object], probe: bytes | None = None) -> Iterator[Running]:
    """Run a command with a port as its last argument, from when it is ready."""
    port = free_port()
    url, started = f"http://127.0.0.1:{port}", time.perf_counter()
    env = {name: value for name, value in os.environ.items() if not name.startswith("CVAFORMER_")}
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen(
            [*map(str, command), str(port)], stdout=log, stderr=log, env=env, process_group=0
        )
        try:
            if not wait_until_ready(url, process, probe):
                log.seek(0)
                raise RuntimeError(f"{command} did not start:\n{log.read().decode()}")
            yield Running(url, process, time.perf_counter() - started)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)  # a peer has workers
            process.wait()


def wait_until_ready(
    url: str, process: subprocess.Popen[bytes], probe: bytes | None = None
) -> bool:
    """Until /ready answers; or, since peers differ in that, until `probe` gets a forecast."""
    asking = ("POST", f"{url}/forecast") if probe else ("GET", f"{url}/ready")
    give_up_at = time.monotonic() + START_SECONDS
    with httpx.Client(headers={"Content-Type": "application/json"}, trust_env=False) as http:
        while process.poll() is None and time.monotonic() < give_up_at:
            with suppress(httpx.TransportError):
                if http.request(*asking, content=probe).is_success:
                    return True
            time.sleep(0.02)
    return False
