"""`train`: a table in, a published checkpoint out."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from rich.console import Console
from rich.progress import Progress

from cvaformer.data.arrays import Ints
from cvaformer.data.errors import InputError
from cvaformer.data.layout import Bounds, Layout
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.summary import summarise
from cvaformer.data.table import Table
from cvaformer.data.text import find_name
from cvaformer.evaluation.cleaning import without_wild_values
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.engines.engine import Device
from cvaformer.model.engines.torch_engine import limit_threads, torch_device
from cvaformer.model.networks.settings import Architecture
from cvaformer.training.config.plan import LONGEST_HORIZON, plan_layout
from cvaformer.training.config.recipe import Config, Point, Preset, load_recipe
from cvaformer.training.config.roles import choose_bounds, choose_roles
from cvaformer.training.config.screening import learn_screening
from cvaformer.training.config.split import hold_out_latest, split_as_given
from cvaformer.training.publish.promotion import no_new_rows, promote_if_safe
from cvaformer.training.run import Run


def train(
    table: pd.DataFrame | str | Path,
    horizon: int | None = None,
    *,
    name: str | None = None,
    models: str | Path = "models",
    preset: Preset | None = None,
    architecture: Architecture | None = None,
    lookback: int | None = None,
    targets: Sequence[str] | None = None,
    known: Sequence[str] | None = None,
    point: Point | None = None,
    bounds: Mapping[str, Bounds] | None = None,
    split: Sequence[float] | None = None,
    backbone: str | Path | None = None,
    config: Config = None,
    continue_from: str | None = None,
    options: TableOptions | None = None,
    time_limit: float | None = None,
    seed: int = 0,
    device: Device = "auto",
    promote: bool = True,
    quiet: bool = False,
) -> Checkpoint:
    """Train on `table` and publish the next version of `name`. The arguments mirror the flags.

    Raises `NotPromotedError`, which holds the checkpoint, if the served version should stay.
    """
    targets, known = ([names] if isinstance(names, str) else names for names in (targets, known))
    store, options = ModelStore(models), options or TableOptions()
    parent = store.open(*parse_reference(continue_from)) if continue_from else None
    name = name or (parent.name if parent else _name_after(table))
    _check_arguments(horizon, time_limit, seed)
    store.folder(name).mkdir(parents=True, exist_ok=True)  # fail now, not after the training
    console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, soft_wrap=True)
    progress = Progress(console=console, transient=True, disable=not console.is_terminal)
    limit_threads()
    run = Run(store, name, torch_device(device), seed, time_limit, progress)

    settings = [config, {"network": {"backbone": str(backbone)}} if backbone else None]
    if parent:
        old, origin = parent.manifest.layout, parent.manifest.recipe
        # Training afresh loads the backbone again, which may have moved.
        fixed = {"preset": preset, "split": split, "config": config}
        fixed |= {"backbone": backbone} if _can_continue(parent) else {}
        if architecture != origin["architecture"]:
            fixed["architecture"] = architecture
        layout_given = {"horizon": horizon, "lookback": lookback, "point": point}
        _check_unchanged(parent, fixed, layout_given | {"targets": targets, "known": known})
        horizon, targets, known = old.horizon, old.targets, old.known
        own = {"lookback": old.lookback, "point": old.point.replace("mixed", "auto")}
        recipe = load_recipe(
            origin["architecture"], origin["preset"], origin["given"], own, *settings
        )
        remembered = parent.manifest.table_options
        rows = read_table(table, options, variables=old.variables, remembered=remembered)
    else:
        if horizon is None:
            raise InputError("Say how many steps to forecast with --horizon.")
        recipe = load_recipe(architecture or "cvaformer", preset or "default", *settings)
        if known and not recipe.reads_future:
            raise InputError("Only the default preset of CVAformer reads --known variables.")
        rows = read_table(table, options, keep=[*(targets or ()), *(known or ())])
    console.print(summarise(rows))

    if parent and _can_continue(parent):
        layout = parent.manifest.layout
        if bounds and choose_bounds(rows, layout.targets, bounds) != layout.bounds:
            raise InputError(f"--from keeps the bounds of {parent}. Leave out --bounds or --from.")
        rows = _cleaned(rows, layout, console)
        with progress:
            checkpoint = run.from_checkpoint(rows, parent)
    else:
        if parent:
            console.print(f"{parent} has format 1, so it is trained afresh with its settings.")
        targets, known = choose_roles(rows, targets, known or ())
        parts = (
            split_as_given(rows, targets, horizon, split)
            if split
            else hold_out_latest(rows, targets, horizon)
        )
        plan = partial(
            plan_layout,
            recipe=recipe,
            training_ends=parts.training,
            horizon=horizon,
            lookback=lookback,
            targets=targets,
            known=known,
            point=point,
            bounds=choose_bounds(rows, targets, bounds or {}),
        )
        layout = plan(rows)
        if recipe.screen:
            screening = learn_screening(rows, layout, parts.training)
            stops = parts.training, parts.validation
            rows = _cleaned(rows, layout.changed(screening=screening), console, stops)
            # What was set aside must not shape the layout either.
            layout = plan(rows).changed(screening=screening)
        console.print(
            f"Training {name} on {run.device}: {layout.lookback} rows in, {horizon} steps out."
        )
        with progress:
            checkpoint = run.from_scratch(rows, layout, recipe, parts, refit=not split)
    if stale := no_new_rows(store, checkpoint):
        console.print(stale)
    if promote:
        promote_if_safe(store, checkpoint, rows)
    return checkpoint


def _cleaned(table: Table, layout: Layout, console: Console, stops: Sequence[Ints] = ()) -> Table:
    cleaned = without_wild_values(table, layout, stops)
    for note in cleaned.notes[len(table.notes) :]:
        console.print(note)
    return cleaned


def _can_continue(parent: Checkpoint) -> bool:
    """Format 1 runs from its stored graph, which cannot be trained."""
    return parent.manifest.format > 1


def _name_after(table: pd.DataFrame | str | Path) -> str:
    """The file's stem, with what cannot be in a name turned into '-'."""
    if isinstance(table, pd.DataFrame):
        return "model"
    path = Path(table)
    if path.suffix.lower() in (".gz", ".bz2", ".xz", ".zip", ".zst"):
        path = path.with_suffix("")
    return re.sub(r"[^\w.-]+", "-", path.stem).strip(".-")[:100] or "model"


def _check_arguments(horizon: int | None, time_limit: float | None, seed: int) -> None:
    if horizon is not None and not 1 <= horizon <= LONGEST_HORIZON:
        raise InputError(f"--horizon must be from 1 to {LONGEST_HORIZON} steps.")
    if time_limit is not None and not time_limit > 0:
        raise InputError("--time-limit must be a positive number of seconds.")
    if not 0 <= seed < 2**63:
        raise InputError("--seed must be a whole number from 0 up.")


def _check_unchanged(parent: Checkpoint, fixed: dict[str, Any], layout: dict[str, Any]) -> None:
    """A continued model keeps its shape. Repeating its own horizon or targets is fine."""
    clashes = [flag for flag, value in fixed.items() if value is not None]
    variables = parent.manifest.layout.variables
    for flag, value in layout.items():
        kept = getattr(parent.manifest.layout, flag)
        if value not in (None, "auto", kept) and not (
            isinstance(kept, tuple) and {find_name(name, variables) for name in value} == set(kept)
        ):
            clashes.append(flag)
    if clashes:
        raise InputError(
            f"--from keeps the settings of {parent}. Leave out --{clashes[0]}, or leave out --from."
        )
