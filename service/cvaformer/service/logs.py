"""One JSON object a line, on standard error. The users' values are never among the fields."""

import logging
import sys
import traceback
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

import orjson

logger = logging.getLogger(__name__)

_BUILT_IN = {*vars(logging.makeLogRecord({})), "message", "color_message"}


class JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {name: value for name, value in vars(record).items() if name not in _BUILT_IN}
        if record.exc_info and record.exc_info[0]:
            # An exception's text may quote the input, so only its class and its place are kept.
            fields["exception"] = record.exc_info[0].__name__
            fields["stack"] = traceback.format_tb(record.exc_info[2])
        return _line(record.levelno, record.getMessage(), fields)


def log_as_json(level: str) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(JsonFormatter())
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    logging.getLogger("cvaformer").setLevel(level.upper())
    logging.captureWarnings(True)


def log_request(level: int, fields: Mapping[str, Any]) -> None:
    """Written directly: a `logging` record would be a seventh of a request's time in Python."""
    if logger.isEnabledFor(level):
        with suppress(OSError):
            sys.stderr.write(f"{_line(level, 'request', fields)}\n")


def _line(level: int, message: str, fields: Mapping[str, Any]) -> str:
    head = {"time": datetime.now(UTC), "level": logging.getLevelName(level).lower()}
    return orjson.dumps({**head, "message": message, **fields}, default=str).decode()
