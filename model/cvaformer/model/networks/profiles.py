"""A window's usual season, how the latest one departed from it, and the forecasts that follow."""

from collections.abc import Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional

from cvaformer.data.layout import Layout

MEMORIES = (0.85, 0.6, 1.0)  # how much a season counts beside the next; the first leads
FAINT = 1e-4  # a weight below this is dropped, as denormal numbers are slow
LARGEST_GROWTH = 5.0
FOOTING = 0.1  # growth is measured from this many deviations under the window's lowest value


class Profiles(NamedTuple):
    forecasts: Tensor  # (batch, target, step, forecast); the first is the leading profile
    rises: Tensor  # (batch, target, step, profile) since the step before
    surprises: Tensor  # (batch, target, profile * span) the latest values less the profiles
    misses: Tensor  # (batch, target, profile) mean absolute error over the latest season


def latest_averages(length: int, spans: Iterable[int]) -> Tensor:
    """(length, span): a matrix that averages the latest values, shortest span first."""
    sizes = torch.tensor(sorted({min(max(span, 1), length) for span in spans}))
    return (torch.arange(length, 0, -1)[:, None] <= sizes) / sizes


class SeasonalProfiles(nn.Module):
    """A profile is a weighted mean of the window's whole seasons."""

    weights: Tensor  # (now and a season ago * profile, season), oldest season first
    averages: Tensor  # (phase, span)
    neighbours: Tensor  # (horizon, neighbour) the phases around each step's own, in the middle

    def __init__(self, layout: Layout) -> None:
        super().__init__()
        self.season = season = layout.season
        self.count = layout.lookback // season
        age = torch.arange(self.count - 1, -1, -1)
        memories = [memory**age for memory in MEMORIES]
        same_day_of_week = [(age + 1) % (longer // season) == 0 for longer in layout.seasons[1:]]
        now = functional.threshold(torch.stack(memories + same_day_of_week), FAINT, 0)
        reach = max(1, season // 24)
        around = torch.arange(layout.horizon)[:, None] % season + torch.arange(-reach, reach + 1)
        buffers = {
            "weights": torch.cat([now, functional.pad(now[:, 1:], (0, 1))]),
            "averages": latest_averages(season, (1, 3, season // 6, season // 2, season)),
            "neighbours": around.clamp(0, season - 1),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer, persistent=False)

    def forward(self, past: Tensor, observed: Tensor, steps: Tensor | slice) -> Profiles:
        """`past` and `observed` are (batch, target, lookback)."""
        values, seen = (
            torch.unflatten(window[..., -self.count * self.season :], -1, (self.count, -1))
            for window in (past, observed)
        )  # (batch, target, season, phase)
        support = self.weights @ seen
        profiles, before = (self.weights @ (values * seen) / support.clamp(min=FAINT)).chunk(2, -2)
        departures = (values[:, :, -1:] - before) * (support.chunk(2, -2)[1] > 0)
        surprises = departures @ self.averages  # (batch, target, profile, span)

        neighbours = self.neighbours[steps]
        middle = neighbours.shape[1] // 2
        usual = profiles.mT[:, :, neighbours[:, middle]]  # (batch, target, step, profile)
        leading = usual[..., :1]
        floor = past.amin(dim=-1, keepdim=True) - FOOTING
        expected = (before[:, :, 0] @ self.averages - floor).clamp(min=FOOTING)
        growth = (1 + surprises[:, :, 0] / expected).clamp(1 / LARGEST_GROWTH, LARGEST_GROWTH)
        forecasts = [
            usual,
            usual + surprises[:, :, None, :, 0],  # moved to the last value
            usual + surprises[:, :, None, :, -1],  # moved to the last season's level
            leading + surprises[:, :, None, 0, 1:-1],
            floor[..., None] + (leading - floor[..., None]) * growth[:, :, None, ::2],
            profiles[:, :, :2, neighbours].mean(-1).mT,  # smoothed
        ]
        rises = usual - profiles.mT[:, :, neighbours[:, middle - 1]]
        return Profiles(
            torch.cat(forecasts, dim=-1), rises, surprises.flatten(2), departures.abs().mean(-1)
        )
