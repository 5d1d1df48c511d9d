"""Training, backtests and reports."""

from typing import TYPE_CHECKING, Any

from cvaformer.training.publish.promotion import NotPromotedError

if TYPE_CHECKING:
    from cvaformer.training.entry import train

__all__ = ["NotPromotedError", "train"]


def __getattr__(name: str) -> Any:
    """Import torch only for training: a backtest does without it."""
    if name != "train":
        raise AttributeError(name)
    from cvaformer.training.entry import train

    return train
