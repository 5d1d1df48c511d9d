"""Small networks that forecast each step from its own values in earlier seasons.

Unlike a linear head on one token, they can copy a season or take a median of several.
"""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import CALENDAR_SIZES, SLOTS_A_DAY
from cvaformer.model.networks.contract import Inputs
from cvaformer.model.quantiles import MIDDLE
from cvaformer.model.settings import StepHeadSettings

RECENT = 4  # the latest values that every step sees
OTHER_CANDIDATES = 4  # beside the seasonal values; see `StepHeads.forward`


class StepForecast(NamedTuple):
    median: Tensor  # (member, batch, target, step)
    mean: Tensor  # (member, batch, target, step)
    spread: Tensor  # (member, batch, target, step, LEVELS) each quantile less the median


class MemberLinear(nn.Module):
    """One linear layer for each member, applied in one multiplication."""

    def __init__(self, members: int, inputs: int, outputs: int, gain: float = 1.0) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.randn(members, inputs, outputs) * gain * inputs**-0.5)
        self.bias = nn.Parameter(torch.zeros(members, 1, outputs))

    def forward(self, features: Tensor) -> Tensor:
        """Map (member, row, inputs) to (member, row, outputs)."""
        return torch.baddbmm(self.bias, features, self.weight)


class StepHeads(nn.Module):
    lagged: Tensor  # (horizon, lag) where each step's earlier seasons are in the window
    anchors: Tensor  # (lag,) the same for the window's last value
    recency: Tensor  # (lookback, span) averages over the latest few steps, and over longer spans

    def __init__(self, layout: Layout, settings: StepHeadSettings) -> None:
        super().__init__()
        lookback, horizon = layout.lookback, layout.horizon
        season = torch.tensor([s for s, count in settings.lags for _ in range(count)])
        back = torch.tensor([n for _, count in settings.lags for n in range(1, count + 1)]) * season
        steps = torch.arange(horizon)[:, None]
        self.register_buffer("lagged", lookback - back + steps % season, persistent=False)
        anchors = (lookback - 1 - back - steps // season * season).clamp(min=0)
        self.register_buffer("anchors", anchors[0], persistent=False)
        spans = sorted({min(span, lookback) for span in (3, 12, 48, *layout.seasons)})
        recency = torch.arange(lookback, 0, -1)[:, None] <= torch.tensor(spans)
        self.register_buffer("recency", recency / torch.tensor(spans), persistent=False)

        lags, known = len(back), len(layout.known)
        self.members, self.calendar_fields = settings.members, settings.calendar
        hidden = settings.members * settings.width
        self.from_step = nn.Linear(4 * lags + OTHER_CANDIDATES + 1, hidden)
        self.from_window = nn.Linear(RECENT + lags + 2 * len(spans) + 1, hidden, bias=False)
        self.from_known = nn.Linear(known * (2 + lags), hidden, bias=False) if known else None
        self.from_calendar = nn.Linear(calendar_width(settings.calendar), hidden, bias=False)
        self.from_distance = nn.Linear(DISTANCE_FEATURES, hidden, bias=False)
        self.identity = nn.Parameter(torch.zeros(len(layout.targets), hidden))
        self.register_buffer("distance", distance_features(horizon), persistent=False)
        self.hidden = MemberLinear(settings.members, settings.width, settings.width)
        self.sizes = [lags + OTHER_CANDIDATES, 1, 1, MIDDLE, MIDDLE]
        self.output = MemberLinear(settings.members, settings.width, sum(self.sizes), gain=0.1)

    distance: Tensor  # (horizon, DISTANCE_FEATURES)

    def forward(self, inputs: Inputs, linear: Tensor, steps: Tensor | slice) -> StepForecast:
        """Forecast those `steps`, given the linear path's (batch, target, horizon)."""
        targets = inputs.targets.shape[1]
        past, observed = inputs.past[:, :targets], inputs.observed[:, :targets]
        lagged = self.lagged[steps]
        seasonal, seen = past[..., lagged], observed[..., lagged]  # (batch, target, step, lag)
        last = past[..., -1:]
        surprise = (last - past[..., self.anchors]) * observed[..., self.anchors]

        profile = (seasonal * seen).sum(-1) / seen.sum(-1).clamp(min=1)
        shift = surprise.sum(-1, keepdim=True) / observed[..., self.anchors].sum(-1, True).clamp(
            min=1
        )
        others = [linear[..., steps], last.expand_as(profile), profile, profile + shift]
        candidates = torch.cat([seasonal, torch.stack(others, dim=-1)], dim=-1)
        rise = seasonal - past[..., (lagged - 1).clamp(min=0)]
        scatter = (seasonal - profile[..., None]).abs().mean(-1, keepdim=True)
        by_step = [candidates, seasonal.sort(dim=-1).values, rise, 1 - seen, scatter]

        movement = functional.pad((past[..., 1:] - past[..., :-1]).abs(), (1, 0))
        deviation = inputs.priors[:, :targets, 1:2]
        by_window = [past[..., -RECENT:], surprise, past @ self.recency, movement @ self.recency]

        shared = self.from_distance(self.distance[steps]) + self.from_calendar(
            calendar_features(inputs.calendar[:, steps], self.calendar_fields)
        )  # (batch, step, hidden)
        if self.from_known is not None:
            shared = shared + self.from_known(self._known_features(inputs.known, steps))
        own = (
            self.from_window(torch.cat([*by_window, deviation], -1)) + self.identity[inputs.targets]
        )
        hidden = self.from_step(torch.cat(by_step, -1)) + own[:, :, None] + shared[:, None]

        hidden = (
            functional.relu(hidden).flatten(0, 2).unflatten(1, (self.members, -1)).transpose(0, 1)
        )
        raw = torch.unflatten(self.output(functional.relu(self.hidden(hidden))), 1, profile.shape)
        choice, offset, skew, below, above = raw.split(self.sizes, dim=-1)
        median = (choice.softmax(-1) * candidates).sum(-1) + offset[..., 0]
        # Summing positive gaps keeps the quantiles in order.
        below, above = (functional.softplus(side - 2).cumsum(-1) for side in (below, above))
        spread = torch.cat([-below.flip(-1), torch.zeros_like(offset), above], dim=-1)
        return StepForecast(median, median.detach() + skew[..., 0], spread)

    def _known_features(self, known: Tensor, steps: Tensor | slice) -> Tensor:
        """(batch, step, feature): each driver now, and against the rows that a step may copy."""
        lookback = len(self.recency)
        now = known[..., lookback:][..., steps, None]  # (batch, known, step, 1)
        last = known[..., lookback - 1, None, None]
        features = torch.cat([now, now - last, now - known[..., self.lagged[steps]]], dim=-1)
        return features.transpose(1, 2).flatten(2)


DISTANCE_FEATURES = 6
HARMONICS = 4


def distance_features(horizon: int) -> Tensor:
    """(horizon, DISTANCE_FEATURES): how far ahead a step is, on several scales."""
    ahead = torch.arange(horizon)[:, None]
    fading = torch.exp(-ahead / torch.tensor([1.0, 3.0, 9.0, 27.0, 81.0]))
    return 2 * torch.cat([fading, ahead / horizon], dim=-1)


def calendar_width(fields: tuple[bool, bool, bool]) -> int:
    widths = (2 * HARMONICS, *CALENDAR_SIZES[1:])
    return 1 + sum(width for width, used in zip(widths, fields, strict=True) if used)


def calendar_features(calendar: Tensor, fields: tuple[bool, bool, bool]) -> Tensor:
    """Map (batch, step, 3) to (batch, step, feature), all zero where the time is unknown."""
    slot, weekday, month = calendar[..., :1], calendar[..., 1:2], calendar[..., 2:]
    dated = (slot > 0).float()
    angles = (
        slot * torch.arange(1, HARMONICS + 1, device=slot.device) * (2 * torch.pi / SLOTS_A_DAY)
    )
    features = [
        torch.cat([angles.sin(), angles.cos()], dim=-1) * dated,
        (weekday == torch.arange(1, CALENDAR_SIZES[1] + 1, device=slot.device)).float(),
        (month == torch.arange(1, CALENDAR_SIZES[2] + 1, device=slot.device)).float(),
    ]
    used = [feature for feature, wanted in zip(features, fields, strict=True) if wanted]
    return torch.cat([dated * any(fields), *used], dim=-1)
