"""Which genome belongs to which cluster. A genome is known by its rank, from 0 for the best."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple, Self

import numpy as np

from genomill.compute.arrays import Array
from genomill.steps.arrays import Flags, Floats, Integers


class Round(NamedTuple):
    """A row of rounds.tsv."""

    round: int
    kind: str  # "split", "packs" or "closing"
    packs: int
    genomes_before: int
    genomes_after: int
    clustering_ratio: float


@dataclass(frozen=True)
class Pack:
    """Some genomes in rank order, and the best cluster that each has found so far."""

    ranks: Integers
    owners: Integers  # the cluster's representative; a genome's own rank if it has joined none
    distances: Floats  # to the owner; NaN where it joined through another member
    aligned: Flags  # whether the distance came from an alignment

    def select(self, which: Array) -> Self:
        return type(self)(*(values[which] for values in vars(self).values()))

    def take(self, part: Self) -> Array:
        """Take over what `part` says of some of its genomes, and return their places."""
        places = np.searchsorted(self.ranks, part.ranks)
        for own, given in zip(vars(self).values(), vars(part).values(), strict=True):
            own[places] = given
        return np.asarray(places)


@dataclass
class Clustering:
    """The arrays have an entry for each genome, and mean what they do in a Pack."""

    threshold: float
    owners: Integers
    distances: Floats
    aligned: Flags
    joined_in: Integers  # the round in which it ceased to be a representative; 0 if it is one
    rounds: list[Round] = field(default_factory=list)
    stop_reason: str = ""
    near_references: Integers | None = None  # if they were sifted: no new genome is near any other

    @classmethod
    def apart(cls, size: int, threshold: float) -> Self:
        """Every genome by itself."""
        none = np.zeros(size, bool), np.zeros(size, np.int64)
        return cls(threshold, np.arange(size), np.zeros(size), *none)

    @property
    def is_representative(self) -> Array:
        return np.asarray(self.owners == np.arange(len(self.owners)))

    @property
    def representatives(self) -> Array:
        return np.flatnonzero(self.is_representative)

    @property
    def left_after(self) -> list[Array]:
        """The representatives after each round."""
        stays = self.joined_in == 0
        return [np.flatnonzero(stays | (self.joined_in > row.round)) for row in self.rounds]

    def pack(self, ranks: Array) -> Pack:
        return Pack(ranks, self.owners[ranks], self.distances[ranks], self.aligned[ranks])

    def update(self, packs: Iterable[Pack], only_nearer: bool = False) -> None:
        for pack in packs:
            if only_nearer:
                pack = pack.select(is_nearer(pack.distances, pack.owners, self.pack(pack.ranks)))
            self.owners[pack.ranks], self.distances[pack.ranks] = pack.owners, pack.distances
            self.aligned[pack.ranks] = pack.aligned

    def follow_owners(self) -> None:
        """Where a representative has joined another cluster, its members go with it."""
        while (moved := self.owners[self.owners] != self.owners).any():
            self.owners, self.distances[moved] = self.owners[self.owners], np.nan

    def end_round(self, kind: str, packs: int) -> Round:
        before = self.rounds[-1].genomes_after if self.rounds else len(self.owners)
        number, after = len(self.rounds) + 1, len(self.representatives)
        self.joined_in[~self.is_representative & (self.joined_in == 0)] = number
        self.rounds.append(Round(number, kind, packs, before, after, (before - after) / before))
        return self.rounds[-1]


def is_nearer(distances: Array, owners: Array | int, than: Pack) -> Array:
    """Whether these owners beat those that the genomes have. A tie goes to the better rank."""
    has_none = (than.owners == than.ranks) | np.isnan(than.distances)
    is_tied = (distances == than.distances) & (owners < than.owners)
    return np.asarray(has_none | (distances < than.distances) | is_tied)
