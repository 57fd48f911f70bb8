"""Test every variant against a trait. The effect is that of one more alternate allele."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from scipy import special

from genomill.compute.arrays import Array
from genomill.variants.statistics.dosages import Amounts, amounts_of
from genomill.variants.statistics.logistic import Logistic
from genomill.variants.statistics.mixed import MixedModel
from genomill.variants.statistics.relationship import folds_of
from genomill.variants.statistics.scores import LEAST_CORRECTED, NullModel
from genomill.variants.statistics.sex import sexes_of
from genomill.variants.statistics.tails import log_chi_squared_p, log_t_p
from genomill.variants.statistics.traits import COLLINEAR, TraitModel
from genomill.variants.storage.dataset import Dataset, nullable
from genomill.variants.storage.views import Layer, PartView, batches_of, column_of
from genomill.variants.storage.workspace import one_blas_thread

SITE = ("contig", "position", "id", "ref", "alt")
TOO_FEW_MALES = "too few males, or all with one value of the trait"
_NOTES = (
    None,
    "no calls among the tested samples",
    "the same genotype in all tested samples",
    "the genotype is collinear with the covariates",
    "the variant failed its FILTER",
    TOO_FEW_MALES,
    "the Firth fit did not converge",
    "Firth, since the genotype separates cases from controls",
    "Firth, since the logistic fit did not converge",
    "Firth, since the covariates separate cases from controls",
    "Firth, since few cases or controls carry the variant",
)
_FINE, _NO_CALLS, _CONSTANT, _COLLINEAR, _FILTER, _NO_MALES = range(6)
_FAILED, _SEPARATED, _DIVERGED, _NO_NULL, _FEW = range(6, 11)
_LEAST_SAFE_CARRIERS = 100  # expected in the smaller group
_LEAST_TELLING_ALLELES = 5  # the same, for a variant to count in lambda
_LEAST_TELLING_VARIANTS = 500  # with which chance moves lambda by a tenth
_BATCH_CELLS = 1 << 17  # so that a batch's matrices stay in cache
_LEAST_BATCH_ROWS, EXACT_BATCH_ROWS, _MOST_BATCH_CELLS = 16, 256, 1 << 22
_KINDS = 4  # of inheritance

# From some variants, their notes and their unexplained squares: for each trait, rows of beta, its
# standard error and chi-squared.
_Fit = Callable[[Amounts, Array, Array], Array]


class TraitTest(NamedTuple):
    model: TraitModel
    mixed: MixedModel | None
    layer: Layer  # of `result_schema`

    @property
    def description(self) -> str:
        if self.mixed is None:
            return self.model.description
        family = "logistic" if self.model.is_binary else "linear"
        return f"{family} mixed model on {self.model.who}; {self.mixed.description}"


def result_schema(is_binary: bool, has_dosages: bool) -> pa.Schema:
    whole, real, text = pa.int64(), pa.float64(), pa.string()
    columns = {"n": whole, "beta": real, "standard_error": real, "p_value": real, "test": text}
    columns |= {"note": text, "statistic": real, "n_called": whole, "alt_frequency": real}
    columns |= {"neg_log10_p": real}
    columns |= {"odds_ratio": real, "n_cases": whole, "n_controls": whole} if is_binary else {}
    return pa.schema(columns | ({"imputation_r2": real} if has_dosages else {}))


def run_tests(dataset: Dataset, tests: Sequence[TraitTest]) -> None:
    """Write each trait's results to its layer. Linear models of the same design share one pass."""
    passes: dict[object, list[TraitTest]] = {}
    for test in tests:
        design = test.model.samples.tobytes(), test.model.basis.tobytes()
        is_shared = test.model.test == "linear" and test.mixed is None
        passes.setdefault(design if is_shared else test.layer.folder, []).append(test)
    with one_blas_thread():
        for some in passes.values():
            _test_views(some, dataset.keep_samples(some[0].model.samples))


