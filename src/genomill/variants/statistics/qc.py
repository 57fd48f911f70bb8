"""Sample and variant QC with Hail 0.2's fields, both from one pass over GT, DP and GQ."""

from dataclasses import dataclass
from functools import cache, partial, reduce

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array, i64, u8, u32, u64
from genomill.compute.borrowing import borrowed
from genomill.compute.intrinsics import popcount
from genomill.compute.jit import kernel
from genomill.variants.statistics import sex
from genomill.variants.statistics.dosages import amounts_of
from genomill.variants.statistics.hwe import hardy_weinberg, hardy_weinberg_on_x
from genomill.variants.storage.calls import ALLELES, FILTERED, HAPLOID_REF, HOM_REF, HOM_VAR, PLOIDY
from genomill.variants.storage.chromosomes import X, Y
from genomill.variants.storage.dataset import Dataset, nullable
from genomill.variants.storage.site_table import ALLELE_TYPES
from genomill.variants.storage.views import Layer, PartView

_MEASURES = ("DP", "GQ")
# Tallies of calls, for a sample or a variant.
_CALLED, _FILTERED, _HOM_REF, _HOM_VAR = range(4)
_SINGLETONS, _BY_TYPE = 4, 5  # a sample's; then its alternate alleles of each type
_ALT, _ALL, _DIPLOID, _DIPLOID_REF, _DIPLOID_VAR = range(4, 9)  # a variant's
# Tallies of a measure plus 1. They are whole numbers, so the order of adding them cannot matter.
_COUNT, _SUM, _SQUARES_LOW, _SQUARES_HIGH, _LEAST, _MOST = range(6)
_NOTHING = 2**32 - 1
# A sample's heterozygous calls and their expected number, on autosomes and on X; then Y's variants
# and its calls there. The expectation is in whole units of 1 / _HET_UNITS.
_HETS, _EXPECTED, _X_HETS, _X_EXPECTED, _ON_Y, _CALLED_ON_Y = range(6)
_HET_UNITS = 2**30


@dataclass(frozen=True)
class Tallies:
    calls: Array  # kind of tally by sample or variant
    measures: Array  # measure by kind of tally by sample or variant
    hets: Array  # kind of tally by sample

    @classmethod
    def zero(cls, length: int) -> "Tallies":
        measures = np.zeros((len(_MEASURES), _MOST + 1, length), np.int64)
        measures[:, _LEAST] = _NOTHING
        calls = np.zeros((_BY_TYPE + len(ALLELE_TYPES), length), np.int64)
        return cls(calls, measures, np.zeros((_CALLED_ON_Y + 1, length), np.int64))

    def plus(self, other: "Tallies") -> "Tallies":
        measures = self.measures + other.measures
        measures[:, _LEAST] = np.minimum(self.measures[:, _LEAST], other.measures[:, _LEAST])
        measures[:, _MOST] = np.maximum(self.measures[:, _MOST], other.measures[:, _MOST])
        return Tallies(self.calls + other.calls, measures, self.hets + other.hets)


def measure(dataset: Dataset, layer: Layer, by_sex: bool) -> Tallies:
    """Write the variants' QC to a layer of `variant_schema`, and give the samples' tallies.

    With `by_sex`, calls on X, Y and MT count as they are inherited, and else as they are written.
    """
    sexes = sex.sexes_of(dataset.samples) if by_sex and dataset.chromosomes.sex_linked else None
    of_views = dataset.each_view(partial(_measure_view, dataset, layer, sexes))
    return reduce(Tallies.plus, of_views, Tallies.zero(dataset.n_samples))


@cache
def variant_schema(has_dosages: bool) -> pa.Schema:
    nothing = np.zeros(0, np.int64)
    schema = _variant_table(Tallies.zero(0), nothing, nothing, nothing).schema
    return schema.append(pa.field("imputation_r2", pa.float64())) if has_dosages else schema


