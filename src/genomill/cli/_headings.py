"""Headings between the options of a command's --help."""

import re
from collections.abc import Callable
from typing import Any, TypeVar

import click

Command = TypeVar("Command", bound=Callable[..., Any])

# click ends an option's help with its range, such as [x>=1]. An error tells it soon enough.
_RANGE = re.compile(r"\s*\[\S*x[<>]=\d+\]|; x>=\d+")
_HEADING_ABOVE: dict[click.Parameter, str] = {}


def heading(title: str) -> Callable[[Command], Command]:
    """A decorator that titles the options below it. The command's class must be `WithHeadings`."""

    def mark(command: Command) -> Command:
        # Decorators apply from the bottom up, so the last option added is the one just below.
        _HEADING_ABOVE[vars(command)["__click_params__"][-1]] = title
        return command

    return mark


class WithHeadings(click.Command):
    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        groups: dict[str, list[tuple[str, str]]] = {}
        title = "Options"
        for parameter in self.get_params(ctx):
            title = _HEADING_ABOVE.get(parameter, title)
            if isinstance(parameter, click.Option) and (row := parameter.get_help_record(ctx)):
                groups.setdefault(title, []).append((row[0], _RANGE.sub("", row[1])))
        for title, rows in groups.items():
            with formatter.section(title):
                formatter.write_dl(rows)
