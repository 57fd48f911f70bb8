"""Which contigs are X, Y and the mitochondrion, and where X pairs with Y."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from genomill.compute.arrays import Array
from genomill.config.variants import CohortOptions
from genomill.variants.storage.calls import N_ALT, PLOIDY
from genomill.variants.storage.header import VcfHeader
from genomill.variants.storage.views import PartView, column_of

# How a variant is inherited. A pseudo-autosomal one counts as on an autosome.
AUTOSOME, X, Y, MT = range(4)
_INHERITANCE = {"x": X, "y": Y, "m": MT, "mt": MT}
_OTHER_NAMES = {"nc_000023": "x", "nc_000024": "y", "nc_012920": "mt", "par1": "xy", "par2": "xy"}
PLINK_NUMBERS = {"23": "x", "24": "y", "25": "xy", "26": "mt"}
# From the Genome Reference Consortium: the last position of PAR1 and the first of PAR2, on X.
_PAR_BOUNDS = {"grch37": (2_699_520, 154_931_044), "grch38": (2_781_479, 155_701_383)}
_LENGTHS = {
    "grch37": {"1": 249_250_621, "x": 155_270_560},
    "grch38": {"1": 248_956_422, "x": 156_040_895},
}
_BUILD_NAMES = {
    "grch37": r"grch37|hg19|b37|hs37|g1k_v37",
    "grch38": r"grch38|hg38|b38|hs38|assembly38",
}
INBRED = 0.5  # an inbreeding coefficient from which a lack of heterozygous calls shows no male
_LEAST_TELLING_HETS, _ENOUGH_HETS_EACH = 20, 1000  # expected
_MOST_HAPLOID_HETS = 0.25  # of the calls that have the alternate allele
_LEAST_TELLING_VARIANTS, _LONGEST_23RD_AUTOSOME, _LEAST_SHARE_OF_MALES = 100, 120e6, 0.05


@dataclass(frozen=True)
class Chromosomes:
    non_autosomes: dict[str, str] = field(default_factory=dict)  # by contig: "x", "y", "mt", ...
    sex_linked: dict[str, int] = field(default_factory=dict)  # by contig: X, Y or MT
    build: str = "none"
    notes: list[str] = field(default_factory=list)

    def inheritance(self, view: PartView) -> Array:
        """AUTOSOME, X, Y or MT for each kept variant."""
        if not self.sex_linked:
            return np.zeros(view.n_variants, np.uint8)
        places = view.places_in("contig", list(self.sex_linked))
        kinds: Array = np.array([*self.sex_linked.values(), AUTOSOME], np.uint8)[places]
        if self.build in _PAR_BOUNDS and (on_x := kinds == X).any():
            kinds[on_x & _in_par(column_of([view], "position"), self.build)] = AUTOSOME
        return kinds


def chromosome_name(contig: str) -> str:
    """'x' for X, chrX, chrX_KI270880v1_alt and NC_000023.11."""
    name = contig.casefold()
    if name.startswith("chr"):
        return name[3:].lstrip("_").partition("_")[0]
    return _OTHER_NAMES.get(name.partition(".")[0], name)


def find_chromosomes(
    header: VcfHeader, contigs: Sequence[str], views: Sequence[PartView], options: CohortOptions
) -> Chromosomes:
    names = {name: chromosome_name(name) for name in (*header.declared("contig"), *contigs)}
    barred, notes = set(map(chromosome_name, options.non_autosomes)), []
    numbered = [name for name in contigs if PLINK_NUMBERS.get(names[name]) in barred]
    is_plink = options.plink_numbers
    if numbered and is_plink is None:
        is_plink = _has_plink_numbers(header, names, views)
    if numbered and is_plink:
        names |= {name: PLINK_NUMBERS[names[name]] for name in numbered}
        taken = ", ".join(f"{name} as {names[name].upper()}" for name in numbered)
        notes.append(f"PLINK's numbers are assumed: {taken}. If not, set `plink_numbers: false`.")
    if "ix" in names.values():  # Roman numerals, as in yeast
        barred.discard("x")
    others = {name: names[name] for name in contigs if names[name] in barred}
    kinds = {name: _INHERITANCE[short] for name, short in others.items() if short in _INHERITANCE}
    build: str = options.build
    if on_x := [name for name, kind in kinds.items() if kind == X]:
        if build == "auto":
            is_split = "xy" in others.values()
            build = "none" if is_split else _build(header, names, _positions(views, on_x))
            if build == "none" and not is_split:
                notes.append("No part of X is taken as pseudo-autosomal; for people, set `build`.")
        if build != "none":
            notes.append(f"The pseudo-autosomal regions are those of GRCh{build[4:]}.")
    return Chromosomes(others, kinds, build, notes)


def _has_plink_numbers(header: VcfHeader, names: dict[str, str], views: Sequence[PartView]) -> bool:
    """Whether 23 to 26 are people's X, Y, XY and MT, and not another organism's autosomes."""
    known = set(names.values())
    if known & {"x", "y", "z", "w"} or any(name.isdecimal() and int(name) > 26 for name in known):
        return False
    if any(line.startswith("##chrSet") for line in header.meta):
        return False
    lengths = _declared_lengths(header, names)
    if any(lengths.get("23") == sizes["x"] for sizes in _LENGTHS.values()):
        return True
    if not any(re.match(r"##source=(PLINK|BGEN)", line) for line in header.meta):
        return False
    shared = _positions(views, [name for name in names if names[name] == "25"])
    if (_in_par(shared, "grch37") | _in_par(shared, "grch38")).sum() < len(shared) / 2:
        return False
    on_23 = [name for name in names if names[name] == "23"]
    if _is_an_autosome(views, on_23):
        return False
    # Inbred samples all look male, and are no people. Only if 22 is absent was 23 left for an X.
    if _are_inbred(views, [name for name in names if names[name] == "22"]):
        return _ends_like_the_human_x(_positions(views, on_23))
    hets, carriers = _count_hets(views, [name for name in names if names[name] in ("24", "26")])
    return bool(hets.sum() <= _MOST_HAPLOID_HETS * carriers.sum())


def _is_an_autosome(views: Sequence[PartView], contigs: Sequence[str]) -> bool:
    """Whether it is far shorter than the human X, and hardly any sample looks male on it."""
    positions = _positions(views, contigs)
    if len(positions) < _LEAST_TELLING_VARIANTS or positions.max() > _LONGEST_23RD_AUTOSOME:
        return False
    hets, _ = _count_hets(views, contigs)
    return bool(np.mean(hets <= hets.mean() / 5) < _LEAST_SHARE_OF_MALES)


def _are_inbred(views: Sequence[PartView], contigs: Sequence[str]) -> bool:
    """By the first variants of these contigs."""
    hets = expected = 0.0
    kept = (view.with_variants(view.places_in("contig", contigs) >= 0) for view in views if contigs)
    for chunk in (chunk for view in kept for chunk in view.chunks()):
        alts, copies = N_ALT[chunk["GT"]], PLOIDY[chunk["GT"]]
        p = alts.sum(axis=1) / np.maximum(copies.sum(axis=1), 1)
        hets += np.count_nonzero((alts > 0) & (alts < copies))
        expected += 2 * p * (1 - p) @ np.count_nonzero(copies, axis=1)
        if expected > _ENOUGH_HETS_EACH * alts.shape[1]:
            break
    return expected >= _LEAST_TELLING_HETS and hets < (1 - INBRED) * expected


def _ends_like_the_human_x(positions: Array) -> bool:
    """As in ancient people, whose calls are written as homozygous."""
    return bool(150e6 < positions.max(initial=0) <= _LENGTHS["grch38"]["x"])


def _count_hets(views: Sequence[PartView], contigs: Sequence[str]) -> Array:
    """Each sample's heterozygous calls on these contigs, and its calls with an alternate allele."""
    counts = np.zeros((2, views[0].n_samples), np.int64)
    for view in views if contigs else ():
        for chunk in view.with_variants(view.places_in("contig", contigs) >= 0).chunks():
            for count, kind in zip(
                counts, ((N_ALT > 0) & (N_ALT < PLOIDY), N_ALT > 0), strict=True
            ):
                count += kind[chunk["GT"]].sum(axis=0)
    return counts


