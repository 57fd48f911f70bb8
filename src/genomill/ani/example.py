"""All pairs of the example genomes, for `genomill demo`."""

from pathlib import Path
from typing import Any


def write_example(_folder: Path) -> dict[str, Any]:
    return {}
