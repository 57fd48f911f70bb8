"""Pack a tiny project as the importable genomill writes it: make_released.py ARCHIVE.tar.xz

Run it with a released commit's src/ on PYTHONPATH whenever a release has a new stored format.
An archive is never made again.
"""

import os
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import numpy as np
import yaml

from genomill.genomes.simulate import random_genome, simulate_families, write_genome
from genomill.metagenomes.simulate import shotgun_reads, write_fastq
from genomill.nanopore import simulate as nanopore
from genomill.variants.simulate import Simulation

# The catalogue and the surveys hold absolute paths. These hold wherever the project is unpacked.
HERE = "/proc/self/cwd"
EXACT = {"preset": "tqmd", "threshold": 0.6}
CONFIG = {
    "results": f"{HERE}/results",
    "genomes": {
        "paths": [f"{HERE}/inputs/genomes"],
        "proteins": [f"{HERE}/inputs/proteins"],
        "min_length": 1000,
    },
    "dereplicate": {
        "sketches": {"preset": "species"},
        "bitmaps": EXACT | {"k": 8, "packing": "similarity"},
        "sets": EXACT | {"k": 14},
    },
    "ani": {},
    "metagenomes": {"paths": [f"{HERE}/inputs/reads"]},
    "nanopore": {"paths": [f"{HERE}/inputs/run"]},
    "variants": {"paths": [f"{HERE}/inputs/cohort.vcf.gz"], "pca": False},
}


def write_inputs(folder):
    for name, contigs in simulate_families([2], 10_300, seed=1, most_contigs=1):
        write_genome(folder / f"genomes/{name}.fna", contigs)
    (folder / "proteins").mkdir()
    (folder / "proteins/family001_001.faa").write_text(">a enolase\nMS\n>b hypothetical\nMK\n")
    random = np.random.default_rng(1)
    source = random_genome(random, 500)
    for name in "ab":
        write_fastq(
            folder / f"reads/{name}.fastq.gz", shotgun_reads(random, [source], np.ones(1), 8)
        )
    nanopore.write_fastq(folder / "run/reads.fastq", nanopore.simulate_reads(10, 1, 100))
    Simulation(n_samples=8, n_variants=22).write(folder)
    for path in folder.rglob("*"):
        os.utime(path, (1_700_000_000, 1_700_000_000))  # whole seconds, which an archive keeps


def anonymous(member):
    is_wanted = not member.name.endswith((".html", ".receipts"))
    member.uid, member.gid, member.uname, member.gname = 0, 0, "", ""
    return member if is_wanted else None


def main(archive):
    with tempfile.TemporaryDirectory() as name, tarfile.open(archive, "x:xz") as packed:
        folder, genomill = Path(name), [sys.executable, "-m", "genomill"]
        write_inputs(folder / "inputs")
        (folder / "config.yaml").write_text(yaml.safe_dump(CONFIG))
        subprocess.run([*genomill, "run"], cwd=folder, check=True)
        for table in ("genomes", "metrics", "runs", "clusters", "samples"):
            export = ["catalog", table, "-o", f"exports/{table}.tsv"]
            subprocess.run([*genomill, *export], cwd=folder, check=True)
        for part in ("config.yaml", "catalog.sqlite", "inputs", "store", "results", "exports"):
            packed.add(folder / part, part, filter=anonymous)


if __name__ == "__main__":
    main(sys.argv[1])
