"""What `forecast`, `explain` and `anomalies` share: finding the model, and telling the result."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import typer

from cvaformer.cli.output import TABLE_ENDINGS, check_destination, replacing, write_frame
from cvaformer.data.errors import InputError

if TYPE_CHECKING:
    from cvaformer.data.forecasts import TableForecasts
    from cvaformer.model import Forecaster

NEEDS_HORIZON = "Give --horizon to forecast with no training, or name a --model."


def open_model(models: Path, name: str | None, horizon: int | None, **runtime: Any) -> "Forecaster":
    from cvaformer.model import Forecaster

    if name is not None:
        return Forecaster.load(models, name, **runtime)
    if horizon is None:
        raise InputError(NEEDS_HORIZON)
    return Forecaster.pretrained(**runtime)


@dataclass
class Destinations:
    table: Path
    output: Path | None
    plot: Path | None

    def __post_init__(self) -> None:
        check_destination(self.output, "--output", TABLE_ENDINGS, self.table)
        check_destination(self.plot, "--plot", (".png", ".svg", ".pdf"), self.table)

    def write(self, result: "TableForecasts", draw: Callable[[Any, Path], None]) -> None:
        """`draw` is given the module of plots, which is slow to import, and the file."""
        from cvaformer.data.forecasts import by_id, summarised
        from cvaformer.data.wording import describe_points

        write_frame(result.frame, self.output)
        if self.plot:
            from cvaformer.evaluation.report import plots

            with replacing(self.plot) as draft:
                draw(plots, draft)
        if "point" in result.frame.attrs:
            typer.echo(describe_points(result.frame.attrs["point"]), err=True)
        for line in summarised(result.warnings):
            typer.echo(f"Warning: {line}", err=True)
        for line in by_id(result.failures):
            typer.echo(f"Failed: {line}", err=True)
        if result.failures:
            raise typer.Exit(3)
