"""`cvaformer evaluate`"""

from pathlib import Path
from typing import Annotated, Any

import typer

from cvaformer.cli.flags import (
    MODELS,
    DeviceFlag,
    IdsFlag,
    JsonFlag,
    ModelFlag,
    ModelsFlag,
    PrecisionFlag,
    TableArgument,
    names_in,
    with_table_flags,
)
from cvaformer.cli.output import TABLE_ENDINGS, check_destination, replacing, write_frame


@with_table_flags
def evaluate(
    table: TableArgument,
    *,
    model: ModelFlag,
    models: ModelsFlag = MODELS,
    as_json: JsonFlag = False,
    report: Annotated[Path | None, typer.Option(help="An HTML page to write.")] = None,
    output: Annotated[
        Path | None, typer.Option(help="A file for every forecast beside its actual.")
    ] = None,
    ids: IdsFlag = None,
    device: DeviceFlag = "auto",
    precision: PrecisionFlag = "auto",
    options: Any,
) -> None:
    """Backtest a model beside the last value, seasonal naive and a ridge regression."""
    import orjson

    from cvaformer.evaluation.evaluate import evaluate as run_backtest
    from cvaformer.model import Forecaster

    check_destination(report, "--report", (".html", ".htm"), table)
    check_destination(output, "--output", TABLE_ENDINGS, table)
    forecaster = Forecaster.load(models, model, device=device, precision=precision)
    result = run_backtest(forecaster, forecaster.read(table, options).with_ids(names_in(ids)))
    typer.echo(orjson.dumps(result.describe()) if as_json else result.summarise())
    if output:
        write_frame(result.outcomes.frame(), output)
    if report:
        from cvaformer.evaluation.report.page import render_report

        with replacing(report) as draft:
            draft.write_text(render_report(result), encoding="utf-8")
        typer.echo(f"Wrote {report}", err=True)
