"""Where VeryFastTree is installed."""

from importlib.util import find_spec
from pathlib import Path

from genomill.errors import SettingsError


def tree_program() -> Path:
    package = find_spec("veryfasttree")
    if package is None or package.origin is None:
        raise SettingsError("`tree` needs VeryFastTree: pip install 'genomill[tree]'")
    # The builds for newer processors are hardly faster, and would give other last digits.
    return Path(package.origin).parent / "bin" / "VeryFastTree-sse2"
