"""A training run's state on disk, so that the same command carries on after a kill."""

import os
import shutil
from pathlib import Path
from typing import Any

import torch


class SavedState:
    """One file a stage, in a hidden folder that is named after the data and the settings."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def load(self, stage: str) -> dict[str, Any] | None:
        try:
            state: dict[str, Any] = torch.load(self.folder / stage, "cpu", weights_only=True)
        except FileNotFoundError:
            return None
        return state

    def save(self, stage: str, state: dict[str, Any]) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = self.folder / f"{stage}.{os.getpid()}"
        with draft.open("wb") as file:
            torch.save(state, file)
            os.fsync(file.fileno())
        draft.replace(self.folder / stage)

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
