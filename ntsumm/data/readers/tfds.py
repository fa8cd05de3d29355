"""Prepared TensorFlow Datasets. Their files are read directly, which needs no builder and no TensorFlow."""

import os
import re
from pathlib import Path
from typing import Any

from ntsumm.data.readers.columns import Columns, split_list_suffix
from ntsumm.data.readers.formats import file_part
from ntsumm.data.readers.names import SPLITS, VERSION, natural_order, split_called
from ntsumm.data.readers.source import Part, Source
from ntsumm.data.readers.streams import first_line
from ntsumm.data.readers.tfds_preparation import prepare
from ntsumm.errors import UserError
from ntsumm.progress import say
from ntsumm.storage import read_json

_INFO = "dataset_info.json"
_NAME = re.compile(r"(?P<dataset>\w+)(?:/(?P<config>\w[\w.+-]*))?(?::(?P<version>[\d*]+\.[\d*]+\.[\d*]+))?")


def is_prepared(folder: Path) -> bool:
    return (folder / _INFO).is_file() and (folder / "features.json").is_file()


def prepared_folder(name: str) -> Path:
    """The folder of `dataset[/config][:version]`, which is prepared first if need be."""
    if not (parsed := _NAME.fullmatch(name)):
        raise UserError(f"tfds:{name}: expected tfds:NAME[/CONFIG][:VERSION], such as tfds:cnn_dailymail")
    data_dir = Path(os.path.expanduser(os.environ.get("TFDS_DATA_DIR") or "~/tensorflow_datasets"))
    root, version = data_dir / parsed["dataset"], parsed["version"] or "*"
    for config in [parsed["config"]] if parsed["config"] else ["", _default_config(root)]:
        found = [info.parent for info in (root / config).glob(f"{version}/{_INFO}")]
        if versions := [folder for folder in found if VERSION.fullmatch(folder.name)]:
            return max(versions, key=natural_order)
    return prepare(name, data_dir)


def _default_config(root: Path) -> str:
    """The only config that is prepared, or else the one that TFDS noted as the default."""
    configs = sorted({info.parent.parent.name for info in root.glob(f"*/*/{_INFO}")})
    if len(configs) <= 1:
        return "".join(configs)
    note = root / ".config" / "metadata.json"
    noted = read_json(note) if note.is_file() else None
    if not isinstance(noted, dict) or noted.get("default_config_name") not in configs:
        raise UserError(f"{root}: holds the configs {', '.join(configs)}; give tfds:{root.name}/CONFIG")
    return noted["default_config_name"]


def open_folder(name: str, folder: Path, columns: Columns) -> Source:
    """The source in a prepared version's folder. `name` stands for it in messages."""
    if not (folder / _INFO).exists():  # written by `cnn_dailymail.py`
        return Source(name, {split: [file_part(folder / f"{split}.jsonl")] for split in SPLITS}, columns)
    info = read_json(folder / _INFO)
    parts: dict[str | None, list[Part]] = {}
    try:
        for split in info["splits"]:
            shards = _shards(folder, info, split)
            parts.setdefault(split_called(split["name"]), []).extend(map(file_part, shards))
        others = [split["name"] for split in info["splits"] if not split_called(split["name"])]
        columns = _with_supervised_keys(columns, info.get("supervisedKeys", {}))
    except (KeyError, TypeError, AttributeError) as error:
        raise UserError(f"{folder / _INFO}: not a TFDS description ({first_line(error)})") from None
    if others and len(parts) > 1:
        say(f"{name}: {', '.join(others)} is in none of train, validation and test")
    return Source(name, parts, columns)


def _shards(folder: Path, info: dict[str, Any], split: dict[str, Any]) -> list[Path]:
    pattern = f"{info['name']}-{split['name']}.{info.get('fileFormat', 'tfrecord')}-*-of-*[0-9]"
    shards = sorted(folder.glob(pattern), key=natural_order)
    if len(shards) != (expected := len(split.get("shardLengths", shards))):
        cause = f"the {split['name']} split has {len(shards)} of its {expected} files"
        raise UserError(f"{folder}: {cause}; restore them, or delete the folder to have it prepared again")
    return shards


def _with_supervised_keys(columns: Columns, keys: dict[str, Any]) -> Columns:
    """Fills in the article and summary features that the dataset itself declares."""
    items = keys.get("tuple", {}).get("items", [])
    declared = [item.get("featureKey") for item in items] or [keys.get("input"), keys.get("output")]
    if len(declared) != 2 or not all(declared):
        return columns
    summary, suffix = split_list_suffix(columns.summary)
    summary = (summary or declared[1]) + (f":{suffix}" if suffix else "")
    return columns._replace(article=columns.article or declared[0], summary=summary)
