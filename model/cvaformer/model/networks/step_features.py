"""What a step head reads about each future step. Nothing here is learned."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from cvaformer.data.layout import Layout
from cvaformer.data.local_clock import CALENDAR_SIZES, SLOTS_A_DAY
from cvaformer.model.networks.contract import Inputs
from cvaformer.model.networks.profiles import SeasonalProfiles, latest_averages
from cvaformer.model.networks.settings import FittedStepHeads

RECENT = 4  # the latest values that every step sees
SPANS = (3, 12, 48)  # of the recent averages, beside the seasons
FADES = (1.0, 3.0, 9.0, 27.0, 81.0)  # steps over which the features of distance fade
HARMONICS = 4  # of the time of day
NOISE = 0.02  # of the window's deviation: keeps the logarithm of a perfect repeat finite


class Features(NamedTuple):
    """Grouped by what they vary with, so that none is projected more often than it changes."""

    candidates: Tensor  # (batch, target, step, candidate) forecasts for a head to choose among
    by_step: Tensor  # (batch, target, step, feature)
    by_target: Tensor  # (batch, target, feature)
    by_time: Tensor  # (batch, step, feature)


class StepFeatures(nn.Module):
    lagged: Tensor  # (horizon, lag) where each step's earlier seasons are in the window
    recency: Tensor  # (lookback, span) averages over the latest values
    distance: Tensor  # (horizon, feature) how far ahead a step is, on several scales

    def __init__(self, layout: Layout, settings: FittedStepHeads) -> None:
        super().__init__()
        self.lookback, self.calendar_fields = layout.lookback, layout.calendar
        self.profiles = SeasonalProfiles(layout)
        self.short_lags = settings.lags[0][1]
        self.watched = min(self.lookback // 2, max(2 * layout.season, SPANS[-1]))
        gaps = {1, 3, layout.season // 4, layout.season // 2, *layout.seasons}
        self.gaps = sorted(gap for gap in gaps if 0 < gap <= self.lookback - self.watched)
        season = torch.tensor([s for s, count in settings.lags for _ in range(count)])
        back = season * torch.cat([torch.arange(1, count + 1) for _, count in settings.lags])
        ahead = torch.arange(layout.horizon)[:, None]
        fading = torch.exp(-ahead / torch.tensor(FADES))
        buffers = {
            "lagged": self.lookback - back + ahead % season,
            "recency": latest_averages(self.lookback, (*SPANS, *layout.seasons)),
            "distance": 2 * torch.cat([fading, ahead / layout.horizon], dim=-1),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, inputs: Inputs, linear: Tensor, steps: Tensor | slice) -> Features:
        """For those `steps`, given the ridge's (batch, target, horizon)."""
        targets = inputs.targets.shape[1]
        past, observed = inputs.past[:, :targets], inputs.observed[:, :targets]
        lagged = self.lagged[steps]
        seasonal = past[..., lagged]  # (batch, target, step, lag)
        ranked = seasonal[..., : self.short_lags].sort(dim=-1).values
        median = ranked[..., (self.short_lags - 1) // 2 : self.short_lags // 2 + 1].mean(-1, True)
        profiles = self.profiles(past, observed, steps)
        levels = torch.cat([past[..., -1:], past @ self.recency], dim=-1)  # (batch, target, span)
        flat = levels[:, :, None].expand(-1, -1, len(lagged), -1)
        candidates = torch.cat(
            [seasonal, median, profiles.forecasts, flat, linear[..., steps, None]], dim=-1
        )

        scatter = (seasonal - profiles.forecasts[..., :1]).abs().mean(-1, keepdim=True)
        unseen = 1 - observed[..., lagged]
        by_step = [candidates, ranked, profiles.rises, scatter, unseen]

        # How far off each profile, and each earlier value, has lately been.
        latest = past[..., -self.watched :]
        changes = [(latest - past[..., -self.watched - gap : -gap]).abs() for gap in self.gaps]
        misses = torch.cat([profiles.misses, torch.stack(changes, dim=-2).mean(-1)], dim=-1)
        deviation = inputs.priors[:, :targets, 1:2]
        by_target = [past[..., -RECENT:], profiles.surprises, (misses + NOISE).log() / 2 + 0.5]

        calendar = self._calendar(inputs.calendar[:, steps])
        by_time = [self.distance[steps].expand(past.shape[0], -1, -1), *calendar]
        if inputs.known.shape[1]:
            by_time.append(self._known(inputs.known, steps))
        groups = (by_step, [*by_target, deviation, inputs.state], by_time)
        return Features(candidates, *(torch.cat(group, dim=-1) for group in groups))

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
