"""Build the supermatrix, and have VeryFastTree infer its tree."""

import subprocess
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from genomill.compute.arrays import Array
from genomill.dereplicate.markers import read_alignment
from genomill.dereplicate.result import Dereplication
from genomill.dereplicate.selection import marker_problems
from genomill.dereplicate.tree import itol
from genomill.dereplicate.tree.program import tree_program
from genomill.dereplicate.tree.rooting import rooted_at_midpoint
from genomill.errors import GenomillError, counted, some_of
from genomill.genomes.columns import Genome
from genomill.io.atomic import write_atomically
from genomill.io.newick import Node, format_newick, parse_newick
from genomill.steps.files import load, save
from genomill.steps.plans import Job
from genomill.steps.progress import say
from genomill.store.shards import Blob

MOST_LEAVES = 20_000
_SECONDS_A_LEAF, _MB_A_LEAF = 0.1, 1


@dataclass(frozen=True)
class Phylogeny:
    genomes: list[Genome]
    columns: int  # of the supermatrix
    nodes: list[Node]  # a leaf's label is its place in `genomes`; none if there is no tree
    warnings: list[str]


def tree_job(result: Dereplication) -> Job:
    leaves = len(result.representatives)
    return Job("infer_tree", None, _SECONDS_A_LEAF * leaves, 100 + _MB_A_LEAF * leaves)


def infer_tree(
    result: Path,
    phylogeny: Path,
    newick: Path,
    alignment: Path,
    itol_phyla: Path,
    itol_members: Path,
) -> None:
    """The tree of the representatives that have enough markers. Without one, empty files."""
    found = load(result, Dereplication)
    problems = dict(marker_problems(found.ranked, found.settings))
    chosen = found.clustering.representatives.tolist()
    ranks = [rank for rank in chosen if rank not in problems]
    poor = [found.ranked.names[rank] for rank in chosen if rank in problems]
    warnings = [f"Warning: too few markers for the tree: {some_of(poor)}"] if poor else []
    if 2 <= len(ranks) <= MOST_LEAVES:
        say(f"Inferring the tree of {counted(len(ranks), 'representative')}")
        genomes, rows = (
            list(found.ranked.take(np.array(ranks))),
            supermatrix([found.markers[r] for r in ranks]),
        )
        nodes = rooted_at_midpoint(parse_newick(_run_program(rows)))
        tree = Phylogeny(genomes, rows.shape[1], nodes, warnings)
        texts = _named_newick(tree), _fasta([genome.identifier for genome in genomes], rows)
    else:
        needs = f"2 to {MOST_LEAVES:,} representatives with enough markers"
        warnings.append(f"Warning: no tree: it needs {needs}, not {len(ranks):,}.")
        tree, texts = Phylogeny([], 0, [], warnings), ("", "")
    write_atomically(newick, texts[0])
    write_atomically(alignment, texts[1])
    itol.write_phyla(itol_phyla, tree.genomes)
    itol.write_members(itol_members, tree.genomes, found.sizes[ranks] if tree.nodes else ())
    save(phylogeny, tree)


def _named_newick(tree: Phylogeny) -> str:
    parents = {node.parent for node in tree.nodes}
    return format_newick(
        [
            node
            if number in parents
            else node._replace(label=tree.genomes[int(node.label)].identifier)
            for number, node in enumerate(tree.nodes)
        ]
    )


def supermatrix(blobs: Sequence[Blob]) -> Array:
    """Trimmed to the columns in which at least half of the genomes have a residue."""
    alignment = read_alignment(blobs)
    kept = alignment[:, 2 * np.count_nonzero(alignment, axis=0) >= len(alignment)]
    return np.where(kept, kept, np.uint8(ord("-")))


def _run_program(rows: Array) -> str:
    """On one thread, since the tree would vary with their number."""
    alignment = _fasta([str(number) for number in range(len(rows))], rows)
    command = [str(tree_program()), "-lg", "-gamma", "-nopr", "-threads", "1"]
    done = subprocess.run(command, input=alignment, capture_output=True, encoding="utf-8")
    if done.returncode or not done.stdout.rstrip().endswith(";"):
        last_words = " ".join(done.stderr.splitlines()[-2:])
        raise GenomillError(f"VeryFastTree failed with status {done.returncode}: {last_words}")
    return done.stdout


def _fasta(names: Sequence[str], rows: Array) -> str:
    return "".join(
        f">{name}\n{row.tobytes().decode()}\n" for name, row in zip(names, rows, strict=True)
    )
