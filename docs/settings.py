"""Writes the table of settings from the schema: python docs/settings.py > docs/settings.md"""

import json

from ntsumm.config import fields, flatten
from ntsumm.training.presets import load_config

print("""# Settings

Override any setting with `--set section.name=value …`, or `settings={"section.name": value}` in Python.
A config file is a `.py` file like those in `configs/`, or a `.json` file of nested or dotted names.
`docs/settings.py` writes this page from the schema. The `fast` column shows where that preset differs.""")
fast, section = flatten(load_config("fast")), None
for name, field in fields():
    if not name.startswith(f"{section}."):
        section = name.partition(".")[0]
        print(f"\n## {section}\n\n| Setting | Default | `fast` | Meaning |\n|---|---|---|---|")
    default, in_fast = (f"`{json.dumps(value)}`".replace('"', "") for value in (field.default, fast[name]))
    choices = ", ".join(f"`{choice}`" for choice in field.metadata["choices"])
    meaning = field.metadata["doc"] + f" One of {choices}." * bool(choices)
    print(f"| `{name}` | {default.replace('``', 'none')} | {in_fast * (in_fast != default)} | {meaning} |")
