"""How a window moves in the long run. Time is the last axis, and NaN is a gap.

A network pulls its forecast back to the window's usual range. So what is plainly a trend or a new
level is taken out before the members see a window, and they forecast the rest.
"""

import numpy as np

from cvaformer.data.arrays import Floats, Ints
from cvaformer.data.gaps import mean_of_known
from cvaformer.data.layout import Layout
from cvaformer.data.screening import LASTING

# Evidence at which a movement begins to count, and counts in full. A random walk seldom has any.
STEADY = (1.5, 3.0)  # a mean change, in deviations of that change
ALONE, ABRUPT = (1.0, 1.5), (1.6, 2.2)  # a step, in sizes of the largest step elsewhere
HELD = (1.5, 3.0)  # a step, in sizes of the change since
SUDDEN = (0.4, 0.7)  # its largest jump from one row to the next, in sizes of the step
NOVEL = (0.4, 1.2)  # a level's distance from the earlier ones, in their range
SPANS = 8  # of the window, in each of which a trend must show
STEP_ROWS = 5  # on each side of a step
SEARCHED_ROWS = 336  # members have caught up with an older step
SHIFT_DOUBT = 0.25  # of a step that was followed. At first it is in doubt as a whole
NOVEL_DOUBT = 1.5  # of that distance, since the level may go back or go further
DOUBT_ROWS = 10  # in which members halve the doubt about a step that was left to them
LEAST_GROWTH, MOST_GROWTH = 0.15, 0.85


def steady_slope(past: Floats, lengths: Ints, seasons: tuple[int, ...]) -> tuple[Floats, Floats]:
    """(..., 1) the rise in a step, as far as it holds all through the window; and its doubt."""
    # A short history is judged on the latest half, quarter or eighth of the window.
    lengths = past.shape[-1] >> np.log2(past.shape[-1] / lengths).round().astype(np.int64)
    slope, doubt = np.zeros((2, *past.shape[:-1], 1))
    for length in np.unique(lengths).tolist():
        chosen = lengths == length
        rows = past[..., -length:][chosen]
        # Whole seasons cancel the pattern.
        lag = _in_seasons(length // 4, max([1, *(s for s in seasons if 2 * s <= length)]))
        if (size := (length - lag) // SPANS) > 0:
            changes = (rows[:, lag:] - rows[:, :-lag])[:, -size * SPANS :] / lag
            spans = mean_of_known(changes.reshape(-1, SPANS, size), np.nan)[..., 0]
            mean = mean_of_known(spans)
            scatter = np.sqrt(mean_of_known(np.square(spans - mean)))
            share = _share(np.abs(mean), scatter, STEADY)
            share[np.isnan(spans).sum(axis=-1) > SPANS // 2] = 0
            slope[chosen], doubt[chosen] = share * mean, share * scatter
    return slope, doubt


def level_shift(filled: Floats, lengths: Ints, wait: Floats, layout: Layout) -> Floats:
    """Three of (..., 1): the step to a new level, if any; the rows that it has held; and the
    doubt about the level, which a less clear step or a level without precedent raises too.

    `lengths` (...) counts the rows after any padding, and `wait` (..., 1) is how many more of
    them than usual a step must hold for.
    """
    # A weekend is a step too, unless the rows hold another like it.
    season, twice = layout.season, 2 * max(layout.grid.seasons or layout.seasons, default=1)
    cycles = np.minimum(lengths, max(SEARCHED_ROWS, 4 * season, twice)) // season
    found = np.zeros((3, *filled.shape[:-1], 1))
    for count in np.unique(cycles[(cycles >= 3) & (cycles * season >= 6 * STEP_ROWS)]).tolist():
        chosen = cycles == count
        recent = filled[..., -count * season :][chosen].reshape(-1, count, season)
        found[:, chosen] = _largest_step(
            recent, wait[chosen] + (0 if count * season >= twice else np.inf)
        )
    return found


def _largest_step(recent: Floats, wait: Floats) -> tuple[Floats, Ints, Floats]:
    """`recent` is (series, cycle, phase)."""
    cycles = recent.shape[1]
    middle = np.sort(recent, axis=1)[:, (cycles - 1) // 2 : cycles // 2 + 1]
    rows = (recent - middle.mean(axis=1, keepdims=True)).reshape(len(recent), -1)
    # Newest first, after enough copies of the latest level to see a step that has just lasted.
    latest = rows[..., -LASTING:].mean(axis=-1, keepdims=True)
    padded = np.concatenate([latest.repeat(STEP_ROWS - LASTING + 1, -1), rows[..., ::-1]], axis=-1)
    sums = padded.cumsum(axis=-1)
    levels = (sums[..., STEP_ROWS:] - sums[..., :-STEP_ROWS]) / STEP_ROWS
    steps = levels[..., :-STEP_ROWS] - levels[..., STEP_ROWS:]  # by age, from LASTING up
    sizes = np.abs(steps)
    at = sizes.argmax(axis=-1, keepdims=True)
    step, after = np.take_along_axis(steps, at, axis=-1), np.take_along_axis(levels, at, axis=-1)
    nearby = (at + np.arange(-STEP_ROWS, STEP_ROWS + 1)).clip(0, sizes.shape[-1] - 1)
    np.put_along_axis(sizes, nearby, 0, axis=-1)
    size, others = np.abs(step), sizes.max(axis=-1, keepdims=True)
    step *= _share(size, others, ALONE) * _share(size, np.abs(latest - after), HELD)
    # A rise over several rows, such as an epidemic's, is no new level.
    edge = np.take_along_axis(padded, at + STEP_ROWS + np.arange(-1, 3), axis=-1)
    jump = (np.sign(step) * -np.diff(edge)).max(axis=-1, keepdims=True)
    waited = np.clip((at + 1 - wait) / (1 + wait.clip(max=1e9) / 2), 0, 1)
    sure = waited * _share(jump.clip(0), size, SUDDEN) * _share(size, others, ABRUPT)
    earlier = levels[..., levels.shape[-1] // 4 :]
    low, high = earlier.min(axis=-1, keepdims=True), earlier.max(axis=-1, keepdims=True)
    novelty = np.maximum(latest - high, low - latest).clip(0)
    novelty *= NOVEL_DOUBT * _share(novelty, high - low, NOVEL)
    followed = np.abs(step) * (SHIFT_DOUBT + 0.5 ** (at / LASTING))
    left = np.maximum(np.abs(step) * 0.5 ** (at / DOUBT_ROWS) * np.isfinite(wait), novelty)
    return sure * step, at + LASTING, sure * followed + (1 - sure) * left


def _share(signal: Floats, noise: Floats, evidence: tuple[float, float]) -> Floats:
    """From 0 to 1, so that no small change of a window makes its forecast jump."""
    return np.asarray(np.interp(signal / (noise + 1e-12 * signal + 1e-300), evidence, (0, 1)))


def error_growth(past: Floats, season: int, horizon: int) -> Floats:
    """(..., 1): the power of the distance by which changes grow; a half for a random walk."""
    lag = _in_seasons(min(horizon, past.shape[-1] // 8), season)
    near, far = (mean_of_known(np.abs(past[..., k:] - past[..., :-k])) for k in (lag, 4 * lag))
    with np.errstate(all="ignore"):
        power = np.where(near * far > 0, np.log(far / near) / np.log(4), 0.5)
    return power.clip(LEAST_GROWTH, MOST_GROWTH)


def _in_seasons(steps: int, season: int) -> int:
    return max(1, steps // season) * season
