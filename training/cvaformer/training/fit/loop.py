"""The one training loop: rounds of steps, a look at the validation rows, and a save."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import lr_scheduler, swa_utils

from cvaformer.data.errors import InputError
from cvaformer.model.checkpoints.manifest import CurvePoint
from cvaformer.model.engines.bfloat16 import bfloat16_is_faster
from cvaformer.training.config.stages import Stage
from cvaformer.training.fit.fitter import RunContext
from cvaformer.training.fit.objectives.objective import Objective
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.examples import ExampleSource
from cvaformer.training.samples.sampler import Sampler

SECONDS_BETWEEN_SAVES = 10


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
        context: RunContext,
        steps: int | None = None,
    ) -> None:
        self.name, self.stage, self.context = name, stage, context
        self.objective = objective.to(context.device)
        self.sampler = Sampler(training, stage, context.device)
        self.validation = validation and validation.thinned(stage.validation_tokens)
        self.total_steps = steps or stage.rounds * self.sampler.round_steps

        self.weights = [weight for weight in objective.parameters() if weight.requires_grad]
        groups = [
            {"params": list(weights), "lr": share * stage.learning_rate}
            for share, weights in groupby(self.weights, objective.rate_share)
        ]
        self.optimiser = torch.optim.AdamW(groups, weight_decay=stage.weight_decay, fused=True)
        self.schedule = lr_scheduler.LambdaLR(self.optimiser, lambda step: self._rate(step))
        # What is validated and kept: a moving average of the weights, or the weights themselves.
        self.averaged = (
            swa_utils.AveragedModel(nn.ParameterList(self.weights), multi_avg_fn=self._average)
            if stage.average
            else None
        )
        self.best = _copy(self.weights)
        self.state = LoopState()
        wide = objective.mixed_precision and bfloat16_is_faster(context.device)
        self.autocast = partial(torch.autocast, context.device, torch.bfloat16, enabled=wide)

    @property
    def curve(self) -> list[CurvePoint]:
        return [CurvePoint(stage=self.name, **point) for point in self.state.curve]

    def run(self, seconds: float) -> None:
        """Train for at most `seconds`, counting those before a kill, and leave the best weights."""
        self._resume()
        state, progress = self.state, self.context.progress
        bar = progress.add_task(self.name, total=self.total_steps, completed=state.steps)
        saved_at = time.monotonic()
        started = saved_at - state.seconds
        while not state.finished:
            losses = []
            for batch in self._round():
                spent = (time.monotonic() - started) / seconds
                losses.append(self._step(batch))
                progress.advance(bar)
                if spent >= 1 or state.steps == self.total_steps:
                    state.finished = True
                    break
            self._judge(float(torch.stack(losses).mean()))
            state.seconds = time.monotonic() - started
            if state.finished or time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                self._save()
                saved_at = time.monotonic()
        if state.seconds >= seconds and state.steps < self.total_steps:
            progress.console.print(
                f"{self.name}: --time-limit stopped it at step {state.steps} of {self.total_steps}"
            )
        _assign(self.weights, self.best)
        self.objective.eval()
        progress.remove_task(bar)

    def _round(self) -> Iterator[Batch]:
        # Seeding each round afresh makes a resumed run equal an unbroken one.
        random = np.random.default_rng([self.context.seed, self.state.rounds, *self.name.encode()])
        torch.manual_seed(int(random.integers(2**63)))
        self.objective.train()
        return self.sampler.round(random)

    def _step(self, batch: Batch) -> Tensor:
        with self.autocast():
            loss: Tensor = self.objective(batch)
        self.optimiser.zero_grad()
        torch.autograd.backward(loss)
        self.optimiser.step()
        self.schedule.step()
        self.state.steps += 1
        if self.averaged is not None:
            self.averaged.update_parameters(nn.ParameterList(self.weights))
        return loss.detach()

    def _rate(self, step: int) -> float:
        """As a share of the stage's: a ramp, and half a cosine."""
        ramp = min(1, (step + 1) / self.stage.ramp_steps)
        return ramp * (1 + math.cos(math.pi * step / self.total_steps)) / 2

    def _average(self, averages: Any, weights: Any, count: Any) -> None:
        # A young average is mostly its starting point, so it forgets faster at first.
        decay = min(self.stage.average, self.state.steps / (self.state.steps + 4))
        swa_utils.get_ema_multi_avg_fn(decay)(averages, weights, count)  # type: ignore[no-untyped-call]

    def _judge(self, training_loss: float) -> None:
        """Keep this round's weights if they are the best yet, and stop once patience runs out."""
        state = self.state
        state.rounds += 1
        if not math.isfinite(training_loss):
            raise InputError(
                f"The {self.name} stage diverged. Look for wild values with `cvaformer inspect`, "
                "or lower its learning_rate in --config."
            )
        candidate = _copy(list(self.averaged.parameters()) if self.averaged else self.weights)
        if self.validation is None:
            self.best = candidate
            return
        loss = self._validate(self.validation, candidate)
        if all(loss < point["validation_loss"] for point in state.curve):
            self.best, state.best_round = candidate, state.rounds
        state.curve.append(
            {"step": state.steps, "training_loss": training_loss, "validation_loss": loss}
        )
        self.context.progress.console.print(
            f"{self.name}: step {state.steps}, training {training_loss:.4f}, validation {loss:.4f}"
        )
        state.finished |= state.rounds - state.best_round >= self.stage.patience

    @torch.no_grad()
    def _validate(self, validation: ExampleSource, candidate: list[Tensor]) -> float:
        current = _copy(self.weights)
        _assign(self.weights, candidate)
        self.objective.eval()
        total = count = 0.0
        for examples in validation.in_order():
            batch = Batch.of(examples, self.context.device)
            with self.autocast():
                total += float(self.objective.validation_loss(batch))
            count += float(batch.scored.sum())
        _assign(self.weights, current)
        return total / max(count, 1)

    def _parts(self) -> list[Any]:
        """What an unfinished stage needs to carry on."""
        parts = [self.objective, self.optimiser, self.schedule, self.averaged]
        return [] if self.state.finished else [part for part in parts if part is not None]

    def _save(self) -> None:
        parts = [part.state_dict() for part in self._parts()]
        self.context.saved.save(
            self.name, {"state": vars(self.state), "best": self.best, "parts": parts}
        )

    def _resume(self) -> None:
        if (saved := self.context.saved.load(self.name)) is None:
            return
        self.state = LoopState(**saved["state"])
        self.context.progress.console.print(f"{self.name}: resumed at step {self.state.steps}")
        _assign(self.best, saved["best"])
        for part, state in zip(self._parts(), saved["parts"], strict=True):
            part.load_state_dict(state)


def _copy(tensors: list[Any]) -> list[Tensor]:
    return [tensor.detach().clone() for tensor in tensors]


@torch.no_grad()
def _assign(tensors: list[Any], values: list[Tensor]) -> None:
    for tensor, value in zip(tensors, values, strict=True):
        tensor.copy_(value)
