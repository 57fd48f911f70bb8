"""Example genomes for `genomill demo`."""

from pathlib import Path
from typing import Any

from genomill.genomes.simulate import family_sizes, simulate_families, write_genome


def write_example(folder: Path) -> dict[str, Any]:
    """Write the data under `folder`, and return the section of config.yaml that uses it."""
    for name, contigs in simulate_families(family_sizes(40, 8), 300_000, seed=1, most_contigs=20):
        write_genome(folder / "genomes" / f"{name}.fna.gz", contigs)
    return {"paths": ["genomes/"]}
