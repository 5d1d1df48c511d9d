"""The recipes that come with the product, and a user's settings over them."""

import tomllib
from pathlib import Path
from typing import Any, Literal

from cvaformer.data.errors import InputError
from cvaformer.model.networks.settings import NetworkSettings, SELLMSettings, StepHeadSettings
from cvaformer.training.config.recipe import BranchStage, Recipe, SegmentStage, StepStage, changed

Preset = Literal["default", "paper"]

PRESETS: dict[str, Recipe] = {
    "paper": Recipe(
        lookback=96,
        whole_windows=True,
        network=NetworkSettings(),
        branches=BranchStage(learning_rate=5e-4, batch=128, rounds=3, patience=3),
    ),
    "default": Recipe(
        network=NetworkSettings(blocks=2, step_head=StepHeadSettings()),
        steps=StepStage(
            learning_rate=6e-3,
            weight_decay=0.3,
            batch=256,
            batch_tokens=128,
            most_targets=2,
            round_steps=250,
            passes=8,
            rounds=12,
            patience=3,
            average=0.99,
            validation_tokens=2000,
            degrade=0.05,
            variation=1.0,
        ),
        branches=BranchStage(
            learning_rate=2e-4,
            batch=256,
            batch_tokens=256,
            most_targets=24,
            round_steps=25,
            rounds=4,
            patience=2,
            average=0.95,
            validation_tokens=2000,
            degrade=0.05,
            invariance=0.0,
        ),
    ),
}

SELLM_PRESETS: dict[str, Recipe] = {
    "paper": Recipe(
        lookback=672,
        whole_windows=True,
        point="mean",
        network=NetworkSettings(
            architecture="sellm",
            blocks=1000,  # as many as the backbone has
            prototypes=1500,
            dropout=0.1,
            sellm=SELLMSettings(space="learned", adapter_width=0),
        ),
        segments=SegmentStage(
            learning_rate=1e-4, batch=256, batch_tokens=256, rounds=20, patience=3
        ),
    ),
    "default": Recipe(
        point="mean",
        network=NetworkSettings(architecture="sellm", blocks=2, dropout=0.1, sellm=SELLMSettings()),
        segments=SegmentStage(
            learning_rate=1e-3,
            batch=32,
            batch_tokens=2**20,  # variables that are only read cost it nothing
            most_targets=1,
            round_steps=100,
            passes=8,
            rounds=6,
            patience=3,
            average=0.95,
            validation_tokens=1500,
            refit=0.25,
        ),
    ),
}


def load_recipe(
    preset: str, config: str | Path | dict[str, Any] | None, architecture: str = "cvaformer"
) -> Recipe:
    """A preset, with the settings of a TOML file or a dictionary laid over it."""
    presets = {"cvaformer": PRESETS, "sellm": SELLM_PRESETS}.get(architecture)
    if presets is None:
        raise InputError(f"There is no architecture {architecture!r}. Choose cvaformer or sellm.")
    if preset not in presets:
        raise InputError(f"There is no preset {preset!r}. Presets: {', '.join(presets)}.")
    return changed(presets[preset], read_settings(config))


def read_settings(config: str | Path | dict[str, Any] | None) -> dict[str, Any]:
    if not isinstance(config, str | Path):
        return config or {}
    try:
        return tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read the settings in {config}: {error}") from error
