"""--help and help() explain whatever users call."""

import ast
import inspect
import pkgutil
import re
from collections import defaultdict

import click
import pytest

from genomill.cli import _genomill
from genomill.config.outline import sections
from tests.docs.reader import PAGES, blocks_of

MOST_OPTIONS_UNDER_A_HEADING = 12


def commands_within(command, name="genomill"):
    yield pytest.param(command, id=name)
    if isinstance(command, click.Group):
        for inner in command.list_commands(context := click.Context(command)):
            yield from commands_within(command.get_command(context, inner), f"{name} {inner}")


@pytest.mark.parametrize("command", list(commands_within(_genomill)))
def test_a_command_explains_its_options_in_short_groups(command):
    assert command.help
    options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
    assert [one.name for one in options if (one.help or "[").startswith("[")] == []
    text = command.get_help(click.Context(command))
    assert [one.name for one in options if one.opts[-1] not in text] == []
    assert not re.search(r"x[<>]=|RANGE|\w\.\.\.\n(?=  \w+  )", text)  # click's own shorthand
    for group in re.split(r"(?m)^\S.*:$", text):
        assert len(re.findall(r"(?m)^  -", group)) <= MOST_OPTIONS_UNDER_A_HEADING, group


def test_help_lists_every_command_once():
    context = click.Context(_genomill)
    listed = re.findall(r"(?m)^  ([a-z]+)  ", _genomill.get_help(context))
    assert sorted(listed) == _genomill.list_commands(context)


def test_the_defaults_that_help_states_are_those_of_the_settings():
    """They are written out, so that --help need not import the settings."""
    defaults = defaultdict(list)
    for model in sections().values():
        for key, field in model.model_fields.items():
            defaults[key].append(field.default)
    stated = {
        (option.name, float(number))
        for command in commands_within(_genomill)
        for option in command.values[0].params
        for number in re.findall(r"\[default: ([\d.]+)", getattr(option, "help", None) or "")
        if option.name in defaults and option.name != "threads"  # an agent's, not a job's
    }
    assert len(stated) > 10
    assert [(key, number) for key, number in stated if number not in defaults[key]] == []


def names_in_the_manual():
    """What its programs import, and what its text names in full."""
    for page in PAGES:
        yield from re.findall(r"`(genomill(?:\.\w+){2,})[`(]", page.read_text())
        for language, text in blocks_of(page):
            for line in re.findall(r"(?m)^from genomill.*", text) * (language == "python"):
                (statement,) = ast.parse(line).body
                yield from (f"{statement.module}.{alias.name}" for alias in statement.names)


def public_parts(thing):
    """A module's or class's own functions, classes and properties, with those of its classes."""
    yield thing
    if inspect.ismodule(thing) or inspect.isclass(thing):
        module = thing.__name__ if inspect.ismodule(thing) else thing.__module__
        for name, part in list(vars(thing).items()):
            part = getattr(part, "fget", None) or getattr(part, "__func__", part)
            is_code = inspect.isroutine(part) or inspect.isclass(part)
            if is_code and not name.startswith("_") and part.__module__ == module:
                yield from public_parts(part)


def test_what_the_manual_shows_of_python_has_docstrings():
    parts = {
        part
        for name in {*names_in_the_manual(), "genomill.variants.cohort.Pca"}
        for part in public_parts(pkgutil.resolve_name(name))
    }
    assert {"dereplicate", "filter_samples", "n_samples"} <= {part.__name__ for part in parts}
    # A dataclass without a docstring is given its signature as one.
    lacking = [p for p in parts if not p.__doc__ or p.__doc__.startswith(f"{p.__name__}(")]
    assert sorted(f"{part.__module__}.{part.__qualname__}" for part in lacking) == []
