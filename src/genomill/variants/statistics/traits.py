"""From a trait's settings and the samples' columns to the numbers of a regression."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from genomill.compute.arrays import Array
from genomill.config.variants import TraitSettings
from genomill.errors import GenomillError, SettingsError, counted, some_of
from genomill.io.tables import column_key
from genomill.io.tsv import cell
from genomill.variants.statistics.dosages import amounts_of
from genomill.variants.statistics.sex import FEMALE, MALE, UNKNOWN, sexes_of
from genomill.variants.storage.chromosomes import X, Y
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.views import PartView
from genomill.variants.storage.workspace import one_blas_thread

MAX_COVARIATES = 200
COLLINEAR = 1e-10  # the share of a column's variance that the others may leave unexplained
_SPELLINGS: list[tuple[Any, Any]] = [  # control and case
    (0, 1),
    (1, 2),
    ("false", "true"),
    ("no", "yes"),
    ("f", "t"),
    ("n", "y"),
    ("control", "case"),
    ("ctrl", "case"),
    ("unaffected", "affected"),
]
_PLINK_MISSING = -9
_USUAL_MARKS = (-9999, -999, -99, _PLINK_MISSING)
_MARKS = (*_USUAL_MARKS, -8888, -7777, -888, -777, -88, -77, -8, -7)  # 'refused', 'not asked'
_MOST_UNBALANCED_SHARE = 0.2  # of the smaller group

Value = float | str | None


@dataclass(frozen=True)
class Trait:
    """A number, or 1 for a case and 0 for a control, by sample. Those without are left out."""

    values: dict[str, float]
    test: Literal["linear", "logistic", "firth"]
    coding: str  # which value is the case


@dataclass(frozen=True)
class TraitModel:
    samples: Array  # places in the dataset
    y: Array
    basis: Array  # orthonormal columns that span the intercept and the covariates
    test: Literal["linear", "logistic", "firth"]
    is_binary: bool
    corrects: bool  # Wald tests that few cases make unsafe are replaced by Firth's
    who: str  # the samples and the covariates, in words

    @property
    def description(self) -> str:
        method = {"firth": "Firth logistic"}.get(self.test, self.test)
        return f"{method} regression on {self.who}"

    @property
    def freedom(self) -> int:
        """The degrees that the covariates and a genotype leave."""
        return len(self.y) - int(self.basis.shape[1]) - 1

    @property
    def is_testable(self) -> bool:
        return self.freedom > 0 and not (self.is_binary and np.ptp(self.y) == 0)

    def for_inheritance(self, kind: int, sexes: Array) -> "TraitModel":
        """As in plink2, sex is a covariate on X, and Y is tested in males.

        `sexes` are those of the dataset's samples. Where they change nothing, this gives itself.
        """
        own, used, columns = sexes[self.samples], np.arange(len(self.y)), self.basis
        if kind == X:
            columns = np.column_stack([columns, own == MALE, own == UNKNOWN])
        elif kind == Y:
            columns = columns[used := np.flatnonzero(own != FEMALE)]
        else:
            return self
        basis, sizes, _ = np.linalg.svd(columns, full_matrices=False)
        basis = np.ascontiguousarray(basis[:, sizes**2 > COLLINEAR * sizes.max(initial=0) ** 2])
        if basis.shape == self.basis.shape:
            return self
        return replace(self, samples=self.samples[used], y=self.y[used], basis=basis)


def read_trait(dataset: Dataset, name: str, settings: TraitSettings) -> Trait:
    about = f"association {name}"
    column = find_column(dataset, settings.column or name, about)
    unknown = set(map(_value, settings.missing))
    values = {
        sample: value
        for sample, value in zip(dataset.sample_names, _values(dataset, column), strict=True)
        if value is not None and value not in unknown
    }
    if column in dataset.doubts and any(isinstance(value, str) for value in values.values()):
        raise GenomillError(f"{about}: {dataset.doubts[column]}; mend it, or list it as `missing`")
    levels = set(values.values())
    if settings.coding == "plink":
        levels -= {_PLINK_MISSING, 0} if levels <= {_PLINK_MISSING, 0, 1, 2} else {_PLINK_MISSING}
    if settings.coding != "quantitative":
        _refuse_marks([value for value in values.values() if value in levels], about)
    shown = some_of(sorted(map(cell, levels)))
    if len(levels) < 2:
        raise GenomillError(
            f"{about}: the trait needs two or more values, and has {shown or 'none'}"
        )
    case = None if settings.coding == "quantitative" else _case(levels, settings, about)
    values = {sample: value for sample, value in values.items() if value in levels}
    if case is not None:
        (control,) = levels - {case}
        test = "logistic" if settings.test in ("auto", "mixed") else settings.test
        coding = f"{cell(case)} is taken as case and {cell(control)} as control"
        if dataset.samples[column].type == pa.bool_():
            coding = coding.replace("true", "true (or yes)").replace("false", "false (or no)")
        return Trait(
            {sample: float(value == case) for sample, value in values.items()}, test, coding
        )
    numbers = {sample: value for sample, value in values.items() if isinstance(value, float)}
    if len(numbers) < len(values) or settings.test in ("logistic", "firth"):
        cure = "name one with `case`" if len(levels) == 2 else "list any others as `missing`"
        raise GenomillError(f"{about}: cannot tell cases from controls among {shown}; {cure}")
    if not np.isfinite(list(numbers.values())).all():
        raise GenomillError(f"{about}: the trait has an infinite value")
    return Trait(numbers, "linear", "")


@one_blas_thread()
def build_model(dataset: Dataset, name: str, trait: Trait, settings: TraitSettings) -> TraitModel:
    """For the samples that have the trait and every covariate."""
    about = f"association {name}"
    categorical = [find_column(dataset, column, about) for column in settings.categorical]
    named = [find_column(dataset, column, about) for column in settings.covariates]
    covariates = {column: _values(dataset, column) for column in (*named, *categorical)}
    for column in covariates.keys() & dataset.doubts.keys() - set(categorical):
        raise GenomillError(f"{about}: {dataset.doubts[column]}; mend it, or use `categorical`")
    for column, values in covariates.items():
        covariates[column] = _without_marks(column, values, settings, about)
    for variant in settings.condition:
        covariates[variant] = _genotypes(dataset, variant, about)
    y = [trait.values.get(sample) for sample in dataset.sample_names]
    rows = zip(y, *covariates.values(), strict=True)
    used = np.flatnonzero([None not in row for row in rows])
    design: dict[str, Array] = {}
    labels = []
    for column, values in covariates.items():
        is_text = column not in settings.condition and _is_text(dataset.samples[column].type)
        as_numbers = column not in categorical and not is_text
        encoded = _encoded(column, [values[place] for place in used], as_numbers, about)
        design |= encoded
        labels.append(column if as_numbers else f"{column} ({len(encoded) + 1} categories)")
    if len(used) < len(design) + 3:
        raise GenomillError(
            f"{about}: {counted(len(used), 'sample')} with the trait and every covariate: too few "
            f"for {counted(len(design), 'covariate')}, the intercept and the genotype"
        )
    outcome = np.array([y[place] for place in used])
    basis = _orthonormal_basis(design, len(used), about)
    spread = outcome - outcome.mean()
    if np.ptp(outcome) == 0:
        raise GenomillError(f"{about}: all {len(used):,} samples that are left have one value")
    if np.sum((spread - basis @ (basis.T @ spread)) ** 2) < COLLINEAR * (spread @ spread):
        raise GenomillError(f"{about}: the covariates determine the trait exactly")
    who = counted(len(used), "sample")
    if trait.coding:
        cases = int(outcome.sum())
        who = (
            f"{counted(cases, 'case')} and {counted(len(used) - cases, 'control')}; {trait.coding}"
        )
    adjusted = f"; adjusted for {', '.join(labels)}" if covariates else ""
    lacking = dataset.n_samples - len(used)
    left_out = f"; {lacking:,} left out for a missing value" if lacking else ""
    is_binary = trait.test != "linear"
    is_unbalanced = is_binary and min(outcome.mean(), 1 - outcome.mean()) < _MOST_UNBALANCED_SHARE
    corrects = bool(is_unbalanced and settings.test in ("auto", "mixed"))
    return TraitModel(
        used, outcome, basis, trait.test, is_binary, corrects, who + adjusted + left_out
    )


def _genotypes(dataset: Dataset, name: str, about: str) -> list[Value]:
    """Of the variant with this ID or CONTIG:POSITION:REF:ALT, as a test would take them."""

    def is_named(view: PartView) -> Array:
        sites = view.table(["id", "contig", "position", "ref", "alt"])
        places = pc.binary_join_element_wise(
            *(c.cast(pa.string()) for c in sites.columns[1:5]), ":"
        )
        ids = pc.binary_join_element_wise("", sites["id"].fill_null(""), "", ";")
        flags: Array = pc.or_(
            pc.equal(places, name), pc.match_substring(ids, f";{name};")
        ).to_numpy()
        return flags

    found = dataset.variants_where(is_named)
    if found.n_variants != 1:
        raise GenomillError(
            f"{about}: {counted(found.n_variants, 'variant')} that pass the filters are named "
            f"{name}; give one ID, or CONTIG:POSITION:REF:ALT"
        )
    (view,) = found.views
    (chunk,) = view.chunks(["DS"] * ("DS" in dataset.keys))
    amounts = amounts_of(chunk, dataset.chromosomes.inheritance(view), sexes_of(dataset.samples))
    return list(amounts.centred[0].tolist())


def find_column(dataset: Dataset, name: str, about: str) -> str:
    """The samples' column of this name, in any letter case."""
    if name in dataset.samples.column_names:
        return name
    columns: dict[str, str] = {
        column_key(column): column for column in dataset.samples.column_names
    }
    if column_key(name) not in columns:
        nearest = difflib.get_close_matches(column_key(name), columns, 1)
        hint = f"; did you mean {columns[nearest[0]]!r}?" if nearest else ""
        raise SettingsError(f"{about}: the samples have no column {name!r}{hint}")
    return columns[column_key(name)]


