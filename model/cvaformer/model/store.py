"""The models folder: NAME/VERSION/ checkpoints, and which version of each is promoted."""

import os
import re
import shutil
import uuid
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from cvaformer.data.errors import InputError, NotFoundError
from cvaformer.data.review import name_some
from cvaformer.model.checkpoint import Checkpoint, CheckpointError
from cvaformer.model.settings import Settings

NAME = re.compile(r"\w[\w.-]{0,99}")
STATE = "promoted.json"


class Promotion(Settings):
    """The one small file beside a model's versions."""

    version: int | None = None
    earlier: tuple[int, ...] = ()  # promoted before it, oldest first
    rolled_back: bool = False  # then training promotes nothing, until the next `promote`
    last_published: int = 0  # so that a deleted version's number is not used again


def parse_reference(reference: str) -> tuple[str, int | None]:
    """Split NAME or NAME:VERSION."""
    name, colon, version = reference.partition(":")
    if colon and not version.isdecimal():
        raise InputError(f"{name_some([reference])} is not NAME or NAME:VERSION, such as demo:2.")
    return name, int(version) if colon else None


class ModelStore:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root)

    def folder(self, name: str) -> Path:
        if not NAME.fullmatch(name):
            raise InputError(
                f"{name_some([name])} cannot name a model. Use up to 100 letters, digits, "
                "'_', '-' and '.', starting with a letter or digit."
            )
        return self.root / name

    def names(self) -> list[str]:
        found = (path.name for path in self.root.glob("*") if NAME.fullmatch(path.name))
        return sorted(name for name in found if self.versions(name))

    def versions(self, name: str) -> list[int]:
        found = (path.name for path in self.folder(name).glob("[1-9]*"))
        return sorted(int(version) for version in found if version.isdecimal())

    def promotion(self, name: str) -> Promotion:
        try:
            return Promotion.model_validate_json((self.folder(name) / STATE).read_bytes())
        except FileNotFoundError:
            return Promotion()
        except ValueError as error:
            raise CheckpointError(
                f"{name}/{STATE} is damaged. Delete it and promote a version."
            ) from error

    def open(self, name: str, version: int | None = None) -> Checkpoint:
        """That version, or the promoted one."""
        versions = self.versions(name)
        if not versions:
            raise NotFoundError(
                f"There is no model {name!r}. Models: {name_some(self.names()) or 'none yet'}."
            )
        if version is None:
            version = self.promotion(name).version
        if version not in versions:
            which = "promoted version" if version is None else f"version {version}"
            raise NotFoundError(f"Model {name!r} has no {which}. Its latest are {versions[-8:]}.")
        return Checkpoint.open(self.folder(name) / str(version))

    def publish(self, name: str, write: Callable[[Path], None]) -> Checkpoint:
        """Let `write` fill a hidden folder, then make that the next version in one rename."""
        staging = self.folder(name) / f".staging-{uuid.uuid4().hex}"
        staging.mkdir(parents=True)
        try:
            write(staging)
            for path in (*staging.iterdir(), staging):
                _flush(path)
            with self._lock(name):
                state = self.promotion(name)
                version = max([state.last_published, *self.versions(name)]) + 1
                self._save(name, state.model_copy(update={"last_published": version}))
                staging.rename(self.folder(name) / str(version))
                _flush(self.folder(name))
        finally:
            shutil.rmtree(staging, ignore_errors=True)
        return self.open(name, version)

    def promote(self, name: str, version: int) -> None:
        self.open(name, version).verify()
        with self._lock(name):
            state = self.promotion(name)
            earlier = tuple(v for v in (*state.earlier, state.version) if v not in (None, version))
            change = {"version": version, "earlier": earlier, "rolled_back": False}
            self._save(name, state.model_copy(update=change))

    def _lock(self, name: str) -> FileLock:
        return FileLock(self.folder(name) / ".lock")

    def _save(self, name: str, state: Promotion) -> None:
        draft = self.folder(name) / f".{STATE}"
        draft.write_text(state.model_dump_json())
        _flush(draft)
        draft.replace(self.folder(name) / STATE)


def _flush(path: Path) -> None:
    """Put a file or folder on the disk, so that a power cut cannot leave a name with no content."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
