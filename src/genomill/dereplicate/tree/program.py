"""Where VeryFastTree is installed."""

from importlib.util import find_spec
from pathlib import Path

from genomill.extras import require_extra


def tree_program() -> Path:
    require_extra("tree", "veryfasttree")
    package = find_spec("veryfasttree")
    assert package is not None
    assert package.origin is not None
    # The builds for newer processors are hardly faster, and would give other last digits.
    return Path(package.origin).parent / "bin" / "VeryFastTree-sse2"
