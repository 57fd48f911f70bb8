"""Print docs/settings.md from the typed settings: python -m genomill.config.reference."""

import inspect
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic_core import to_jsonable_python

from genomill.config.base import Section
from genomill.config.outline import Place, kinds, meanings, section_in, sections


def settings_reference() -> str:
    """Every key of config.yaml with its default, as Markdown."""
    head = "# Settings\n\n<!-- Generated from src/genomill/config by `make docs`. -->\n"
    return "\n".join([head, *(line for pair in sections().items() for line in _section(*pair))])


def _section(place: Place, model: type[Section]) -> Iterator[str]:
    if place:
        yield f"## `{'.'.join(place)}`\n"
    yield f"{inspect.cleandoc(model.__doc__ or '')}\n"
    yield "| Key | Default | Meaning |\n|---|---|---|"
    meaning_of = meanings(model)
    for name, field in model.model_fields.items():
        if section_in(field.annotation):
            continue
        literals = (kind for kind in kinds(field.annotation) if get_origin(kind) is Literal)
        choices = [f"`{choice}`" for kind in literals for choice in get_args(kind)]
        meaning = meaning_of[name] + (f" Choices: {', '.join(choices)}." if choices else "")
        default = "required" if field.is_required() else _as_yaml(field.get_default())
        yield f"| `{name}` | {default} | {meaning} |"
    yield ""


def _as_yaml(value: Any) -> str:
    text = yaml.safe_dump([to_jsonable_python(value)], default_flow_style=True, width=1000)
    return f"`{text.strip()[1:-1]}`"


if __name__ == "__main__":
    print(settings_reference(), end="")
