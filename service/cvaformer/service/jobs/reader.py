"""A process for the work that would hold Python's lock, or that may run out of memory."""

import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import wait
from subprocess import DEVNULL, PIPE, Popen
from typing import Any

from cvaformer.api.errors import TooLargeError

IDLE_SECONDS = 300  # after which it ends, and gives its memory back
POLL_SECONDS = 0.05


class Reader:
    """For one job at a time. Unlike a pool's worker, its process can be stopped in mid-call."""

    def __init__(self) -> None:
        self._process: Popen[bytes] | None = None
        self._fresh_until = 0.0  # a little before an idle process ends

    def call[Result](
        self, work: Callable[..., Result], arguments: Sequence[Any], check: Callable[[], None]
    ) -> Result:
        """`check` may raise to stop the work."""
        process = self._started()
        assert process.stdin
        assert process.stdout
        try:
            pickle.dump((work, arguments), process.stdin, pickle.HIGHEST_PROTOCOL)
            process.stdin.flush()
            while not wait([process.stdout.fileno()], POLL_SECONDS):
                check()
            result: Result | Exception = pickle.load(process.stdout)
        except Exception as error:
            self._stop()
            ended = isinstance(error, EOFError | BrokenPipeError | pickle.UnpicklingError)
            result = MemoryError() if ended else error
        self._fresh_until = time.monotonic() + IDLE_SECONDS - 10
        if isinstance(result, MemoryError):
            raise TooLargeError("The table could not be read in the memory there is.")
        if isinstance(result, Exception):
            raise result
        return result

    def _started(self) -> Popen[bytes]:
        process = self._process
        if process and process.poll() is None and time.monotonic() < self._fresh_until:
            return process
        self._stop()
        # What it prints is not JSON and may quote a table, so it stays out of the log.
        command = [sys.executable, "-P", "-m", __name__, str(os.getpid())]
        self._process = Popen(
            command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL, start_new_session=True
        )
        return self._process

    def _stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(BrokenPipeError), process:
                process.kill()


def _serve(parent: int) -> None:
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a service that is stopping finishes its jobs
    threading.Thread(target=_end_with, args=[parent], daemon=True).start()
    with os.fdopen(os.dup(1), "wb") as answers:
        os.dup2(2, 1)  # so that nothing else writes among them
        while wait([0], IDLE_SECONDS):
            pickle.dump(_result(*pickle.load(sys.stdin.buffer)), answers, pickle.HIGHEST_PROTOCOL)
            answers.flush()


def _result(work: Callable[..., object], arguments: Sequence[Any]) -> object:
    try:
        return work(*arguments)
    except Exception as error:
        return error


def _end_with(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(0)


if __name__ == "__main__":
    _serve(int(sys.argv[1]))