def _is_text(kind: pa.DataType) -> bool:
    return not (pa.types.is_integer(kind) or pa.types.is_floating(kind))


def _values(dataset: Dataset, column: str) -> list[Value]:
    values = dataset.samples[column]
    if not _is_text(values.type):
        return list(values.cast(pa.float64(), safe=False).to_pylist())
    return [None if value is None else _value(value) for value in values.to_pylist()]


def _value(given: Any) -> float | str:
    """A number, or text in lower case, so that "Male", "male" and "male." are one category."""
    try:
        return float(str(given))
    except ValueError:
        return unicodedata.normalize("NFKC", str(given)).strip().casefold().removesuffix(".")


def _likely_mark(values: Iterable[Value]) -> int | None:
    """A number such as -9 that stands for 'not known': it lies far below the other values, or is
    far commoner than any of them."""
    counts = Counter(value for value in values if isinstance(value, float))
    found = {mark: counts.pop(mark) for mark in _MARKS if mark in counts}
    for mark, count in found.items():
        # Measurements can run through -9, -8 and -7, so several marks need a wider gap.
        gap = 2 / 3 if len(found) == 1 and mark in _USUAL_MARKS else 1 / 3
        if min(counts, default=0) > mark * gap:
            return mark
        if mark in _USUAL_MARKS and count > 3 * max(counts.values()):
            return mark
    return None


