"""Example reads for `genomill demo`."""

from pathlib import Path
from typing import Any

import numpy as np

from genomill.genomes.simulate import random_genome
from genomill.io.tsv import write_tsv
from genomill.metagenomes.simulate import shotgun_reads, write_fastq


def write_example(folder: Path) -> dict[str, Any]:
    """Write the data under `folder`, and return the section of config.yaml that uses it."""
    rng = np.random.default_rng(1)
    genomes = [random_genome(rng, 20_000, rng.uniform(0.35, 0.65)) for _ in range(15)]
    rows = []
    for site in ("gut", "skin", "soil"):
        usual = rng.lognormal(0, 2, len(genomes))
        for number in range(1, 4):
            abundances = usual * rng.lognormal(0, 0.7, len(genomes))
            codes = shotgun_reads(rng, genomes, abundances, int(rng.integers(1500, 3000)))
            path = write_fastq(folder / "reads" / f"{site}{number}.fastq.gz", codes)
            rows.append((f"{site}{number}", path.name, site))
    write_tsv(folder / "reads/samples.tsv", ("sample", "path", "site"), rows)
    return {"sheet": "reads/samples.tsv"}
