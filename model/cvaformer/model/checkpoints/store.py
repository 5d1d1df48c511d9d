"""The models folder: NAME/VERSION/ checkpoints, and which version of each is promoted."""

import filecmp
import os
import re
import shutil
import sys
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from cvaformer.data.errors import InputError, NotFoundError
from cvaformer.data.record import Record
from cvaformer.data.wording import listed, quoted
from cvaformer.model.checkpoints.checkpoint import Checkpoint, CheckpointError

NAME = re.compile(r"\w[\w.-]{0,99}")
LONGEST_FILE_NAME = 255  # bytes
VERSION = re.compile(r"[1-9][0-9]{0,17}")
STATE = "promoted.json"
SHARED_BYTES = 2**19  # a smaller file is not worth sharing between versions
LEFTOVERS = (".staging-", ".resume-", ".pruned-")  # the folders that a killed process leaves
ABANDONED_SECONDS = 7 * 24 * 3600  # a running training writes far more often than this


class Promotion(Record):
    """The one small file beside a model's versions."""

    version: int | None = None
    earlier: tuple[int, ...] = ()  # promoted before it, oldest first
    rolled_back: bool = False  # then training promotes nothing, until the next `promote`
    last_published: int = 0  # so that a deleted version's number is not used again


def parse_reference(reference: str) -> tuple[str, int | None]:
    """Split NAME or NAME:VERSION."""
    name, colon, version = reference.partition(":")
    if colon and not VERSION.fullmatch(version):
        raise InputError(f"{quoted(reference)} is not NAME or NAME:VERSION, such as demo:2.")
    return name, int(version) if colon else None


