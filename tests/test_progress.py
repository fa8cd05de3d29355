"""The bar on a terminal, the lines in a log, and the time left."""

import re

import pytest

from ntsumm import progress


@pytest.fixture
def clock(monkeypatch):
    class Clock:
        now = 0.0

        def monotonic(self):
            return self.now

    monkeypatch.setattr(progress, "time", Clock())
    monkeypatch.setattr(progress, "SECONDS_BETWEEN_LINES", 0)
    return progress.time


def seconds_left(said):
    return [3600 * int(h) + 60 * int(m) + int(s) for h, m, s in re.findall(r"(\d+):(\d\d):(\d\d) left", said)]


def test_time_left_leaves_out_compilation_and_follows_a_slower_stage(clock, capsys):
    durations = [300] + [1] * 199 + [3] * 200
    with progress.Meter("step", 1400, done=1000) as meter:
        for done, seconds in enumerate(durations, 1001):
            clock.now += seconds
            meter.update(done, "")
    left = seconds_left(capsys.readouterr().err)
    assert (left[0], left[-101], left[-1]) == (398, 300, 0)


def test_time_left_is_right_when_summaries_come_in_bursts(clock, capsys):
    for done, _ in enumerate(progress.counted(range(1000), "summarizing", 1000)):
        clock.now += 100 if done % 100 == 0 else 1e-4
    assert seconds_left(capsys.readouterr().err) == list(range(899, -1, -1))


def test_time_left_ends_at_the_deadline(clock, capsys):
    with progress.Meter("step", 1000, deadline=60) as meter:
        for clock.now in (10, 20):
            meter.update(clock.now, "loss 1.0")
    assert capsys.readouterr().err == "step 10/1,000  loss 1.0\nstep 20/1,000  0:00:40 left  loss 1.0\n"


def test_a_narrow_terminal_shows_the_bar_and_the_time_left(clock, terminal):
    with terminal() as shown, progress.Meter("step", 230_000) as meter:
        for clock.now in (1, 2):
            meter.update(clock.now, "loss 3.141  sampled_reward 0.271  unknown 0.016  123.4 examples/s")
    assert re.search(r"step ━+ +2/230,000  2 days, 15:53:18 left  loss 3.141", shown())


def test_a_terminal_that_cannot_redraw_gets_lines(clock, terminal):
    with terminal("dumb") as shown:
        list(progress.counted("ab", "preparing"))
    assert shown().splitlines() == ["preparing 1", "preparing 2"]


def test_a_second_compilation_does_not_inflate_the_time_left(clock, capsys):
    with progress.Meter("step", 1000) as meter:
        for done, seconds in enumerate([20, 1, 20, 1, 1, 1], 1):
            clock.now += seconds
            meter.update(done, has_waited=seconds > 1)
    assert seconds_left(capsys.readouterr().err) == [995, 994]