def _measure_view(dataset: Dataset, layer: Layer, sexes: Array | None, view: PartView) -> Tallies:
    types = view.places_in("allele_type", ALLELE_TYPES).astype(np.int64)
    samples, variants = Tallies.zero(view.n_samples), Tallies.zero(view.n_variants)
    measures = [name for name in _MEASURES if name in dataset.keys]
    inheritance = dataset.chromosomes.inheritance(view)
    odd_hets, qualities = np.zeros(view.n_variants, np.int64), [np.zeros(0)]
    known_sexes = np.zeros(view.n_samples, np.uint8) if sexes is None else sexes
    start = 0
    for chunk in view.chunks(measures + ["DS"] * ("DS" in dataset.keys)):
        calls, rows = chunk["GT"], slice(start, start + len(chunk["GT"]))
        if sexes is None:
            _tally_hets(calls, inheritance[rows], samples.hets)
        elif inheritance[rows].any():
            calls, odd_hets[rows] = sex.as_inherited(calls, inheritance[rows], sexes)
        _tally_calls(calls, types, start, samples.calls, variants.calls)
        for name in measures:
            place = _MEASURES.index(name)
            _tally_measure(chunk[name], start, samples.measures[place], variants.measures[place])
        if "DS" in chunk:
            r2 = amounts_of(chunk, inheritance[rows], known_sexes).imputation_r2
            qualities.append(np.where(chunk["DS"].any(axis=1), r2, np.nan))
        start = rows.stop
    totals = view.n_samples - (inheritance == Y) * np.count_nonzero(known_sexes == sex.FEMALE)
    table = _variant_table(variants, totals, inheritance, odd_hets)
    if "DS" in dataset.keys:
        table = table.append_column("imputation_r2", nullable(np.concatenate(qualities)))
    layer.write(view, table)
    return samples


def sample_table(tallies: Tallies, n_variants: int) -> pa.Table:
    hets = tallies.hets
    sexes = sex.impute_sex(hets[[_X_HETS, _HETS]], hets[[_X_EXPECTED, _EXPECTED]] / _HET_UNITS)
    lacks_y = (sexes == sex.FEMALE) | (hets[_CALLED_ON_Y] == 0)
    common = _common_columns(tallies, n_variants)
    common["call_rate"] = _ratio(
        common["n_called"] - lacks_y * hets[_CALLED_ON_Y], n_variants - lacks_y * hets[_ON_Y]
    )
    of_type = dict(zip(ALLELE_TYPES, tallies.calls[_BY_TYPE:], strict=True))
    columns = common | {
        "n_singleton": tallies.calls[_SINGLETONS],
        "n_snp": of_type["transition"] + of_type["transversion"],
        **{f"n_{name}": of_type[name] for name in ("insertion", "deletion")},
        **{f"n_{name}": of_type[name] for name in ("transition", "transversion")},
        "n_star": np.zeros_like(common["n_het"]),  # splitting drops spanning alleles
        "r_ti_tv": _ratio(of_type["transition"], of_type["transversion"]),
        "r_het_hom_var": _ratio(common["n_het"], common["n_hom_var"]),
        "r_insertion_deletion": _ratio(of_type["insertion"], of_type["deletion"]),
    }
    inbreeding = nullable(1 - _ratio(hets[_HETS], hets[_EXPECTED] / _HET_UNITS))
    table = _table(columns, tallies).append_column("imputed_sex", sex.sex_names(sexes))
    return table.append_column("inbreeding", inbreeding)


