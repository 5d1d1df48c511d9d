"""A recipe is data: a preset's members and settings, with the user's laid over them."""

import tomllib
from functools import reduce
from pathlib import Path
from typing import Any, Literal

from pydantic import ConfigDict, Field, NonNegativeFloat, ValidationError

from cvaformer.data.errors import InputError, raise_if_passing
from cvaformer.data.record import Record
from cvaformer.data.wording import listed
from cvaformer.model.members import MEMBERS

PRESETS = tomllib.loads(Path(__file__).with_name("presets.toml").read_text(encoding="utf-8"))

Preset = Literal["default", "fast", "paper"]
Point = Literal["auto", "median", "mean"]
Config = str | Path | dict[str, Any] | None


class Recipe(Record):
    """Any other field is a section that a member's fitter reads, such as `network` or `steps`."""

    model_config = ConfigDict(extra="allow")

    architecture: str
    preset: str
    given: dict[str, Any]  # the user's own settings
    # The kinds that may have weight, each with its share before the validation rows are seen.
    members: dict[str, NonNegativeFloat]
    # Kinds whose share of 0 is final. They then run only when their own outputs are asked for.
    on_request: tuple[str, ...] = ()
    lookback: int | None = Field(default=None, ge=4)  # None: from the frequency and the table
    whole_windows: bool = False  # train only on windows with a full look-back
    screen: bool = True  # set wild values aside
    detrend: bool = True  # take a plain trend or a new level out of each window
    point: Point = "auto"  # unless --point says otherwise
    # Windows times variables, to blend, calibrate, score.
    held_out_tokens: int = Field(default=5000, ge=1)

    @property
    def sections(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def reads_future(self) -> bool:
        return any(MEMBERS[kind].reads_future for kind in self.members)

    def read[Settings: Record](self, settings: type[Settings]) -> Settings:
        """The sections that are the fields of `settings`."""
        own = {name: each for name, each in self.sections.items() if name in settings.model_fields}
        return _checked(settings, own)


def load_recipe(architecture: str, preset: str, *configs: Config) -> Recipe:
    """A preset, with the settings of TOML files or dictionaries laid over it in turn."""
    if architecture not in PRESETS:
        raise InputError(
            f"There is no architecture {architecture!r}. Choose {' or '.join(PRESETS)}."
        )
    if preset not in (presets := PRESETS[architecture]):
        raise InputError(f"There is no preset {preset!r}. Presets: {', '.join(presets)}.")
    given = reduce(merged, map(_read, (None, *configs)))
    origin = {"architecture": architecture, "preset": preset, "given": given}
    own = dict(presets[preset])
    # A preset that is `like` another takes its sections, but not its members.
    base = presets[own.pop("like")] | own if "like" in own else own
    recipe = _checked(Recipe, merged(base, given) | origin)
    if recipe.members.keys() - MEMBERS.keys() or not any(recipe.members.values()):
        raise InputError(f"Setting members: give a share to some of {listed(list(MEMBERS))}.")
    return recipe


def merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    both = base | changes
    for name, change in changes.items():
        if isinstance(change, dict) and isinstance(base.get(name), dict):
            both[name] = merged(base[name], change)
    return both


def _read(config: Config) -> dict[str, Any]:
    if not isinstance(config, str | Path):
        return config or {}
    try:
        return tomllib.loads(Path(config).read_text(encoding="utf-8-sig"))
    except (OSError, ValueError) as error:
        raise_if_passing(error)
        raise InputError(f"Cannot read the settings in {config}: {error}") from error


def _checked[Settings: Record](settings: type[Settings], values: dict[str, Any]) -> Settings:
    try:
        return settings.model_validate(values)
    except ValidationError as error:
        first = error.errors()[0]
        where, what = ".".join(map(str, first["loc"])), first["msg"].removeprefix("Value error, ")
        raise InputError(f"Setting {where}: {what}.") from None
