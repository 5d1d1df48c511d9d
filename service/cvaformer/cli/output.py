"""Writing a command's files."""

import io
import os
import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from cvaformer.data.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

TABLE_ENDINGS = (".csv", ".csv.gz", ".tsv", ".parquet")
FORMULA = re.compile(r"(?![+-][\d.]+$)[=+\-@\t\r]")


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


def write_forecasts(frame: "pd.DataFrame", path: Path | None) -> None:
    """CSV on standard output, unless there is a path."""
    import pandas as pd

    from cvaformer.data.time.stamps import format_times

    ending = path.suffix.lower() if path else ""
    if path and ending == ".parquet":
        with replacing(path) as draft:
            frame.to_parquet(draft, index=False)
        return
    text = frame.copy()
    for column in frame.columns.intersection(["id", "variable", "timestamp"]):
        which, distinct = frame[column].factorize()
        cells = (
            format_times(pd.Index(distinct))
            if column == "timestamp"
            else list(map(_as_text, distinct))
        )
        text[column] = pd.Index(cells, dtype=object)[which]
    separator = "\t" if ending == ".tsv" else ","
    if path is None and isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's may lack the letters of an id
    with replacing(path) if path else nullcontext(sys.stdout) as destination:
        text.to_csv(destination, sep=separator, index=False, lineterminator="\n")


def _as_text(name: str) -> str:
    """A leading apostrophe stops a spreadsheet from running a name as a formula."""
    return f"'{name}" if FORMULA.match(name) else name
