"""Find a preset by name or file, and read its settings."""

import importlib
import json
import os
import pkgutil
import runpy
import traceback
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ml_collections import ConfigDict

from ntsumm.config import Config, flatten, freeze
from ntsumm.errors import UserError
from ntsumm.storage import MANIFESTS

type Settings = Mapping[str, Any] | ConfigDict | Config
type Preset = str | os.PathLike[str] | Settings


def names() -> list[str]:
    """The presets that come with the package."""
    package = importlib.import_module("ntsumm.configs")
    return sorted(module.name for module in pkgutil.iter_modules(package.__path__))


def load_config(preset: Preset, settings: Mapping[str, Any] | None = None) -> Config:
    """A preset's name, a `.py` file with `get_config()`, a `.json` file or settings, with overrides."""
    if isinstance(preset, str | os.PathLike):
        preset = _read(os.fspath(preset))
    overrides = flatten(settings or {})
    # A number of steps that the user gives is not shortened by the preset's cap on passes.
    uncapped = {f"{stage}.epochs": 0 for stage in ("train", "rl") if f"{stage}.steps" in overrides}
    return freeze(preset, uncapped, overrides)


def _read(name: str) -> Settings:
    if name in names():
        return importlib.import_module(f"ntsumm.configs.{name}").get_config()
    path = Path(os.path.expanduser(name))
    read = {".py": _run_script, ".json": _parse_json}.get(path.suffix.lower())
    if read is None:
        raise UserError(f"unknown preset {name!r}; give a .py or .json file, or one of {', '.join(names())}")
    try:
        settings = read(path)
    except Exception as error:  # The file is the user's own program, and may raise anything.
        frames = traceback.extract_tb(error.__traceback__)
        lines = [frame.lineno for frame in frames if frame.filename == str(path)]
        where = f" (line {lines[-1]})" if lines else ""
        raise UserError(f"cannot read the config {name}: {type(error).__name__}: {error}{where}") from error
    if not isinstance(settings, Mapping | ConfigDict | Config):
        raise UserError(f"the config {name} gives a {type(settings).__name__}, not a mapping of settings")
    return settings


def _run_script(path: Path) -> object:
    defined = runpy.run_path(str(path))
    if "get_config" not in defined:
        raise NameError("it defines no get_config()")
    return defined["get_config"]()


def _parse_json(path: Path) -> object:
    found = json.loads(path.read_bytes())
    return found["config"] if path.match(MANIFESTS) else found  # A run's own record.
