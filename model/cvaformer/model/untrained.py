"""The model `pretrained`, which forecasts any table with no training.

Its network is exported once for each machine, to a checkpoint in a cache of its own.
"""

import hashlib
import logging
import os
import shutil
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from filelock import FileLock
from platformdirs import user_cache_path

from cvaformer.data.any_table import untrained_layout
from cvaformer.data.errors import InputError, raise_if_passing
from cvaformer.data.options import TableOptions
from cvaformer.model.checkpoints.checkpoint import Checkpoint, CheckpointError, StoredMember, seal
from cvaformer.model.checkpoints.manifest import Manifest, MemberRecord, Statistics
from cvaformer.model.checkpoints.store import ModelStore
from cvaformer.model.members.pretrained import LONGEST_CONTEXT, chosen_source

logger = logging.getLogger(__name__)

NAME = "pretrained"  # of the model, and of its one member
EXPORT = 2  # raised whenever the export changes, so that machines make it again


def cache_folder() -> Path:
    return Path(os.environ.get("CVAFORMER_CACHE") or user_cache_path("cvaformer"))


def cached_checkpoint() -> Checkpoint:
    """This machine's copy. The first call downloads and exports the network, and needs torch."""
    source, revision = chosen_source()
    # A folder's weights may be replaced.
    files = [(path.name, path.stat().st_mtime_ns) for path in sorted(Path(source).glob("*.*"))]
    key = hashlib.sha256(repr((source, revision, files, EXPORT)).encode()).hexdigest()[:16]
    store = ModelStore(cache_folder() / key)
    if checkpoint := _sound(store):
        return checkpoint
    store.root.mkdir(parents=True, exist_ok=True)
    with FileLock(store.root / ".export"):  # another process may be at it
        if not (checkpoint := _sound(store)):
            checkpoint = store.publish(NAME, lambda folder: _export(source, revision, folder))
            store.promote(NAME, checkpoint.version)
    return checkpoint


def pull(store: ModelStore) -> Checkpoint:
    """Add the model to a models folder, unless that already holds the same one."""
    if any(store.open(NAME, version).manifest.trained for version in store.versions(NAME)):
        raise InputError(f"{store.root} has a model of your own named {NAME!r}, which stays.")
    cached = cached_checkpoint()
    if (served := _sound(store)) and served.manifest.files == cached.manifest.files:
        return served

    def write(folder: Path) -> None:
        copy_files(cached.member(NAME), folder / NAME)
        seal(folder, cached.manifest)

    checkpoint = store.publish(NAME, write)
    store.promote(NAME, checkpoint.version)
    return checkpoint


def copy_files(member: StoredMember, folder: Path) -> None:
    """Hard links where the file system has them."""
    folder.mkdir(exist_ok=True)
    for path in member.files:
        try:
            (folder / path.name).hardlink_to(path)
        except OSError:
            shutil.copyfile(path, folder / path.name)


def _sound(store: ModelStore) -> Checkpoint | None:
    with suppress(CheckpointError):
        if checkpoint := store.served(NAME):
            checkpoint.verify()
            return checkpoint
    return None


def _export(source: str, revision: str | None, folder: Path) -> None:
    from cvaformer.model.export.chronos2 import Chronos2
    from cvaformer.model.export.pretrained import export_pretrained

    logger.warning("Fetching and exporting %s. This is done once.", source)
    try:
        network = Chronos2(source, revision)
    except (OSError, ValueError, AssertionError) as error:
        message = (
            f"Cannot load the pretrained model {source!r}. Check the connection to huggingface.co, "
            f"or set CVAFORMER_PRETRAINED to a folder that has it. {error}".splitlines()[0]
        )
        raise_if_passing(error, message)
        raise InputError(message) from error
    (folder / NAME).mkdir()
    try:
        member = export_pretrained(network, folder / NAME)
    except RuntimeError as error:
        raise InputError(f"Cannot export the pretrained model {source!r}. {error}") from error
    seal(folder, _manifest(member))


def _manifest(member: MemberRecord) -> Manifest:
    """Its layout and statistics only make the example that a service tries and shows."""
    return Manifest(
        created=datetime.now(UTC).replace(microsecond=0),
        trained=False,
        layout=untrained_layout(("value",), ("value",), (), LONGEST_CONTEXT, 12),
        members={NAME: member},
        calibration=None,
        parts={NAME: 1.0},
        scores=None,
        statistics={"value": Statistics(mean=100, std=10, min=50, max=150)},
        rows=0,
        fitted_through=0,
        used_through=0,
        used_through_by_id={},
        table_options=TableOptions(),
        data_fingerprint="",
        recipe={},
        seed=0,
        libraries={},
    )
