"""A spinner on the terminal, for runs that take long enough to need one."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

PATIENCE = 1.0
"""Seconds before anything is shown."""


@contextmanager
def show_progress(*, enabled: bool) -> Iterator[Callable[[str], None]]:
    """Yields the function that is told each step."""
    steps = [""]
    if not (enabled and sys.stderr.isatty()):
        yield lambda step: None
        return
    finished = threading.Event()
    display = threading.Thread(target=_spin, args=(steps, finished), daemon=True)
    display.start()
    try:
        yield steps.append
    finally:
        finished.set()
        display.join()


def _spin(steps: list[str], finished: threading.Event) -> None:
    if finished.wait(PATIENCE):
        return
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn

    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    console = Console(stderr=True)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(steps[-1])
        while not finished.wait(0.1):
            progress.update(task, description=steps[-1])
