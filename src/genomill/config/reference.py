"""Print docs/settings.md from the typed settings: python -m genomill.config.reference."""

import ast
import inspect
from collections.abc import Iterator
from itertools import pairwise
from typing import Any, Literal, get_args, get_origin

import yaml
from pydantic_core import to_jsonable_python

from genomill.config.base import Section
from genomill.config.settings import Settings


def settings_reference() -> str:
    """Every key of config.yaml with its default, as Markdown."""
    head = "# Settings\n\n<!-- Generated from src/genomill/config by `make docs`. -->\n"
    return "\n".join([head, *_section(Settings, "")])


def _section(model: type[Section], prefix: str) -> Iterator[str]:
    if prefix:
        yield f"## `{prefix[:-1]}`\n"
    yield f"{inspect.cleandoc(model.__doc__ or '')}\n"
    yield "| Key | Default | Meaning |\n|---|---|---|"
    meanings, nested = _field_docstrings(model), []
    for name, field in model.model_fields.items():
        kinds = list(_kinds(field.annotation))
        inner = [kind for kind in kinds if inspect.isclass(kind) and issubclass(kind, Section)]
        if inner:
            named = ".NAME" if any(get_origin(kind) is dict for kind in kinds) else ""
            nested.append((inner[0], f"{prefix}{name}{named}."))
            continue
        choices = [
            f"`{x}`" for kind in kinds if get_origin(kind) is Literal for x in get_args(kind)
        ]
        meaning = meanings[name] + (f" Choices: {', '.join(choices)}." if choices else "")
        default = "required" if field.is_required() else _as_yaml(field.get_default())
        yield f"| `{name}` | {default} | {meaning} |"
    yield ""
    for inner_model, inner_prefix in nested:
        yield from _section(inner_model, inner_prefix)


def _as_yaml(value: Any) -> str:
    text = yaml.safe_dump([to_jsonable_python(value)], default_flow_style=True, width=1000)
    return f"`{text.strip()[1:-1]}`"


def _kinds(annotation: Any) -> Iterator[Any]:
    yield annotation
    if get_origin(annotation) is not Literal:
        for argument in get_args(annotation):
            yield from _kinds(argument)


def _field_docstrings(model: type[Section]) -> dict[str, str]:
    # pydantic can read these itself, but would parse the sources again at every start.
    found = {}
    for owner in reversed([base for base in model.__mro__ if issubclass(base, Section)]):
        definition = ast.parse(inspect.getsource(owner)).body[0]
        assert isinstance(definition, ast.ClassDef)
        for field, below in pairwise(definition.body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[ast.unparse(field.target)] = " ".join(ast.literal_eval(below.value).split())
    return found


if __name__ == "__main__":
    print(settings_reference(), end="")
