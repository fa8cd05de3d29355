"""Messages and progress on standard error: a bar on a terminal or in a notebook, plain lines when piped."""

import datetime
import functools
import math
import os
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

SECONDS_BETWEEN_LINES = 15
SECONDS_BETWEEN_MARKS = 0.5
SECONDS_OF_PACE = 120
_silent = False


def silence() -> None:
    """For all but the first process of a pod."""
    global _silent
    _silent = True


def say(message: str) -> None:
    """Tell the user something that is not a result."""
    if not _silent:
        print(message, file=sys.stderr, flush=True)


def _can_redraw() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr.isatty() and os.environ.get("TERM") != "dumb")


class Meter:
    """Counts work, and says how long the rest will take at the pace of the last two minutes."""

    def __init__(self, label: str, total: int | None, done: int = 0, deadline: float | None = None) -> None:
        """`deadline` is by `time.monotonic`."""
        self._label, self.total, self._deadline = label, total, deadline
        self._last_line, self._last_mark = time.monotonic(), -math.inf
        self._draws = not _silent and _can_redraw()
        self._first = self._done = done

    @functools.cached_property
    def _bar(self) -> "Progress":
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TextColumn
        from rich.table import Column

        # The text gets the room that is left. Rich would otherwise shrink the label and the bar to fit it in.
        text = TextColumn("{task.description}", markup=False, table_column=Column(no_wrap=True, ratio=1))
        bar = Progress(
            self._label,
            BarColumn(15),
            text,
            console=Console(stderr=True, force_jupyter=False, force_terminal=True),
            expand=True,
            transient=True,
            redirect_stdout=False,
            refresh_per_second=2,
            speed_estimate_period=SECONDS_OF_PACE,
            get_time=time.monotonic,
        )
        bar.add_task("", total=self.total, completed=self._first)
        return bar

    def __enter__(self) -> Self:
        if self._draws:
            self._bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        if self._draws:
            self._bar.update(self._bar.task_ids[0], completed=self._done)
            self._bar.stop()

    def update(self, done: int, note: str = "", has_waited: bool = False) -> None:
        """`has_waited` says that the last item took a time that others will not, as for compiling."""
        now, self._done = time.monotonic(), done
        parts = [f"{done:,}/{self.total:,}" if self.total else f"{done:,}"]
        if self.total and (left := self._seconds_left(now, done, has_waited)) is not None:
            left = left if self._deadline is None else max(0, min(left, self._deadline - now))
            parts.append(f"{datetime.timedelta(seconds=round(left))} left")
        # The note comes last, as a narrow terminal cuts the line's end.
        text = "  ".join([*parts, note]).rstrip()
        if self._draws:
            self._bar.update(self._bar.task_ids[0], description=text)
        elif now - self._last_line >= SECONDS_BETWEEN_LINES:
            self._last_line = now
            say(f"{self._label} {text}")

    def _seconds_left(self, now: float, done: int, has_waited: bool) -> float | None:
        (task,) = self._bar.tasks
        if has_waited:
            self._bar.reset(task.id, completed=done)
        # Summaries come in bursts. Only the first of each is marked, or the rest would seem to take no time.
        elif now - self._last_mark >= SECONDS_BETWEEN_MARKS:
            self._last_mark = now
            self._bar.update(task.id, completed=done)
        return ((self.total or 0) - done) / task.speed if task.speed else None


def counted[Item](items: Iterable[Item], label: str, total: int | None = None) -> Iterator[Item]:
    """The items, under a `Meter` that counts them."""
    with Meter(label, total) as meter:
        for done, item in enumerate(items, 1):
            yield item
            meter.update(done)