def _variant_table(
    tallies: Tallies, totals: Array, inheritance: Array, odd_hets: Array
) -> pa.Table:
    calls, common = tallies.calls, _common_columns(tallies, totals)
    alt, ref = calls[_ALT], calls[_ALL] - calls[_ALT]
    diploid_het = calls[_DIPLOID] - calls[_DIPLOID_REF] - calls[_DIPLOID_VAR] - odd_hets
    diploid = np.array([calls[_DIPLOID_REF], diploid_het, calls[_DIPLOID_VAR]])
    haploid = calls[[_HOM_REF, _HOM_VAR]] - diploid[::2]
    hwe = hardy_weinberg(*diploid)
    if (on_x := (inheritance == X) & haploid.any(axis=0)).any():
        hwe[1, on_x] = hardy_weinberg_on_x(diploid.compress(on_x, 1), haploid.compress(on_x, 1))
    columns = {
        "AC": alt,
        "AF": _ratio(alt, calls[_ALL]),
        "AN": calls[_ALL],
        "homozygote_count": calls[_DIPLOID_VAR],
        "AC_ref": ref,
        "AF_ref": _ratio(ref, calls[_ALL]),
        "homozygote_count_ref": calls[_DIPLOID_REF],
        "MAC": np.minimum(alt, ref),
        "MAF": _ratio(np.minimum(alt, ref), calls[_ALL]),
        **common,
        "r_heterozygosity": _ratio(common["n_het"], common["n_called"]),
        "r_het_hom_var": _ratio(common["n_het"], common["n_hom_var"]),
        **dict(zip(("het_freq_hwe", "p_value_hwe", "p_value_excess_het"), hwe, strict=True)),
    }
    return _table(columns, tallies)


def _common_columns(tallies: Tallies, total: Array | int) -> dict[str, Array]:
    called, filtered, hom_ref, hom_var = tallies.calls[:4]
    return {
        "call_rate": _ratio(called, np.zeros_like(called) + total),
        "n_called": called,
        "n_not_called": total - called - filtered,
        "n_filtered": filtered,
        "n_hom_ref": hom_ref,
        "n_het": called - hom_ref - hom_var,
        "n_hom_var": hom_var,
        "n_non_ref": called - hom_ref,
    }


def _table(columns: dict[str, Array], tallies: Tallies) -> pa.Table:
    arrays = {name: nullable(values) for name, values in columns.items()}
    for name, (count, total, low, high, least, most) in zip(
        map(str.lower, _MEASURES), tallies.measures, strict=True
    ):
        # Extended precision, since the variance is a small difference of large sums.
        divisor, unknown = np.maximum(count, 1).astype(np.longdouble), count == 0
        mean = total / divisor
        variance = np.maximum((np.longdouble(2**32) * high + low) / divisor - mean * mean, 0)
        arrays |= {
            f"{name}_mean": pa.array((mean - 1).astype(float), mask=unknown),
            f"{name}_stdev": pa.array(np.sqrt(variance).astype(float), mask=unknown),
            f"{name}_min": pa.array(least, mask=unknown),
            f"{name}_max": pa.array(most - 1, mask=unknown),
        }
    return pa.table(arrays)


def _ratio(numerator: Array, denominator: Array) -> Array:
    quotient: Array = numerator / np.where(denominator == 0, np.nan, denominator)
    return quotient


@kernel
def _tally_calls(calls: Array, types: Array, start: int, samples: Array, variants: Array) -> None:
    """The loops are short and use arithmetic in place of tables, so that they vectorise."""
    calls, samples, n = borrowed(calls), borrowed(samples), calls.shape[1]
    codes, copies = np.empty(n, np.uint8), np.empty(n, np.uint8)
    counts = np.zeros((_HOM_VAR + 1, n), np.int32)
    for row in range(len(calls)):
        source, variant = calls[row], start + row
        alt = diploid = u32(0)
        for place in range(n):
            code = u8(source[place] & ALLELES)
            codes[place], copies[place] = code, popcount(u64(code)) - (code > 0)
            alt, diploid = u32(alt + copies[place]), u32(diploid + (u8(code >> 2) == 1))
        called = filtered = hom_ref = hom_var = u32(0)
        for place in range(n):
            code = codes[place]
            is_called, is_filtered = code > FILTERED, code == FILTERED
            is_ref = is_called & (copies[place] == 0)
            is_var = is_called & (u8(code & u8(code + 1)) == 0)
            counts[_CALLED, place] += is_called
            counts[_FILTERED, place] += is_filtered
            counts[_HOM_REF, place] += is_ref
            counts[_HOM_VAR, place] += is_var
            called, filtered = u32(called + is_called), u32(filtered + is_filtered)
            hom_ref, hom_var = u32(hom_ref + is_ref), u32(hom_var + is_var)
        of_type, singletons = samples[_BY_TYPE + types[variant]], samples[_SINGLETONS]
        for place in range(n if alt else 0):
            of_type[place] += copies[place]
        for place in range(n if alt == 1 else 0):
            singletons[place] += copies[place]
        alleles, diploid_ref, diploid_var = 2 * i64(called), i64(hom_ref), i64(hom_var)
        if diploid != called:
            alleles = diploid_ref = diploid_var = 0
            for code in codes:
                alleles += PLOIDY[code]
                diploid_ref += code == HOM_REF
                diploid_var += code == HOM_VAR
        variants[_CALLED, variant], variants[_FILTERED, variant] = called, filtered
        variants[_HOM_REF, variant], variants[_HOM_VAR, variant] = hom_ref, hom_var
        variants[_ALT, variant], variants[_ALL, variant] = alt, alleles
        variants[_DIPLOID, variant] = diploid
        variants[_DIPLOID_REF, variant], variants[_DIPLOID_VAR, variant] = diploid_ref, diploid_var
    for kind in range(len(counts)):
        for place in range(n):
            samples[kind, place] += counts[kind, place]


