"""From the body of a forecast request to its answers."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from cvaformer.api import limits
from cvaformer.api.errors import ServiceError, TooLargeError, as_service_error
from cvaformer.data.errors import InputError
from cvaformer.service.forecasts.answers import Answer, answer_all
from cvaformer.service.forecasts.parsing import batch_items, check_request, read_json
from cvaformer.service.forecasts.question import Question
from cvaformer.service.live.monitor import Monitor
from cvaformer.service.registry.catalog import Catalog, Entry
from cvaformer.service.registry.served import ServedModel
from cvaformer.service.scheduling.batcher import Batcher, Runner
from cvaformer.service.scheduling.budget import Claim

logger = logging.getLogger(__name__)

# On a CPU, a longer batch is no faster for each window, and keeps other callers waiting.
BATCH_TOKENS = {"cpu": 160, "cuda": 4096}
BYTES_A_VALUE = 24  # the most that a float64 takes in JSON
LARGE_BODY_BYTES = 2**20
TURN_SECONDS = 0.002  # how long a batch is unpacked before other requests get the event loop


class ModelRunner(NamedTuple):
    """Questions share a batch if they are for the same version, steps and cost."""

    model: ServedModel
    steps: int
    cost: int  # of one round
    monitor: Monitor | None

    @property
    def lane(self) -> str:
        return self.model.name

    @property
    def tokens(self) -> int:
        return self.cost * (self.steps // self.model.layout.horizon)

    @property
    def batch_size(self) -> int:
        return max(1, BATCH_TOKENS[self.model.engine.device] // self.tokens)

    def run(self, items: Sequence[Question]) -> list[Answer | Exception]:
        observe = partial(self.monitor.observe, self.model) if self.monitor else None
        return answer_all(self.model.forecaster, items, observe)


class Forecasting:
    def __init__(self, catalog: Catalog, batcher: Batcher, monitor: Monitor | None) -> None:
        self._catalog, self._batcher, self._monitor = catalog, batcher, monitor
        self._unpacking = asyncio.Lock()

    async def one(self, body: bytes, memory: Claim) -> Answer:
        order = _Order(self._catalog, self._monitor)
        async with self._turn(body):
            await order.add(read_json(body))
        (result,) = (await self._answer(order, memory)).values()
        if isinstance(result, Exception):
            raise as_service_error(result)
        return result

    async def batch(self, body: bytes, memory: Claim) -> dict[str, Any]:
        order = _Order(self._catalog, self._monitor)
        async with self._turn(body):
            items = await _add_each(order, batch_items(read_json(body)))
        answers = await self._answer(order, memory)
        results = (answers[item] if isinstance(item, Question) else item for item in items)
        return {"results": [_content(result) for result in results]}

    def _turn(self, body: bytes) -> AbstractAsyncContextManager[None]:
        """Parsed, a body takes many times its size, so large ones are unpacked one at a time."""
        return self._unpacking if len(body) > LARGE_BODY_BYTES else nullcontext()

    async def _answer(self, order: "_Order", memory: Claim) -> dict[Question, Answer | Exception]:
        memory.add(8 * order.window_values + BYTES_A_VALUE * order.answer_values)
        results = await self._batcher.run(order.questions)
        return dict(zip(chain(*order.questions.values()), chain(*results), strict=True))


class _Order:
    """The questions of one HTTP request, by runner, and their size."""

    def __init__(self, catalog: Catalog, monitor: Monitor | None) -> None:
        self.questions: dict[Runner, list[Question]] = defaultdict(list)
        self.tokens = self.window_values = self.answer_values = 0
        self._catalog, self._monitor = catalog, monitor
        self._entries: dict[str | None, Entry] = {}  # so that a swap cannot split a batch
        self._pinned: dict[tuple[str, int], ServedModel] = {}

    async def add(self, content: Any) -> Question:
        request = check_request(content)
        model = (await self._model(request.model, request.version)).for_request(request)
        question = model.question(request)
        monitor = self._monitor if model.live else None
        runner = ModelRunner(model, question.steps, model.cost_of(question.window), monitor)
        self.questions[runner].append(question)
        self.tokens += runner.tokens
        self.window_values += question.window.past.size + question.window.future.size
        self.answer_values += model.answer_values(question)
        if self.answer_values > limits.MAX_VALUES:
            raise _OrderTooLargeError(
                f"The answer would have over {limits.MAX_VALUES:,} values. Ask for fewer "
                "quantiles, steps or forecasts at a time, or for less in include."
            )
        if self.tokens > limits.MAX_TOKENS or self.window_values > limits.MAX_VALUES:
            raise _OrderTooLargeError(
                f"The request is too much work: the limits are {limits.MAX_TOKENS:,} tokens "
                f"and {limits.MAX_VALUES:,} look-back values over all its forecasts. Split it."
            )
        return question

    async def _model(self, name: str | None, version: int | None) -> ServedModel:
        if name not in self._entries:
            self._entries[name] = self._catalog.entry(name)
        entry = self._entries[name]
        if version is None or (entry.served and entry.served.version == version):
            return await self._catalog.model(entry, version)
        if (entry.name, version) not in self._pinned:
            if len(self._pinned) == limits.MAX_PINNED_VERSIONS:
                raise _OrderTooLargeError(
                    f"A batch may name {limits.MAX_PINNED_VERSIONS} unpromoted versions. Split it."
                )
            self._pinned[entry.name, version] = await self._catalog.model(entry, version)
        return self._pinned[entry.name, version]


class _OrderTooLargeError(TooLargeError):
    """Fails the whole of a batch, where other errors fail one item."""


async def _add_each(order: _Order, items: Sequence[Any]) -> list[Question | Answer]:
    """For each item, the question that was added, or else its error."""
    added: list[Question | Answer] = []
    turn_started = time.monotonic()
    for item in items:
        try:
            added.append(await order.add(item))
        except _OrderTooLargeError:
            raise
        except Exception as error:
            if not isinstance(error, InputError | ServiceError):
                logger.exception("A request in a batch failed")
            added.append(_content(error))
        if time.monotonic() - turn_started > TURN_SECONDS:
            await asyncio.sleep(0)
            turn_started = time.monotonic()
    return added


def _content(result: Answer | Exception) -> Answer:
    return as_service_error(result).content() if isinstance(result, Exception) else result
