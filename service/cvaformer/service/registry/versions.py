"""Loading versions, and keeping the unpromoted ones within a memory bound."""

import ctypes
import logging
import sys
import threading
import time
import weakref
from typing import NamedTuple

from cvaformer.model.checkpoints.checkpoint import CheckpointError
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.engines.engine import DeviceError
from cvaformer.service.registry.served import ServedModel, Signature, signature_of
from cvaformer.service.settings import MEGABYTE, ServeSettings

logger = logging.getLogger(__name__)

IDLE_SECONDS = 600
RETIRED_SECONDS = 15  # long enough for a job that pinned the version to send its next batch
RETRY_SECONDS = 60  # a refusal may have come from a slow disk or a lack of memory


class _Refusal(NamedTuple):
    signature: Signature
    reason: str
    until: float


class VersionCache:
    """Any thread may call `get`. One thread at a time calls the rest."""

    def __init__(self, store: ModelStore, settings: ServeSettings) -> None:
        self._store, self._settings = store, settings
        self._kept: dict[tuple[str, int], ServedModel] = {}
        self._unasked: dict[str, int] = {}  # by model: a retired version that nobody has pinned
        self._refusals: dict[tuple[str, int], _Refusal] = {}
        self._freed = threading.Event()  # the last request that used a dropped version has ended

    def get(self, name: str, version: int) -> ServedModel | None:
        if model := self._kept.get((name, version)):
            model.last_used = time.monotonic()
            if self._unasked.get(name) == version:
                self._unasked.pop(name, None)
        return model

    def pin(self, name: str, version: int) -> ServedModel:
        model = self._load(name, version)
        self._keep(model)
        return model

    def take(self, name: str, version: int) -> ServedModel:
        """A version that is to be promoted, and so no longer counts against the bound."""
        model = self._load(name, version)
        self._kept.pop((name, version), None)
        return model

    def retire(self, model: ServedModel) -> None:
        """Keep the version that was last replaced, in case a job has pinned it."""
        if before := self._kept.get((model.name, self._unasked.get(model.name, 0))):
            self._drop(before)
        self._unasked[model.name] = model.version
        self._keep(model)

    def tidy(self) -> None:
        """Drop the versions that nobody uses, and those that were pruned."""
        for model in list(self._kept.values()):
            unasked = self._unasked.get(model.name) == model.version
            idle_until = model.last_used + (RETIRED_SECONDS if unasked else IDLE_SECONDS)
            if time.monotonic() > idle_until or not self.is_current(model):
                self._drop(model)
        if self._freed.is_set():
            self._freed.clear()
            _return_free_memory()

    def is_current(self, model: ServedModel) -> bool:
        return model.signature == self._signature(model.name, model.version)

    def _keep(self, model: ServedModel) -> None:
        """Make room by dropping the versions that were used longest ago, but never this one."""
        model.last_used = time.monotonic()
        self._kept[model.name, model.version] = model
        excess = sum(each.size for each in self._kept.values())
        excess -= self._settings.pinned_megabytes * MEGABYTE
        for other in sorted(self._kept.values(), key=lambda each: each.last_used):
            if excess > 0 and other is not model:
                excess -= other.size
                self._drop(other)

    def _load(self, name: str, version: int) -> ServedModel:
        """A refused checkpoint is read again only when its files change, or after a while."""
        if (kept := self.get(name, version)) and self.is_current(kept):
            return kept
        signature, last = self._signature(name, version), self._refusals.get((name, version))
        if last and last.signature == signature and time.monotonic() < last.until:
            raise CheckpointError(last.reason)
        try:
            checkpoint = self._store.open(name, version)
            model = ServedModel(checkpoint, self._settings)
        except (CheckpointError, DeviceError) as error:
            until = time.monotonic() + RETRY_SECONDS
            self._refusals[name, version] = _Refusal(signature, str(error), until)
            logger.error(str(error), extra={"cause": error.__cause__ and str(error.__cause__)})
            raise
        weakref.finalize(model, self._freed.set)
        logger.info("Loaded %s:%d", name, version)
        return model

    def _drop(self, model: ServedModel) -> None:
        del self._kept[model.name, model.version]
        logger.info("Unloaded %s:%d", model.name, model.version)

    def _signature(self, name: str, version: int) -> Signature:
        return signature_of(self._store.folder(name) / str(version))


def _return_free_memory() -> None:
    """glibc keeps the pages of freed weights, so without this each swap would add to the memory."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
