"""A fixed amount of room, shared so that large claims cannot crowd out small ones."""

from typing import Self

from cvaformer.api.errors import OverloadedError

SMALL = 1 / 64  # the shares of the capacity up to which a claim is small,
FOR_LARGE = 3 / 4  # which large claims may fill,
LARGEST = 1 / 2  # and at which a claim stops counting, so that any fits an idle service


class Budget:
    """For use on the event loop only."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.used = 0
        self.exhausted = False  # a small claim was refused, and nothing has been freed since

    def claim(self, amount: int = 0) -> "Claim":
        claim = Claim(self)
        claim.add(amount)
        return claim


class Claim:
    """Holds its share until its `with` block ends."""

    def __init__(self, budget: Budget) -> None:
        self._budget = budget
        self._held = 0

    def add(self, amount: int) -> None:
        budget = self._budget
        held = min(self._held + amount, int(budget.capacity * LARGEST))
        small = held <= budget.capacity * SMALL
        used = budget.used + held - self._held
        if held > self._held and used > budget.capacity * (1 if small else FOR_LARGE):
            budget.exhausted |= small
            raise OverloadedError
        budget.used, self._held = used, held

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._budget.used -= self._held
        self._budget.exhausted = False