def _build(header: VcfHeader, names: dict[str, str], positions_on_x: Array) -> str:
    """By the contigs' lengths, else the reference's name, else where the variants on X end."""
    lengths = _declared_lengths(header, names)
    for build, sizes in _LENGTHS.items():
        if sizes.items() & lengths.items():
            return build
    told = " ".join(line for line in header.meta if line.startswith(("##reference", "##assembly")))
    for build, pattern in _BUILD_NAMES.items():
        if re.search(rf"(?<![a-z])({pattern})", told, re.IGNORECASE):
            return build
    last = positions_on_x.max(initial=0)
    return next((b for b, sizes in _LENGTHS.items() if 154e6 < last <= sizes["x"]), "none")


def _declared_lengths(header: VcfHeader, names: dict[str, str]) -> dict[str, int]:
    declared = reversed(header.declared("contig").items())  # so that chrX wins over its patches
    return {names[n]: int(a["length"]) for n, a in declared if a.get("length", "").isdecimal()}


def _in_par(positions: Array, build: str) -> Array:
    first_ends, second_begins = _PAR_BOUNDS[build]
    return (positions <= first_ends) | (positions >= second_begins)


def _positions(views: Sequence[PartView], contigs: Sequence[str]) -> Array:
    on = (view.with_variants(view.places_in("contig", contigs) >= 0) for view in views if contigs)
    return column_of([view for view in on if view.n_variants], "position").astype(np.int64)
