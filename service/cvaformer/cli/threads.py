"""Sharing the cores with other processes while training."""

import os


def let_idle_threads_sleep() -> None:
    """Call this before torch is imported, which is when OpenMP reads its settings.

    By default its threads spin as they wait for each other. Beside a busy process, such as the
    server, they spin on the cores that the awaited thread needs, and training slows severalfold.
    """
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
