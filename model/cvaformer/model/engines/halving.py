"""Getting through a batch that fails.

Any failure is tried again in halves, since each engine reports a lack of memory in its own way.
"""

from collections.abc import Callable, Sequence
from typing import Protocol, Self


class Batch(Protocol):
    def __len__(self) -> int: ...

    def __getitem__(self, rows: slice, /) -> Self: ...


def run_in_halves[Items: Batch, Result](
    run: Callable[[Items], Sequence[Result]],
    items: Items,
    failed_alone: Callable[[Exception], Result] | None = None,
) -> Sequence[Result]:
    """Halve a batch that fails, until it fits in memory or the item at fault is alone.

    That item's error is then raised, unless `failed_alone` makes a result of it.
    """
    try:
        return run(items)
    except Exception as error:
        if len(items) <= 1:
            if failed_alone is None:
                raise
            return [failed_alone(error)]
    # Outside the handler, whose traceback holds the failed run's arrays.
    half = len(items) // 2
    return [
        *run_in_halves(run, items[:half], failed_alone),
        *run_in_halves(run, items[half:], failed_alone),
    ]
