"""Whether a cohort has relatives or clones, which decides how its PCs and tests are made."""

import heapq
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import NormalDist
from typing import Self

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.errors import counted
from genomill.variants.statistics import kinship
from genomill.variants.statistics.kinship import TooManyPairsError, related_pairs
from genomill.variants.statistics.pruning import prune
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.reuse import load_arrays, save_arrays
from genomill.variants.storage.views import column_of

COLUMNS = ("n_relatives", "max_kinship")
SCREEN_VARIANTS = 6000
_SECOND_DEGREE, _SAME_PERSON = 2**-3.5, 2**-1.5
# Between strangers, KING's estimate has the upper tail of a normal law whose standard deviation is
# 0.52 / sqrt(expected hets).
_NOISE, _LEAST_DEVIATIONS, _CHANCE_PAIRS = 0.52, 5.375, 0.05
_LEAST_MAF, _LEAST_SCREEN_MAF, _LEAST_CALL_RATE = 0.01, 0.05, 0.9
_SCREEN_R2, _SCREEN_WINDOW = 0.2, 500_000
_LEAST_MARKERS, LEAST_MIXED_SAMPLES = 100, 20  # for a mixed model to be the default
_MOST_INBRED_HETS, _LEAST_OUTBRED_HETS = 0.3, 0.75  # of those expected
_MOST_FAMILY_PAIRS, _MOST_NODES = 20_000, 200  # for the search of a largest unrelated set
_KINDS = {
    "haploid": "The samples are haploid, so they are taken as related by descent.",
    "inbred": "The samples are inbred, so they are taken as related by descent.",
    "one family": "Too many pairs of samples are related to list them.",
    "unknown": "Too few common, unlinked variants to look for relatives.",
}
_LACKS_HETS = "The samples are partly inbred or deeply divided, so they are taken as related."