def _without_marks(
    column: str, values: list[Value], settings: TraitSettings, about: str
) -> list[Value]:
    """A covariate's -9, or the like, follows what is declared for the trait's."""
    marks = {mark for mark in _MARKS if mark in map(_value, settings.missing)}
    marks |= {_PLINK_MISSING} if settings.coding == "plink" else set()
    values = [None if value in marks else value for value in values]
    if settings.coding != "quantitative" and (mark := _likely_mark(values)):
        raise GenomillError(
            f"{about}: the covariate {column} has {mark}, which looks like a mark for a missing "
            f"value. Declare `missing: {mark}` (--missing={mark}) if so; a covariate that really "
            f"is {mark} can be shifted by a constant without changing the test"
        )
    return values


def _refuse_marks(values: Collection[float | str], about: str) -> None:
    levels, mark = set(values), _likely_mark(values)
    others = levels - {_PLINK_MISSING}
    if others <= {0, 1, 2} and 2 in levels and levels & {0, _PLINK_MISSING}:
        raise GenomillError(
            f"{about}: the values {some_of(sorted(map(cell, levels)))} look like PLINK's coding, "
            "where 1 is a control, 2 a case, and 0 and -9 are missing. Declare `coding: plink` "
            "(--coding plink) if so, `coding: quantitative` if they are measurements, or else "
            "list the `missing` values"
        )
    if mark:
        raise GenomillError(
            f"{about}: {mark} looks like a mark for a missing value. Declare `missing: {mark}` "
            f"(--missing={mark}) if so, or `coding: quantitative` if it is a measurement"
        )


