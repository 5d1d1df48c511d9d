"""`cvaformer demo`"""

import shlex
from typing import Annotated

import typer

from cvaformer.cli.flags import MODELS, DeviceFlag, ModelsFlag
from cvaformer.cli.threads import let_idle_threads_sleep
from cvaformer.data.errors import InputError


def demo(
    models: ModelsFlag = MODELS,
    if_empty: Annotated[
        bool, typer.Option("--if-empty", help="Do nothing if the folder holds a model of yours.")
    ] = False,
    backbone: Annotated[str | None, typer.Option(help="A GPT-2 model's hub id or folder.")] = None,
    device: DeviceFlag = "auto",
) -> None:
    """Write a synthetic table, and train the model `demo` on it, and add `pretrained`."""
    from cvaformer.model import untrained
    from cvaformer.model.checkpoints.store import ModelStore

    store = ModelStore(models)
    if if_empty and store.names() not in ([], [untrained.NAME]):
        return
    let_idle_threads_sleep()

    from cvaformer.evaluation.verdict import describe_training
    from cvaformer.training.demo import train_demo

    checkpoint, table, request = train_demo(models, backbone, device)
    typer.echo(describe_training(checkpoint))
    try:
        typer.echo(describe_training(untrained.pull(store)))
    except (InputError, OSError) as error:
        typer.echo(f"The model `pretrained` was not added. {error}", err=True)
    serve = "cvaformer serve" + (
        "" if models == MODELS else f" --models {shlex.quote(str(models))}"
    )
    typer.echo(
        f"\nThe table, {table}, is synthetic: it imitates an office site.\n"
        f"Once `{serve}` is running, ask for the day after it:\n\n"
        "curl http://127.0.0.1:8000/forecast -H 'Content-Type: application/json' "
        f"-d {shlex.quote(f'@{request}')}"
    )
