"""Each sample's sex, and what it means for the calls on X, Y and the mitochondrion."""

import numpy as np
import pyarrow as pa

from genomill.compute.arrays import Array
from genomill.compute.jit import kernel
from genomill.io.tables import column_key
from genomill.variants.storage.calls import (
    ALLELES,
    HAPLOID_ALT,
    HAPLOID_REF,
    HOM_REF,
    HOM_VAR,
    MISSING_HAPLOID,
)
from genomill.variants.storage.chromosomes import AUTOSOME, INBRED, X, Y

UNKNOWN, MALE, FEMALE = range(3)
_NAMES = (None, "male", "female")
_SPELLINGS = {"1": MALE, "m": MALE, "male": MALE, "2": FEMALE, "f": FEMALE, "female": FEMALE}
# Bounds on the inbreeding coefficient of X, as in Hail and PLINK.
_MOST_FEMALE_F, _LEAST_MALE_F = 0.2, 0.8
_LEAST_EXPECTED_HETS = 10  # with fewer, a woman could have none by chance


def impute_sex(observed_hets: Array, expected_hets: Array) -> Array:
    """Each has a row for X, outside its pseudo-autosomal regions, and one for the autosomes."""
    enough = expected_hets >= _LEAST_EXPECTED_HETS
    on_x, on_autosomes = 1 - observed_hets / np.where(enough, expected_hets, np.nan)
    is_male = (on_x > _LEAST_MALE_F) & ~(on_autosomes > INBRED)  # an inbred female looks the same
    return np.select([is_male, on_x < _MOST_FEMALE_F], [MALE, FEMALE])


def sex_names(sexes: Array) -> pa.Array:
    return pa.array(_NAMES, pa.string()).take(sexes)


def sexes_of(samples: pa.Table) -> Array:
    """The imputed sex, or where there is none, that of the annotation `sex`."""
    imputed = _column(samples, "imputed_sex")
    return np.where(imputed == UNKNOWN, _column(samples, "sex"), imputed)


def mismatches(samples: pa.Table) -> pa.Array | None:
    """Whether the two differ, for each sample that has both; None if no sample has."""
    imputed, given = _column(samples, "imputed_sex"), _column(samples, "sex")
    both = (imputed != UNKNOWN) & (given != UNKNOWN)
    return pa.array(imputed != given, mask=~both) if both.any() else None


def _column(samples: pa.Table, key: str) -> Array:
    name = next((name for name in samples.column_names if column_key(name) == key), None)
    values = samples[name].to_pylist() if name else [None] * len(samples)
    texts = [str(value).casefold().removesuffix(".0") for value in values]
    if "0" in texts and "2" not in texts:  # 0 and 1 may stand either way round
        return np.zeros(len(samples), np.uint8)
    return np.array([_SPELLINGS.get(text, UNKNOWN) for text in texts], np.uint8)


@kernel
def as_inherited(calls: Array, inheritance: Array, sexes: Array) -> tuple[Array, Array]:
    """The calls, with 0/0 and 1/1 haploid wherever a sample has one copy, and none on a woman's Y.

    Also each variant's count of the heterozygous calls that remain in such places.
    """
    result, odd_hets = calls.copy(), np.zeros(len(calls), np.int64)
    for row in range(len(calls)):
        for sample in range(0 if inheritance[row] == AUTOSOME else calls.shape[1]):
            code = calls[row, sample] & ALLELES
            if inheritance[row] == Y and sexes[sample] == FEMALE:
                result[row, sample] = MISSING_HAPLOID
            elif HOM_REF <= code <= HOM_VAR and (inheritance[row] != X or sexes[sample] == MALE):
                if HOM_REF < code < HOM_VAR:
                    odd_hets[row] += 1
                else:
                    result[row, sample] = HAPLOID_REF if code == HOM_REF else HAPLOID_ALT
    return result, odd_hets
