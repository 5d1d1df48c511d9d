"""From a body's bytes to checked requests, with one short message for what is wrong."""

import re
from codecs import BOM_UTF8
from collections.abc import Collection
from functools import cache
from itertools import islice
from typing import Any

import orjson
from pydantic import ValidationError
from pydantic_core import ErrorDetails, from_json

from cvaformer.api.errors import TooLargeError
from cvaformer.api.limits import MAX_BATCH_ITEMS, MAX_KEYS, MAX_VALUES
from cvaformer.api.schemas import ForecastRequest
from cvaformer.data.errors import InputError
from cvaformer.data.wording import listed, quoted

_KEY_END = re.compile(rb'"\s*+:')  # a colon alone may be part of a time
_TIME = "must be an ISO 8601 time in quotes, or an integer step"
_VALUE = "must be a finite number. Write a missing value as null"
TIMES_GO = {"history": "end or timestamps", "future": "future_timestamps"}


def read_json(body: bytes) -> Any:
    # A parsed value takes many times the room of its text, so count them before parsing.
    if len(body) > MAX_VALUES and sum(map(body.count, b",[{")) > MAX_VALUES:
        raise TooLargeError(
            f"The body has over {MAX_VALUES:,} values. Send only the rows that the model reads, "
            "or split the batch."
        )
    if len(body) > MAX_KEYS and (
        sum(map(body.count, b"[{")) > MAX_KEYS
        or (body.count(b":") > MAX_KEYS and any(islice(_KEY_END.finditer(body), MAX_KEYS, None)))
    ):
        raise TooLargeError(
            f"The body has over {MAX_KEYS:,} keys, or lists and objects. Give each variable's "
            "values as one list, or split the batch."
        )
    try:
        return orjson.loads(body)
    except orjson.JSONDecodeError:
        pass
    # This slower parser reads NaN and 1e999, so that validation can name the field that has them.
    try:
        return from_json(body.removeprefix(BOM_UTF8))  # as Windows tools save a file
    except ValueError as error:
        raise InputError(f"The body is not valid JSON: {error}.") from None


def check_request(content: Any, kind: type[ForecastRequest] = ForecastRequest) -> ForecastRequest:
    _check_fields(content, _fields_of(kind), "A request")
    try:
        return kind.model_validate(content)
    except ValidationError as error:
        raise explain(error.errors(include_input=False, include_url=False)[0]) from None


def batch_items(content: Any) -> list[Any]:
    """The items are not yet checked, so that each can fail alone."""
    _check_fields(content, {"requests"}, "A batch")
    items = content.get("requests")
    if not isinstance(items, list):
        raise InputError('requests must be a list. Send {"requests": [{"history": ...}, ...]}.')
    if len(items) > MAX_BATCH_ITEMS:
        raise TooLargeError(
            f"requests has {len(items):,} items, and the limit is {MAX_BATCH_ITEMS:,}. Split it."
        )
    return items


def explain(problem: ErrorDetails) -> Exception:
    """Name the field and the cure. Pydantic's own text would echo the input."""
    field, *path = problem["loc"]
    if field in TIMES_GO:
        del path[1:2]  # which kind of list it was tried as
    if problem["type"] == "too_long":
        limit = problem["ctx"]["max_length"]
        return TooLargeError(f"{_place(field, path)} has over {limit:,} items. Send fewer.")
    if problem["type"] == "missing" and field == "history":
        return InputError(f"{field} is required: each variable's name, and a list of its values.")
    if field == "end" or (str(field).endswith("timestamps") and path):
        return InputError(f"{_place(field, path[:-1])} {_TIME}.")  # the last part names a type
    if field in TIMES_GO and len(path) == 2:
        return InputError(f"{_place(field, path)} {_VALUE}, and put times in {TIMES_GO[field]}.")
    return InputError(f"{_place(field, path)}: {problem['msg']}.")


@cache
def _fields_of(kind: type[ForecastRequest]) -> Collection[str]:
    return dict.fromkeys(kind.model_fields).keys()


def _check_fields(content: Any, fields: Collection[str], what: str) -> None:
    if not isinstance(content, dict):
        raise InputError(f"{what} must be a JSON object. Its fields: {', '.join(fields)}.")
    if unknown := [name for name in content if name not in fields]:
        raise InputError(f"Unknown field {listed(unknown, 3)}. Fields: {', '.join(fields)}.")


def _place(field: str | int, path: list[str | int]) -> str:
    parts = (part if isinstance(part, int) else quoted(part) for part in path)
    return f"{field}{''.join(f'[{part}]' for part in parts)}"
