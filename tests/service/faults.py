"""`cvaformer serve` with an engine that a test can hold, slow down or break from outside.

The test writes files in a folder, and the engine reads them before each run.
"""

import os
import time
from pathlib import Path

import numpy as np

from tests.servers import wait_for


class Faults:
    def __init__(self, folder, threads=1):
        self.folder = folder
        folder.mkdir(exist_ok=True)
        paths = (str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH"))
        self.server_arguments = {
            "launcher": ("-m", "tests.service.faults"),
            "env": {
                "FAULTS": str(folder),
                "PYTHONPATH": os.pathsep.join(filter(None, paths)),
                "CVAFORMER_THREADS": str(threads),  # with one, a held batch holds up its model
            },
        }

    def set(self, fault):
        (self.folder / fault).touch()

    def clear(self, fault):
        (self.folder / fault).unlink(missing_ok=True)

    def has(self, fault):
        return (self.folder / fault).exists()

    def step(self):
        """Let a held engine finish one batch."""
        self.set("step")
        wait_for(lambda: not self.has("step"), "the engine to take a step")

    def mend(self):
        for path in self.folder.iterdir():
            if path.name != "batches" and path.is_file():
                self.clear(path.name)

    def forget_batches(self):
        self.clear("batches")

    def batches(self):
        """The size of each batch that has reached the engine."""
        path = self.folder / "batches"
        return [int(line) for line in path.read_text().split()] if path.exists() else []

    def wrap(self, run):
        def faulty_run(ensemble, windows, wanted):
            inputs = windows.inputs
            with (self.folder / "batches").open("a") as batches:
                batches.write(f"{len(inputs['past'])}\n")
            spared = self.has("spare-paper") and "steps" not in ensemble.members
            while self.has("hold") and not self.has("step") and not spared:
                time.sleep(0.005)
            self.clear("step")
            if self.has("die"):
                raise SystemExit
            if self.has("memory") and len(inputs["past"]) > 2:
                raise MemoryError
            poisoned = ~inputs["observed"].all(axis=(1, 2))  # the windows that have a gap
            if self.has("break") or (self.has("raise") and poisoned.any()):
                raise RuntimeError("the engine broke")
            outputs = run(ensemble, windows, wanted)
            if self.has("nan"):
                outputs.forecast[poisoned] = np.nan
            if self.has("all-nan"):
                outputs.forecast[:] = np.nan
            return outputs

        return faulty_run


if __name__ == "__main__":
    from cvaformer.cli import main
    from cvaformer.model.ensemble import Ensemble

    Ensemble.predict = Faults(Path(os.environ["FAULTS"])).wrap(Ensemble.predict)
    main()
