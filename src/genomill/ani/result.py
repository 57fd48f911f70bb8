"""The outcome of aligning two genomes. Importing this does not load numba."""

from typing import NamedTuple

MIN_FRAGMENTS = 10
# Below these, matches are a few universal genes, and many lie under the reach of an 11-mer seed.
MIN_ALIGNED, MIN_ANI = 0.1, 70.0
# A shared plasmid alone can give a high ANI. So the nearest genome is sought first among the pairs
# in which this much of either genome aligns.
COVERING = 0.5


class Ani(NamedTuple):
    """What is stored of a pair. `a` is the first genome given."""

    identity: float  # percent, over reciprocal best hits
    hits_a: int  # fragments with a hit in the other genome
    hits_b: int
    fragments_a: int
    fragments_b: int
    completeness_a: int = 100  # percent, as it seems from where its contigs end in the other's
    completeness_b: int = 100
    is_ceiling: bool = False  # the search stopped early: `identity` is the most that it can be

    def swapped(self) -> "Ani":
        fragments = self.fragments_b, self.fragments_a
        completeness = self.completeness_b, self.completeness_a
        return Ani(self.identity, self.hits_b, self.hits_a, *fragments, *completeness, self[-1])

    @property
    def aligned_a(self) -> float | None:
        return self.hits_a / self.fragments_a if self.fragments_a else None

    @property
    def aligned_b(self) -> float | None:
        return self.swapped().aligned_a

    @property
    def aligned_of_smaller(self) -> float:
        smaller = min(self.fragments_a, self.fragments_b)
        sides = ((self.hits_a, self.fragments_a), (self.hits_b, self.fragments_b))
        return max(hits for hits, fragments in sides if fragments == smaller) / max(smaller, 1)

    @property
    def is_too_short(self) -> bool:
        return min(self.fragments_a, self.fragments_b) < MIN_FRAGMENTS

    @property
    def note(self) -> str | None:
        """Why there is no ANI, if there is none."""
        if self.is_too_short:
            return f"too short: fewer than {MIN_FRAGMENTS} fragments of 1,020 bp"
        if self.aligned_of_smaller < MIN_ALIGNED:
            return f"too distant: under {MIN_ALIGNED:.0%} of the smaller genome aligns"
        return None if self.identity >= MIN_ANI else f"too distant: under {MIN_ANI:g}% identity"

    @property
    def ani(self) -> float | None:
        return None if self.note else self.identity


COLUMNS = ("a", "b", "ani", "aligned_a", "aligned_b", "note")


def as_row(a: str, b: str, pair: Ani) -> tuple[str | float | None, ...]:
    return a, b, pair.ani, pair.aligned_a, pair.aligned_b, pair.note
