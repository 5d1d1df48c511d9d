"""The one training loop: rounds of steps, a look at the validation rows, and a save."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import torch
from rich.progress import Progress
from torch import Tensor

from cvaformer.data.errors import InputError
from cvaformer.model.checkpoints.manifest import CurvePoint
from cvaformer.model.engines.bfloat16 import bfloat16_is_faster
from cvaformer.training.config.recipe import Stage
from cvaformer.training.fit.objectives import Objective
from cvaformer.training.fit.objectives.steps import StepObjective
from cvaformer.training.fit.resume import SavedState
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.examples import ExampleSource
from cvaformer.training.samples.sampler import Sampler

SECONDS_BETWEEN_SAVES = 10


@dataclass(frozen=True)
class Surroundings:
    """What all the stages of one run share."""

    device: str
    seed: int
    saved: SavedState
    progress: Progress


@dataclass
class LoopState:
    """How far a stage has come."""

    rounds: int = 0
    steps: int = 0
    seconds: float = 0.0
    finished: bool = False
    best_round: int = 0
    curve: list[dict[str, Any]] = field(default_factory=list)


class Loop:
    """Trains one objective. With no validation rows it takes `steps` steps and keeps the last."""

    def __init__(
        self,
        name: str,
        stage: Stage,
        objective: Objective,
        training: ExampleSource,
        validation: ExampleSource | None,
        surroundings: Surroundings,
        steps: int | None = None,
    ) -> None:
        self.name, self.stage, self.around = name, stage, surroundings
        self.objective = objective.to(surroundings.device)
        self.sampler = Sampler(training, stage, surroundings.device)
        self.validation = validation and validation.thinned(stage.validation_tokens)
        self.total_steps = steps or stage.rounds * self.sampler.round_steps

        self.weights = [weight for weight in objective.parameters() if weight.requires_grad]
        self.optimiser = torch.optim.AdamW(
            self.weights, stage.learning_rate, weight_decay=stage.weight_decay, fused=True
        )
        # What is validated and kept: a moving average of the weights, or the weights themselves.
        self.averaged = _copy(self.weights) if stage.average else None
        self.best = _copy(self.weights)
        self.record = LoopState()
        # The step heads are bound by memory, not arithmetic, and want their digits.
        wide = not isinstance(objective, StepObjective) and bfloat16_is_faster(surroundings.device)
        self.autocast = partial(torch.autocast, surroundings.device, torch.bfloat16, enabled=wide)

    @property
    def curve(self) -> list[CurvePoint]:
        return [CurvePoint(stage=self.name, **point) for point in self.record.curve]

    def run(self, seconds: float) -> None:
        """Train for at most `seconds`, counting those before a kill, and leave the best weights."""
        self._resume()
        record, progress = self.record, self.around.progress
        bar = progress.add_task(self.name, total=self.total_steps, completed=record.steps)
        saved_at = time.monotonic()
        started = saved_at - record.seconds
        while not record.finished:
            losses = []
            for batch in self._round():
                spent = (time.monotonic() - started) / seconds
                losses.append(self._step(batch))
                progress.advance(bar)
                if spent >= 1 or record.steps == self.total_steps:
                    record.finished = True
                    break
            self._judge(float(torch.stack(losses).mean()))
            record.seconds = time.monotonic() - started
            if record.finished or time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                self._save()
                saved_at = time.monotonic()
        if record.seconds >= seconds and record.steps < self.total_steps:
            progress.console.print(
                f"{self.name}: --time-limit stopped it at step {record.steps} of {self.total_steps}"
            )
        _assign(self.weights, self.best)
        self.objective.eval()
        progress.remove_task(bar)

    def _round(self) -> Iterator[Batch]:
        # Seeding each round afresh makes a resumed run equal an unbroken one.
        random = np.random.default_rng([self.around.seed, self.record.rounds, *self.name.encode()])
        torch.manual_seed(int(random.integers(2**63)))
        self.objective.train()
        return self.sampler.round(random)

    def _step(self, batch: Batch) -> Tensor:
        done = self.record.steps / self.total_steps
        rate = self.stage.learning_rate * (1 + math.cos(math.pi * done)) / 2
        self.optimiser.param_groups[0]["lr"] = rate
        with self.autocast():
            loss: Tensor = self.objective(batch)
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self.optimiser.step()
        self.record.steps += 1
        if self.averaged is not None:
            # A young average is mostly its starting point, so it forgets faster at first.
            decay = min(self.stage.average, self.record.steps / (self.record.steps + 4))
            for average, weight in zip(self.averaged, self.weights, strict=True):
                average.lerp_(weight.detach(), 1 - decay)
        return loss.detach()

    def _judge(self, training_loss: float) -> None:
        """Keep this round's weights if they are the best yet, and stop once patience runs out."""
        record = self.record
        record.rounds += 1
        if not math.isfinite(training_loss):
            raise InputError(
                f"The {self.name} stage diverged. Look for wild values with `cvaformer inspect`, "
                "or lower its learning_rate in --config."
            )
        candidate = _copy(self.averaged or self.weights)
        if self.validation is None:
            self.best = candidate
            return
        loss = self._validate(self.validation, candidate)
        if all(loss < point["validation_loss"] for point in record.curve):
            self.best, record.best_round = candidate, record.rounds
        record.curve.append(
            {"step": record.steps, "training_loss": training_loss, "validation_loss": loss}
        )
        self.around.progress.console.print(
            f"{self.name}: step {record.steps}, training {training_loss:.4f}, validation {loss:.4f}"
        )
        record.finished |= record.rounds - record.best_round >= self.stage.patience

    @torch.no_grad()
    def _validate(self, validation: ExampleSource, candidate: list[Tensor]) -> float:
        current = _copy(self.weights)
        _assign(self.weights, candidate)
        self.objective.eval()
        total = count = 0.0
        for examples in validation.in_order():
            batch = Batch.of(examples, self.around.device)
            with self.autocast():
                total += float(self.objective.validation_loss(batch))
            count += float(batch.scored.sum())
        _assign(self.weights, current)
        return total / max(count, 1)

    def _save(self) -> None:
        state: dict[str, Any] = {"record": vars(self.record), "best": self.best}
        if not self.record.finished:
            state["objective"] = self.objective.state_dict()
            state["optimiser"] = self.optimiser.state_dict()
            state["averaged"] = self.averaged
        self.around.saved.save(self.name, state)

    def _resume(self) -> None:
        state = self.around.saved.load(self.name)
        if state is None:
            return
        self.record = LoopState(**state["record"])
        self.around.progress.console.print(f"{self.name}: resumed at step {self.record.steps}")
        _assign(self.best, state["best"])
        if not self.record.finished:
            self.objective.load_state_dict(state["objective"])
            self.optimiser.load_state_dict(state["optimiser"])
            _assign(self.averaged or [], state["averaged"] or [])


def _copy(tensors: list[Any]) -> list[Tensor]:
    return [tensor.detach().clone() for tensor in tensors]


@torch.no_grad()
def _assign(tensors: list[Any], values: list[Tensor]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        tensor.copy_(value)
