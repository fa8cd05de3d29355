"""The schema: every setting, its default and its check. The defaults are See et al.'s pointer-generator.

Presets and overrides edit an `ml_collections.ConfigDict`; `freeze` checks it and gives the typed,
hashable `Config` that the rest of the package reads.
"""

import dataclasses
import difflib
import json
import math
import typing
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from ml_collections import ConfigDict

from ntsumm.errors import UserError

MAX_SOURCE_LENGTH = 20_000
MAX_TARGET_LENGTH = 2_000
# Parts, and those that they are built on.
NEEDS = (
    ("model.selective_read", "model.match_features"),
    ("model.sentence_features", "model.match_features"),
    ("model.sentence_features", "model.rereading_size"),
    ("decode.selector_bonus", "model.selector"),
    ("decode.extract", "model.skimmer"),
)
# `best` has these parts and `fast` does not. A run keeps those that its weights were trained with.
FURTHER_PARTS = tuple(
    f"model.{part}" for part in ("temporal", "positions", "repetition", "rereading_size", "sentence_features")
)
# Under a budget, the clock sets these.
TIMED = ("train.steps", "rl.steps", "train.learning_rate", "train.warmup", "validation.every")
# Where a run leaves any of these settings unset, validation tries each search and keeps the best.
SEARCHES: dict[str, dict[str, float]] = {
    "plain": {
        "selector_bonus": 0.0,
        "splice_penalty": 0.0,
        "length_penalty": 1.0,
        "block_ngrams": 3,
        "extract": False,
    },
    # It stands in for "plain" where summaries use one phrase again and again, as reports of figures do.
    "formulaic": {"length_penalty": 1.3, "block_ngrams": 8},
    # The bonus alone suits summaries that are in their own words.
    "steered": {"selector_bonus": 6.0},
    # The bonus makes scores positive, so a lower length penalty lengthens summaries. Blocking shorter runs
    # would break off a copied sentence at a name that was used before.
    "guided": {"selector_bonus": 6.0, "splice_penalty": 16.0, "length_penalty": 0.5, "block_ngrams": 6},
    "extract": {"extract": True},
    # Whole sentences say less in as many words as a reference does.
    "long": {"length_penalty": 1.4},
}


def setting(
    default: Any, doc: str, low: float = 0, high: float = math.inf, choices: tuple[str, ...] = ()
) -> Any:
    return dataclasses.field(
        default=default, metadata={"doc": doc, "low": low, "high": high, "choices": choices}
    )


@dataclass(frozen=True)
class Data:
    default: str = setting("", "The data to train on when none is given.")
    most_text: int = setting(
        0, "Millions of characters of training text to prepare, evenly spaced; 0 for all."
    )
    source_length: int = setting(
        400, "Tokens of an article that the pointer-generator reads at once.", 1, MAX_SOURCE_LENGTH
    )
    target_length: int = setting(
        100,
        "Tokens of a summary, or of a part, that are trained on; 0 derives it from the data.",
        0,
        MAX_TARGET_LENGTH,
    )
    parts: int = setting(
        1, "Parts that a summary is written in, each from a passage of its own; 0 likewise.", 0, 200
    )
    min_pairs: int = setting(2, "Training pairs that must hold a word for it to enter the vocabulary.", 1)
    copy_numbers: bool = setting(
        False,
        "Keep rare numbers out of the vocabulary, and train on no statement of a number that was not read.",
    )
    longest: int = setting(0, "Tokens of a long article. The skimmer scales longer ones to it; 0 derives it.")
    shapes: int = setting(3, "Most batch shapes in a stage. Each is compiled once.", 1)


