"""Finding variables that lead a target, and what they add to the step heads' forecast.

Training rows propose a lead and fit it; it stays only if the validation rows confirm it.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from cvaformer.data.layout import Layout
from cvaformer.data.time.clock import instants
from cvaformer.model.networks.contract import Inputs
from cvaformer.model.networks.leads import OWN_FEATURES, Leads
from cvaformer.model.networks.settings import Lead
from cvaformer.model.networks.step_head import StepHeads
from cvaformer.training.samples.batch import Batch
from cvaformer.training.samples.examples import ExampleSource

MOST_LEADERS = 3  # of one target
MOST_VARIABLES = 100  # a wider table's sample holds too few windows to tell a lead from chance
LONGEST_LAG = 336
PENALTY = 1.0  # a feature must vary in more than about one window to count
SPANS = 8  # of the validation windows, each of which is one piece of evidence
SMALLEST_GAIN = 0.03  # of a step's error, averaged over the steps
SMALLEST_T = 3.5  # the gain over its standard error: once in 200 by chance, were spans independent


class _Trial(NamedTuple):
    """One lead's features beside its target's errors, both in error scales."""

    features: Tensor  # (window, step, feature)
    errors: Tensor  # (window, step)

    def best_weights(self, count: int | None = None) -> Tensor:
        """(step, feature) by ridge regression on the first `count` features."""
        by_step = self.features[..., :count].transpose(0, 1).double()
        gram, wanted = by_step.mT @ by_step, -self.errors.T[..., None].double()
        ridge = (PENALTY * by_step.square().mean() + 1e-12) * torch.eye(gram.shape[-1])
        weights: Tensor = torch.linalg.solve(gram + ridge, by_step.mT @ wanted)
        return weights[..., 0].float()

    def corrected(self, weights: Tensor) -> Tensor:
        """(window, step): the errors that `weights` leave."""
        return self.errors + (self.features[..., : weights.shape[-1]] * weights).sum(-1)


@dataclass(frozen=True)
class _Sample:
    """Windows with the network's forecast, and what is left of its error."""

    inputs: Inputs
    forecast: Tensor  # (window, target, step)
    errors: Tensor  # (window, target, step) in error scales, and 0 where nothing is scored
    units: Tensor  # (window, target, step) error scales to a unit of the forecast, or likewise 0

    @classmethod
    def of(cls, network: StepHeads, source: ExampleSource, device: str) -> Self:
        rows = []
        for examples in source.in_order():
            batch = Batch.of(examples, device)
            forecast = network(batch.inputs)["forecast"]
            found = (*batch.inputs, forecast, batch.errors(forecast), batch.unit * batch.scored)
            rows.append([tensor.cpu() for tensor in found])
        *inputs, forecast, errors, units = map(torch.cat, zip(*rows, strict=True))
        return cls(Inputs(*inputs), forecast, errors, units)

    def error_size(self, target: int) -> Tensor:
        """(step,), never 0."""
        return self.errors[:, target].abs().mean(0).clamp(min=1e-6)

    def trial(self, layout: Layout, lead: Lead) -> _Trial:
        index = layout.position[lead.target]
        features, _ = Leads(layout, [lead]).features(self.inputs, self.forecast)
        return _Trial(features[:, 0] * self.units[:, index, :, None], self.errors[:, index])


@torch.no_grad()
def add_leads(
    network: StepHeads, training: ExampleSource, validation: ExampleSource, tokens: int, device: str
) -> tuple[Lead, ...]:
    """Give the network the leads that hold, and return them."""
    layout = training.cutter.layout
    if not 1 < len(layout.columns) <= MOST_VARIABLES or len(validation.origins) < SPANS:
        return ()
    network.eval()
    sources = (training.thinned(tokens), _by_time(validation.thinned(tokens)))
    samples = [_Sample.of(network, source, device) for source in sources]
    features = _lag_features(layout, samples[0].inputs.past)
    found: dict[Lead, tuple[Tensor, Tensor]] = {}
    for target in layout.targets:
        index, taken = layout.position[target], [target]
        for _ in range(min(MOST_LEADERS, len(layout.columns) - 1)):
            leader, lag = _likeliest_leader(layout, samples[0].errors[:, index, 0], features, taken)
            lead = Lead(target=target, leader=leader, lag=lag)
            trials = [sample.trial(layout, lead) for sample in samples]
            weights = _confirmed_weights(*trials, lag=lead.lag, by_mean=layout.by_mean[index])
            if weights is None:
                break
            before = samples[0].error_size(index)
            for sample, trial in zip(samples, trials, strict=True):
                sample.errors[:, index] = trial.corrected(weights)
            found[lead] = weights, (samples[0].error_size(index) / before).log()
            taken.append(leader)
    if found:
        leads = Leads(layout, [*found])
        leads.weights, leads.narrowing = map(torch.stack, zip(*found.values(), strict=True))
        network.leads = leads.to(device)
    return tuple(found)


def _by_time(source: ExampleSource) -> ExampleSource:
    """Ids share their shocks, so a span of ids would only repeat the other spans' evidence."""
    order = np.argsort(instants(source.cutter.table.times[source.origins]), kind="stable")
    return replace(source, origins=source.origins[order])


def _lag_features(layout: Layout, past: Tensor) -> Tensor:
    """(window, variable, lag, feature): a value, its change by step, by season, and by both."""
    rows = layout.lookback - 1 - torch.arange(min(LONGEST_LAG, layout.lookback // 2))
    now, before, season_ago, before_that = (
        past[..., (rows - gap).clamp(min=0)] for gap in (0, 1, layout.season, layout.season + 1)
    )
    features = [now, now - before, now - season_ago, now - before - season_ago + before_that]
    return functional.normalize(torch.stack(features, dim=-1), dim=0)


def _likeliest_leader(
    layout: Layout, errors: Tensor, features: Tensor, taken: list[str]
) -> tuple[str, int]:
    """The variable and lag whose features best match the (window,) errors of a first step."""
    # Signs, so that a few wild windows cannot decide.
    matches = torch.tensordot(errors.sign(), features, dims=1).square().sum(-1)  # (variable, lag)
    matches[[layout.position[name] for name in taken]] = -1
    variable, rows_back = divmod(int(matches.argmax()), matches.shape[1])
    return layout.columns[variable], rows_back + 1


def _confirmed_weights(
    training: _Trial, validation: _Trial, *, lag: int, by_mean: bool
) -> Tensor | None:
    """(step, feature), if they beat both no correction and one that does without the leader."""
    weights, without = training.best_weights(), training.best_weights(OWN_FEATURES)
    errors = (validation.corrected(weights), validation.corrected(without), validation.errors)
    led, *rivals = (each.square() if by_mean else each.abs() for each in errors)
    # A leader may have nothing to say of the steps beyond its lag.
    for reach in (len(weights), lag):
        if all(_clearly_lower(led[:, :reach], rival[:, :reach]) for rival in rivals):
            weights[reach:] = 0
            return weights
    return None


def _clearly_lower(losses: Tensor, rival: Tensor) -> bool:
    """Both are (window, step). Every step counts alike, however large its errors."""
    gains = ((rival - losses) / rival.mean(0).clamp(min=1e-6)).mean(1)
    by_span = torch.stack([span.mean() for span in gains.tensor_split(SPANS)])
    return bool(by_span.mean() > max(SMALLEST_GAIN, SMALLEST_T * float(by_span.std()) / SPANS**0.5))