def _case(levels: set[float | str], settings: TraitSettings, about: str) -> Value:
    if settings.case is None:
        return next((case for control, case in _SPELLINGS if levels == {control, case}), None)
    case = _value(settings.case)
    if levels == {"true", "false"}:
        case = {"yes": "true", "no": "false"}.get(str(case), case)
    if len(levels) != 2 or case not in levels:
        shown = some_of(sorted(map(cell, levels)))
        raise GenomillError(f"{about}: `case` must be one of two values, but the trait has {shown}")
    return case


def _encoded(name: str, values: Sequence[Value], as_numbers: bool, about: str) -> dict[str, Array]:
    """A column, or one for each category but the first."""
    levels = set(values)
    if len(levels) == 1:
        raise GenomillError(
            f"{about}: the covariate {name} is the same for every sample in the test, and so "
            "collinear with the intercept, which is added for you; remove it"
        )
    if as_numbers:
        if not np.isfinite(numbers := np.array(values, float)).all():
            raise GenomillError(f"{about}: the covariate {name} has an infinite value")
        return {name: numbers}
    if len(levels) > MAX_COVARIATES:
        raise GenomillError(
            f"{about}: the covariate {name} has {len(levels):,} categories; the limit is "
            f"{MAX_COVARIATES}"
        )
    return {
        f"{name}={cell(level)}": np.array([v == level for v in values], float)
        for level in sorted(levels, key=str)[1:]
    }


def _orthonormal_basis(design: dict[str, Array], n: int, about: str) -> Array:
    if len(design) > MAX_COVARIATES:
        raise GenomillError(f"{about}: {len(design)} covariates; the limit is {MAX_COVARIATES}")
    columns = np.column_stack([np.ones(n), *(values - values.mean() for values in design.values())])
    basis, triangle = np.linalg.qr(columns / np.linalg.norm(columns, axis=0))
    names = ["the intercept", *design]
    for place in np.flatnonzero(np.diag(triangle) ** 2 < COLLINEAR)[:1]:
        weights = np.linalg.solve(triangle[:place, :place], triangle[:place, place])
        others = [names[other] for other in np.flatnonzero(np.abs(weights) > 1e-4)]
        raise GenomillError(
            f"{about}: the covariate {names[place]} is collinear with {some_of(others, 10)}; "
            "remove one of them"
        )
    return np.ascontiguousarray(basis)
