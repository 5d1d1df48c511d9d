"""A fixed amount of room, shared so that large claims cannot crowd out small ones."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from cvaformer.api.errors import OverloadedError

SMALL = 1 / 64  # the shares of the capacity up to which a claim is small,
FOR_LARGE = 3 / 4  # which large claims may fill,
FOR_SLOW = 1 / 2  # which claims that are held for minutes may, whatever their size,
LARGEST = 1 / 2  # and at which a claim stops counting, so that any fits an idle service


@dataclass
class Budget:
    """For use on the event loop only."""

    capacity: int
    used: int = 0
    exhausted: bool = False  # a small claim was refused, and nothing has been freed since

    @contextmanager
    def claim(self, amount: int = 0, *, slow: bool = False) -> Iterator["Claim"]:
        claim = Claim(self, slow)
        claim.add(amount)
        try:
            yield claim
        finally:
            self.used -= claim.held
            self.exhausted = False


@dataclass
class Claim:
    budget: Budget
    slow: bool
    held: int = 0

    def add(self, amount: int, *, answered: bool = False) -> None:
        """What is `answered` already is never refused. It takes what room there is."""
        budget = self.budget
        held = min(self.held + amount, int(budget.capacity * LARGEST))
        small = held <= budget.capacity * SMALL and not self.slow
        room = budget.capacity * (1 if small else FOR_SLOW if self.slow else FOR_LARGE)
        most = self.held + max(int(room) - budget.used, 0)
        if held > most and not answered:
            budget.exhausted |= small
            raise OverloadedError
        held = min(held, most)
        budget.used, self.held = budget.used + held - self.held, held
