"""Example runs for `genomill demo`."""

from pathlib import Path
from typing import Any

from genomill.nanopore.simulate import simulate_reads, write_fast5, write_fastq


def write_example(folder: Path) -> dict[str, Any]:
    """Two runs. Some reads of the first are in a FAST5 file as well."""
    first, second = folder / "nanopore/minion", folder / "nanopore/promethion"
    reads = list(simulate_reads(1500, seed=1, median_length=800, barcodes=4))
    reads.sort(key=lambda read: sum(read.quality[:50]) / len(read.quality[:50]))
    write_fastq(first / "fastq_fail/reads.fastq.gz", reads[:150])
    write_fastq(first / "fastq_pass/reads.fastq.gz", reads[150:])
    write_fast5(first / "fast5_pass/reads.fast5", reads[-10:], samples=4000)
    write_fastq(second / "reads.fastq.gz", simulate_reads(1000, 2, 1500, channels=3000))
    return {"paths": ["nanopore/"], "extract": ["fastq"]}