@dataclass(frozen=True)
class Model:
    vocab_size: int = setting(50_000, "Most words that have an embedding.", 5)
    output_vocab_size: int = setting(50_000, "Most words that can be generated; others are copied.", 5)
    skimmer: int = setting(
        0, "Rows of the embedding of the skimmer, which chooses what is read; 0 reads the opening.", 0, 2**24
    )
    embedding_size: int = setting(128, "Width of a word's embedding.", 1)
    encoder_size: int = setting(256, "Encoder LSTM units in each direction.", 1)
    decoder_size: int = setting(256, "Decoder LSTM units.", 1)
    feed_context: bool = setting(True, "Feed the last context vector to the decoder LSTM.")
    attention: str = setting("additive", "How source words are scored.", choices=("additive", "dot"))
    attention_size: int = setting(512, "Width of source attention.", 1)
    coverage: bool = setting(False, "Let attention see the sum of past attention.")
    temporal: bool = setting(False, "Divide attention by its own past (Chang et al.).")
    self_attention: bool = setting(False, "Attend to earlier decoder states (Chang et al.).")
    output: str = setting("linear", "The layer before the vocabulary.", choices=("none", "linear", "tanh"))
    output_size: int = setting(256, "Width of that layer.", 1)
    output_reads_word: bool = setting(False, "The output layer reads the previous word.")
    gate_reads_word: bool = setting(True, "The copy gate reads the previous word.")
    positions: int = setting(0, "Source positions with an embedding; later ones share the last.")
    match_features: bool = setting(False, "Tell attention which words continue or repeat the summary.")
    selector: bool = setting(False, "Predict which source words a summary holds, and tell attention.")
    repetition: bool = setting(False, "Tell the encoder how often the article repeats each word and phrase.")
    rereading_size: int = setting(0, "Width of a second reading, by sentences and mentions; 0 for none.")
    stop_id: int = setting(0, "The only word that ends a sentence in that reading; 0 for every stop.")
    sentence_features: bool = setting(
        False, "Tell attention which sentence is being copied, and which are used."
    )
    selective_read: bool = setting(False, "The decoder reads a copied word together with its encoder state.")
    dropout: float | None = setting(
        0.0, "Dropout on embeddings and on the output layer's input; None derives it from the data.", 0, 0.95
    )
    topics: int = setting(0, "Dimensions of θ (NeTSumm); 0 for no topic model.")
    document_size: int = setting(256, "Width of the maxout document vector.", 1)
    topics_in_attention: bool = setting(True, "θ enters source attention.")
    topics_in_output: bool = setting(True, "θ enters the output layer.")
    topic_words: int = setting(0, "Words that θ reconstructs, after the commonest; 0 for none.")
    precision: str = setting(
        "auto",
        "Of matrix products; auto is bfloat16 on TPUs, and on GPUs and CPUs that gain from it.",
        choices=("auto", "float32", "bfloat16"),
    )
    unroll: int = setting(1, "Time steps per iteration of each recurrent scan.", 1)


@dataclass(frozen=True)
class Loss:
    coverage: float = setting(0.0, "Weight of See et al.'s coverage loss.")
    coverage_from: float = setting(0.0, "Share of `train.steps` after which it counts.", 0, 1)
    selector: float = setting(3.0, "Weight of the content selector's loss, until RL begins.")
    kl: float = setting(1.0, "λ, the weight of the KL term.")
    kl_warmup: float = setting(0.0, "Share of `train.steps` over which λ rises from 0.", 0, 1)
    free_bits: float = setting(0.0, "Nats of KL that each dimension of θ gets free.")
    bag_of_words: float = setting(1.0, "Weight of reconstructing the article's words from θ.")
    topic_sparsity: float = setting(0.0, "L1 penalty, per article, on the topics' word weights.")
    skip_unknown: bool = setting(False, "Leave out target words that can be neither generated nor copied.")


@dataclass(frozen=True)
class Train:
    steps: int = setting(230_000, "Steps of the likelihood stage.")
    epochs: float = setting(0.0, "Shorten the stage to this many passes over a small corpus; 0 for never.")
    skimmer_articles: int = setting(
        4000, "Most articles that the skimmer is trained on, counting each pass.", 2
    )
    word_vectors: bool = setting(False, "Start each word's weights from its neighbours in the training text.")
    batch_size: int = setting(16, "Pairs in a step, over all devices and hosts.", 1)
    learning_rate: float = setting(0.15, "Peak learning rate.")
    match_validation: float = setting(
        0.0, "Share of pairs drawn to resemble validation in style and length, if it clearly differs.", 0, 1
    )
    noise: float = setting(
        0.0,
        "From the second pass on, the share of words hidden, and of a skimmed article's sentences.",
        0,
        0.9,
    )
    curriculum: tuple[tuple[float, float], ...] = setting(
        (), "Pairs of (share of `train.steps` until which, share of the full lengths)."
    )
    optimizer: str = setting("adagrad", "The optimizer of both stages.", choices=("adagrad", "adamw", "muon"))
    warmup: float = setting(0.0, "Share of each stage over which the rate rises.", 0, 1)
    decay: float = setting(0.0, "Share of each stage, at its end, over which the rate falls.", 0, 1)
    accumulator: float = setting(0.1, "Adagrad's initial accumulator.")
    beta2: float = setting(
        0.98, "AdamW's β₂. With Muon, AdamW trains the embeddings and vectors.", 0, 0.99999
    )
    weight_decay: float = setting(0.0, "AdamW's and Muon's decay of matrices.")
    clip: float = setting(2.0, "Largest global norm of a gradient.", 1e-6)
    seed: int = setting(0, "Seed of weights, batch order, dropout and samples.", 0, 2**31 - 1)
    micro_batches: int = setting(1, "Fewest parts that a device's batch is split in, to save memory.", 1)
    cpu_devices: int = setting(1, "Without an accelerator, split the CPU into this many devices.", 1)
    max_bad_steps: int = setting(10, "Stop after this many non-finite steps in a row.", 1)
    log_every: int = setting(50, "Steps between lines of metrics.", 1)
    checkpoint_every: int = setting(500, "Steps between checkpoints.", 1)