def inflation_of(views: Sequence[PartView]) -> float:
    """Of the last layer's tests. With cases and controls, a rare variant has so few outcomes that
    the median means nothing: a singleton's chi-squared is 1 if the groups are of one size.

    It is NaN if nearly all variants are that rare.
    """
    p_values = column_of(views, "p_value")
    if views and "n_cases" in views[0].layers[-1].schema.names:
        frequency = column_of(views, "alt_frequency")
        fewer = np.minimum(column_of(views, "n_cases"), column_of(views, "n_controls"))
        is_common = 2 * fewer * np.minimum(frequency, 1 - frequency) >= _LEAST_TELLING_ALLELES
        if is_common.sum() < min(_LEAST_TELLING_VARIANTS, np.isfinite(p_values).sum() / 2):
            return np.nan
        p_values = p_values[is_common]
    return inflation(p_values)


def inflation(p_values: Array) -> float:
    """Genomic control's lambda: the median chi-squared, over that expected under the null."""
    known = p_values[~np.isnan(p_values)]
    if not len(known):
        return np.nan
    return float(special.chdtri(1, np.median(known)) / special.chdtri(1, 0.5))


def _test_views(tests: Sequence[TraitTest], dataset: Dataset) -> None:
    """The variants are tested in groups, which have the same inheritance and the same fold."""
    mixed, sexes = tests[0].mixed, sexes_of(dataset.samples)
    names = ["DS"] * ("DS" in dataset.keys)

    @lru_cache(2 * _KINDS + dataset.workspace.threads)
    def prepared(group: int) -> tuple[list[TraitModel], _Fit | None]:
        fold, kind = divmod(group, _KINDS)
        models = [replace(test.model, samples=np.arange(len(sexes))) for test in tests]
        models = [model.for_inheritance(kind, sexes) for model in models]
        if not models[0].is_testable:
            return models, None
        if mixed:
            return models, partial(_fit_mixed, mixed.null_model(fold, kind, models[0]))
        return models, _plain_fit(models)

    def test_group(view: PartView, group: int) -> list[pa.Table]:
        models, fit = prepared(max(group, 0))
        if fit is None or group < 0:
            results = _untested(view.n_variants, len(tests), _FILTER if group < 0 else _NO_MALES)
        else:
            used, basis = models[0].samples, models[0].basis
            view = view if len(used) == len(sexes) else view.with_samples(used)
            cells = min(max(_BATCH_CELLS, _LEAST_BATCH_ROWS * len(used)), _MOST_BATCH_CELLS)
            if mixed and mixed.is_exact:  # each batch reads the whole factor
                cells = max(cells, EXACT_BATCH_ROWS * len(used))
            found = []
            for batch in batches_of([view], names, cells):
                inheritance = np.full(len(batch["GT"]), group % _KINDS, np.uint8)
                found.append(_test(amounts_of(batch, inheritance, sexes[used]), basis, fit))
            results = {name: np.concatenate([one[name] for one in found], -1) for name in found[0]}
        each = zip(results["fits"], models, tests, strict=True)
        return [_table(fits, results, model, test) for fits, model, test in each]

    def test_view(view: PartView) -> None:
        groups = dataset.chromosomes.inheritance(view).astype(int)
        groups += _KINDS * folds_of(view, mixed.folds) if mixed else 0
        groups[~dataset.is_usable(view)] = -1
        tables = [
            test_group(view.with_variants(groups == g), g) for g in np.unique(groups).tolist()
        ]
        for test, pieces in zip(tests, zip(*tables, strict=True), strict=True):
            table = pa.concat_tables(pieces)
            if len(pieces) > 1:
                table = table.take(np.argsort(np.argsort(groups, kind="stable")))
            test.layer.write(view, table)

    list(dataset.each_view(test_view))


def _plain_fit(models: Sequence[TraitModel]) -> _Fit:
    first, basis = models[0], models[0].basis
    if first.is_binary:
        return partial(_fit_logistic, first, Logistic(first.y, basis))
    residuals = [model.y - basis @ (basis.T @ model.y) for model in models]
    return partial(_fit_linear, residuals, first.freedom)


def _test(amounts: Amounts, basis: Array, fit: _Fit) -> dict[str, Array]:
    products = amounts.centred @ basis
    unexplained = amounts.squares - np.vecdot(products, products)
    note = np.full(len(products), _FINE)
    note[unexplained <= COLLINEAR * amounts.squares] = _COLLINEAR
    note[amounts.squares == 0] = _CONSTANT
    note[amounts.called == 0] = _NO_CALLS
    return {
        "fits": fit(amounts, note, np.where(note == _FINE, unexplained, np.nan)),
        "note": note,
        "n_called": amounts.called,
        "alt_frequency": amounts.frequency,
        "imputation_r2": amounts.imputation_r2,
    }


