"""The outside programs that check the deployment files. A test skips when one is absent."""

import shutil
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"


def find(program):
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def output_of(program, *arguments):
    command = [find(program), *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