@dataclass(frozen=True)
class RL:
    steps: int = setting(0, "Steps of reinforcement learning, after the likelihood stage.")
    epochs: float = setting(0.0, "As `train.epochs`.")
    batch_size: int = setting(16, "Articles in a step.", 1)
    learning_rate: float = setting(0.015, "Peak learning rate.")
    match_validation: float = setting(0.0, "As `train.match_validation`.", 0, 1)
    estimator: str = setting(
        "self_critical", "The gradient estimator.", choices=("self_critical", "greedy", "leave_one_out")
    )
    samples: int = setting(4, "Samples per article for `leave_one_out`.", 2)
    weight: float = setting(1.0, "Weight of the RL loss.")
    ml_weight: float = setting(0.01, "Weight of the likelihood, coverage and ELBO terms beside it.")
    selector: float = setting(3.0, "Weight of the content selector's loss beside it.")
    rouge1: float = setting(1.0, "Weight of ROUGE-1 in the reward, which is a weighted mean.")
    rouge2: float = setting(1.0, "Weight of ROUGE-2.")
    rougeL: float = setting(0.0, "Weight of ROUGE-L, on the summary as one sequence.")
    rougeLsum: float = setting(1.0, "Weight of ROUGE-L, sentence by sentence.")
    splice_penalty: float = setting(
        0.0, "Reward lost per jump within a sentence. Other cuts, and repeated phrases, cost a part of it."
    )
    token_credit: float = setting(
        0.0, "Discount a step on what later tokens earn; 0 credits each token with the whole reward.", 0, 1
    )
    sharpness: float = setting(1.0, "Inverse temperature of the model from this stage on.", 0.01)


@dataclass(frozen=True)
class Validation:
    every: int = setting(2000, "Steps between validations. Each stage also ends with one.", 1)
    examples: int = setting(512, "Most validation articles used, evenly spaced.", 1)
    best_by: str = setting("rouge", "Mean of ROUGE-1, -2 and -Lsum, or loss.", choices=("rouge", "loss"))
    patience: int = setting(10, "Validations without a new best that end the last stage; 0 for never.")


@dataclass(frozen=True)
class Decode:
    beam_size: int = setting(4, "Hypotheses kept; 1 is greedy.", 1, 256)
    min_length: int | None = setting(
        None,
        "Fewest tokens, or a third of a shorter article; None derives it from the data.",
        0,
        MAX_TARGET_LENGTH,
    )
    max_length: int | None = setting(
        None, "Most tokens; None derives it from the data.", 1, MAX_TARGET_LENGTH
    )
    length_penalty: float | None = setting(
        1.0,
        "Higher is longer: a score is divided by length^this, and an extract is this times the usual length. "
        "None lets validation choose.",
    )
    coverage_penalty: float = setting(0.0, "Score lost per unit of attention above 1 on a source word.")
    selector_bonus: float | None = setting(
        0.0, "Nats that a new word gains, times the selector's probability; None likewise.", 0, 30
    )
    splice_penalty: float | None = setting(
        0.0, "Nats lost per jump within a sentence, and less for other cuts; None likewise.", 0, 30
    )
    block_ngrams: int | None = setting(
        3, "Never write the same run of this many tokens twice; 0 for no rule, None likewise."
    )
    copy_numbers: bool = setting(True, "Write a number only if the article has it.")
    extract: bool | None = setting(
        False, "Give the skimmer's best sentences as they are; None lets validation choose."
    )
    usual_length: int | None = setting(None, "Tokens of a usual summary; None derives it from the data.", 1)
    batch_size: int = setting(32, "Most articles that a device decodes at once.", 1)

    @property
    def is_guided(self) -> bool:
        return bool(self.selector_bonus or self.splice_penalty)


@dataclass(frozen=True)
class Config:
    data: Data = Data()
    model: Model = Model()
    loss: Loss = Loss()
    train: Train = Train()
    rl: RL = RL()
    validation: Validation = Validation()
    decode: Decode = Decode()


SECTIONS = tuple(section.name for section in dataclasses.fields(Config))


