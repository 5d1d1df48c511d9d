"""How a peer is started: around which engine, and with what batching."""

import argparse
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Self

LOOPBACK = "127.0.0.1"  # LitServe and mosec would both listen on every interface


@dataclass(frozen=True)
class Setup:
    folder: Path  # the checkpoint's
    around: str  # "torch" as trained, or "our engine"
    workers: int  # processes, which share out the cores
    batch: int
    patience_ms: int  # for a batch to fill
    port: int

    @classmethod
    def from_command_line(cls) -> Self:
        parser = argparse.ArgumentParser()
        for field in fields(cls):
            parser.add_argument(field.name, type=field.type)
        return cls(**vars(parser.parse_args()))
