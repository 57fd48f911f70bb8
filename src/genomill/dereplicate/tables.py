"""The result tables of a run."""

from collections import Counter
from pathlib import Path

import numpy as np

from genomill.ani.stored import stored_pairs
from genomill.compute.arrays import Array
from genomill.dereplicate.changes import Change
from genomill.dereplicate.clustering import Round
from genomill.dereplicate.result import Dereplication
from genomill.genomes.collection import ID_DIGITS, Excluded
from genomill.io.tsv import write_tsv
from genomill.io.tsv_columns import Column, write_columns
from genomill.store.methods import ALIGNED_PAIRS, LOCAL_PAIRS


def write_tables(result: Dereplication, folder: Path, store: Path) -> None:
    ids, chosen = _cluster_ids(result), result.representatives
    write_columns(folder / "clusters.tsv", _cluster_columns(result, ids, store))
    columns: dict[str, Column] = {
        "genome": chosen.names,
        "path": chosen.paths,
        "members": result.sizes[result.clustering.representatives],
        "lineage": chosen.lineage_texts(),
        "cluster": list(ids.values()),
    }
    write_columns(folder / "representatives.tsv", columns)
    phyla = iter(result.diversity.kept_after if result.diversity else ())
    threshold = result.clustering.threshold
    within_taxa = result.settings.split_threshold or threshold
    rounds = (
        (*row, within_taxa if row.kind == "split" else threshold, next(phyla, None))
        for row in result.clustering.rounds
    )
    write_tsv(folder / "rounds.tsv", (*Round._fields, "threshold", "phyla"), rounds)
    write_tsv(folder / "excluded.tsv", Excluded._fields, result.excluded)
    write_tsv(folder / "changes.tsv", Change._fields, result.changes or ())


def _cluster_ids(result: Dereplication) -> dict[int, str]:
    """By the representative's rank. An id depends on its sequence alone, so it holds in any run.

    References with the same sequence are numbered, and keep the numbers that they come with.
    """
    ranks, genomes = result.clustering.representatives.tolist(), result.ranked
    ids = {rank: f"c{genomes.checksums[rank][:ID_DIGITS]}" for rank in ranks}
    holders: dict[str, int] = {}
    for rank in np.flatnonzero(genomes.is_reference).tolist():
        stated = genomes.annotations.get(genomes.names[rank], {}).get("cluster", "")
        if stated.partition("_")[0] == ids[rank]:
            holders.setdefault(stated, rank)
    uses = Counter[str]()
    for rank in sorted(ids.keys() - holders.values()):
        name = stem = ids[rank]
        while name in holders:
            uses[stem] += 1
            name = f"{stem}_{uses[stem] + 1}"
        holders[name] = rank
    return ids | {rank: name for name, rank in holders.items()}


def _cluster_columns(result: Dereplication, ids: dict[int, str], store: Path) -> dict[str, Column]:
    state, genomes, owners = result.clustering, result.ranked, result.clustering.owners.tolist()
    shares = _aligned_shares(result, store)
    return {
        "genome": genomes.names,
        "representative": [genomes.names[owner] for owner in owners],
        "distance": state.distances,
        "rank": np.arange(len(genomes)) + 1,
        "method": result.methods(),
        "score": result.scores,
        "members": result.sizes[state.owners],
        "cluster": [ids[owner] for owner in owners],
        "ani": np.where(result.settings.is_an_ani, 100 * (1 - state.distances), np.nan),
        "aligned_genome": shares[:, 0],
        "aligned_representative": shares[:, 1],
        **{name: genomes.metric(name) for name in ("completeness", "contamination")},
    }


def _aligned_shares(result: Dereplication, store: Path) -> Array:
    """The share of each genome and of its representative that aligns, if the two were aligned."""
    state, checksums = result.clustering, result.ranked.checksums
    shares = np.full((len(checksums), 2), np.nan)
    if ranks := np.flatnonzero(state.aligned & ~state.is_representative).tolist():
        method = LOCAL_PAIRS if result.settings.distance == "sequence" else ALIGNED_PAIRS
        pairs = stored_pairs(store, method)
        for rank in ranks:
            first, second = sorted((checksums[rank], checksums[state.owners[rank]]))
            if (pair := pairs.get((first, second))) is not None:
                pair = pair if first == checksums[rank] else pair.swapped()
                shares[rank] = pair.aligned_a, pair.aligned_b
    return shares
