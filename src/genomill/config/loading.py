"""Read and validate settings, with messages that name the key and the cure."""

from collections.abc import Hashable, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from genomill.config.settings import Settings
from genomill.errors import SettingsError
from genomill.io.tables import read_text


class _TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the typed settings to convert: YAML would make 007 a 7."""

    yaml_implicit_resolvers = {
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Hashable, Any]:
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f"the key {key.value!r} appears twice"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


def load_settings(files: Sequence[Path], overrides: Mapping[str, Any] | None = None) -> Settings:
    """The settings in these YAML files. Later files, and then `overrides`, win key by key."""
    values: dict[str, Any] = {}
    for layer in [*map(_read_yaml, files), overrides or {}]:
        values = _merged(values, layer)
    return validate_settings(values, ", ".join(map(str, files)))


def validate_settings(values: Mapping[str, Any], source: str) -> Settings:
    """Settings from nested dictionaries. `source` says in a message where they came from."""
    try:
        return Settings.model_validate(dict(values))
    except ValidationError as invalid:
        problems = [f"{source}: {_describe(error)}" for error in invalid.errors()]
        raise SettingsError("\n".join(problems)) from None


def _describe(error: Mapping[str, Any]) -> str:
    place = ".".join(str(part) for part in error["loc"] if part != "[key]")
    message = error["msg"].removeprefix("Value error, ")
    if error["type"] == "string_pattern_mismatch":
        message = "use letters, digits, blanks and . _ + - here, and begin with a letter or digit"
    elif error["type"] in ("model_type", "dict_type"):
        message = "expected indented `key: value` lines here"
    elif isinstance(error["input"], str | int | float) and place != "database":
        message += f" (found {error['input']!r})"
    return f"{place}: {message}" if place else message


def _read_yaml(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise SettingsError(f"{path}: no such file; `genomill init` writes one")
    try:
        values = yaml.load(read_text(path), _TextLoader)
    except yaml.MarkedYAMLError as error:
        # Not str(error): that quotes the line, which may hold a password.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        tab = "; indent with spaces" if "'\\t'" in str(error.problem) else ""
        raise SettingsError(f"{path}{line}: {error.problem}{tab}") from None
    except yaml.reader.ReaderError as error:
        raise SettingsError(f"{path}: {error.reason}; save it as UTF-8 text") from None
    if not isinstance(values, dict | None):
        raise SettingsError(f"{path}: expected `key: value` lines")
    return values or {}


def _merged(base: Mapping[str, Any], layer: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in layer.items():
        both_sections = isinstance(value, Mapping) and isinstance(base.get(key), Mapping)
        merged[key] = _merged(base[key], value) if both_sections else value
    return merged
