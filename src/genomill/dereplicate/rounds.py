"""Cluster a ranked collection in rounds of packs, which are grid jobs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.engine import Engine, Indexed
from genomill.dereplicate.greedy import (
    Criterion,
    Joins,
    Pack,
    cluster_packs,
    match_packs,
    measure_members,
)
from genomill.steps.context import Context
from genomill.steps.jobs import Job, Steps, run_jobs

# order(ranks, round) lays the genomes in the line that is cut into packs.
PackOrder = Callable[[Array, int], Array]
_BYTES_A_PAIR = 40  # the counts of each thread, and the matrices made from them


class Round(NamedTuple):
    """A row of rounds.tsv."""

    round: int
    kind: str  # "split", "packs" or "closing"
    packs: int
    genomes_before: int
    genomes_after: int
    clustering_ratio: float


@dataclass
class Clustering:
    """Arrays are in rank order, and name a genome by its rank."""

    threshold: float
    owners: Array
    distances: Array  # to the owner; NaN until measured
    aligned: Array  # whether the distance came from an alignment
    rounds: list[Round] = field(default_factory=list)
    left_after: list[Array] = field(default_factory=list)  # the representatives after each round
    stop_reason: str = ""

    @classmethod
    def apart(cls, size: int, threshold: float) -> "Clustering":
        """Every genome by itself."""
        return cls(threshold, np.arange(size), np.zeros(size), np.zeros(size, bool))

    @property
    def representatives(self) -> Array:
        return np.flatnonzero(self.owners == np.arange(len(self.owners)))

    def apply(self, joins: Sequence[Joins]) -> None:
        for ranks, *values in joins:
            self.owners[ranks], self.distances[ranks], self.aligned[ranks] = values

    def end_round(self, kind: str, packs: int) -> Round:
        before = self.rounds[-1].genomes_after if self.rounds else len(self.owners)
        self.left_after.append(self.representatives.astype(np.int32))
        after = len(self.left_after[-1])
        ratio = (before - after) / before
        self.rounds.append(Round(len(self.rounds) + 1, kind, packs, before, after, ratio))
        return self.rounds[-1]


@dataclass(frozen=True)
class Clusterer:
    indexes: Sequence[Indexed]  # best genome first
    engine: Engine
    settings: RunSettings
    order: PackOrder
    context: Context
    on_round: Callable[[Round], None] = lambda _round: None

    def cluster(self, threshold: float) -> Steps[Clustering]:
        """Find each genome's representative. `measure` completes the distances."""
        state = Clustering.apart(len(self.indexes), threshold)
        rounds = self._closing_rounds if self.settings.closing else self._pack_rounds
        state.stop_reason = yield from rounds(state, self._criterion(state))
        return state

    def measure(self, state: Clustering) -> Steps[None]:
        """Fill in the distances of genomes that joined their cluster through another genome."""
        unknown = np.flatnonzero(np.isnan(state.distances))
        unknown = unknown[np.argsort(state.owners[unknown], kind="stable")]
        clusters = np.split(unknown, np.flatnonzero(np.diff(state.owners[unknown])) + 1)
        groups = [group for members in clusters for group in self._cut(members)]
        items = [(self.indexes[state.owners[group[0]]], self._genomes(group)) for group in groups]
        sizes = [([owner, *members], len(members)) for owner, members in items]
        measured = yield from self.fan_out(
            "measure_members",
            partial(measure_members, criterion=self._criterion(state)),
            items,
            sizes,
        )
        for group, values in zip(groups, measured, strict=True):
            state.distances[group], state.aligned[group] = values

    def _criterion(self, state: Clustering) -> Criterion:
        return Criterion(self.engine, state.threshold, self.settings.mode == "loose")

    def _closing_rounds(self, state: Clustering, criterion: Criterion) -> Steps[str]:
        """Settle the best open genomes, then match the rest with them: one greedy pass."""
        unsettled = np.arange(len(self.indexes))
        while len(unsettled):
            block, rest = np.split(unsettled, [self.settings.pack_size])
            yield from self._settle([block], state, criterion)
            settled = self._pack(
                block if criterion.loose else block[state.owners[block] == block], state
            )
            packs = [self._pack(ranks, state) for ranks in self._cut(rest)]
            sizes = [
                (settled.indexes + pack.indexes, len(settled.ranks) * len(pack.ranks))
                for pack in packs
            ]
            match = partial(match_packs, settled, criterion=criterion)
            state.apply((yield from self.fan_out("match_pack", match, packs, sizes)))
            # In loose mode a genome that has joined may still pass its cluster on to others.
            unsettled = rest if criterion.loose else rest[state.owners[rest] == rest]
            self.on_round(state.end_round("closing", 1 + len(packs)))
        return "every genome is settled"

    def _pack_rounds(self, state: Clustering, criterion: Criterion) -> Steps[str]:
        """TQMD's rounds: packs are clustered independently, and their representatives go on."""
        while True:
            in_line = self.order(state.representatives, len(state.rounds) + 1)
            packs = [np.sort(pack) for pack in self._cut(in_line)]
            yield from self._settle(packs, state, criterion)
            while (moved := state.owners[state.owners] != state.owners).any():
                state.owners, state.distances[moved] = state.owners[state.owners], np.nan
            self.on_round(finished := state.end_round("packs", len(packs)))
            if reason := self._stop_reason(finished):
                return reason

    def _stop_reason(self, last: Round) -> str | None:
        settings = self.settings
        if last.packs == 1:
            return "the genomes left fitted into one pack"
        if last.genomes_after <= (settings.max_representatives or 0):
            return f"no more than max_representatives ({settings.max_representatives}) were left"
        if last.clustering_ratio < settings.min_clustering_ratio:
            return f"the round removed less than {100 * settings.min_clustering_ratio:g}%"
        if last.round >= settings.max_rounds:
            return f"max_rounds ({settings.max_rounds}) was reached"
        return None

    def _settle(self, groups: list[Array], state: Clustering, criterion: Criterion) -> Steps[None]:
        packs = [self._pack(ranks, state) for ranks in groups if len(ranks) > 1]
        sizes = [(pack.indexes, len(pack.ranks) ** 2 // 2) for pack in packs]
        settle = partial(cluster_packs, criterion=criterion)
        state.apply((yield from self.fan_out("cluster_pack", settle, packs, sizes)))

    def fan_out(
        self,
        rule: str,
        function: Callable[..., list[Any]],
        items: Sequence[Any],
        sizes: Sequence[tuple[list[Indexed], int]],
    ) -> Steps[list[Any]]:
        """function(some items) in as many jobs as pay. `sizes` are their genomes and pairs."""
        seconds = [self.engine.cpu_seconds(genomes, pairs) for genomes, pairs in sizes]
        memory = [
            self.engine.index_mb(genomes) + (2 * pairs * _BYTES_A_PAIR >> 20)
            for genomes, pairs in sizes
        ]
        parts = [slice(batch.start, batch.stop) for batch in self.context.batches(seconds)]
        jobs = [
            Job(
                rule,
                partial(function, items[part]),
                sum(seconds[part]),
                max(memory[part]),
                self.context.job_threads,
                reusable=True,
            )
            for part in parts
        ]
        return [result for results in (yield from run_jobs(jobs)) for result in results]

    def _cut(self, ranks: Array) -> list[Array]:
        size = self.settings.pack_size
        return [ranks[start : start + size] for start in range(0, len(ranks), size)]

    def _pack(self, ranks: Array, state: Clustering) -> Pack:
        return Pack(ranks, state.owners[ranks], self._genomes(ranks))

    def _genomes(self, ranks: Array) -> list[Indexed]:
        return [self.indexes[rank] for rank in ranks.tolist()]
