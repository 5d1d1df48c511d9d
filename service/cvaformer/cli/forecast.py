"""`cvaformer forecast`"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from cvaformer.cli.flags import (
    MODELS,
    DeviceFlag,
    ModelsFlag,
    TableArgument,
    names_in,
    numbers_in,
    with_table_flags,
)
from cvaformer.cli.output import TABLE_ENDINGS, check_destination, replacing, write_forecasts
from cvaformer.data.errors import InputError


@with_table_flags
def forecast(
    table: TableArgument,
    *,
    model: Annotated[
        str | None, Option(metavar="NAME[:VERSION]", help="Default: Chronos-2, with no training.")
    ] = None,
    models: ModelsFlag = MODELS,
    url: Annotated[
        str | None, Option(help="Ask this server, with CVAFORMER_API_KEY if it is set.")
    ] = None,
    horizon: Annotated[int | None, Option(help="Steps. Default: the trained horizon.")] = None,
    targets: Annotated[str | None, Option(help="With no model: variables to forecast.")] = None,
    known: Annotated[str | None, Option(help="With no model: those with a future given.")] = None,
    quantiles: Annotated[str | None, Option(help="Levels such as 0.1,0.9.")] = None,
    output: Annotated[Path | None, Option(help="A CSV, TSV or Parquet file to write.")] = None,
    plot: Annotated[Path | None, Option(help="A PNG, SVG or PDF picture to draw.")] = None,
    device: DeviceFlag = "auto",
    options: Any,
) -> None:
    """Forecast what follows each series of a table. Exits 3 if some ids fail."""
    from cvaformer.data.forecasts import by_id, summarised
    from cvaformer.data.wording import describe_points

    check_destination(output, "--output", TABLE_ENDINGS, table)
    check_destination(plot, "--plot", (".png", ".svg", ".pdf"), table)
    levels = numbers_in(quantiles, "--quantiles")
    if model is None and horizon is None:
        raise InputError("Give --horizon to forecast with no training, or name a --model.")
    roles: Any = {"options": options, "targets": names_in(targets), "known": names_in(known)}
    if url is not None:
        from cvaformer.client import Client

        with Client(url) as client:
            result = client.forecasts(
                table, model or "pretrained", horizon=horizon, quantiles=levels, **roles
            )
    else:
        from cvaformer.model import Forecaster

        if model is None:
            forecaster = Forecaster.pretrained(device=device)
        else:
            forecaster = Forecaster.load(models, model, device=device)
        forecaster, rows = forecaster.with_table(table, horizon, **roles)
        result = forecaster.forecast_table(rows, horizon, levels)
    write_forecasts(result.frame, output)
    if plot:
        from cvaformer.evaluation.report.forecast_plot import plot_forecasts

        with replacing(plot) as draft:
            plot_forecasts(result.table, result.frame, draft)
    typer.echo(describe_points(result.frame.attrs["point"]), err=True)
    for line in summarised(result.warnings):
        typer.echo(f"Warning: {line}", err=True)
    for line in by_id(result.failures):
        typer.echo(f"Failed: {line}", err=True)
    if result.failures:
        raise typer.Exit(3)
