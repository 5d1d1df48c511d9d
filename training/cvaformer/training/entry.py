"""`train`: a table in, a published checkpoint out."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from rich.console import Console
from rich.progress import Progress

from cvaformer.data.arrays import Ints
from cvaformer.data.effects import with_label_effects
from cvaformer.data.errors import InputError
from cvaformer.data.holidays import Holidays
from cvaformer.data.layout import Bounds, Layout
from cvaformer.data.options import TableOptions
from cvaformer.data.reading import read_table
from cvaformer.data.roles import as_names, check_holidays, choose_roles
from cvaformer.data.sources import Source
from cvaformer.data.summary import summarise
from cvaformer.data.table import Table
from cvaformer.data.text import find_name
from cvaformer.data.wording import counted
from cvaformer.evaluation.cleaning import without_wild_values
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.store import ModelStore, parse_reference
from cvaformer.model.engines.engine import Device
from cvaformer.model.engines.torch_engine import limit_threads, torch_device
from cvaformer.model.networks.settings import Architecture
from cvaformer.training.config.bounds import choose_bounds
from cvaformer.training.config.plan import LONGEST_HORIZON, most_rows, plan_layout
from cvaformer.training.config.recipe import Config, Point, Preset, load_recipe
from cvaformer.training.config.screening import learn_screening
from cvaformer.training.config.split import hold_out_latest, rows_before, split_as_given
from cvaformer.training.publish.promotion import no_new_rows, promote_if_safe
from cvaformer.training.run import Run


def train(
    table: Source,
    horizon: int | None = None,
    *,
    name: str | None = None,
    models: str | Path = "models",
    preset: Preset | None = None,
    architecture: Architecture | None = None,
    lookback: int | None = None,
    targets: Sequence[str] | None = None,
    known: Sequence[str] | None = None,
    holidays: str | None = None,
    static: Sequence[str] | None = None,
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
    targets, known = (None if names is None else as_names(names) for names in (targets, known))
    static = as_names(static)
    store, options = ModelStore(models), options or TableOptions()
    parent = store.open(*parse_reference(continue_from)) if continue_from else None
    if parent and not parent.manifest.trained:
        raise InputError(
            f"{parent} was never trained, so it cannot be continued. Leave out --from."
        )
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
        _check_unchanged(
            parent,
            fixed,
            layout_given | {"targets": targets, "known": known, "static": static or None},
        )
        places = old.holidays.places if old.holidays else ()
        check_holidays(old.holidays, holidays)
        horizon, targets, known = old.horizon, old.targets, old.given.known
        holidays, static = ",".join(places), (*old.static,)
        bounds = bounds or (None if _can_continue(parent) else old.bounds)
        rows_read = None if old.any_length else old.lookback
        own = {"lookback": rows_read, "point": old.point.replace("mixed", "auto")}
        recipe = load_recipe(
            origin["architecture"], origin["preset"], origin["given"], own, *settings
        )
        remembered = parent.manifest.table_options
        rows = read_table(
            table,
            options,
            variables=old.given.variables,
            remembered=remembered,
            known=known,
            static=static,
        )
    else:
        if horizon is None:
            raise InputError("Say how many steps to forecast with --horizon.")
        architecture = architecture or "cvaformer"
        recipe = load_recipe(
            architecture, preset or _preset_of(store, name, architecture, console), *settings
        )
        if (known or holidays or static) and not recipe.reads_future:
            flag = "known" if known else "holidays" if holidays else "static"
            raise InputError(f"Only the presets `default` and `fast` of CVAformer read --{flag}.")
        rows = read_table(table, options, keep=targets or (), known=known or (), static=static)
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
            why = "has format 1" if parent.manifest.format == 1 else "learned nothing"
            console.print(f"{parent} {why}, so it is trained afresh with its settings.")
        targets, known = choose_roles(rows, targets, known or ())
        parts = (
            split_as_given(rows, targets, horizon, split)
            if split
            else hold_out_latest(rows, targets, horizon)
        )
        rows = with_label_effects(rows, targets, rows_before(rows, parts.training))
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
            learns=parts.validates,
            holidays=Holidays.of(holidays, rows.frequency),
            static=[rows.attribute(name, "--static") for name in static],
        )
        layout = plan(rows)
        if recipe.screen:
            screening = learn_screening(rows, layout, parts.training)
            stops = parts.training, parts.validation
            rows = _cleaned(rows, layout.changed(screening=screening), console, stops)
            # What was set aside must not shape the layout either.
            layout = plan(rows).changed(screening=screening)
        console.print(f"Training {name} on {run.device}, for {counted(horizon, 'step')}.")
        most = most_rows(rows, lookback or recipe.lookback)
        with progress:
            checkpoint = run.from_scratch(
                rows, layout, recipe, parts, refit=not split, most_rows=most
            )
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
    """Format 1 runs from its stored graph, and a table may have been too short to learn from."""
    return parent.manifest.format > 1 and not parent.manifest.layout.any_length


def _preset_of(store: ModelStore, name: str, architecture: str, console: Console) -> str:
    """That of the served version, so that no nightly job becomes slower by surprise."""
    recipe = served.manifest.recipe if (served := store.served(name)) else {}
    preset: str = recipe["preset"] if recipe.get("architecture") == architecture else "default"
    if preset != "default":
        console.print(f"Keeping the preset `{preset}` of {served}. To change it, give --preset.")
    return preset


def _name_after(table: Source) -> str:
    """The file's stem, with what cannot be in a name turned into '-'."""
    if not isinstance(table, str | Path):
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
    own = parent.manifest.layout
    for flag, value in layout.items():
        kept = (*own.static,) if flag == "static" else getattr(own.given, flag)
        if value not in (None, "auto", kept) and not (
            isinstance(kept, tuple)
            and {find_name(name, own.variables) for name in value} == set(kept)
        ):
            clashes.append(flag)
    if clashes:
        raise InputError(
            f"--from keeps the settings of {parent}. Leave out --{clashes[0]}, or leave out --from."
        )
