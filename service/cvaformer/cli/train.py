"""`cvaformer train`"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer
from typer import Option

from cvaformer.cli.flags import (
    MODELS,
    DeviceFlag,
    HolidaysFlag,
    ModelsFlag,
    TableArgument,
    names_in,
    numbers_in,
    with_table_flags,
)
from cvaformer.cli.threads import let_idle_threads_sleep


@with_table_flags
def train(
    table: TableArgument,
    *,
    horizon: Annotated[int | None, Option(help="Steps to forecast. Needed, unless --from.")] = None,
    name: Annotated[str | None, Option(help="The model's name. Default: the file's stem.")] = None,
    models: ModelsFlag = MODELS,
    preset: Annotated[
        Literal["default", "fast", "paper"] | None,
        Option(help="fast leaves Chronos-2 out. Default: the served version's, or default."),
    ] = None,
    architecture: Annotated[
        Literal["cvaformer", "sellm"] | None, Option(help="The network. Default: cvaformer.")
    ] = None,
    lookback: Annotated[int | None, Option(help="Rows to read. Default: from the table.")] = None,
    targets: Annotated[str | None, Option(help="Variables to forecast. Default: all.")] = None,
    known: Annotated[str | None, Option(help="Variables whose future you will give.")] = None,
    holidays: HolidaysFlag = None,
    static: Annotated[
        str | None, Option(help="Columns that describe each id, such as brand,region.")
    ] = None,
    point: Annotated[
        Literal["auto", "median", "mean"] | None,
        Option(help="What `forecast` is. auto: the median, but the mean for skewed amounts."),
    ] = None,
    bounds: Annotated[
        str | None, Option(help="Limits of targets, such as load=0:,share=0:100.")
    ] = None,
    split: Annotated[
        str | None,
        Option(
            metavar="TRAIN,VALIDATION,TEST",
            help="Row counts or fractions. Only the training rows are then fitted.",
        ),
    ] = None,
    continue_from: Annotated[
        str | None, Option("--from", metavar="NAME[:VERSION]", help="Continue from a checkpoint.")
    ] = None,
    backbone: Annotated[
        str | None, Option(help="Hub id or folder of a GPT-2, BERT, Llama or Qwen2 model.")
    ] = None,
    config: Annotated[Path | None, Option(help="A TOML file of settings over the preset.")] = None,
    time_limit: Annotated[
        float | None, Option(help="Seconds to spend on fitting, at most.")
    ] = None,
    seed: Annotated[int, Option(help="The same seed and table give the same model.")] = 0,
    device: DeviceFlag = "auto",
    promote: Annotated[bool, Option(help="Serve the new version.")] = True,
    options: Any,
) -> None:
    """Train on a table and publish the model's next version. Run it again to resume."""
    let_idle_threads_sleep()

    from cvaformer import training
    from cvaformer.evaluation.verdict import describe_training

    try:
        checkpoint = training.train(
            table,
            horizon,
            name=name,
            models=models,
            preset=preset,
            architecture=architecture,
            lookback=lookback,
            targets=names_in(targets),
            known=names_in(known),
            holidays=holidays,
            static=names_in(static),
            point=point,
            bounds=_bounds_in(bounds),
            split=numbers_in(split, "--split") or None,
            continue_from=continue_from,
            backbone=backbone,
            config=config,
            time_limit=time_limit,
            seed=seed,
            device=device,
            promote=promote,
            options=options,
        )
    except training.NotPromotedError as held:
        typer.echo(describe_training(held.checkpoint))
        typer.echo(held, err=True)
        raise typer.Exit(3) from None
    typer.echo(describe_training(checkpoint))


def _bounds_in(text: str | None) -> dict[str, Any]:
    """`train` checks the numbers."""
    pairs = (entry.rpartition("=") for entry in names_in(text) or ())
    return {
        name or span: [end.strip() or None for end in span.split(":")] for name, _, span in pairs
    }
