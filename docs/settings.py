"""Writes the table of settings from the schema: python docs/settings.py > docs/settings.md"""

import json

from ntsumm.config import SECTIONS, fields, flatten
from ntsumm.training.presets import load_config

# What a user of `fast` may want to change. The presets, the data and a budget set the rest.
EVERYDAY = (
    *("data.source_length", "data.most_text", "data.copy_numbers", "model.vocab_size", "model.precision"),
    *("train.steps", "train.epochs", "train.batch_size", "train.learning_rate", "train.seed"),
    *("train.micro_batches", "train.checkpoint_every", "rl.steps", "validation.every", "validation.examples"),
    *("decode.beam_size", "decode.min_length", "decode.max_length", "decode.block_ngrams"),
    *("decode.selector_bonus", "decode.splice_penalty", "decode.length_penalty", "decode.extract"),
    *("decode.copy_numbers", "decode.batch_size"),
)
SCHEMA, FAST = dict(fields()), flatten(load_config("fast"))


def table(title: str, names: list[str]) -> None:
    print(f"\n{title}\n\n| Setting | Default | `fast` | Meaning |\n|---|---|---|---|")
    for name in names:
        field = SCHEMA[name]
        default, in_fast = (
            f"`{json.dumps(value)}`".replace('"', "") for value in (field.default, FAST[name])
        )
        choices = ", ".join(f"`{choice}`" for choice in field.metadata["choices"])
        meaning = field.metadata["doc"] + f" One of {choices}." * bool(choices)
        print(
            f"| `{name}` | {default.replace('``', 'none')} | {in_fast * (in_fast != default)} | {meaning} |"
        )


print("""# Settings

Most runs need none of these, and the first table is enough for nearly all the rest.
Override a setting with `--set section.name=value …`, or `settings={"section.name": value}` in Python.
A config file is a `.py` file like those in `configs/`, or a `.json` file of nested or dotted names.
`docs/settings.py` writes this page from the schema. The `fast` column shows where that preset differs.""")
table("## Everyday settings", list(EVERYDAY))
print("\n## For changing the model or its training")
for section in SECTIONS:
    table(
        f"### {section}", [name for name in SCHEMA if name.startswith(f"{section}.") and name not in EVERYDAY]
    )
