"""Flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from cvaformer.data.errors import InputError

TableArgument = Annotated[
    Path, typer.Argument(help="A CSV, Parquet, JSON or xlsx file.", metavar="TABLE")
]
ModelsFlag = Annotated[
    Path, typer.Option("--models", envvar="CVAFORMER_MODELS", help="The folder of checkpoints.")
]
ModelFlag = Annotated[str, typer.Option("--model", metavar="NAME[:VERSION]", help="The model.")]
PrecisionFlag = Annotated[
    Literal["auto", "exact", "fast"],
    typer.Option(
        envvar="CVAFORMER_PRECISION",
        help="auto is reduced where a check passed.",
    ),
]
DeviceFlag = Annotated[
    Literal["auto", "cpu", "cuda"],
    typer.Option("--device", envvar="CVAFORMER_DEVICE", help="auto takes CUDA when it works."),
]
JsonFlag = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AnyModelFlag = Annotated[
    str | None, typer.Option(metavar="NAME[:VERSION]", help="Default: Chronos-2, with no training.")
]
HorizonFlag = Annotated[int | None, typer.Option(help="Steps. Default: the trained horizon.")]
TargetsFlag = Annotated[str | None, typer.Option(help="The variables. Default: all but --known.")]
KnownFlag = Annotated[str | None, typer.Option(help="With no model: those with a future given.")]
HolidaysFlag = Annotated[
    str | None, typer.Option(help="Whose public holidays to read, such as US or DE-BY.")
]
IdsFlag = Annotated[str | None, typer.Option(help="Only these series, such as a,b.")]
OutputFlag = Annotated[Path | None, typer.Option(help="A CSV, TSV, Parquet or xlsx file to write.")]
PlotFlag = Annotated[Path | None, typer.Option(help="A PNG, SVG or PDF picture to draw.")]
MODELS = Path("models")

TABLE_FLAGS = {
    "time": "The time column.",
    "id": "The columns that name a series, such as store,sku, or none.",
    "freq": "The step between rows, such as 15min, h, D, B, W or MS.",
    "timezone": "The zone of the table's local times, such as Europe/Berlin.",
    "missing": "Values that mean missing, such as --missing=-200.",
    "absent": "What a step with no row means: zero or missing.",
    "until": "Ignore the rows after this time.",
    "encoding": "The file's text encoding, such as latin-1.",
    "date_format": "How dates are written, such as %d/%m/%Y.",
    "decimal": "The decimal mark: . or ,",
    "sheet": "The sheet of a workbook.",
    "header": "Whether the header holds the names of variables, or times.",
    "aggregate": "Combine the rows in each step: sum, mean, min, max, first, last or count, or "
    "such as quantity=sum,price=mean.",
}


def with_table_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command the table flags, which it receives as one `options` argument."""

    @functools.wraps(command)
    def run(**arguments: Any) -> None:
        from cvaformer.data.options import TableOptions

        given = {name: arguments.pop(name) for name in TABLE_FLAGS}
        given |= {name: names_in(given[name]) for name in ("id", "missing", "aggregate")}
        command(**arguments, options=TableOptions(**given))

    own = [p for p in inspect.signature(command).parameters.values() if p.name != "options"]
    kinds = {
        "absent": Literal["zero", "missing"] | None,
        "header": Literal["names", "times"] | None,
    }
    flags = [
        inspect.Parameter(
            name,
            inspect.Parameter.KEYWORD_ONLY,
            default=None,
            annotation=Annotated[
                kinds.get(name, str | None),
                typer.Option(f"--{name.replace('_', '-')}", help=text),
            ],
        )
        for name, text in TABLE_FLAGS.items()
    ]
    run.__signature__ = inspect.Signature([*own, *flags])  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in (*own, *flags)}
    return run


def names_in(text: str | None) -> tuple[str, ...] | None:
    from cvaformer.data.text import names_in  # it brings NumPy, which --help does without

    return names_in(text)


def numbers_in(text: str | None, flag: str) -> tuple[float, ...]:
    try:
        return tuple(float(part) for part in text.split(",")) if text else ()
    except ValueError:
        raise InputError(f"{flag} takes numbers with commas between them, not {text!r}.") from None
