"""What each step of a run does, as a pure function of the config and the step, which counts from 0."""

from typing import NamedTuple

from ntsumm.config import RL, Config, Train
from ntsumm.data.encode import Shape

# The rate ends at this share of its peak, so that a run which is taken past its end still learns.
FINAL_RATE = 0.02


class Phase(NamedTuple):
    """A stretch of steps with the same lengths and the same terms in its loss."""

    start: int
    is_rl: bool
    lengths: Shape


class Weights(NamedTuple):
    learning_rate: float
    coverage: float
    kl: float


def total_steps(config: Config) -> int:
    return config.train.steps + config.rl.steps


def stage(config: Config, is_rl: bool) -> Train | RL:
    return config.rl if is_rl else config.train


def phases(config: Config) -> list[Phase]:
    full = Shape(config.data.source_length, config.data.target_length)
    result, start = [], 0
    for until, share in (*config.train.curriculum, (1.0, 1.0)):
        end = round(until * config.train.steps)
        if end > start:
            result.append(Phase(start, False, Shape(*(max(1, round(share * length)) for length in full))))
            start = end
    return result + [Phase(start, True, full)] * (config.rl.steps > 0)


def phases_with_ends(config: Config) -> list[tuple[Phase, int]]:
    """Each with the first step that is past it."""
    found = phases(config)
    return list(zip(found, [*(phase.start for phase in found[1:]), total_steps(config)], strict=True))


def phase_at(config: Config, step: int) -> Phase:
    return [phase for phase in phases(config) if phase.start <= step][-1]


def weights_at(config: Config, step: int) -> Weights:
    train, loss, is_rl = config.train, config.loss, phase_at(config, step).is_rl
    current, within = stage(config, is_rl), step - train.steps * is_rl
    rising = _ramp(within + 1, train.warmup * current.steps)
    falling = max(FINAL_RATE, _ramp(current.steps - within, train.decay * current.steps))
    return Weights(
        learning_rate=current.learning_rate * rising * falling,
        coverage=loss.coverage * (step >= coverage_start(config)),
        kl=loss.kl * _ramp(step, loss.kl_warmup * train.steps),
    )


def coverage_start(config: Config) -> int:
    """The first step with a coverage loss, or 0 if there is none."""
    return round(config.loss.coverage_from * config.train.steps) * (config.loss.coverage > 0)


def _ramp(steps: float, length: float) -> float:
    return min(1.0, steps / length) if length else 1.0


def settled_step(config: Config) -> int:
    """Where the last stage begins: no lengths or loss weights change after it, so patience may count."""
    kl_warm = round(config.loss.kl_warmup * config.train.steps) * (config.model.topics > 0)
    return max(phases(config)[-1].start, coverage_start(config), kl_warm)
