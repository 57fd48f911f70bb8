"""Test every variant against a trait. The effect is that of one more alternate allele."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pyarrow as pa
from scipy import special

from genomill.compute.arrays import Array
from genomill.compute.threads import thread_map
from genomill.steps.jobs import Job
from genomill.variants.dataset import Dataset, nullable
from genomill.variants.dosages import centred, count_alleles
from genomill.variants.logistic import Logistic
from genomill.variants.traits import COLLINEAR, Model
from genomill.variants.views import Layer, View

SCHEMA = pa.schema(
    {
        "n": pa.int64(),
        "beta": pa.float64(),
        "standard_error": pa.float64(),
        "p_value": pa.float64(),
        "test": pa.string(),
        "note": pa.string(),
        "statistic": pa.float64(),
        "n_called": pa.int64(),
        "alt_frequency": pa.float64(),
    }
)
COLUMNS = ("contig", "position", "id", "ref", "alt", *SCHEMA.names)
_NOTES = (
    None,
    "no calls among the tested samples",
    "the same genotype in all tested samples",
    "the genotype is collinear with the covariates",
    "the Firth fit did not converge",
    "Firth, since the genotype separates cases from controls",
    "Firth, since the logistic fit did not converge",
    "Firth, since the covariates separate cases from controls",
)
_FINE, _NO_CALLS, _CONSTANT, _COLLINEAR, _FAILED, _SEPARATED, _DIVERGED, _NO_NULL = range(8)
_CELL_NS = {"linear": 4, "logistic": 50, "firth": 300}
_BATCH_CELLS = 1 << 17  # so that a batch's matrices stay in cache
_LEAST_BATCH_ROWS = 16


def association_jobs(dataset: Dataset, model: Model) -> tuple[list[Job[None]], Layer]:
    """Jobs, and the layer that they write."""
    layer, (n, k) = dataset.new_layer(SCHEMA), model.basis.shape
    pairs = 0 if model.test == "linear" else k * (k + 1) // 2
    threads = dataset.workspace.context.job_threads
    jobs = dataset.workspace.jobs(
        "test_variants",
        partial(_test_views, model, layer),
        dataset.keep_samples(model.samples).views,
        _CELL_NS[model.test] * (1 + pairs / 300),
        100 + n * 2e-3 + n * (3 * pairs + 3 * k) * 8e-6 / threads,
    )
    return jobs, layer


def inflation(p_values: Array) -> float:
    """Genomic control's lambda: the median chi-squared, over that expected under the null."""
    known = p_values[~np.isnan(p_values)]
    if not len(known):
        return np.nan
    return float(special.chdtri(1, np.median(known)) / special.chdtri(1, 0.5))


def _test_views(model: Model, layer: Layer, views: Sequence[View], threads: int) -> None:
    logistic = None if model.test == "linear" else Logistic(model.y, model.basis)
    residual = model.y - model.basis @ (model.basis.T @ model.y)
    targets = np.column_stack([model.basis, residual])

    def test_view(view: View) -> None:
        batches = view.calls(max(_BATCH_CELLS, _LEAST_BATCH_ROWS * view.n_samples))
        results = [_test(calls, model, targets, logistic) for calls in batches]
        columns = {name: np.concatenate([r[name] for r in results]) for name in results[0]}
        layer.write(view, _table(columns, model))

    list(thread_map(test_view, views, threads))


def _test(
    calls: Array, model: Model, targets: Array, logistic: Logistic | None
) -> dict[str, Array]:
    counts = count_alleles(calls)
    x = centred(calls, counts)
    products, squares = x @ targets, np.vecdot(x, x)
    unexplained = squares - np.vecdot(products[:, :-1], products[:, :-1])
    note = np.full(len(x), _FINE)
    note[unexplained <= COLLINEAR * squares] = _COLLINEAR
    note[squares == 0] = _CONSTANT
    note[counts.called == 0] = _NO_CALLS
    if logistic is None:
        unexplained[note != _FINE] = np.nan
        beta = products[:, -1] / unexplained
        residual_squares = np.maximum(targets[:, -1] @ targets[:, -1] - beta * products[:, -1], 0)
        error = np.sqrt(residual_squares / _degrees_of_freedom(model) / unexplained)
        fits = np.array([beta, error, np.zeros(len(x))])
    else:
        fits = _fit_logistic(x, note, model, logistic)
    frequency = counts.alt / np.where(counts.alleles, counts.alleles, np.nan)
    return {"fits": fits.T, "note": note, "n_called": counts.called, "alt_frequency": frequency}


def _fit_logistic(x: Array, note: Array, model: Model, logistic: Logistic) -> Array:
    """Rows of beta, its standard error and chi-squared. `note` is brought up to date."""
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
    if (penalised := testable & np.isnan(fits).any(axis=0)).any():
        fit = logistic.firth(x[penalised])
        fits[:, penalised] = fit.beta, fit.standard_error, fit.chi_squared
        note[penalised & np.isnan(fits).any(axis=0)] = _FAILED
    fits[:, note == _FAILED] = np.nan
    return fits


def _degrees_of_freedom(model: Model) -> int:
    return len(model.y) - int(model.basis.shape[1]) - 1


def _table(results: dict[str, Array], model: Model) -> pa.Table:
    (beta, error, chi_squared), note = results["fits"].T, results["note"]
    is_firth = (note >= _FAILED) | (model.test == "firth")
    with np.errstate(divide="ignore"):  # a perfect fit
        statistic = np.where(is_firth, chi_squared, beta / error)
    if model.test == "linear":
        p_value = 2 * special.stdtr(_degrees_of_freedom(model), -np.abs(statistic))
    else:
        p_value = special.erfc(np.sqrt(chi_squared / 2))
    columns = [
        np.full(len(note), len(model.y)),
        *map(nullable, (beta, error, p_value)),
        pa.array([model.test, "firth"]).take(is_firth.astype(int)),
        pa.array(_NOTES).take(note),
        *map(nullable, (statistic, results["n_called"], results["alt_frequency"])),
    ]
    return pa.table(columns, schema=SCHEMA)
