"""The JSON file that a result is saved in. docs/saving.md describes the format."""

import json
from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from explainers.data.files import write_file
from explainers.results.info import Info
from explainers.results.json_values import from_json, table_from_json, table_to_json, to_json

FORMAT, FORMAT_VERSION = "explainers result", 1
_START = f'{{"format":"{FORMAT}"'.encode()


class SavedResult(NamedTuple):
    """What a file holds."""

    classes: Sequence[str]  #: the result's class, then its bases
    tables: Mapping[str, pd.DataFrame]
    info: Mapping[str, Info]


def write_result(path: str | PathLike[str], saved: SavedResult) -> Path:
    """Write strict JSON, which has no NaN."""
    content = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        "classes": saved.classes,
        "info": {
            label: {name: to_json(value) for name, value in info}
            for label, info in saved.info.items()
        },
        "tables": {name: table_to_json(table) for name, table in saved.tables.items()},
    }
    return write_file(path, json.dumps(content, allow_nan=False, separators=(",", ":")) + "\n")


def read_result(path: str | PathLike[str]) -> SavedResult:
    """Read a file of this format version or an earlier one."""
    name, text = repr(str(path)), Path(path).expanduser().read_bytes()
    foreign = ValueError(f"{name} is not a saved result: load() opens what .save() wrote.")
    try:
        content = json.loads(text)
    except (ValueError, RecursionError) as error:
        if FORMAT.encode() not in text[:100] and not _START.startswith(text):
            raise foreign from error
        raise ValueError(f"{name} is cut short or damaged. Copy or save it again.") from error
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise foreign
    version = content.get("format_version")
    if isinstance(version, int) and version > FORMAT_VERSION:
        raise ValueError(
            f"{name} has format version {version}, and this release reads up to version "
            f"{FORMAT_VERSION}. Upgrade explainers."
        )
    try:
        return _parsed(content)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise ValueError(f"{name} is damaged ({error!r}). Copy or save it again.") from error


def _parsed(content: dict[str, Any]) -> SavedResult:
    tables = {name: table_from_json(table) for name, table in content["tables"].items()}
    info = {
        label: Info(**{name: from_json(value) for name, value in fields.items()})
        for label, fields in content["info"].items()
    }
    if content["format_version"] != FORMAT_VERSION or "result" not in tables or not info:
        raise ValueError("its version, main table or info is missing")
    return SavedResult([str(name) for name in content["classes"]], tables, info)
