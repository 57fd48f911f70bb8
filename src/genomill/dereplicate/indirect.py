"""TQMD's indirect strategy: cluster each taxon by itself, and then what is left of them all."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, TypeVar

import numpy as np

from genomill.compute.arrays import Array
from genomill.dereplicate.greedy import Joins
from genomill.dereplicate.rounds import Clusterer, Clustering
from genomill.errors import GenomillError
from genomill.genomes.collection import Genome
from genomill.genomes.taxonomy.lineage import RANKS
from genomill.steps.context import Context
from genomill.steps.jobs import Job, Steps, run_jobs

Result = TypeVar("Result")


def taxon_groups(ranked: Sequence[Genome], rank: str) -> list[Array]:
    """The genomes of each taxon of this rank. Those without one are in no group."""
    groups, place = defaultdict(list), RANKS.index(rank)
    for number, genome in enumerate(ranked):
        if genome.lineage[place]:
            groups[genome.lineage[place]].append(number)
    if not groups:
        raise GenomillError(f"`split_by: {rank}` needs lineages, and no genome's has a {rank}")
    return [np.array(group) for group in groups.values() if len(group) > 1]


def cluster_groups(
    clusterer: Clusterer, groups: Sequence[Array], threshold: float
) -> Steps[Clustering]:
    """The first stage, which counts as one round."""
    quiet = replace(clusterer, on_round=lambda _round: None)
    steps = [_among(quiet, group).cluster(threshold) for group in groups]
    state = Clustering.apart(len(clusterer.indexes), threshold)
    parts = yield from _side_by_side(steps, clusterer.context)
    for group, part in zip(groups, parts, strict=True):
        # How an ANI is measured depends on the threshold, so all are measured again.
        distances = np.where(part.owners == np.arange(len(group)), 0, np.nan)
        state.apply([Joins(group, group[part.owners], distances, np.zeros(len(group), bool))])
    clusterer.on_round(state.end_round("split", len(groups)))
    return state


def cluster_pooled(clusterer: Clusterer, first: Clustering, threshold: float) -> Steps[Clustering]:
    """The second stage. `first` stays as it is, for the next trial of a search."""
    left = first.representatives
    pooled = _among(clusterer, left)
    renumbered = replace(
        pooled, on_round=lambda row: pooled.on_round(row._replace(round=row.round + 1))
    )
    second = yield from renumbered.cluster(threshold)
    state = Clustering(
        threshold,
        first.owners.copy(),
        first.distances.copy(),
        first.aligned.copy(),
        [*first.rounds, *(row._replace(round=row.round + 1) for row in second.rounds)],
        [*first.left_after, *(left[ranks] for ranks in second.left_after)],
        second.stop_reason,
    )
    state.apply([Joins(left, left[second.owners], second.distances, second.aligned)])
    state.owners = state.owners[state.owners]
    return state


def _among(clusterer: Clusterer, members: Array) -> Clusterer:
    def order(ranks: Array, number: int) -> Array:
        return np.searchsorted(members, clusterer.order(members[ranks], number))

    indexes = [clusterer.indexes[rank] for rank in members.tolist()]
    return replace(clusterer, indexes=indexes, order=order)


def _side_by_side(all_steps: Sequence[Steps[Result]], context: Context) -> Steps[list[Result]]:
    """Advance them together, so that a thousand small taxa make a few jobs and not a thousand."""
    results: dict[int, Result] = {}
    answers: dict[int, Any] = dict.fromkeys(range(len(all_steps)))
    while answers:
        stages = {}
        for number, answer in answers.items():
            try:
                stages[number] = all_steps[number].send(answer)
            except StopIteration as finished:
                results[number] = finished.value
        jobs = [job for stage in stages.values() for job in stage]
        batches = context.batches([job.cpu_seconds for job in jobs])
        done = yield from run_jobs([_merged(jobs[part.start : part.stop]) for part in batches])
        flat = (result for batch in done for result in batch)
        answers = {number: [next(flat) for _ in stage] for number, stage in stages.items()}
    return [results[number] for number in range(len(all_steps))]


def _merged(jobs: Sequence[Job[Any]]) -> Job[list[Any]]:
    call = partial(call_each, [job.call for job in jobs])
    needs = sum(job.cpu_seconds for job in jobs), max(job.mem_mb for job in jobs)
    return Job("cluster_taxa", call, *needs, jobs[0].threads, reusable=True)


def call_each(calls: Sequence[Callable[..., Any]], threads: int = 1) -> list[Any]:
    return [call(threads=threads) for call in calls]
