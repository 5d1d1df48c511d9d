"""`cvaformer forecast`"""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from cvaformer.cli.flags import (
    MODELS,
    DeviceFlag,
    ModelFlag,
    ModelsFlag,
    TableArgument,
    numbers_in,
    with_table_flags,
)
from cvaformer.cli.output import TABLE_ENDINGS, check_destination, replacing, write_forecasts


@with_table_flags
def forecast(
    table: TableArgument,
    *,
    model: ModelFlag,
    models: ModelsFlag = MODELS,
    url: Annotated[
        str | None, Option(help="Ask this server, with CVAFORMER_API_KEY if it is set.")
    ] = None,
    horizon: Annotated[int | None, Option(help="Steps. Default: the trained horizon.")] = None,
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
    if url is not None:
        from cvaformer.client import Client

        with Client(url) as client:
            result = client.forecasts(
                table, model, horizon=horizon, quantiles=levels, options=options
            )
    else:
        from cvaformer.model import Forecaster

        forecaster = Forecaster.load(models, model, device=device)
        result = forecaster.forecast_table(forecaster.read(table, options), horizon, levels)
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
