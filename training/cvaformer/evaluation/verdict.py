"""Scores in plain words, for the terminal and the report."""

from collections.abc import Sequence

from cvaformer.data.layout import points
from cvaformer.data.wording import counted, describe_points, written
from cvaformer.model.checkpoints.checkpoint import Checkpoint
from cvaformer.model.checkpoints.manifest import Manifest, Scores

TITLES = {
    "model": "this model",
    "last_value": "last value",
    "seasonal_naive": "seasonal naive",
    "ridge": "ridge regression",
}
PART_TITLES = TITLES | {
    "linear": "ridge regression",
    "steps": "seasonal step heads",
    "temporal": "temporal branch",
    "textual": "textual branch",
    "trees": "boosted trees",
    "smoothing": "exponential smoothing",
    "pretrained": "Chronos-2",
    "cvaformer": "CVAformer",
    "sellm": "SE-LLM",
}
LEVEL = 0.02  # a smaller difference in MAE is a tie
FEW_WINDOWS = 10
MOST_FINDINGS = 5  # that are told


def verdict(scores: Scores) -> str:
    errors = {name: score.mae for name, score in scores.forecasters.items()}
    ours = errors.pop("model")
    best = min(errors, key=errors.__getitem__)
    baseline = f"the best baseline ({TITLES[best]})"
    if abs(ours - errors[best]) <= LEVEL * errors[best]:
        text = f"The model is no better and no worse than {baseline}."
    elif ours < errors[best]:
        text = f"The model beats {baseline}: its MAE is {1 - ours / errors[best]:.0%} lower."
    else:
        excess = f": its MAE is {ours / errors[best] - 1:.0%} higher" if errors[best] else ""
        text = f"The model is worse than {baseline}{excess}."
    if scores.windows < FEW_WINDOWS:
        text += f" With only {counted(scores.windows, 'window')} scored, that may be chance."
    return text


def describe_scores(scores: Scores) -> str:
    rows = [
        f"  {TITLES[name]:<18}{score.mae:>9.4f} {score.mse:>8.4f} {score.bias:>+8.4f}"
        for name, score in scores.forecasters.items()
    ]
    return "\n".join(
        [
            f"{counted(scores.windows, 'window')}, {written(scores.first)} to "
            f"{written(scores.last)}, in standard deviations:",
            f"  {'':<18}{'MAE':>9}{'MSE':>9}{'bias':>9}",
            *rows,
            f"The 80% interval held {scores.coverage:.0%} of the values.",
        ]
    )


def describe_parts(manifest: Manifest) -> str:
    used = {name: weight for name, weight in manifest.parts.items() if round(weight, 2)}
    text = ", ".join(f"{PART_TITLES.get(name, name)} {w:.0%}" for name, w in used.items())
    found = [
        each for member in manifest.members.values() if member.weight for each in member.findings
    ]
    if len(found) > MOST_FINDINGS:
        found[MOST_FINDINGS:] = [f"and {len(found) - MOST_FINDINGS} more"]
    return f"{text}. It uses that {', '.join(found)}" if found else text


def describe_members(manifest: Manifest) -> list[str]:
    """What each member with weight gains and costs, where there were several to choose from."""
    rows = [
        f"  {PART_TITLES.get(name, name):<22}{member.weight:>7.0%}{member.gain:>+8.1%}"
        f"{member.milliseconds or 0:>9.2f}"
        for name, member in sorted(manifest.members.items(), key=lambda pair: -pair[1].weight)
        if member.weight and member.gain is not None
    ]
    title = "Each member's gain is the share of the held-out error that it spares the others:"
    return rows and [title, f"  {'':<22}{'weight':>7}{'gain':>8}  ms a window", *rows]


def known_future_note(known: Sequence[str]) -> str:
    return (
        f"The backtest used the true future values of {', '.join(known)}. "
        "If you will only have forecasts of them, expect larger errors."
    )


def describe_training(checkpoint: Checkpoint) -> str:
    manifest = checkpoint.manifest
    if not manifest.trained:
        source = manifest.members[next(iter(manifest.parts))].fitted["source"]
        return f"{checkpoint} in {checkpoint.folder} is {source}. It forecasts any variables."
    lines = [
        f"Published {checkpoint} in {checkpoint.folder}, "
        f"fitted through {written(manifest.fitted_through)}."
    ]
    if manifest.scores:
        whose = f"Carried over from {manifest.parent}" if manifest.parent else "On held-out rows"
        lines += [f"{whose}: {verdict(manifest.scores)}", describe_scores(manifest.scores)]
        if known := manifest.layout.given.known:
            lines.append(known_future_note(known))
    lines += [*describe_members(manifest), *manifest.notes]
    point = describe_points(points(manifest.layout.targets, manifest.layout.mean_targets))
    return "\n".join([*lines, f"{point} It is made of: {describe_parts(manifest)}."])
