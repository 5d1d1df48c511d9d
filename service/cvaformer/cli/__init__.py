"""The command line. Each command imports its heavy modules when it runs, so --help is quick."""

import errno
import sys
from http import HTTPStatus

import typer

from cvaformer.cli import (
    anomalies,
    demo,
    evaluate,
    explain,
    forecast,
    inspect,
    models,
    serve,
    train,
)
from cvaformer.data.errors import InputError

app = typer.Typer(
    help="Train a forecaster on your own table, and serve it over HTTP.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(demo.demo)
app.command()(inspect.inspect)
app.command()(train.train)
app.command()(forecast.forecast)
app.command()(evaluate.evaluate)
app.command()(explain.explain)
app.command()(anomalies.anomalies)
app.command()(serve.serve)
app.add_typer(models.app, name="models")

# Wrong paths and permissions. Any other failure of a disk or a network may pass.
_MISTAKES = {"ENOENT", "EEXIST", "EISDIR", "ENOTDIR", "ENAMETOOLONG", "EACCES", "EPERM", "EROFS"}


def main() -> None:
    """Exit 2 for a mistake that the user must mend, and 1 where trying again may work."""
    try:
        app()
    except InputError as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    except ModuleNotFoundError as error:
        cure = (
            "Training, backtests, plots, the client and the first fetch of Chronos-2 need "
            "`make install`, or the `train` image."
        )
        typer.echo(f"Error: {error.name} is not installed. {cure}", err=True)
        sys.exit(2)
    except OSError as error:
        place = f": {error.filename}" if error.filename else ""
        typer.echo(f"Error: {error.strerror or error}{place}", err=True)
        wrong_key = getattr(error, "status", None) == HTTPStatus.UNAUTHORIZED
        sys.exit(2 if wrong_key or errno.errorcode.get(error.errno or 0) in _MISTAKES else 1)
