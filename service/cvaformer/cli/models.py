"""`cvaformer models`"""

import errno
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from cvaformer.cli.flags import MODELS, JsonFlag, ModelsFlag
from cvaformer.data.errors import InputError

if TYPE_CHECKING:
    from cvaformer.model.checkpoints.store import ModelStore

app = typer.Typer(help="List, pull, promote, roll back and prune versions.", no_args_is_help=True)

Name = Annotated[str, typer.Argument(metavar="NAME", help="The model.")]


@app.command("list")
def list_versions(models: ModelsFlag = MODELS) -> None:
    """List every version of every model."""
    store = _store(models)
    rows = [("MODEL", "STATE", "TRAINED (UTC)", "FITTED THROUGH", "MAE")]
    problems = []
    for name in store.names():
        try:
            state = store.promotion(name)
        except InputError as error:
            problems.append(str(error))
            continue
        promoted = "promoted (rollback)" if state.rolled_back else "promoted"
        for version in store.versions(name):
            label = (f"{name}:{version}", promoted if version == state.version else "")
            try:
                manifest = store.open(name, version).manifest
            except InputError as error:
                rows.append((label[0], f"{label[1]} refused".strip(), "", "", ""))
                problems.append(str(error))
                continue
            mae = f"{manifest.scores.forecasters['model'].mae:.4f}" if manifest.scores else ""
            created = f"{manifest.created:%Y-%m-%d %H:%M}"
            rows.append((*label, created, str(manifest.fitted_through) * manifest.trained, mae))
    if len(rows) > 1:
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        for row in rows:
            typer.echo("  ".join(map(str.ljust, row, widths)).rstrip())
    elif not problems:
        typer.echo(f"There is no model in {models}. Run `cvaformer train` or `cvaformer demo`.")
    for problem in problems:
        typer.echo(problem, err=True)


@app.command()
def show(
    reference: Annotated[str, typer.Argument(metavar="NAME[:VERSION]", help="The model.")],
    models: ModelsFlag = MODELS,
    as_json: JsonFlag = False,
) -> None:
    """Check a version's files and describe it. Default: the promoted one, or else the latest."""
    from cvaformer.data.wording import listed
    from cvaformer.evaluation.verdict import describe_training
    from cvaformer.model.checkpoints.store import parse_reference

    store = _store(models)
    name, version = parse_reference(reference)
    versions, state = store.require(name), store.promotion(name)
    checkpoint = store.open(name, version or state.version or versions[-1])
    checkpoint.verify()
    if as_json:
        typer.echo(checkpoint.manifest.model_dump_json(indent=2))
        return
    layout = checkpoint.manifest.layout
    rollback = ", by a rollback that holds until the next promote" if state.rolled_back else ""
    own = [
        f"It reads {layout.lookback} rows and forecasts {layout.horizon}, "
        f"at frequency {layout.frequency}.",
        f"Variables: {listed(layout.variables, 20)}",
        f"Targets: {listed(layout.targets, 20)}",
        *([f"Known in advance: {listed(layout.known, 20)}"] if layout.known else []),
    ]
    lines = [
        describe_training(checkpoint),
        *(own if checkpoint.manifest.trained else []),
        f"Versions: {', '.join(map(str, versions))}",
        f"Promoted: {state.version or 'none'}{rollback}",
    ]
    typer.echo("\n".join(lines))


@app.command()
def pull(models: ModelsFlag = MODELS) -> None:
    """Add the model `pretrained`, which forecasts any table with no training."""
    from cvaformer.evaluation.verdict import describe_training
    from cvaformer.model import untrained

    typer.echo(describe_training(untrained.pull(_store(models))))


@app.command()
def promote(
    name: Name,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="The version to serve.")],
    models: ModelsFlag = MODELS,
) -> None:
    """Serve a version, and end any rollback. Running servers swap it in."""
    _store(models).promote(name, version)
    typer.echo(f"Promoted {name}:{version}.")


@app.command()
def rollback(name: Name, models: ModelsFlag = MODELS) -> None:
    """Serve the version that was promoted before, and stop training from promoting."""
    try:
        version = _store(models).rollback(name)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cure = f"Free a few kilobytes, as `cvaformer models prune {name} --keep 1` may"
            error.strerror = f"{error.strerror}. {cure}, and roll back again"
        raise
    typer.echo(
        f"Rolled back to {name}:{version}. "
        "Training promotes nothing until the next `cvaformer models promote`."
    )


@app.command()
def prune(
    name: Name,
    keep: Annotated[int, typer.Option(help="How many of the latest versions to keep.")],
    models: ModelsFlag = MODELS,
) -> None:
    """Delete old versions, except the promoted one and the one promoted before it."""
    store = _store(models)
    deleted = store.prune(name, keep)
    typer.echo(f"Deleted {deleted or 'nothing'}. {name} now has versions {store.versions(name)}.")


def _store(models: Path) -> "ModelStore":
    from cvaformer.model.checkpoints.store import ModelStore

    return ModelStore(models)