class ModelStore:
    def __init__(self, root: str | Path) -> None:
        self.root = Path(root)

    def folder(self, name: str) -> Path:
        if not _is_name(name):
            raise InputError(
                f"{quoted(name)} cannot name a model. Use up to 100 letters, digits, "
                "'_', '-' and '.', starting with a letter or digit."
            )
        return self.root / name

    def names(self) -> list[str]:
        found = (path.name for path in self.root.glob("*") if _is_name(path.name))
        return sorted(name for name in found if self.versions(name))

    def versions(self, name: str) -> list[int]:
        found = (path.name for path in self.folder(name).glob("*"))
        return sorted(int(version) for version in found if VERSION.fullmatch(version))

    def require(self, name: str) -> list[int]:
        """The versions of a model that must exist."""
        if versions := self.versions(name):
            return versions
        others = listed(self.names()) or "none. Train one, or check the models folder"
        raise NotFoundError(f"There is no model {name!r}. Models: {others}.")

    def promotion(self, name: str) -> Promotion:
        path = self.folder(name) / STATE
        try:
            return Promotion.model_validate_json(path.read_bytes())
        except (FileNotFoundError, NotADirectoryError):
            return Promotion()
        except ValueError as error:
            raise CheckpointError(
                f"{name}/{STATE} is damaged. Delete it and promote a version."
            ) from error

    def open(self, name: str, version: int | None = None) -> Checkpoint:
        """That version, or the promoted one."""
        if version is None:
            version = self.promotion(name).version
        versions = self.require(name)  # listed second, or it could lack one promoted meanwhile
        if version not in versions:
            which = "promoted version" if version is None else f"version {version}"
            raise NotFoundError(f"Model {name!r} has no {which}. Its latest are {versions[-8:]}.")
        return Checkpoint.open(self.folder(name) / str(version))

    def served(self, name: str) -> Checkpoint | None:
        """The promoted version, if there is one and its manifest is sound."""
        with suppress(NotFoundError, CheckpointError):
            return self.open(name)
        return None

    def publish(self, name: str, write: Callable[[Path], None]) -> Checkpoint:
        """Let `write` fill a hidden folder, then make that the next version in one rename."""
        staging = self.folder(name) / f".staging-{uuid.uuid4().hex}"
        staging.mkdir(parents=True)
        try:
            write(staging)
            self._share_large_files(staging)
            for path in (*staging.rglob("*"), staging):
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

    def promote(self, name: str, version: int, check: Callable[[], None] | None = None) -> None:
        """Serve that version, unless `check` raises. No other change can come between the two."""
        self.require(name)
        with self._lock(name):
            if check:
                check()
            self.open(name, version).verify()
            state = self.promotion(name)
            earlier = tuple(v for v in (*state.earlier, state.version) if v not in (None, version))
            change = {"version": version, "earlier": earlier, "rolled_back": False}
            self._save(name, state.model_copy(update=change))

    def rollback(self, name: str) -> int:
        """Serve the latest sound version that was promoted before this one, and return it."""
        self.require(name)
        with self._lock(name):
            state = self.promotion(name)
            for place, version in reversed(list(enumerate(state.earlier))):
                try:
                    self.open(name, version).verify()
                except (NotFoundError, CheckpointError):
                    continue
                change = {"version": version, "earlier": state.earlier[:place], "rolled_back": True}
                self._save(name, state.model_copy(update=change))
                return version
        raise InputError(
            f"Model {name!r} has no sound version that was promoted earlier. Its latest are "
            f"{self.versions(name)[-8:]}: choose one with `cvaformer models promote`."
        )

    def prune(self, name: str, keep: int) -> list[int]:
        """Delete all but the `keep` latest versions, the promoted one and the one before it."""
        if keep < 1:
            raise InputError(
                "--keep must be 1 or more: training may be about to promote the latest."
            )
        folder = self.folder(name)
        _clear_abandoned(folder)  # first, since the disk may be full
        self.require(name)
        with self._lock(name):
            state, versions = self.promotion(name), self.versions(name)
            before = [version for version in state.earlier if version in versions][-1:]
            doomed = [v for v in versions[:-keep] if v not in (state.version, *before)]
            for version in doomed:
                # Renamed first, so that no reader ever lists a version that has lost some files.
                hidden = (folder / str(version)).rename(folder / f".pruned-{uuid.uuid4().hex}")
                shutil.rmtree(hidden, ignore_errors=True)  # NFS keeps files that a server has open
        return doomed

    def _share_large_files(self, staging: Path) -> None:
        """Hard-link those that a model's latest version has too. Any copy is then still whole."""
        others = [
            self.folder(n) / str(last) for n in self.names() for last in self.versions(n)[-1:]
        ]
        for path in [path for path in staging.rglob("*") if path.stat().st_size >= SHARED_BYTES]:
            for twin in (other / path.relative_to(staging) for other in others):
                # There may be no such file, and some file systems have no links.
                with suppress(OSError):
                    if filecmp.cmp(twin, path, shallow=False):  # so a damaged one is not passed on
                        (link := staging / ".link").hardlink_to(twin)
                        link.replace(path)
                        break

    def _lock(self, name: str) -> FileLock:
        return FileLock(self.folder(name) / ".lock")

    def _save(self, name: str, state: Promotion) -> None:
        draft = self.folder(name) / f".{STATE}"
        draft.write_text(state.model_dump_json())
        _flush(draft)
        draft.replace(self.folder(name) / STATE)
        _flush(self.folder(name))


def _is_name(name: str) -> bool:
    return bool(NAME.fullmatch(name)) and len(name.encode()) <= LONGEST_FILE_NAME


def _clear_abandoned(folder: Path) -> None:
    for leftover in (path for start in LEFTOVERS for path in folder.glob(f"{start}*")):
        with suppress(FileNotFoundError):  # its owner is alive, and has just moved something
            written = max(path.stat().st_mtime for path in (leftover, *leftover.rglob("*")))
            if time.time() - written > ABANDONED_SECONDS:
                shutil.rmtree(leftover, ignore_errors=True)


def _flush(path: Path) -> None:
    """Put a file or folder on the disk, so that a power cut cannot leave a name with no content."""
    if sys.platform == "win32":
        return  # it can neither open a folder nor flush what is open for reading
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
