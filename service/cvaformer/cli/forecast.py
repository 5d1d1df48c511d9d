"""`cvaformer forecast`"""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from cvaformer.cli import flags
from cvaformer.cli.flags import names_in, numbers_in, with_table_flags
from cvaformer.cli.results import NEEDS_HORIZON, Destinations, open_model
from cvaformer.data.errors import InputError


@with_table_flags
def forecast(
    table: flags.TableArgument,
    *,
    model: flags.AnyModelFlag = None,
    models: flags.ModelsFlag = flags.MODELS,
    url: Annotated[
        str | None, Option(help="Ask this server, with CVAFORMER_API_KEY if it is set.")
    ] = None,
    horizon: flags.HorizonFlag = None,
    targets: flags.TargetsFlag = None,
    known: flags.KnownFlag = None,
    holidays: flags.HolidaysFlag = None,
    quantiles: Annotated[str | None, Option(help="Levels such as 0.1,0.9.")] = None,
    total_by: Annotated[
        str | None, Option(metavar="COLUMNS|all", help="Add up the ids that share these.")
    ] = None,
    total_over: Annotated[int | None, Option(help="Add up each run of this many steps.")] = None,
    ids: flags.IdsFlag = None,
    output: flags.OutputFlag = None,
    plot: flags.PlotFlag = None,
    device: flags.DeviceFlag = "auto",
    precision: flags.PrecisionFlag = "auto",
    options: Any,
) -> None:
    """Forecast what follows each series of a table. Exits 3 if some ids fail."""
    destinations = Destinations(table, output, plot)
    arguments: Any = {"targets": names_in(targets), "known": names_in(known), "ids": names_in(ids)}
    arguments |= {"horizon": horizon, "quantiles": numbers_in(quantiles, "--quantiles")}
    arguments |= {"total_by": names_in(total_by), "total_over": total_over}
    arguments |= {"holidays": holidays, "options": options}
    if url is None:
        result = open_model(models, model, horizon, device=device, precision=precision).forecasts(
            table, **arguments
        )
    elif precision != "auto":
        raise InputError("A server has its own --precision. Leave out that flag or --url.")
    elif model is None and horizon is None:
        raise InputError(NEEDS_HORIZON)
    else:
        from cvaformer.client import Client

        with Client(url) as client:
            result = client.forecasts(table, model or "pretrained", **arguments)

    def draw(plots: Any, path: Path) -> None:
        from cvaformer.data.reading import read_table
        from cvaformer.model.totals import history_of_totals

        shown, whole = result.table, options.model_copy(update={"until": None})
        # What followed --until is drawn too. It may be unreadable, and be the reason for the flag.
        with suppress(InputError):
            if options.until:
                names = [*result.frame.attrs["point"]]
                rows = read_table(table, whole, variables=names, remembered=shown.options)
                shown = history_of_totals(rows.with_ids(arguments["ids"]), arguments["total_by"])
        plots.plot_forecasts(shown, result.frame, path)

    destinations.write(result, draw)
