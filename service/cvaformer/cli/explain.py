"""`cvaformer explain`"""

from typing import Any

from cvaformer.cli import flags
from cvaformer.cli.flags import names_in, with_table_flags
from cvaformer.cli.results import Destinations, open_model


@with_table_flags
def explain(
    table: flags.TableArgument,
    *,
    model: flags.AnyModelFlag = None,
    models: flags.ModelsFlag = flags.MODELS,
    horizon: flags.HorizonFlag = None,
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
    """Say what each variable and holiday adds to a forecast. Exits 3 if some ids fail."""
    destinations = Destinations(table, output, plot)
    result = open_model(models, model, horizon, device=device, precision=precision).explanations(
        table,
        horizon=horizon,
        targets=names_in(targets),
        known=names_in(known),
        holidays=holidays,
        ids=names_in(ids),
        options=options,
    )
    destinations.write(result, lambda plots, path: plots.plot_explanation(result.frame, path))
