"""One version's folder: sealing it, and opening it only if it is whole."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import orjson
from pydantic import ValidationError

from cvaformer.data.errors import InputError, raise_if_passing
from cvaformer.data.layout import Layout
from cvaformer.model.checkpoints.format1 import from_format_1
from cvaformer.model.checkpoints.manifest import FORMAT, Manifest, MemberRecord

MANIFEST = "manifest.json"


class CheckpointError(InputError):
    """A checkpoint that is incomplete, damaged or from a later release."""


@dataclass(frozen=True)
class StoredMember:
    label: str  # for messages
    folder: Path
    files: list[Path]  # those that were checksummed
    layout: Layout
    record: MemberRecord


@dataclass(frozen=True)
class Checkpoint:
    name: str
    version: int
    folder: Path
    manifest: Manifest

    def __str__(self) -> str:
        return f"{self.name}:{self.version}"

    @classmethod
    def open(cls, folder: Path) -> Self:
        """Read the manifest of models/NAME/VERSION. `verify` checks the other files."""
        name, version = folder.parent.name, int(folder.name)
        try:
            manifest = _parse((folder / MANIFEST).read_bytes())
        except (OSError, ValidationError, orjson.JSONDecodeError) as error:
            raise_if_passing(error)
            raise CheckpointError(
                f"{name}:{version} is refused: its {MANIFEST} is missing or unreadable."
            ) from error
        except CheckpointError as error:
            raise CheckpointError(f"{name}:{version} is refused: {error}") from None
        return cls(name, version, folder, manifest)

    def member(self, name: str) -> StoredMember:
        record = self.manifest.members[name]
        label = f"The member {name!r} of {self}"
        folder, every = self.folder / record.folder, map(self.folder.joinpath, self.manifest.files)
        files = [path for path in every if path.is_relative_to(folder)]
        return StoredMember(label, folder, files, self.manifest.layout.recent, record)

    def verify(self) -> None:
        files = self.manifest.files
        try:
            found = _checksums(self.folder, list(files))
        except OSError as error:
            raise_if_passing(error)
            name = Path(error.filename).relative_to(self.folder) if error.filename else "a file"
            raise CheckpointError(f"{self} is refused: {name} is missing or unreadable.") from error
        for name, checksum in files.items():
            if found[name] != checksum:
                raise CheckpointError(
                    f"{self} is refused: {name} does not match its checksum. Copy it again."
                )


def seal(folder: Path, manifest: Manifest) -> None:
    """Write the manifest, with a checksum of each file in `folder` and one of itself."""
    names = [path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file()]
    files = _checksums(folder, sorted(names))
    content = manifest.model_copy(update={"files": files}).model_dump(mode="json")
    content["checksum"] = _content_checksum(content)
    (folder / MANIFEST).write_bytes(orjson.dumps(content, option=orjson.OPT_INDENT_2))


def _parse(text: bytes) -> Manifest:
    content = orjson.loads(text)
    if not isinstance(content, dict) or not isinstance(content.get("format"), int):
        raise CheckpointError(f"its {MANIFEST} names no format.")
    if content["format"] > FORMAT:
        raise CheckpointError(
            f"it has format {content['format']}, and this release reads up to {FORMAT}. "
            "Upgrade cvaformer."
        )
    if content.pop("checksum", None) != _content_checksum(content):
        raise CheckpointError(f"{MANIFEST} does not match its checksum. Copy it again.")
    return Manifest.model_validate(from_format_1(content) if content["format"] == 1 else content)


def _content_checksum(content: dict[str, Any]) -> str:
    return hashlib.sha256(orjson.dumps(content, option=orjson.OPT_SORT_KEYS)).hexdigest()


def _checksums(folder: Path, names: list[str]) -> dict[str, str]:
    def checksum(name: str) -> tuple[str, str]:
        with (folder / name).open("rb") as file:
            return name, hashlib.file_digest(file, "sha256").hexdigest()

    with ThreadPoolExecutor() as pool:
        return dict(pool.map(checksum, names))
