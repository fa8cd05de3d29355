"""Messages and progress on standard error: a bar on a terminal or in a notebook, plain lines when piped."""

import contextlib
import datetime
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 15
SECONDS_OF_PACE = 60
_silent = False


def silence() -> None:
    """For all but the first process of a pod."""
    global _silent
    _silent = True


def say(message: str) -> None:
    if not _silent:
        print(message, file=sys.stderr, flush=True)


@contextlib.contextmanager
def meter(
    label: str, total: int | None = None, first: int = 0, deadline: float | None = None
) -> Iterator[Callable[[int, str], None]]:
    """Gives a function to call with the count done and a note. `deadline` is by `time.monotonic`."""
    last_line = time.monotonic()
    # The first items wait for compilation, so the pace is taken from the last minute or two alone.
    marks = [(last_line, first)] * 2

    def status(done: int, note: str) -> str:
        now = time.monotonic()
        if now - marks[1][0] > SECONDS_OF_PACE or marks[1][1] == first:
            marks[:] = [marks[1] if marks[1][1] > first else (now, done), (now, done)]
        since, done_then = marks[0]
        parts = [f"{done:,}/{total:,}" if total else f"{done:,}", note]
        if total and done > done_then:
            left = (now - since) / (done - done_then) * (total - done)
            left = left if deadline is None else max(0, min(left, deadline - now))
            parts.append(f"{datetime.timedelta(seconds=round(left))} left")
        return "  ".join(filter(None, parts))

    def line(done: int, note: str) -> None:
        nonlocal last_line
        text = status(done, note)
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(f"{label} {text}")

    if _silent or not (sys.stderr.isatty() or "ipykernel" in sys.modules):
        yield line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn

    columns = (label, BarColumn(20), TextColumn("{task.description}", markup=False))
    console = Console(stderr=True, force_jupyter=False, force_terminal=True)
    with Progress(
        *columns, console=console, transient=True, redirect_stdout=False, refresh_per_second=2
    ) as bar:
        task = bar.add_task("", total=total, completed=first)
        yield lambda done, note: bar.update(task, completed=done, description=status(done, note))


def counted(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    with meter(label, total) as report:
        for done, item in enumerate(items, 1):
            yield item
            report(done, "")
