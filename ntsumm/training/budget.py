"""Settings that make a run end within a number of minutes.

What must be fixed before compiling follows from the minutes by rules of thumb. The numbers of steps then
follow from a `Pace` that was measured, and are reviewed once. All are ordinary settings, to repeat it by.
"""

import bisect
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ntsumm.config import TIMED, Config, freeze
from ntsumm.data.batches import TARGET_COST
from ntsumm.data.corpus import Corpus
from ntsumm.errors import UserError
from ntsumm.training import plan
from ntsumm.training.fit import most_steps, parts_for

WIDTHS = tuple(f"{part}_size" for part in ("embedding", "encoder", "decoder", "attention", "output"))
# A resumed run keeps its own values of these.
PLANNED = (
    *TIMED,
    *("data.most_text", "data.shapes", "model.unroll", "train.skimmer_articles", "decode.batch_size"),
    *("validation.examples", "train.batch_size", "rl.batch_size", "rl.learning_rate"),
    *(f"model.{width}" for width in WIDTHS),
)
# What one CPU core gets through in a minute of a budget.
TEXT_MILLIONS, READER_TOKENS, SKIMMER_TOKENS, VALIDATION_PARTS = 12, 1_500_000, 1_000_000, 32
# An accelerator, in such cores. Text is prepared and skimmed on its host, which is not that much faster.
ACCELERATOR_CORES, MOST_HOST_CORES = 40, 10
# Pairs in a step that keep one device busy.
CPU_BATCH, ACCELERATOR_BATCH = 8, 128
# A larger batch must leave this many steps, and a wider model needs this many pairs.
ENOUGH_STEPS, ENOUGH_PAIRS = 1000, 50_000
# Under this, another batch shape saves less time than it takes to compile.
MINUTES_FOR_SHAPES = 4
# Validation within a stage gets this share of the time, up to so many for each stage.
VALIDATION_SHARE, MOST_VALIDATIONS = 0.04, 4
# Until likelihood has had this many steps, or its passes with time to spare, it gains more than RL does.
STEPS_BEFORE_RL, SPARE = 3000, 2
MOST_RL = 0.5  # Its time, as a share of likelihood's.
MINUTES_TO_START, SECONDS_TO_FINISH = 1.25, 2
# Muon's rate suits a run of this many steps. A shorter one gains from a higher rate, up to this factor.
USUAL_STEPS, MOST_HASTE = 2000, 2.5
# A review may shorten a run to this share of its steps.
LEAST_KEPT = 0.7
FEWEST_STEPS = 50


class Machine(NamedTuple):
    devices: int
    accelerated: bool

    @property
    def cores(self) -> int:
        return self.devices * ACCELERATOR_CORES if self.accelerated else max(2, self.devices)

    @property
    def host_cores(self) -> int:
        return min(self.cores, MOST_HOST_CORES)


class Pace(NamedTuple):
    """Seconds."""

    steps: dict[tuple, float]  # For each phase, by its `is_rl` and `lengths`.
    first_sight: float  # What a pair takes more in the first pass, where it has to be skimmed.
    validation: float


def fixed(given: Collection[str], own_reward: bool) -> list[str]:
    """The settings that a budget leaves alone. A user's reward is what the run is for, so RL is never cut."""
    return [*given, *["rl.steps"] * own_reward]


def _for_steps(minutes: float) -> float:
    """A guess at what preparing and compiling will leave."""
    return max(minutes / 3, minutes - MINUTES_TO_START)


def for_reading(config: Config, minutes: float, machine: Machine) -> Config:
    """With a limit on the text that is prepared."""
    most = config.data.most_text or math.ceil(TEXT_MILLIONS * machine.host_cores * _for_steps(minutes))
    return freeze(config, {"data.most_text": most})


