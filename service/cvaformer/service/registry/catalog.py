"""Which version of each model is being served, kept in step with the models folder."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from prometheus_client import Metric

from cvaformer.api.errors import NotReadyError
from cvaformer.data.errors import InputError, NotFoundError
from cvaformer.data.time.clock import SECOND
from cvaformer.data.wording import listed, quoted
from cvaformer.model import untrained
from cvaformer.model.checkpoints.store import ModelStore, Promotion
from cvaformer.model.engines.engine import DeviceError
from cvaformer.service.metrics import Metrics
from cvaformer.service.registry.served import ServedModel
from cvaformer.service.registry.versions import VersionCache
from cvaformer.service.settings import ServeSettings

logger = logging.getLogger(__name__)

NO_MODEL = "No model is loaded. Train one with `cvaformer train` or `cvaformer demo`."
_GAUGES = {
    "checkpoint_refused": "1 while the promoted version is refused.",
    "model_info": "1 for each version being served.",
    "model_data_age_seconds": "Since its last row of training, or its creation if undated.",
    "model_step_seconds": "About the time between its rows; 0 if they are undated.",
}


@dataclass(frozen=True)
class Entry:
    name: str
    versions: list[int]
    promoted: int | None
    served: ServedModel | None  # the promoted version, or the last good one if that is refused
    refused: str | None

    @property
    def trained(self) -> bool:
        return self.served.manifest.trained if self.served else self.name != untrained.NAME

    def describe(self, model: ServedModel | None = None) -> dict[str, Any]:
        """`schemas.ModelDetails` of that version or of the served one, or else `ModelVersions`."""
        model = model or self.served
        own = {"versions": self.versions, "promoted": self.promoted, "refused": self.refused}
        return {"name": self.name, **own, **(model.details() if model else {})}


class Catalog:
    """Requests read `entries`. One thread loads, and replaces it whole, so no lock is needed."""

    def __init__(self, settings: ServeSettings, metrics: Metrics) -> None:
        self.entries: dict[str, Entry] = {}
        self._settings, self._metrics = settings, metrics
        self._store = ModelStore(settings.models)
        self._cache = VersionCache(self._store, settings)
        self._loader = ThreadPoolExecutor(1, "loader")
        self._missing = False
        metrics.folder_missing.set_function(lambda: self._missing)
        metrics.registry.register(self)

    def load(self) -> None:
        """The first look at the folder, in which a wrong setting is an error."""
        self._loader.submit(self._refresh, starting=True).result()
        if not self.served:
            logger.warning("%s Watching %s.", NO_MODEL, self._store.root)
        elif self._settings.default_model:
            self.entry(self._settings.default_model)

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(self._settings.poll_seconds)
            try:
                await asyncio.wrap_future(self._loader.submit(self._refresh))
            except Exception:
                logger.exception("Could not read the models folder")

    @property
    def served(self) -> list[ServedModel]:
        return [entry.served for entry in self.entries.values() if entry.served]

    @property
    def default(self) -> str | None:
        if self._settings.default_model:
            return self._settings.default_model
        entries = self.entries
        names = [name for name, entry in entries.items() if entry.served or entry.refused]
        own = [name for name, entry in entries.items() if entry.trained]
        candidates = [name for name in names if name in own] or own or list(entries)
        return candidates[0] if len(candidates) == 1 else None

    def entry(self, name: str | None) -> Entry:
        entries = self.entries
        name = self.default if name is None else name
        if name in entries:
            return entries[name]
        if not entries:
            raise NotReadyError(NO_MODEL)
        if name is None:
            raise InputError(f"model is required here. Give one of {listed(list(entries))}.")
        cure = " Add it with `cvaformer models pull`." * (name == untrained.NAME)
        raise NotFoundError(
            f"There is no model {quoted(name)}.{cure} Models: {listed(list(entries))}."
        )

    async def model(self, entry: Entry, version: int | None) -> ServedModel:
        """That version, which is loaded if need be; by default the one being served."""
        if entry.served and version in (None, entry.served.version):
            return entry.served
        if version is not None:
            if loaded := self._cache.get(entry.name, version):
                return loaded
            loading = self._loader.submit(self._cache.pin, entry.name, version)
            return await asyncio.wrap_future(loading)
        if entry.refused:
            raise NotReadyError(entry.refused)
        raise NotFoundError(
            f"Model {quoted(entry.name)} has no promoted version. Give version, or promote one."
        )

    def collect(self) -> list[Metric]:
        """The gauges of models, read at each scrape so that none outlives its version."""
        gauges = [Metric(f"cvaformer_{name}", text, "gauge") for name, text in _GAUGES.items()]
        refused, info, age, step = gauges
        for entry in self.entries.values():
            refused.add_sample(refused.name, {"model": entry.name}, entry.refused is not None)
            if model := entry.served:
                labels = {"model": model.name, "version": str(model.version)}
                grid = model.layout.grid
                info.add_sample(info.name, _labels(model), 1)
                if not entry.trained:
                    continue
                age.add_sample(age.name, labels, _data_age(model))
                step.add_sample(step.name, labels, grid.dated * grid.longest_gap / SECOND)
        return gauges

    def _refresh(self, *, starting: bool = False) -> None:
        try:
            names = self._store.names()
        except OSError:
            if not self.served:
                raise
            names = []
        # An unmounted volume leaves an empty folder, which is no reason to stop serving.
        missing = bool(self.served) and not names
        if missing and not self._missing:
            logger.warning("%s has no models now. Is its volume mounted?", self._store.root)
        self._missing = missing
        if missing:
            return
        for name in names:
            self._put(name, self._look_at(name, starting))
        for name in self.entries.keys() - names:
            if not self._store.folder(name).exists():
                self._put(name, None)
        self._cache.tidy()

    def _look_at(self, name: str, starting: bool) -> Entry:
        served = self.entries[name].served if name in self.entries else None
        promotion, refused = Promotion(), None
        try:
            promotion = self._store.promotion(name)
            promoted = promotion.version
            current = served and served.version == promoted and self._cache.is_current(served)
            if promoted is not None and not current:
                served = self._cache.take(name, promoted)
        except (InputError, OSError) as error:
            if starting and isinstance(error, DeviceError):
                raise
            refused = str(error) if isinstance(error, InputError) else f"{name} is unreadable."
            served = served or self._last_good(name, promotion.earlier)
        return Entry(name, self._store.versions(name), promotion.version, served, refused)

    def _last_good(self, name: str, earlier: tuple[int, ...]) -> ServedModel | None:
        for version in reversed(earlier):
            with suppress(InputError, OSError):
                return self._cache.take(name, version)
        return None

    def _put(self, name: str, entry: Entry | None) -> None:
        before = self.entries.get(name)
        if entry == before:
            return
        others = {other: each for other, each in self.entries.items() if other != name}
        self.entries = dict(sorted((others | {name: entry} if entry else others).items()))
        old, new = before and before.served, entry and entry.served
        if new and new is not old:
            self._metrics.live(name, new.version)
            running = f"{new.engine.name} on {new.engine.device}"
            logger.info("Serving %s:%d with %s", name, new.version, running, extra=_labels(new))
        if old and old is not new:
            self._cache.retire(old)
        if entry is None:
            self._metrics.forget(name)
        elif entry.refused and entry.refused != (before and before.refused):
            logger.warning("The promoted version of %s is not served: %s", name, entry.refused)


def _data_age(model: ServedModel) -> float:
    """A time with no offset is taken for UTC, which is at most hours out."""
    through = model.manifest.fitted_through
    last = datetime.fromisoformat(through) if isinstance(through, str) else model.manifest.created
    return (datetime.now(UTC) - last.replace(tzinfo=last.tzinfo or UTC)).total_seconds()


def _labels(model: ServedModel) -> dict[str, str]:
    running = {"engine": model.engine.name, "device": model.engine.device}
    return {"model": model.name, "version": str(model.version), **running}
