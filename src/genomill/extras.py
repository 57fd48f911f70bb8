"""A library that only one pipeline needs belongs to an extra, which may not be installed."""

from importlib.util import find_spec

from genomill.errors import GenomillError


def require_extra(extra: str, *modules: str) -> None:
    """Name the extra if one of its top-level `modules` is missing. Nothing is imported."""
    if missing := [module for module in modules if find_spec(module) is None]:
        raise GenomillError(
            f"this needs {' and '.join(missing)}; install genomill with its `{extra}` extra: "
            f'pip install ".[{extra}]"'
        )
