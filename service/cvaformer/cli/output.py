"""Writing a command's files."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

import typer

from cvaformer.data.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

TABLE_ENDINGS = (".csv", ".csv.gz", ".tsv", ".parquet", ".xlsx")


def check_destination(path: Path | None, flag: str, endings: tuple[str, ...], table: Path) -> None:
    """Refuse before the work is done, and never write over the user's table."""
    if path is None:
        return
    if not path.name.lower().endswith(endings):
        raise InputError(f"{flag} must end in {' or '.join(endings)}.")
    if path.name.lower() in endings:  # as from "$NAME.csv" with no NAME; its format would be lost
        raise InputError(f"{flag} needs a name before {path.name}.")
    if not path.parent.is_dir():
        raise InputError(f"{flag} names a folder that does not exist: {path.parent}")
    if path.exists() and table.exists() and path.samefile(table):
        raise InputError(f"{flag} would overwrite the table itself. Give another name.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Gives a draft of the same name, which replaces `path` only if the block succeeds."""
    target = path.resolve()
    renamable = (
        target.is_file() and os.access(target.parent, os.W_OK) and not os.path.ismount(target)
    )
    if target.exists() and not renamable:  # a pipe, or a lone file mounted in a container
        yield path
        return
    with TemporaryDirectory(prefix=".draft-", dir=target.parent) as folder:
        yield (draft := Path(folder, path.name))
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


def write_frame(frame: "pd.DataFrame", path: Path | None) -> None:
    """CSV on standard output, unless there is a path."""
    from cvaformer.data.writing import as_file

    content = as_file(frame, path.suffix.lower() if path else ".csv")
    if path:
        with replacing(path) as draft:
            draft.write_bytes(content)
    else:
        typer.echo(content, nl=False)  # as bytes: the locale may lack the letters of an id
