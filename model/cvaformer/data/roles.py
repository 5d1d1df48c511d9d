"""Which of a table's variables are forecast, and which are known ahead."""

from collections.abc import Sequence

from cvaformer.data.errors import InputError
from cvaformer.data.holidays import Holidays, places_in
from cvaformer.data.table import Table
from cvaformer.data.text import find_name
from cvaformer.data.wording import listed, quoted


def as_names(given: str | Sequence[str] | None) -> tuple[str, ...]:
    """A Python caller may give one name without a list."""
    return (given,) if isinstance(given, str) else tuple(map(str, () if given is None else given))


def choose_roles(
    table: Table, targets: Sequence[str] | None, known: Sequence[str]
) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The targets and the known variables, each in the table's order."""
    targets = [variable_named(table, name, "--targets") for name in targets or ()]
    known = [variable_named(table, name, "--known") for name in known]
    if known and table.options.absent == "zero" and table.absent_steps:
        raise InputError(
            "With --absent zero, a --known variable would be 0 on just the steps with no row, and "
            "give the answer away. Give a row for every step, and leave out --absent."
        )
    if both := sorted({*targets} & {*known}):
        raise InputError(f"{listed(both)} cannot be in both --targets and --known.")
    chosen = tuple(
        n for n in table.variables if n in (targets or table.variables) and n not in known
    )
    if not chosen:
        raise InputError("Every variable is --known, so there is nothing to forecast.")
    return chosen, tuple(name for name in table.variables if name in known)


def variable_named(table: Table, name: str, flag: str) -> str:
    if found := find_name(name, table.variables):
        return found
    why = f" (left out: {table.ignored[name]})" if name in table.ignored else ""
    raise InputError(
        f"{flag} names {quoted(name)}, which is not a variable{why}. "
        f"Variables: {listed(table.variables, 20)}."
    )


def check_roles(
    own_targets: Sequence[str],
    own_known: Sequence[str],
    targets: Sequence[str] | None,
    known: Sequence[str] | None,
) -> None:
    """A trained model's roles are fixed. Repeating them is fine."""
    for role, own, given in (("targets", own_targets, targets), ("known", own_known, known)):
        if given and {find_name(name, own) for name in as_names(given)} != {*own}:
            raise InputError(
                f"This model's {role} were set in training, to {listed(own) or 'none'}. "
                f"Leave {role} out, or use the model `pretrained`."
            )


def check_holidays(trained: Holidays | None, given: str | None) -> None:
    own = trained.places if trained else ()
    if given and {*places_in(given)} != {*own}:
        raise InputError(
            f"This model's holidays were set in training, to {listed(own) or 'none'}. "
            "Leave holidays out, or use the model `pretrained`."
        )
