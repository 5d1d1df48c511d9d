"""`cvaformer anomalies`"""

from typing import Annotated, Any

from typer import Option

from cvaformer.cli import flags
from cvaformer.cli.flags import names_in, with_table_flags
from cvaformer.cli.results import Destinations, open_model


@with_table_flags
def anomalies(
    table: flags.TableArgument,
    *,
    model: Annotated[
        str | None, Option(metavar="NAME[:VERSION]", help="Default: none, with no training.")
    ] = None,
    models: flags.ModelsFlag = flags.MODELS,
    level: Annotated[float, Option(help="The least score that is reported.")] = 0.999,
    since: Annotated[str | None, Option(help="Report from this time on.")] = None,
    targets: flags.TargetsFlag = None,
    known: flags.KnownFlag = None,
    holidays: flags.HolidaysFlag = None,
    ids: flags.IdsFlag = None,
    output: flags.OutputFlag = None,
    plot: flags.PlotFlag = None,
    device: flags.DeviceFlag = "auto",
    precision: flags.PrecisionFlag = "auto",
    options: Any,
) -> None:
    """List the values that are far from the forecast made before them."""
    from cvaformer.model.anomalies.search import anomalies_untrained
    from cvaformer.model.arguments import Asked

    destinations = Destinations(table, output, plot)
    arguments: Any = {"targets": names_in(targets), "known": names_in(known), "ids": names_in(ids)}
    arguments |= {"level": level, "since": since, "holidays": holidays, "options": options}
    if model is None:
        result = anomalies_untrained(table, Asked.of(None, arguments))
    else:
        result = open_model(models, model, None, device=device, precision=precision).anomaly_search(
            table, **arguments
        )
    destinations.write(result, lambda plots, path: plots.plot_anomalies(result, since, path))
