"""Failures that the user can mend. They are shown as a message, never as a traceback."""

from collections.abc import Sequence


class GenomillError(Exception):
    """Bad data, or a missing resource. The message names the file and the cause."""

    exit_status = 1


class SettingsError(GenomillError):
    """A mistake in config.yaml or on the command line."""

    exit_status = 2


def explain(error: BaseException) -> str | None:
    """The message for a failure that is not a fault in genomill."""
    if isinstance(error, GenomillError):
        return str(error)
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return "interrupted" if isinstance(error, KeyboardInterrupt) else None


def some_of(names: Sequence[str], limit: int = 5) -> str:
    """The first few of `names` and a count of the rest, for a message."""
    rest = f" and {len(names) - limit:,} more" if len(names) > limit else ""
    return ", ".join(shortened(name, 300) for name in names[:limit]) + rest


def shortened(name: str, most: int = 40) -> str:
    """Without its middle if it is long: names tend to differ at their ends."""
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def counted(number: int, noun: str) -> str:
    """'1 genome' or '1,200 genomes'."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