@kernel
def _tally_hets(calls: Array, inheritance: Array, samples: Array) -> None:
    """Of diploid calls. On X a haploid one counts as homozygous, however a male is written."""
    calls, samples, n = borrowed(calls), borrowed(samples), calls.shape[1]
    known, hets = np.empty(n, np.uint8), np.empty(n, np.uint8)
    for row in range(len(calls)):
        source, on_x = calls[row], inheritance[row] == X
        for place in range(n if inheritance[row] == Y else 0):
            samples[_ON_Y, place] += 1
            samples[_CALLED_ON_Y, place] += source[place] & ALLELES > FILTERED
        if inheritance[row] > X:
            continue
        lowest, called, alt = u8(HAPLOID_REF if on_x else HOM_REF), u32(0), u32(0)
        for place in range(n):
            code = u8(source[place] & ALLELES)
            is_known, is_het = (code >= lowest) & (code <= HOM_VAR), u8(code - HOM_REF - 1) < 2
            is_var = is_known & (u8(code & u8(code + 1)) == 0)
            known[place], hets[place] = is_known, is_het
            called, alt = u32(called + is_known), u32(alt + is_het + 2 * is_var)
        p = alt / (2 * max(called, 1))
        units = i64(2 * p * (1 - p) * _HET_UNITS + 0.5)
        observed, expected = samples[_HETS + 2 * on_x], samples[_EXPECTED + 2 * on_x]
        for place in range(n if units else 0):
            observed[place] += hets[place]
            expected[place] += units if known[place] else 0


@kernel
def _tally_measure(values: Array, start: int, samples: Array, variants: Array) -> None:
    """A missing value is 0, which adds nothing, and wraps round to _NOTHING for the minimum."""
    values = borrowed(values)
    counts, sums, lows, highs = samples[0], samples[1], samples[2], samples[3]
    leasts, mosts = samples[_LEAST], samples[_MOST]
    for row in range(len(values)):
        source, variant = values[row], start + row
        count = total = low = high = most = 0
        least = _NOTHING
        for place in range(len(source)):
            value = i64(source[place])
            counts[place] += value > 0
            sums[place] += value
            count, total = count + (value > 0), total + value
        for place in range(len(source)):
            square = i64(source[place]) * i64(source[place])
            lows[place] += square & _NOTHING
            highs[place] += square >> 32
            low, high = low + (square & _NOTHING), high + (square >> 32)
        for place in range(len(source)):
            value, actual = i64(source[place]), i64(u32(source[place] - 1))
            leasts[place], mosts[place] = min(leasts[place], actual), max(mosts[place], value)
            least, most = min(least, actual), max(most, value)
        variants[_COUNT, variant], variants[_SUM, variant] = count, total
        variants[_SQUARES_LOW, variant], variants[_SQUARES_HIGH, variant] = low, high
        variants[_LEAST, variant], variants[_MOST, variant] = least, most
