"""A fixed amount of room, shared so that large claims cannot crowd out small ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cvaformer.api.errors import OverloadedError

SMALL = 1 / 64  # the shares of the capacity up to which a claim is small,
FOR_LARGE = 3 / 4  # which large claims may fill,
LARGEST = 1 / 2  # and at which a claim stops counting, so that any fits an idle service


@dataclass
class Budget:
    """For use on the event loop only."""

    capacity: int
    used: int = 0
    exhausted: bool = False  # a small claim was refused, and nothing has been freed since

    @contextmanager
    def claim(self, amount: int = 0) -> Iterator["Claim"]:
        claim = Claim(self)
        claim.add(amount)
        try:
            yield claim
        finally:
            self.used -= claim.held
            self.exhausted = False


@dataclass
class Claim:
    budget: Budget
    held: int = 0

    def add(self, amount: int, *, answered: bool = False) -> None:
        """What is `answered` already is counted, but never refused."""
        budget = self.budget
        held = min(self.held + amount, int(budget.capacity * LARGEST))
        small = held <= budget.capacity * SMALL
        used = budget.used + held - self.held
        room = budget.capacity * (1 if small else FOR_LARGE)
        if held > self.held and used > room and not answered:
            budget.exhausted |= small
            raise OverloadedError
        budget.used, self.held = used, held
