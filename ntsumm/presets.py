"""Find a preset by name or file, and read its settings."""

import importlib
import json
import os
import pkgutil
import runpy
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

from ml_collections import ConfigDict

from ntsumm.config import Config, freeze
from ntsumm.errors import UserError

Preset: TypeAlias = str | os.PathLike[str] | Mapping[str, Any] | ConfigDict | Config


def names() -> list[str]:
    package = importlib.import_module("ntsumm.configs")
    return sorted(module.name for module in pkgutil.iter_modules(package.__path__))


def load_config(preset: Preset, settings: Mapping[str, Any] | None = None) -> Config:
    """A preset's name, a `.py` file with `get_config()`, a `.json` file or settings, with overrides."""
    return freeze(
        _read(os.fspath(preset)) if isinstance(preset, str | os.PathLike) else preset, settings or {}
    )


def _read(name: str) -> Mapping[str, Any] | ConfigDict:
    if name in names():
        return importlib.import_module(f"ntsumm.configs.{name}").get_config()
    path = Path(name)
    if path.suffix not in (".py", ".json"):
        raise UserError(f"unknown preset {name!r}; give a .py or .json file, or one of {', '.join(names())}")
    try:
        is_json = path.suffix == ".json"
        settings = json.loads(path.read_bytes()) if is_json else runpy.run_path(name)["get_config"]()
    except Exception as error:  # The file is the user's own program, and may raise anything.
        raise UserError(f"cannot read the config {name}: {type(error).__name__}: {error}") from error
    if not isinstance(settings, Mapping | ConfigDict):
        raise UserError(f"the config {name} gives a {type(settings).__name__}, not a mapping of settings")
    return settings