def _untested(n_variants: int, n_traits: int, note: int) -> dict[str, Array]:
    unknown = dict.fromkeys(
        ("n_called", "alt_frequency", "imputation_r2"), np.full(n_variants, np.nan)
    )
    return unknown | {
        "fits": np.full((n_traits, 3, n_variants), np.nan),
        "note": np.full(n_variants, note),
    }


def _fit_linear(
    residuals: Sequence[Array], freedom: int, amounts: Amounts, _note: Array, unexplained: Array
) -> Array:
    fits = np.zeros((len(residuals), 3, len(unexplained)))
    # One by one, so that no digit of a trait's results depends on the other traits.
    for residual, (beta, error, _) in zip(residuals, fits, strict=True):
        products = amounts.centred @ residual
        beta[:] = products / unexplained
        error[:] = np.sqrt(
            np.maximum(residual @ residual - beta * products, 0) / freedom / unexplained
        )
    return fits


def _fit_mixed(null: NullModel, amounts: Amounts, note: Array, _unexplained: Array) -> Array:
    fits, testable, x = np.full((1, 3, len(note)), np.nan), note == _FINE, amounts.centred
    fits[0][:, testable] = null.test(x if testable.all() else x[testable])
    return fits


def _fit_logistic(
    model: TraitModel, logistic: Logistic, amounts: Amounts, note: Array, _unexplained: Array
) -> Array:
    """Updates `note`."""
    x = amounts.centred
    fits, testable = np.full((3, len(x)), np.nan), note == _FINE
    if model.test == "logistic":
        cases, controls = x[:, model.y == 1], x[:, model.y == 0]
        apart = (cases.max(1) <= controls.min(1)) | (controls.max(1) <= cases.min(1))
        note[testable & apart] = _SEPARATED
        if not logistic.null_converges:
            note[testable] = _NO_NULL
        plain = note == _FINE
        fit = logistic.wald(x if plain.all() else x[plain])
        fits[:, plain] = fit.beta, fit.standard_error, fit.chi_squared
        note[plain & np.isnan(fits).any(axis=0)] = _DIVERGED
    if model.corrects:
        carriers = amounts.squares * min(model.y.mean(), 1 - model.y.mean())
        unsafe = (fits[2] > LEAST_CORRECTED) & (carriers < _LEAST_SAFE_CARRIERS)
        fits[:, unsafe], note[unsafe] = np.nan, _FEW
    if (penalised := testable & np.isnan(fits).any(axis=0)).any():
        fit = logistic.firth(x[penalised])
        fits[:, penalised] = fit.beta, fit.standard_error, fit.chi_squared
        note[penalised & np.isnan(fits).any(axis=0)] = _FAILED
    fits[:, note == _FAILED] = np.nan
    return fits[None]


def _table(fits: Array, results: dict[str, Array], model: TraitModel, test: TraitTest) -> pa.Table:
    (beta, error, chi_squared), note = fits, results["note"]
    is_firth = (note >= _FAILED) | (model.test == "firth")
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):  # a perfect fit
        statistic, odds_ratio = np.where(is_firth, chi_squared, beta / error), np.exp(beta)
    if model.is_binary:
        p_value, log_p = special.erfc(np.sqrt(chi_squared / 2)), log_chi_squared_p(chi_squared)
    else:
        freedom = max(model.freedom, 1)
        p_value = 2 * special.stdtr(freedom, -np.abs(statistic))
        log_p = log_t_p(statistic, freedom, p_value)
    n, cases = np.full(len(note), len(model.y)), int(model.y.sum()) if model.is_binary else 0
    numbers = results | {
        "n": n,
        "beta": beta,
        "standard_error": error,
        "p_value": p_value,
        "statistic": statistic,
        "neg_log10_p": np.abs(log_p) / np.log(10),
        "odds_ratio": odds_ratio,
        "n_cases": np.full(len(note), cases),
        "n_controls": n - cases,
    }
    texts = {
        "test": pa.array(["mixed" if test.mixed else model.test, "firth"]).take(
            is_firth.astype(int)
        ),
        "note": pa.array(_NOTES).take(note),
    }
    schema = test.layer.schema
    columns = [texts[name] if name in texts else nullable(numbers[name]) for name in schema.names]
    return pa.table(columns, schema.names).cast(schema)
