"""Settings from files, and from the command line."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from genomill.config.documents import read_yaml
from genomill.config.mistakes import describe
from genomill.config.settings import Settings
from genomill.errors import SettingsError

_MOST_MISTAKES = 10


def load_settings(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Settings:
    """The settings in these YAML files. Later files, and then `overrides`, win key by key."""
    values: dict[str, Any] = {}
    for layer in [*map(read_yaml, files), overrides or {}]:
        values = _merged(values, layer)
    return validate_settings(values, ", ".join(map(str, files)))


def validate_settings(values: Mapping[str, Any], source: str) -> Settings:
    """Settings from nested dictionaries. `source` says in a message where they came from."""
    try:
        return Settings.model_validate(dict(values))
    except ValidationError as invalid:
        problems = (f"{source}: {describe(error)}" for error in invalid.errors()[:_MOST_MISTAKES])
        raise SettingsError("\n".join(dict.fromkeys(problems))) from None


def _merged(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        both_sections = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_sections else value
    return merged
