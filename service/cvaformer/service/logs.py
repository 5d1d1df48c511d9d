"""One JSON object a line, on standard error. The users' values are never among the fields."""

import logging
import os
import threading
import time
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import UTC, datetime
from queue import SimpleQueue
from typing import Any

import orjson
from prometheus_client import Counter

logger = logging.getLogger(__name__)

DROPPED_LINES = Counter("cvaformer_log_lines_dropped", "Lines not written.", registry=None)
MOST_WAITING_LINES = 4096
PAUSE_SECONDS = 0.01  # between writes, so that a busy service does not switch threads for each line
_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonHandler(logging.Handler):
    """Writes on a thread of its own, so that a pipe which nobody reads blocks nothing else."""

    _lines: SimpleQueue[bytes] = SimpleQueue()  # an empty line ends the writing

    def emit(self, record: logging.LogRecord) -> None:
        fields = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if record.exc_info and record.exc_info[0]:
            # An exception's text may quote the input, so only its class and its place are kept.
            fields["exception"] = record.exc_info[0].__name__
            fields["stack"] = traceback.format_tb(record.exc_info[2])
        try:
            self.add(record.levelno, record.getMessage(), fields)
        except Exception:  # a line that cannot be formatted must not fail the code that logged it
            DROPPED_LINES.inc()

    def add(self, level: int, message: str, fields: Mapping[str, Any]) -> None:
        if self._lines.qsize() >= MOST_WAITING_LINES:
            DROPPED_LINES.inc()
            return
        head = {"time": datetime.now(UTC), "level": logging.getLevelName(level).lower()}
        self._lines.put(orjson.dumps({**head, "message": message, **fields}, default=str) + b"\n")

    @contextmanager
    def writing(self) -> Iterator[None]:
        writer = threading.Thread(target=self._write, name="log", daemon=True)
        writer.start()
        try:
            yield
        finally:
            self._lines.put(b"")
            writer.join(1)

    def _write(self) -> None:
        ending = False
        while not ending:
            lines = [self._lines.get() for _ in range(max(1, self._lines.qsize()))]
            text, ending = b"".join(lines), b"" in lines
            try:
                while text:  # not through sys.stderr, whose lock a blocked write would hold at exit
                    text = text[os.write(2, text) :]
            except OSError:
                DROPPED_LINES.inc(text.count(b"\n"))
            time.sleep(PAUSE_SECONDS)


HANDLER = JsonHandler()


def log_as_json(level: str) -> None:
    logging.basicConfig(handlers=[HANDLER], level=logging.WARNING, force=True)
    logging.getLogger("cvaformer").setLevel(level.upper())
    logging.captureWarnings(True)


def log_request(level: int, fields: Mapping[str, Any]) -> None:
    """Added directly: a `logging` record would be a seventh of a request's time in Python."""
    if logger.isEnabledFor(level):
        HANDLER.add(level, "request", fields)
