"""What a step head reads about each future step. Nothing here is learned."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import CALENDAR_SIZES, SLOTS_A_DAY
from cvaformer.model.networks.contract import Inputs
from cvaformer.model.settings import StepHeadSettings

RECENT = 4  # the latest values that every step sees
SPANS = (3, 12, 48)  # of the recent averages, beside the seasons
FADES = (1.0, 3.0, 9.0, 27.0, 81.0)  # steps over which the features of distance fade
HARMONICS = 4  # of the time of day


class Features(NamedTuple):
    """Grouped by what they vary with, so that none is projected more often than it changes."""

    candidates: Tensor  # (batch, target, step, candidate) forecasts for a head to choose among
    by_step: Tensor  # (batch, target, step, feature)
    by_target: Tensor  # (batch, target, feature)
    by_time: Tensor  # (batch, step, feature)


class StepFeatures(nn.Module):
    lagged: Tensor  # (horizon, lag) where each step's earlier seasons are in the window
    anchors: Tensor  # (lag,) the same for the window's last value
    recency: Tensor  # (lookback, span) averages over the latest values
    distance: Tensor  # (horizon, feature) how far ahead a step is, on several scales

    def __init__(self, layout: Layout, settings: StepHeadSettings) -> None:
        super().__init__()
        self.lookback, self.calendar_fields = layout.lookback, settings.calendar
        season = torch.tensor([s for s, count in settings.lags for _ in range(count)])
        back = season * torch.cat([torch.arange(1, count + 1) for _, count in settings.lags])
        ahead = torch.arange(layout.horizon)[:, None]
        fading = torch.exp(-ahead / torch.tensor(FADES))
        spans = torch.tensor(sorted({min(s, self.lookback) for s in (*SPANS, *layout.seasons)}))
        buffers = {
            "lagged": self.lookback - back + ahead % season,
            "anchors": (self.lookback - 1 - back).clamp(min=0),
            "recency": (torch.arange(self.lookback, 0, -1)[:, None] <= spans) / spans,
            "distance": 2 * torch.cat([fading, ahead / layout.horizon], dim=-1),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, inputs: Inputs, linear: Tensor, steps: Tensor | slice) -> Features:
        """For those `steps`, given the linear path's (batch, target, horizon)."""
        targets = inputs.targets.shape[1]
        past, observed = inputs.past[:, :targets], inputs.observed[:, :targets]
        lagged, last = self.lagged[steps], past[..., -1:]
        seasonal, seen = past[..., lagged], observed[..., lagged]  # (batch, target, step, lag)
        profile = _mean_of_seen(seasonal, seen)
        anchored = observed[..., self.anchors]
        surprise = (last - past[..., self.anchors]) * anchored  # (batch, target, lag)
        shifted = profile + _mean_of_seen(surprise, anchored)[..., None]
        others = torch.stack([linear[..., steps], last.expand_as(profile), profile, shifted], -1)
        candidates = torch.cat([seasonal, others], dim=-1)

        rise = seasonal - past[..., (lagged - 1).clamp(min=0)]
        scatter = (seasonal - profile[..., None]).abs().mean(-1, keepdim=True)
        by_step = [candidates, seasonal.sort(dim=-1).values, rise, 1 - seen, scatter]

        movement = functional.pad((past[..., 1:] - past[..., :-1]).abs(), (1, 0))
        averages = [past @ self.recency, movement @ self.recency]
        by_target = [past[..., -RECENT:], surprise, *averages, inputs.priors[:, :targets, 1:2]]

        calendar = self._calendar(inputs.calendar[:, steps])
        by_time = [self.distance[steps].expand(past.shape[0], -1, -1), *calendar]
        if inputs.known.shape[1]:
            by_time.append(self._known(inputs.known, steps))
        return Features(candidates, *(torch.cat(f, dim=-1) for f in (by_step, by_target, by_time)))

    def _calendar(self, calendar: Tensor) -> list[Tensor]:
        """Map (batch, step, 3) to (batch, step, feature) each: zeros where the time is unknown."""
        slot, weekday, month = calendar[..., :1], calendar[..., 1:2], calendar[..., 2:]
        dated = (slot > 0).float()
        counting = torch.arange(1, max(CALENDAR_SIZES) + 1, device=calendar.device)
        angles = slot * counting[:HARMONICS] * (2 * torch.pi / SLOTS_A_DAY)
        features = [
            torch.cat([angles.sin(), angles.cos()], dim=-1) * dated,
            (weekday == counting[: CALENDAR_SIZES[1]]).float(),
            (month == counting[: CALENDAR_SIZES[2]]).float(),
        ]
        return [each for each, used in zip(features, self.calendar_fields, strict=True) if used]

    def _known(self, known: Tensor, steps: Tensor | slice) -> Tensor:
        """(batch, step, feature): each driver now, and against the rows that a step may copy."""
        now = known[..., self.lookback :][..., steps, None]  # (batch, known, step, 1)
        last = known[..., self.lookback - 1, None, None]
        features = torch.cat([now, now - last, now - known[..., self.lagged[steps]]], dim=-1)
        return features.transpose(1, 2).flatten(2)


def _mean_of_seen(values: Tensor, seen: Tensor) -> Tensor:
    return (values * seen).sum(-1) / seen.sum(-1).clamp(min=1)
