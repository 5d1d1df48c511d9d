"""Load from wrk: a fixed number of callers, each posting the same body again and again."""

import json
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

SCRIPT = """
wrk.method = "POST"
wrk.headers["Content-Type"] = "application/json"
wrk.body = io.open("body.json"):read("*a")

function done(summary, latency)
  local e = summary.errors
  io.write(string.format("[%d, %d, %d, %f, %f, %f]", summary.requests, e.status,
    e.connect + e.read + e.write + e.timeout, summary.duration / 1e6,
    latency:percentile(50) / 1e3, latency:percentile(99) / 1e3))
end
"""


@dataclass(frozen=True)
class Load:
    requests: int
    refused: int  # answered with a status of 400 or more
    dropped: int  # not answered
    seconds: float
    median_ms: float
    p99_ms: float

    @property
    def goodput(self) -> float:
        return (self.requests - self.refused) / self.seconds


def post(url: str, body: bytes, *, callers: int, seconds: int, pause_ms: int = 0) -> Load:
    """Each caller waits for its answer, then for `pause_ms` on average, so that none keep step."""
    pause = f"function delay() return math.random(0, {2 * pause_ms}) end" if pause_ms else ""
    flags = ["-t1", f"-c{callers}", f"-d{seconds}s", "--timeout=60s", "--script=post.lua"]
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "body.json").write_bytes(body)
        Path(folder, "post.lua").write_text(SCRIPT + pause)
        output = subprocess.check_output(["wrk", *flags, url], cwd=folder, text=True)
    return Load(*json.loads(output.splitlines()[-1]))