def with_search(config: Config, search: str) -> Config:
    """Fill the unset decoding settings from one of `SEARCHES`, or several, as in "formulaic steered"."""
    values = {name: value for part in ("plain", *search.split()) for name, value in SEARCHES[part].items()}
    values |= {} if config.model.selector else {"selector_bonus": 0.0}
    values |= {} if config.model.skimmer else {"extract": False}
    unset = {name: value for name, value in values.items() if getattr(config.decode, name) is None}
    return freeze(config, {"decode": unset})


def fields() -> Iterator[tuple[str, dataclasses.Field[Any]]]:
    """Every setting, with its dotted name."""
    for section in dataclasses.fields(Config):
        for field in dataclasses.fields(typing.cast(Any, section.type)):
            yield f"{section.name}.{field.name}", field


def defaults() -> ConfigDict:
    """The default settings, for a preset to edit."""
    return ConfigDict(dataclasses.asdict(Config()), type_safe=False)


def flatten(settings: Mapping[str, Any] | ConfigDict | Config) -> dict[str, Any]:
    """Nested settings under dotted names."""
    flat = {}
    for name, value in (dataclasses.asdict(settings) if isinstance(settings, Config) else settings).items():
        if isinstance(value, Mapping | ConfigDict):
            flat.update({f"{name}.{inner}": leaf for inner, leaf in flatten(value).items()})
        else:
            flat[name] = value
    return flat


def freeze(*layers: Mapping[str, Any] | ConfigDict | Config) -> Config:
    """Check settings, nested or dotted, and lay them over the defaults; later layers win."""
    schema = dict(fields())
    sections: dict[str, dict[str, Any]] = {section: {} for section in SECTIONS}
    for layer in layers:
        for name, value in flatten(layer).items():
            if name not in schema:
                close = [known for known in schema if known.endswith(f".{name}")]
                close = close or difflib.get_close_matches(name, schema, n=1)
                hint = f"did you mean {' or '.join(close)}?" if close else "see docs/settings.md"
                raise UserError(f"unknown setting {name!r}; {hint}")
            section, _, key = name.partition(".")
            sections[section][key] = _checked(name, schema[name], value)
    config = Config(**{name: type(getattr(Config, name))(**values) for name, values in sections.items()})
    _check_together(config)
    return config


def _checked(name: str, field: dataclasses.Field[Any], given: Any) -> Any:
    """The value in the setting's own type. Text is read as JSON, since a command line has only text."""
    low, high, choices = (field.metadata[key] for key in ("low", "high", "choices"))

    def wrong(expected: str) -> UserError:
        return UserError(f"setting {name} must be {expected}, not {given!r}")

    if field.type is str:
        if not isinstance(given, str) or (choices and given not in choices):
            raise wrong(f"one of {', '.join(choices)}" if choices else "text")
        return given
    value = given
    if isinstance(given, str):
        try:
            value = json.loads(given.lower().replace("none", "null").translate(str.maketrans("()", "[]")))
        except ValueError:
            value = _number(given)
    types = typing.get_args(field.type) or (field.type,)
    if value is None and type(None) in types:
        return None
    if bool in types:
        if value not in (True, False):
            raise wrong("true or false")
        return bool(value)
    if typing.get_origin(field.type) is tuple:
        try:
            stages = tuple((float(until), float(share)) for until, share in value)
            if list(stages) == sorted(stages) and all(0 < x <= 1 for stage in stages for x in stage):
                return stages
        except (TypeError, ValueError):
            pass
        raise wrong("rising pairs of shares, such as [[0.2,0.5],[0.4,0.75]]")
    number = math.nan if isinstance(value, bool) else _number(value)
    whole = float not in types
    if not (math.isfinite(number) and low <= number <= high) or (whole and not number.is_integer()):
        bounds = f"of at least {low}" if high == math.inf else f"from {low} to {high}"
        raise wrong(f"a {'whole ' * whole}number {bounds}")
    return int(number) if whole else number


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def _check_together(config: Config) -> None:
    rl, decode = config.rl, config.decode
    if config.train.steps + rl.steps == 0:
        raise UserError("train.steps and rl.steps are both 0, so there is nothing to train")
    if rl.rouge1 + rl.rouge2 + rl.rougeL + rl.rougeLsum == 0:
        raise UserError("rl.rouge1, rl.rouge2, rl.rougeL and rl.rougeLsum are all 0, so there is no reward")
    values = flatten(config)
    for part, needed in NEEDS:
        if values[part] and not values[needed]:
            raise UserError(f"{part} needs {needed}; switch that on, or this off")
    if config.data.parts > 1 and not config.model.skimmer:
        raise UserError("data.parts needs model.skimmer; switch that on, or set this to 1")
    if decode.min_length and decode.max_length and decode.min_length > decode.max_length:
        raise UserError(
            f"decode.min_length ({decode.min_length}) is above decode.max_length ({decode.max_length})"
        )
