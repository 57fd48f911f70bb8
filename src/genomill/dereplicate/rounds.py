"""The order of a dereplication's stages: which packs are compared next, and what follows from it.

All that one stage hands to the next is a `Progress`, which is kept in a file between them.

    cluster -> match -> cluster -> match ... -> measure -> nearest -> done

`match` is only for runs with closing. The indirect strategy goes through the rounds twice, first
for all taxa side by side. A search goes through them once for each threshold that it tries.
"""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from genomill.compute.arrays import Array
from genomill.config.dereplicate import RunSettings
from genomill.dereplicate.clustering import Clustering, Pack
from genomill.dereplicate.greedy import Choice, Pairing
from genomill.dereplicate.search import Search
from genomill.steps.arrays import Integers

Stage = Literal["cluster", "match", "measure", "nearest", "done"]


@dataclass
class Progress:
    stage: Stage
    clustering: Clustering
    # The genomes that are still open, in groups that are clustered apart: one, or one a taxon.
    groups: list[Integers]
    round: int = 1  # counted anew after the taxa
    is_within_taxa: bool = False
    block_ends: list[int] = field(default_factory=list)  # the last rank that each round settled
    after_taxa: Clustering | None = None  # for a search's next trial
    search: Search | None = None


@dataclass(frozen=True)
class Rounds:
    settings: RunSettings
    size: int
    order: Callable[[Array, int], Array]  # lays genomes in the line that a round cuts into packs
    taxa: Sequence[Array] | None  # for the indirect strategy
    tell: Callable[[str], None] = lambda _message: None
    references: int = 0  # they have the best ranks, and stay representatives
    # For a threshold, how many genomes a job can settle. Only an index makes it more than a pack.
    most_in_a_job: Callable[[float], int] | None = None

    def start(self, largest_threshold: float) -> Progress:
        progress = Progress("done", Clustering.apart(0, 0), [])
        if wanted := self.settings.representatives:
            progress.search = Search.up_to(largest_threshold, wanted)
        threshold = progress.search and progress.search.next_threshold
        self._begin_trial(progress, threshold or self.settings.threshold)
        return progress

    def choice(self, progress: Progress) -> Choice:
        if progress.stage == "measure":
            return "own"
        if self.settings.mode == "loose":
            return "loose"
        return "nearest" if progress.stage == "nearest" or self._is_one_pass else "first"

    def sifts(self, progress: Progress) -> bool:
        """Whether this stage has all new genomes meet all references, and those are many."""
        is_first_match = self._is_one_pass and (progress.stage, progress.round) == ("match", 1)
        return is_first_match and self.references > self.settings.pack_size < self._job_size(
            progress
        )

    def pairings(self, progress: Progress) -> list[Pairing]:
        """The work of the present stage. There may be none."""
        return [
            replace(pairing, references=self.references)
            for pairing in self._pairings(progress)
            if pairing.pack.ranks[-1] >= self.references
        ]

    def _pairings(self, progress: Progress) -> list[Pairing]:
        pack = progress.clustering.pack
        match progress.stage:
            case "cluster":
                packs = (one for group in progress.groups for one in self._packs(group, progress))
                return [Pairing(pack(ranks)) for ranks in packs if len(ranks) > 1]
            case "match":
                return [one for group in progress.groups for one in self._matches(group, progress)]
            case "measure":
                return self._unmeasured(progress.clustering)
            case "nearest" if self.settings.mode == "strict":
                return self._members_with_representatives(progress)
        return []

    def advance(self, progress: Progress, changed: Sequence[Pack]) -> None:
        """Take in the results of the present stage, and go to the next."""
        progress.clustering.update(changed, only_nearer=progress.stage == "nearest")
        match progress.stage:
            case "cluster" if self.settings.closing:
                progress.stage = "match"
            case "cluster" | "match":
                self._end_round(progress)
            case "measure":
                progress.stage = "nearest"
            case "nearest":
                progress.stage = "done"

    @property
    def _is_one_pass(self) -> bool:
        """Then a round's representatives are final, so members can choose among them at once."""
        return self.settings.closing and self.taxa is None and not self.settings.representatives

    def _job_size(self, progress: Progress) -> int:
        size = self.most_in_a_job and self.most_in_a_job(progress.clustering.threshold)
        return size or self.settings.pack_size

    def _cut(self, ranks: Array, size: int = 0) -> list[Array]:
        size = size or self.settings.pack_size
        return [ranks[start : start + size] for start in range(0, len(ranks), size)]

    def _cut_for_matching(self, ranks: Array, progress: Progress) -> list[Array]:
        """An index of these holds all their k-mers, so fewer fit than are clustered together."""
        return self._cut(ranks, max(self._job_size(progress) // 4, self.settings.pack_size))

    def _split(self, group: Array, progress: Progress) -> tuple[Array, Array]:
        """With closing: the genomes that this round settles, and the rest."""
        size, references = self._job_size(progress), np.searchsorted(group, self.references)
        if references > self.settings.pack_size < size:
            size = int(references)  # they are settled already, and only need to be looked up
        return group[:size], group[size:]

    def _packs(self, group: Array, progress: Progress) -> list[Array]:
        """With closing, the best open genomes. Without, all of them, as in TQMD."""
        if self.settings.closing:
            return [self._split(group, progress)[0]]
        return [np.sort(pack) for pack in self._cut(self.order(group, progress.round))]

    def _matches(self, group: Array, progress: Progress) -> list[Pairing]:
        """The other open genomes, with the clusters that have just been settled."""
        state, (block, rest) = progress.clustering, self._split(group, progress)
        if self.settings.mode == "strict":
            block = block[state.owners[block] == block]
        packs = self._cut_for_matching(rest[rest >= self.references], progress)
        return [Pairing(state.pack(ranks), state.pack(block)) for ranks in packs]

    def _unmeasured(self, state: Clustering) -> list[Pairing]:
        """Genomes that joined their cluster through another genome, with its representative."""
        unknown = np.flatnonzero(np.isnan(state.distances))
        unknown = unknown[np.argsort(state.owners[unknown], kind="stable")]
        clusters = np.split(unknown, np.flatnonzero(np.diff(state.owners[unknown])) + 1)
        packs = [state.pack(ranks) for members in clusters for ranks in self._cut(members)]
        return [Pairing(pack, state.pack(pack.owners[:1])) for pack in packs]

    def _members_with_representatives(self, progress: Progress) -> list[Pairing]:
        """In one pass, a member has already met the representatives up to its own round."""
        state = progress.clustering
        members, representatives = np.flatnonzero(~state.is_representative), state.representatives
        met_up_to = np.full(self.size, -1)
        if self._is_one_pass:
            met_up_to[members] = np.array(progress.block_ends, int)[state.joined_in[members] - 1]
        members = members[met_up_to[members] < representatives[-1]]
        members = members[np.argsort(met_up_to[members], kind="stable")]
        return [
            Pairing(state.pack(np.sort(ranks)), state.pack(block))
            for ranks in self._cut_for_matching(members, progress)
            for block in self._cut(
                representatives[representatives > met_up_to[ranks[0]]], self._job_size(progress)
            )
        ]

    def _begin_trial(self, progress: Progress, threshold: float) -> None:
        progress.stage, progress.round = "cluster", 1
        within_taxa = self.settings.split_threshold or threshold
        if self.taxa is None:
            progress.clustering = Clustering.apart(self.size, threshold)
            progress.groups = [np.arange(self.size)]
        elif progress.after_taxa and progress.after_taxa.threshold == within_taxa:
            progress.clustering = deepcopy(progress.after_taxa)
            progress.clustering.threshold = threshold
            progress.groups = [progress.clustering.representatives]
        else:
            progress.clustering = Clustering.apart(self.size, within_taxa)
            progress.groups, progress.is_within_taxa = list(self.taxa), True

    def _end_round(self, progress: Progress) -> None:
        state, groups = progress.clustering, progress.groups
        if not self.settings.closing:
            state.follow_owners()
        ends = [self._still_open(group, progress) for group in groups]
        progress.groups = [group for group, reason in ends if not reason]
        progress.stage, progress.round = "cluster", progress.round + 1
        if progress.is_within_taxa:
            if not progress.groups:
                self._end_taxa(progress)
            return
        kind = "closing" if self.settings.closing else "packs"
        self._tell_of_round(state, kind, len(self._cut(groups[0])))
        if self._is_one_pass:
            progress.block_ends.append(int(self._split(groups[0], progress)[0][-1]))
        if not progress.groups:
            state.stop_reason = ends[0][1]
            state.follow_owners()
            self._end_trial(progress)

    def _still_open(self, group: Array, progress: Progress) -> tuple[Array, str]:
        """A group's genomes for the next round, and why there is none, if so."""
        settings, owners = self.settings, progress.clustering.owners
        if settings.closing:
            rest = self._split(group, progress)[1]
            # In loose mode a genome that has joined may still pass its cluster on to others.
            rest = rest if settings.mode == "loose" else rest[owners[rest] == rest]
            return rest, "" if len(rest) else "every genome is settled"
        left = group[owners[group] == group]
        if len(group) <= settings.pack_size:
            return left, "the genomes left fitted into one pack"
        if len(left) <= (most := settings.max_representatives or 0):
            return left, f"no more than max_representatives ({most}) were left"
        if (len(group) - len(left)) / len(group) < settings.min_clustering_ratio:
            return left, f"the round removed less than {100 * settings.min_clustering_ratio:g}%"
        if progress.round >= settings.max_rounds:
            return left, f"max_rounds ({settings.max_rounds}) was reached"
        return left, ""

    def _end_taxa(self, progress: Progress) -> None:
        """The rounds within taxa count as one."""
        state = progress.clustering
        # How an ANI is measured depends on the threshold, so all are measured again.
        state.distances[~state.is_representative], state.aligned[:] = np.nan, False
        self._tell_of_round(state, "split", len(self.taxa or ()))
        progress.after_taxa, progress.is_within_taxa = state, False
        threshold = progress.search and progress.search.next_threshold
        self._begin_trial(progress, threshold or self.settings.threshold)

    def _end_trial(self, progress: Progress) -> None:
        if search := progress.search:
            state = progress.clustering
            self.tell(f"threshold {state.threshold:g} leaves {len(state.representatives):,}")
            search.take(state)
            if threshold := search.next_threshold:
                self._begin_trial(progress, threshold)
                return
            assert search.best is not None
            progress.clustering = search.best
        progress.stage, progress.search, progress.after_taxa = "measure", None, None

    def _tell_of_round(self, state: Clustering, kind: str, packs: int) -> None:
        row = state.end_round(kind, packs)
        if not self.settings.representatives:
            self.tell(f"round {row.round} leaves {row.genomes_after:,}")
