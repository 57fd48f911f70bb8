"""The report of a repository."""

from collections.abc import Mapping
from itertools import islice
from pathlib import Path

import numpy as np

from genomill.ani.result import COVERING
from genomill.errors import counted
from genomill.report.figures import histogram
from genomill.report.page import MOST_ROWS, Facts, Report, Table
from genomill.stream.repository.messages import IndexEntry
from genomill.stream.tables import Rows


def write_report(
    path: Path, topic: str, entries: Mapping[str, IndexEntry], tables: Mapping[str, Rows]
) -> Path:
    """`tables` has each agent's main table, by the agent's name."""
    report = Report(f"Sequence repository: {topic}", "stream")
    counts = ("sequences", "bases", "chunks")
    facts = {name: sum(getattr(entry, name) for entry in entries.values()) for name in counts}
    report.section("Summary", Facts({"genomes": len(entries), **facts}))
    if entries:
        lengths = np.array([entry.bases / 1e6 for entry in entries.values()])
        figures = [histogram("Genome sizes", {"genomes": lengths}, "Length (Mbp)", "Genomes")]
        if "gc" in tables:
            shares = np.array([share for _, _, share in tables["gc"].rows], float)
            figures.append(histogram("GC content", {"genomes": shares}, "GC (%)", "Genomes"))
        report.section("Genomes", *figures)
    for agent, table in tables.items():
        if agent == "ani":
            report.section("Nearest genomes", _nearest(table))
        elif agent == "gc":
            labelled = Rows(["Genome", "Length (bp)", "GC (%)"], table.rows)
            report.section("GC content", _beginning(agent, labelled))
        else:
            report.section(agent, _beginning(agent, table))
    report.methods(
        f"We kept {counted(len(entries), 'genome')} in an Apache Kafka topic, after the design of "
        "Field of Genes (Lawlor et al. 2018).",
        "GC content is the share of G and C among the known bases." * ("gc" in tables),
        "Average nucleotide identity was computed as OrthoANI (Lee et al. 2016), with genomill's "
        "own aligner in place of BLAST." * ("ani" in tables),
    )
    return report.write(path)


def _beginning(agent: str, table: Rows) -> Table:
    rows = iter(table.rows)
    first = [list(row) for row in islice(rows, MOST_ROWS)]
    return Table(
        table.header, first, total=len(first) + sum(1 for _ in rows), source=f"{agent}.tsv"
    )


def _nearest(table: Rows) -> Table:
    best: dict[str, tuple[str | None, float | None, float | None]] = {}
    merits: dict[str, tuple[bool, float]] = {}
    for query, genome, ani, aligned, other_aligned, *_ in table.rows:
        best.setdefault(query, (None, None, None))
        if ani is not None:
            merit = max(aligned, other_aligned) >= COVERING, ani
            if merit > merits.get(query, (False, 0)):
                merits[query], best[query] = merit, (genome, ani, 100 * aligned)
    header = ("Query", "Nearest genome", "ANI (%)", "Aligned part of the query (%)")
    return Table(header, [(query, *nearest) for query, nearest in best.items()], source="ani.tsv")
