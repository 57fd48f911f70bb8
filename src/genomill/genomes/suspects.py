"""List the contigs that the checks suspect, by name. The store keeps only their places."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from genomill.compute.threads import thread_map
from genomill.errors import GenomillError
from genomill.genomes.checks.findings import Suspect
from genomill.io.compressed import open_input
from genomill.io.tsv import write_tsv
from genomill.steps.files import load
from genomill.steps.plans import Job

_HEADER = re.compile(rb">([^\r\n]*)")
COLUMNS = ("genome", "contig", "length", "reason")
Row = tuple[str, str, int, str]


@dataclass(frozen=True)
class Suspected:
    genome: str
    path: str
    contigs: list[Suspect]


def listing_job(genomes: list[Suspected], threads: int) -> Job:
    seconds = 0.01 * len(genomes)
    return Job("list_suspect_contigs", None, seconds, 150 * threads, threads, reads_inputs=True)


def list_suspect_contigs(suspects: Path, table: Path, threads: int) -> None:
    """The job."""
    genomes = thread_map(lambda one: list(_rows(one)), load(suspects, list[Suspected]), threads)
    write_tsv(table, COLUMNS, (row for rows in genomes for row in rows))


def _rows(genome: Suspected) -> Iterator[Row]:
    with open_input(genome.path) as stream:
        headers = list(_headers(stream.read()))
    if genome.contigs[-1].contig >= len(headers):
        raise GenomillError(f"{genome.path}: changed during the run; run again")
    reasons: dict[tuple[int, int], list[str]] = {}
    for contig, length, reason in genome.contigs:
        reasons.setdefault((contig, length), []).append(reason)
    for (contig, length), found in reasons.items():
        words = headers[contig].decode(errors="replace").split()
        yield genome.genome, words[0] if words else f"#{contig + 1}", length, "; ".join(found)


def _headers(text: bytes) -> Iterator[bytes]:
    """`find` skips the bases ten times as fast as a pattern's own search."""
    start = text.find(b">")
    while start >= 0 and (header := _HEADER.match(text, start)):
        yield header[1]
        start = text.find(b">", header.end())
