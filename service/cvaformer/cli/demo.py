"""`cvaformer demo`"""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from cvaformer.cli.flags import MODELS, DeviceFlag, ModelsFlag
from cvaformer.cli.models import pull
from cvaformer.cli.threads import let_idle_threads_sleep
from cvaformer.data.errors import InputError


def demo(
    models: ModelsFlag = MODELS,
    if_empty: Annotated[
        bool, typer.Option("--if-empty", help="Train nothing if the folder has a trained model.")
    ] = False,
    backbone: Annotated[str | None, typer.Option(help="A GPT-2 model's hub id or folder.")] = None,
    device: DeviceFlag = "auto",
) -> None:
    """Write a synthetic table, and train the model `demo` on it, and add `pretrained`."""
    from cvaformer.model import untrained
    from cvaformer.model.checkpoints.store import ModelStore

    names = ModelStore(models).names()
    if if_empty and names not in ([], [untrained.NAME]):
        if "demo" in names and untrained.NAME not in names:
            _add_pretrained(models)
        return
    let_idle_threads_sleep()

    from cvaformer.evaluation.verdict import describe_training
    from cvaformer.training.demo import train_demo

    checkpoint, table, request = train_demo(models, backbone, device)
    typer.echo(describe_training(checkpoint))
    _add_pretrained(models)
    serve = "cvaformer serve" + (
        "" if models == MODELS else f" --models {shlex.quote(str(models))}"
    )
    typer.echo(
        f"\nThe table, {table}, is synthetic: it imitates an office site.\n"
        f"Once `{serve}` is running, ask for the day after it:\n\n"
        "curl http://127.0.0.1:8000/forecast -H 'Content-Type: application/json' "
        f"-d {shlex.quote(f'@{request}')}"
    )


def _add_pretrained(models: Path) -> None:
    """The demo is of use without it."""
    try:
        pull(models)
    except (InputError, OSError) as error:
        typer.echo(f"The model `pretrained` was not added. {error}", err=True)
