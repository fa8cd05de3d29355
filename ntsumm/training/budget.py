"""Settings that make a run end within a number of minutes.

What must be fixed before compiling follows from the minutes by rules of thumb. The numbers of steps then
follow from a `Pace` that was measured. All are ordinary settings, so the clock has no further say in the run.
"""

import bisect
import math
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from ntsumm.config import Config, freeze
from ntsumm.data.batches import TARGET_COST
from ntsumm.data.corpus import Corpus
from ntsumm.errors import UserError
from ntsumm.training import plan
from ntsumm.training.fit import most_steps, parts_for

WIDTHS = tuple(f"{part}_size" for part in ("embedding", "encoder", "decoder", "attention", "output"))
# A resumed run keeps its own values of these.
PLANNED = (
    *("data.most_text", "data.shapes", "model.unroll", "train.skimmer_articles", "decode.batch_size"),
    *("validation.every", "validation.examples"),
    *(f"model.{width}" for width in WIDTHS),
    *(f"{stage}.{name}" for stage in ("train", "rl") for name in ("steps", "batch_size", "learning_rate")),
)
# What one CPU core gets through in a minute of a budget.
TEXT_MILLIONS, READER_TOKENS, SKIMMER_TOKENS, VALIDATION_PARTS = 12, 2_000_000, 500_000, 32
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
SECONDS_TO_FINISH = 2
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


def for_reading(config: Config, minutes: float, machine: Machine) -> Config:
    """With a limit on the text that is prepared."""
    most = config.data.most_text or math.ceil(TEXT_MILLIONS * machine.host_cores * minutes)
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
    examples = READER_TOKENS * machine.cores * minutes / tokens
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
) -> Config:
    """With as many steps as fit in the rest of the minutes, once `spent` seconds are gone.

    Likelihood has a head start, unless RL's steps are `given`. From there the stages keep their proportions,
    within `MOST_RL`. The time that one cannot use, for its cap on passes, goes to the other.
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

    if (least := seconds(FEWEST_STEPS)) > 60 * minutes:
        # A longer budget also prepares and validates more.
        enough = math.ceil(1.5 * least / 6) / 10
        raise UserError(
            f"a budget of {minutes:g} minutes is too short: starting took {spent:.0f} seconds, and "
            f"{FEWEST_STEPS} steps with validation take {least - spent:.0f}; give at least {enough:g}"
        )
    lengths = range(FEWEST_STEPS, 2**31)
    return of_length(lengths[bisect.bisect_right(lengths, 60 * minutes, key=seconds) - 1])


def describe(config: Config, pairs: int, minutes: float, spent: float, rest: float) -> str:
    """A plan, for people."""
    passes = config.train.steps * config.train.batch_size / pairs / config.data.parts
    steps = [f"{config.train.steps:,} steps of likelihood ({passes:.1f} passes)"] * (config.train.steps > 0)
    steps += [f"{config.rl.steps:,} steps of RL"] * (config.rl.steps > 0)
    early = ", since more passes would only overfit this corpus" * (spent + rest < 0.9 * 60 * minutes)
    end = f"to end at {(spent + rest) / 60:.1f} minutes{early}"
    return f"planned after {spent:.0f} seconds: {' and '.join(steps)}, {end}"