def sized(
    config: Config,
    corpus: Corpus,
    minutes: float,
    machine: Machine,
    inherits: bool,
    given: Collection[str] = (),
) -> Config:
    """With batches, widths, skimmer and validation to suit, unless `given`, and a guess at its steps."""
    articles, parts = corpus.article_lengths[corpus.train], parts_for(config, corpus)
    tokens = np.minimum(articles, config.data.source_length).mean()
    tokens += TARGET_COST * corpus.summary_lengths[corpus.train].mean() / parts
    examples = READER_TOKENS * machine.cores * _for_steps(minutes) / tokens
    has_spare_time = examples > SPARE * (config.train.epochs * parts * len(articles) or math.inf)
    if config.train.epochs:
        examples = min(examples, config.train.epochs * parts * len(articles))
    filling = machine.devices * (ACCELERATOR_BATCH if machine.accelerated else CPU_BATCH)
    growth = max(
        1, min(filling // config.train.batch_size, int(examples / ENOUGH_STEPS / config.train.batch_size))
    )
    growth = 1 if "train.batch_size" in given else growth
    shrinking = examples / (growth * config.train.batch_size) / (config.train.steps or config.rl.steps)
    skimmed = int(SKIMMER_TOKENS * machine.host_cores * minutes / articles.mean())
    validated = int(VALIDATION_PARTS * machine.host_cores * minutes / parts)
    settings: dict[str, Any] = {
        "train.skimmer_articles": min(config.train.skimmer_articles, max(2, skimmed)),
        "validation.examples": min(config.validation.examples, max(1, validated)),
        "data.shapes": config.data.shapes if minutes >= MINUTES_FOR_SHAPES else 1,
    }
    for name, stage in (("train", config.train), ("rl", config.rl)):
        settings[f"{name}.steps"] = stage.steps and max(FEWEST_STEPS, round(shrinking * stage.steps))
        settings[f"{name}.batch_size"] = growth * stage.batch_size
        settings[f"{name}.learning_rate"] = min(2, math.sqrt(growth)) * stage.learning_rate
    if 0 < settings["train.steps"] < STEPS_BEFORE_RL and not has_spare_time:
        settings["rl.steps"] = 0  # It would be compiled and timed for nothing.
    if machine.accelerated:
        settings |= {"model.unroll": 4, "decode.batch_size": ACCELERATOR_BATCH}
        # Only a model of a laptop's size leaves an accelerator idle, and a parent's weights fix the widths.
        if (
            not inherits
            and len(articles) >= ENOUGH_PAIRS
            and config.model.decoder_size < Config().model.decoder_size
        ):
            settings |= {f"model.{width}": 2 * getattr(config.model, width) for width in WIDTHS}
    return freeze(config, {name: value for name, value in settings.items() if name not in given})


def seconds_of(config: Config, pace: Pace, pairs: int, inherits: bool) -> float:
    """What a run on so many training pairs will take, from its first step on."""
    total, every = plan.total_steps(config), config.validation.every
    steps = sum(
        (end - phase.start) * pace.steps.get(phase[1:], max(pace.steps.values()))
        for phase, end in plan.phases_with_ends(config)
    )
    examples = config.train.steps * config.train.batch_size + config.rl.steps * config.rl.batch_size
    validations = total // every + sum(end % every > 0 for end in {config.train.steps, total}) + inherits
    skimming = min(examples, pairs * config.data.parts) * pace.first_sight
    return steps + skimming + validations * pace.validation + SECONDS_TO_FINISH


def planned(
    config: Config,
    corpus: Corpus,
    pace: Pace,
    minutes: float,
    spent: float,
    inherits: bool,
    given: Collection[str] = (),
    fewest: int | None = None,
) -> Config:
    """With as many steps as fit in the rest of the minutes, once `spent` seconds are gone.

    Likelihood has a head start, unless RL's steps are `given`. From there the stages keep their proportions,
    within `MOST_RL`. The time that one cannot use, for its cap on passes, goes to the other.
    A run that has begun has its `fewest` steps whatever they take.
    """
    stages = {name: stage for name, stage in (("train", config.train), ("rl", config.rl)) if stage.steps}
    most = {
        name: most_steps(stage, config.data.parts * len(corpus.train), inherits)
        for name, stage in stages.items()
    }
    validations = min(MOST_VALIDATIONS, 1 + int(VALIDATION_SHARE * 60 * minutes / pace.validation))
    first = next(iter(stages))
    shares = {name: stage.steps / stages[first].steps for name, stage in stages.items()}
    starts = dict.fromkeys(stages, 0.0)
    if len(stages) > 1:
        starts["rl"] = min(STEPS_BEFORE_RL, most["train"]) * ("rl.steps" not in given)
        *_, likelihood, rl = (pace.steps[phase[1:]] for phase in plan.phases(config))
        shares["rl"] = min(shares["rl"], MOST_RL * likelihood / rl)

    def of_length(length: int) -> Config:
        steps = {
            name: min(most[name], math.ceil(max(0, length - starts[name]) * share))
            for name, share in shares.items()
        }
        every = (
            config.validation.every if "validation.every" in given else math.ceil(steps[first] / validations)
        )
        return freeze(
            config, {f"{name}.steps": count for name, count in steps.items()}, {"validation.every": every}
        )

    def seconds(length: int) -> float:
        return spent + seconds_of(of_length(length), pace, len(corpus.train), inherits)

    if not fewest and (least := seconds(FEWEST_STEPS)) > 60 * minutes:
        # A longer budget also prepares and validates more.
        enough = math.ceil(1.5 * least / 6) / 10
        raise UserError(
            f"a budget of {minutes:g} minutes is too short: starting took {spent:.0f} seconds, and "
            f"{FEWEST_STEPS} steps with validation take {least - spent:.0f}; give at least {enough:g}"
        )
    lengths = range(fewest or FEWEST_STEPS, 2**31)
    return of_length(lengths[max(0, bisect.bisect_right(lengths, 60 * minutes, key=seconds) - 1)])


def hastened(config: Config) -> Config:
    """With a learning rate that suits its steps, for fresh weights."""
    train = config.train
    if train.optimizer != "muon" or not 0 < train.steps < USUAL_STEPS:
        return config
    rate = train.learning_rate * min(MOST_HASTE, math.sqrt(USUAL_STEPS / train.steps))
    return freeze(config, {"train.learning_rate": float(f"{rate:.2g}")})


def review_step(config: Config) -> int:
    """How far a run can go before anything but its warm-up depends on how long it will be; maybe 0."""
    train, loss = config.train, config.loss
    if config.model.topics and loss.kl_warmup:
        return 0
    turns = (plan.phases_with_ends(config)[0][1], plan.coverage_start(config) or math.inf)
    length = train.steps or config.rl.steps
    return int(LEAST_KEPT * min(*turns, (1 - train.decay) * length, config.validation.every))


def corrected(pace: Pace, config: Config, pairs: int, seconds: float, validation: float) -> Pace:
    """Given that the steps up to the review took so many `seconds`."""
    phase, steps = plan.phases(config)[0], review_step(config)
    examples = min(steps * plan.stage(config, phase.is_rl).batch_size, pairs * config.data.parts)
    factor = seconds / (steps * pace.steps[phase[1:]] + examples * pace.first_sight)
    return Pace(
        {key: factor * each for key, each in pace.steps.items()}, factor * pace.first_sight, validation
    )


def continuing(begun: Config, replanned: Config) -> Config:
    """The new plan with the old rate and steps of warm-up, if it then starts as the run did."""
    old, new = (config.train.steps or config.rl.steps for config in (begun, replanned))
    kept = {
        "train.learning_rate": begun.train.learning_rate,
        "train.warmup": min(1, begun.train.warmup * old / new),
    }
    config, past = freeze(replanned, kept), range(review_step(begun))

    def history(config: Config) -> list:
        return [(plan.phase_at(config, step), *np.float32(plan.weights_at(config, step))) for step in past]

    return config if config.validation.every > len(past) and history(config) == history(begun) else begun


def describe(config: Config, pairs: int, minutes: float, spent: float, rest: float) -> str:
    """A plan, for people."""
    passes = config.train.steps * config.train.batch_size / pairs / config.data.parts
    steps = [f"{config.train.steps:,} steps of likelihood ({passes:.1f} passes)"] * (config.train.steps > 0)
    steps += [f"{config.rl.steps:,} steps of RL"] * (config.rl.steps > 0)
    early = ", since more passes would only overfit this corpus" * (spent + rest < 0.9 * 60 * minutes)
    end = f"to end at {(spent + rest) / 60:.1f} minutes{early}"
    return f"planned after {spent:.0f} seconds: {' and '.join(steps)}, {end}"
