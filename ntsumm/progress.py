"""Messages and progress on standard error: a bar on a terminal or in a notebook, plain lines when piped."""

import collections
import contextlib
import datetime
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

Item = TypeVar("Item")
SECONDS_BETWEEN_LINES = 15
SECONDS_BETWEEN_MARKS = 0.5
SECONDS_OF_PACE = 60
_silent = False


def silence() -> None:
    """For all but the first process of a pod."""
    global _silent
    _silent = True


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    if not _silent:
        print(message, file=sys.stderr, flush=True)


class _Pace:
    """The speed of about the last minute, which soon forgets the wait for compilation."""

    def __init__(self) -> None:
        self._marks: collections.deque[tuple[float, int]] = collections.deque()

    def seconds_per_item(self, now: float, done: int) -> float | None:
        marks = self._marks
        # Summaries come in bursts. Only the first of each is marked, or the rest would seem to take no time.
        if not marks or now - marks[-1][0] >= SECONDS_BETWEEN_MARKS:
            marks.append((now, done))
        while len(marks) > 2 and marks[-1][0] - marks[1][0] >= SECONDS_OF_PACE:
            marks.popleft()
        (since, done_then), (until, done_since) = marks[0], marks[-1]
        return (until - since) / (done_since - done_then) if done_since > done_then else None


def _can_redraw() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr.isatty() and os.environ.get("TERM") != "dumb")


@contextlib.contextmanager
def meter(
    label: str, total: int | None = None, first: int = 0, deadline: float | None = None
) -> Iterator[Callable[[int, str], None]]:
    """Gives a function to call with the count done and a note. `deadline` is by `time.monotonic`."""
    last_line, pace = time.monotonic(), _Pace()

    def status(done: int, note: str) -> str:
        now = time.monotonic()
        parts = [f"{done:,}/{total:,}" if total else f"{done:,}"]
        if total and (seconds := pace.seconds_per_item(now, done)):
            left = seconds * (total - done)
            left = left if deadline is None else max(0, min(left, deadline - now))
            parts.append(f"{datetime.timedelta(seconds=round(left))} left")
        # The note comes last, as a narrow terminal cuts the line's end.
        return "  ".join([*parts, note]).rstrip()

    def line(done: int, note: str) -> None:
        nonlocal last_line
        text = status(done, note)
        if time.monotonic() - last_line >= SECONDS_BETWEEN_LINES:
            last_line = time.monotonic()
            say(f"{label} {text}")

    if _silent or not _can_redraw():
        yield line
        return

    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn
    from rich.table import Column

    # The text gets the room that is left. Rich would otherwise shrink the label and the bar to fit it in.
    text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
    console = Console(stderr=True, force_jupyter=False, force_terminal=True)
    with Progress(
        label,
        BarColumn(15),
        text,
        console=console,
        expand=True,
        transient=True,
        redirect_stdout=False,
        refresh_per_second=2,
    ) as bar:
        task = bar.add_task("", total=total, completed=first)
        yield lambda done, note: bar.update(task, completed=done, description=status(done, note))


def counted(items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """The items, under a `meter` that counts them."""
    with meter(label, total) as report:
        for done, item in enumerate(items, 1):
            yield item
            report(done, "")