@dataclass(frozen=True)
class Relatives:
    kind: str  # "outbred", whose pairs are listed, or one of _KINDS
    markers: Array  # the numbers of the variants that a mixed model measures relatedness by
    samples: Array  # names
    pairs: Array  # two rows of places among those
    kinship: Array
    least_kinship: float = _SECOND_DEGREE
    lacks_hets: bool = False  # so many that KING, which counts on them, misses relatives

    def save(self, path: Path) -> None:
        save_arrays(path, **{name: np.asarray(value) for name, value in vars(self).items()})

    @classmethod
    def load(cls, path: Path) -> Self:
        values = {name: a if a.ndim else a.item() for name, a in load_arrays(path).items()}
        return cls(**values)  # type: ignore[arg-type]

    @property
    def is_clonal(self) -> bool:
        return self.kind in ("haploid", "inbred", "one family")

    @property
    def lists_all(self) -> bool:
        """Whether samples that are in no pair can be called unrelated."""
        return self.kind == "outbred" and not self.lacks_hets

    @property
    def may_lack_some(self) -> bool:
        """Whether the variants were too few to show all relatedness."""
        is_blurred = self.kind == "unknown" or self.least_kinship > _SECOND_DEGREE
        return is_blurred or len(self.markers) < _LEAST_MARKERS

    @property
    def notes(self) -> list[str]:
        if self.kind != "outbred":
            return [_KINDS[self.kind]]
        found = f"{counted(len(self.kinship), 'pair')} of relatives, with a kinship of"
        listed = [f"{found} {self.least_kinship:.3g} or more."] * bool(len(self.kinship))
        return listed + [_LACKS_HETS] * self.lacks_hets

    @property
    def columns(self) -> pa.Table:
        counts, closest = (
            np.bincount(self.pairs.ravel(), minlength=len(self.samples)),
            np.zeros(len(self.samples)),
        )
        np.maximum.at(closest, self.pairs.ravel(), np.tile(self.kinship, 2))
        unknown = np.full(len(counts), not self.lists_all)
        return pa.table([pa.array(values, mask=unknown) for values in (counts, closest)], COLUMNS)

    def among(self, names: list[str]) -> Self:
        """`names` are some of the samples, in their order."""
        kept = np.isin(self.samples, names)
        both, places = kept[self.pairs].all(axis=0), np.cumsum(kept) - 1
        pairs, kinship = places[self.pairs[:, both]], self.kinship[both]
        return replace(self, samples=self.samples[kept], pairs=pairs, kinship=kinship)

    def correlated(self, vector: Array) -> Array:
        """It, times the correlation of the samples' genotypes that the listed pairs account for."""
        product = vector.copy()
        for own, other in (self.pairs, self.pairs[::-1]):
            product += np.bincount(own, 2 * self.kinship * vector[other], len(vector))
        return product

    def call_for_a_mixed_model(self) -> bool:
        enough = len(self.markers) >= _LEAST_MARKERS and len(self.samples) >= LEAST_MIXED_SAMPLES
        return enough and (self.is_clonal or self.lacks_hets or len(self.kinship) > 0)

    def unrelated(self) -> Array:
        """The places of samples of which no two are related, and to which no other can be added.

        The sample with the fewest relatives left is taken next, and among those the first by name.
        """
        ends, others = np.r_[self.pairs[0], self.pairs[1]], np.r_[self.pairs[1], self.pairs[0]]
        degrees = np.bincount(ends, minlength=len(self.samples))
        relatives = np.split(others[np.argsort(ends)], np.cumsum(degrees)[:-1])
        is_open, is_taken = degrees > 0, degrees == 0
        queue = sorted((degrees[one], self.samples[one], one) for one in np.flatnonzero(is_open))
        while queue:
            degree, _, sample = heapq.heappop(queue)
            if not is_open[sample] or degree != degrees[sample]:
                continue
            dropped = relatives[sample][is_open[relatives[sample]]]
            is_taken[sample], is_open[sample], is_open[dropped] = True, False, False
            touched = np.concatenate([dropped[:0], *(relatives[one] for one in dropped)])
            np.subtract.at(degrees, touched, 1)
            for one in np.unique(touched[is_open[touched]]):
                heapq.heappush(queue, (degrees[one], self.samples[one], one))
        return np.flatnonzero(is_taken)

    def most_unrelated(self) -> Array:
        """The places of a largest such set, which an integer program finds for each family."""
        from scipy import optimize, sparse  # which would slow every run's start

        n, is_taken = len(self.samples), np.zeros(len(self.samples), bool)
        is_taken[self.unrelated()] = True
        graph = sparse.coo_array((np.ones(len(self.kinship)), tuple(self.pairs)), (n, n))
        families = sparse.csgraph.connected_components(graph, directed=False)[1][self.pairs[0]]
        ends = np.cumsum(np.bincount(families))
        for pairs in np.split(self.pairs.T[np.argsort(families, kind="stable")], np.unique(ends)):
            members = np.unique(pairs)
            members = members[np.argsort(self.samples[members])]  # the files' order must not matter
            size = len(members)
            # Without a loop of relatives, or if all are related, the quick set is a largest one.
            if not size <= len(pairs) < min(size * (size - 1) // 2, _MOST_FAMILY_PAIRS):
                continue
            places = np.zeros(n, int)
            places[members] = np.arange(size)
            columns = np.unique(np.sort(places[pairs], axis=1), axis=0).ravel()
            both = sparse.csr_array((np.ones(pairs.size), columns, np.arange(0, pairs.size + 1, 2)))
            best = optimize.milp(
                -np.ones(size),
                integrality=np.ones(size, int),
                bounds=optimize.Bounds(0, 1),
                constraints=optimize.LinearConstraint(both, ub=1),
                options={"node_limit": _MOST_NODES},
            ).x
            if best is not None and np.sum(best > 0.5) > is_taken[members].sum():
                is_taken[members] = best > 0.5
        return np.flatnonzero(is_taken)


@dataclass(frozen=True)
class PairScreen:
    """What the variants alone tell of a cohort, and those of them by which pairs are compared."""

    source: Dataset  # which has the markers
    found: Relatives  # without pairs
    variants: Dataset | None = None  # None if there are no pairs to list
    expected_hets: float = 0  # of a sample, at those

    def relatives(self, share: int = 0, shares: int = 1) -> Relatives:
        """Among one job's share of the pairs."""
        if self.variants is None:
            return self.found
        try:
            pairs = related_pairs(self.variants, self.found.least_kinship, share, shares)
        except TooManyPairsError:
            return replace(self.found, kind="one family")
        both_called = pairs["n_variants"] / self.variants.n_variants
        bounds = _least_kinship(both_called * self.expected_hets, self.source.n_samples)
        pairs = pairs[pairs["kinship"] >= bounds]
        places = np.array([pairs["first"], pairs["second"]], int)
        return replace(self.found, pairs=places, kinship=pairs["kinship"])


def gathered(shares: Iterable[Relatives]) -> Relatives:
    found, count = [], 0
    for share in shares:
        found.append(share)
        if share.kind != "outbred":
            return share
        if (count := count + len(share.kinship)) > kinship.MAX_PAIRS:
            return replace(share, kind="one family", pairs=share.pairs[:, :0], kinship=np.zeros(0))
    pairs = np.hstack([share.pairs for share in found])
    order, values = np.lexsort(pairs[::-1]), np.concatenate([share.kinship for share in found])
    return replace(found[0], pairs=pairs[:, order], kinship=values[order])


def choose_screen(dataset: Dataset, unfiltered: Callable[[], Dataset] | None) -> PairScreen:
    """Both have variant QC. Samples stay related though a filter keeps only rare variants, or one
    region, so the variants from before it may have to serve."""
    own = _screen(dataset)
    if unfiltered and own.found.may_lack_some:
        wider = _screen(unfiltered())
        return wider if len(wider.found.markers) > 2 * len(own.found.markers) else own
    return own


def _screen(dataset: Dataset) -> PairScreen:
    usable, names = dataset.usable().autosomal(), ["MAF", "call_rate", "n_het", "n_called", "AN"]
    columns = thread_map(partial(column_of, usable.views), names, dataset.workspace.threads)
    maf, call_rate, hets, called, alleles = columns
    # Where calls are sparse throughout, the better half of the variants has to do.
    common = maf >= _LEAST_MAF
    common &= call_rate >= min(
        _LEAST_CALL_RATE, np.median(call_rate[common]) if common.any() else 1
    )
    markers = _thinned(usable.rows[common], most_markers(dataset.n_samples))
    found = Relatives(
        "unknown", markers, np.array(dataset.sample_names, str), np.zeros((2, 0), int), np.zeros(0)
    )
    expected = 2 * maf * (1 - maf)
    if alleles[common].sum() < 1.5 * called[common].sum():
        return PairScreen(dataset, replace(found, kind="haploid"))
    observed, if_outbred = hets[common].sum(), (expected * called)[common].sum()
    if observed < _MOST_INBRED_HETS * if_outbred:
        return PairScreen(dataset, replace(found, kind="inbred"))
    rows = _thinned(usable.rows[common & (maf >= _LEAST_SCREEN_MAF)], SCREEN_VARIANTS)
    screen = prune(usable.keep_variants(rows), _SCREEN_R2, _SCREEN_WINDOW)
    expected_hets = expected[np.searchsorted(usable.rows, screen.rows)].sum()
    least = float(_least_kinship(expected_hets, dataset.n_samples))
    if least > _SAME_PERSON:
        return PairScreen(dataset, found)
    lacks_hets = bool(observed < _LEAST_OUTBRED_HETS * if_outbred)
    found = replace(found, kind="outbred", least_kinship=least, lacks_hets=lacks_hets)
    return PairScreen(dataset, found, screen, expected_hets)


def _least_kinship(expected_hets: Array, n_samples: int) -> Array:
    """That strangers do not reach by chance."""
    deviations = -NormalDist().inv_cdf(2 * _CHANCE_PAIRS / max(n_samples, 1) ** 2)
    noise = _NOISE / np.sqrt(np.maximum(expected_hets, 1))
    return np.asarray(np.maximum(_SECOND_DEGREE, max(deviations, _LEAST_DEVIATIONS) * noise))


def most_markers(n_samples: int) -> int:
    """With too few for the samples, chance likeness would drown that of relatives."""
    return min(max(10 * n_samples, 20_000), 200_000)


def _thinned(rows: Array, most: int) -> Array:
    return rows[np.arange(most) * len(rows) // most] if len(rows) > most else rows
