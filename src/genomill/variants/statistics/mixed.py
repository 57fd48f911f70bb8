"""Fit a trait's mixed model: fixed covariates, and a random effect with the covariance tau K.

Cases and controls are fitted by penalised quasi-likelihood, as in GMMAT and SAIGE: each round fits
a working trait whose samples are weighted. A measured trait needs one round, without weights. After
weighting, and with the covariates projected out, the covariance is I + tau A. One run of Lanczos
steps on A gives the restricted likelihood for every tau (Border and Becker, 2019).

Markers measure relatedness with noise, so K removes only part of the likeness of relatives. The
rest would inflate the tests of the variants that K leaves out. With F the correlation of genotypes
between the listed relatives and r = Py, a score's variance is really in proportion to r'Fr, where
the model expects the trace of PF. Variances are raised by the ratio of the two.

A test needs x'Px. It is exact for few samples, and for clones, whose variants differ in it many
times over. Other samples get one ratio to x'x, apart from the few directions in which whole
populations differ.
"""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
from scipy import special

from genomill.compute.arrays import Array
from genomill.errors import GenomillError
from genomill.io.atomic import write_atomically
from genomill.variants.statistics.cholesky import Factor
from genomill.variants.statistics.dosages import centred, count_alleles
from genomill.variants.statistics.packed import LANES
from genomill.variants.statistics.relationship import Multiply, Relationship, assign_folds, folds_of
from genomill.variants.statistics.relatives import LEAST_MIXED_SAMPLES, Relatives
from genomill.variants.statistics.scores import NullModel, weighted_basis
from genomill.variants.statistics.sex import sexes_of
from genomill.variants.statistics.traits import TraitModel
from genomill.variants.storage.dataset import Dataset
from genomill.variants.storage.views import calls_of
from genomill.variants.storage.workspace import one_blas_thread

_TOLERANCE = 1e-3  # of a residual, relative to the vector that is solved for
_MOST_STEPS, _MOST_ROUNDS, _SETTLED = 1000, 15, 0.02
_MOST_TAU = {False: 1e3, True: 20.0}  # by whether the trait is of cases and controls
_MOST_PREDICTOR = 15
_LEAST_TRIAL_VARIANTS = 9
_MOST_RATIO_SPREAD = 0.02  # between those variants, relative to their mean, for one ratio to serve
_LEAST_AXIS_VALUE, _AXIS_PASSES = 10, 3  # an eigenvalue of K above those that families give


@dataclass(frozen=True)
class MixedModel:
    """A folder with a `NullModel` for each fold, and for X and Y if they need their own."""

    folder: Path
    folds: dict[str, int]
    description: str
    is_exact: bool

    @classmethod
    def load(cls, folder: Path) -> "MixedModel":
        return cls(folder, **json.loads((folder / "mixed.json").read_bytes()))

    def null_model(self, fold: int, kind: int, model: TraitModel) -> NullModel:
        """`model` is that for this kind of inheritance."""
        own = self.folder / f"inheritance{kind}.npz"
        return NullModel.load(own if own.exists() else self.folder / f"fold{fold}.npz", model.basis)


@dataclass(frozen=True)
class _Working:
    """The weighted problem at some linear predictor."""

    deviations: Array
    basis: Array
    trait: Array  # unweighted
    mu: Array

    @classmethod
    def at(cls, model: TraitModel, predictor: Array) -> "_Working":
        if not model.is_binary:
            return cls(np.ones(len(model.y)), model.basis, model.y, np.zeros(0))
        mu = special.expit(predictor)
        deviations = np.sqrt(mu * (1 - mu))
        trait = predictor + (model.y - mu) / deviations**2
        return cls(deviations, weighted_basis(model.basis, deviations), trait, mu)

    def project(self, vectors: Array) -> Array:
        rest: Array = vectors - (vectors @ self.basis) @ self.basis.T
        return rest

    def weigh(self, vectors: Array) -> Array:
        return self.project(vectors * self.deviations)

    def predictor(self, solution: Array) -> Array:
        """From (I + tau A)^-1 times the weighted trait."""
        return np.clip(self.trait - solution / self.deviations, -_MOST_PREDICTOR, _MOST_PREDICTOR)

    def null_model(self, model: TraitModel, solution: Array) -> NullModel:
        squares = float(self.weigh(self.trait) @ solution)
        return NullModel(model.basis, solution * self.deviations, squares, self.mu)


def plain_null_model(model: TraitModel) -> NullModel:
    """For unrelated samples."""
    working = _without_random_effect(model)
    return working.null_model(model, working.weigh(working.trait))


@one_blas_thread()
def fit_mixed(
    dataset: Dataset, model: TraitModel, relatives: Relatives, folder: Path
) -> MixedModel:
    markers, sexes = dataset.keep_variants(relatives.markers), sexes_of(dataset.samples)
    own = markers.keep_samples(model.samples)
    folds = {} if relatives.kind == "haploid" else assign_folds(own)
    with Relationship(own, folds, relatives.is_clonal) as relationship:
        if not relationship.n_markers:
            raise GenomillError("a mixed model needs common autosomal variants, and there are none")
        tau, nulls = _fit(relationship, model, relatives, not relationship.has_fixed_markers)
        for fold, null in enumerate(nulls):
            null.save(folder / f"fold{fold}.npz")
    variance = f"heritability of {tau / (1 + tau):.3g}"
    if model.is_binary:
        variance = f"genetic variance of {tau:.3g}"
    record = {
        "folds": folds,
        "description": f"{relationship.n_markers:,} markers give a {variance}",
        "is_exact": null.factor is not None,
    }
    for kind in set(dataset.chromosomes.sex_linked.values()):
        if (by_sex := model.for_inheritance(kind, sexes)) is not model and by_sex.is_testable:
            own = markers.keep_samples(by_sex.samples)
            with Relationship(own, {}, relatives.is_clonal) as relationship:
                null = plain_null_model(by_sex)
                if len(by_sex.y) >= LEAST_MIXED_SAMPLES and np.ptp(by_sex.y):
                    (null,) = _fit(relationship, by_sex, relatives, True)[1]
                null.save(folder / f"inheritance{kind}.npz")
    write_atomically(folder / "mixed.json", json.dumps(record))
    return MixedModel.load(folder)


def _fit(
    relationship: Relationship, model: TraitModel, relatives: Relatives, inflates_first: bool
) -> tuple[float, Iterator[NullModel]]:
    """tau, and each fold's model. Fold 0 is not inflated if K has its variants."""
    related = relatives.among(relationship.markers.sample_names)
    working, tau = _without_random_effect(model), np.nan
    for _ in range(_MOST_ROUNDS):
        before = tau
        tau, solution, trace = _estimate_tau(relationship, working, related, model.is_binary)
        working = _Working.at(model, working.predictor(solution))
        if not model.is_binary or abs(tau - before) <= _SETTLED * (tau + 0.1):
            break

    def inflated(fold: int, null: NullModel) -> NullModel:
        if not len(related.kinship) or not (fold or inflates_first):
            return null
        expected = trace * (1 if model.is_binary else null.squares / null.freedom)
        observed = null.residuals @ related.correlated(null.residuals)
        return replace(null, inflation=max(observed / expected, 1))

    method = _exact if relationship.is_dense or relationship.is_clonal else _by_ratio
    return tau, map(
        inflated, range(relationship.n_folds), method(relationship, model, working, tau)
    )


def _without_random_effect(model: TraitModel) -> _Working:
    predictor = np.full(len(model.y), special.logit(model.y.mean()) if model.is_binary else 0)
    for _ in range(100):
        working = _Working.at(model, predictor)
        step = working.predictor(working.weigh(working.trait)) - predictor
        if not model.is_binary or abs(step).max() < 1e-9:
            break
        predictor += step / max(abs(step).max() / 2, 1)
    return working


def _estimate_tau(
    relationship: Relationship, working: _Working, related: Relatives, is_binary: bool
) -> tuple[float, Array, float]:
    """By REML, with random probes. Also gives the solution for the trait, and the trace of PF."""
    from scipy import linalg  # which takes a run without relatives 0.05 s to import

    n, k = working.basis.shape
    lanes = int(np.clip(2e8 / n**2, LANES, 256)) if relationship.is_dense else LANES
    probes = np.random.default_rng(0).choice([-1.0, 1.0], (lanes - 1, n))
    vectors = np.vstack([working.weigh(working.trait), working.project(probes)])
    lengths = np.linalg.norm(vectors, axis=1)
    partners = working.weigh(
        np.array([related.correlated(v * working.deviations) for v in vectors])
    )
    vectors, earlier = vectors / lengths[:, None], np.zeros_like(vectors)
    diagonals, sides, of_trait, overlaps = [], [np.zeros(lanes)], [], []
    tau, next_look = np.nan, 4
    for step in range(1, _MOST_STEPS + 1):
        of_trait.append(vectors[0].copy())
        overlaps.append(np.vecdot(vectors, partners))
        product = working.weigh(relationship.multiply(vectors * working.deviations))
        product -= sides[-1][:, None] * earlier
        diagonals.append(np.vecdot(product, vectors))
        product = working.project(product - diagonals[-1][:, None] * vectors)
        sides.append(np.linalg.norm(product, axis=1))
        earlier, vectors = (
            vectors,
            product / np.where(sides[-1] > 1e-10, sides[-1], np.inf)[:, None],
        )
        if step < min(next_look, _MOST_STEPS):
            continue
        next_look = step + 1 + step // 4
        bands = zip(np.transpose(diagonals), np.transpose(sides)[:, 1:-1], strict=True)
        spectra = [linalg.eigh_tridiagonal(*band, lapack_driver="stev") for band in bands]
        values = np.maximum([values for values, _ in spectra], 0)
        shares = np.array([mixes[0] ** 2 for _, mixes in spectra])
        before, tau = tau, _likeliest_tau(values, shares, lengths[0] ** 2, n - k, is_binary)
        # Each vector's solution, in terms of its Lanczos vectors.
        mixes = np.array(
            [u @ (u[0] / (1 + tau * v)) for (_, u), v in zip(spectra, values, strict=True)]
        )
        if abs(tau * sides[-1][0] * mixes[0, -1]) < _TOLERANCE and abs(tau - before) <= 0.01 * tau:
            break
    trace = np.mean((lengths * np.vecdot(mixes, np.transpose(overlaps)))[1:])
    return tau, lengths[0] * (mixes[0] @ np.array(of_trait)), float(trace)


def _likeliest_tau(
    values: Array, shares: Array, squares: float, freedom: int, is_binary: bool
) -> float:
    """Each row has eigenvalues of A and a vector's share in each: the trait's, then the probes'."""

    def deviance(tau: float) -> float:
        determinant = freedom * np.vecdot(shares[1:], np.log1p(tau * values[1:])).mean()
        quadratic = squares * (shares[0] @ (1 / (1 + tau * values[0])))
        return float(determinant + (quadratic if is_binary else freedom * np.log(quadratic)))

    grid = np.r_[0, np.geomspace(1e-3, _MOST_TAU[is_binary], 30)]
    for _ in range(5):
        best = int(np.argmin(list(map(deviance, grid))))
        tau, grid = (
            grid[best],
            np.linspace(grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)], 9),
        )
    return float(tau)


def _exact(
    relationship: Relationship, model: TraitModel, start: _Working, tau: float
) -> Iterator[NullModel]:
    """Each fold's factor takes the place of the one before, so its model must be saved by then."""

    def of_fold(fold: int) -> NullModel:
        (multiply, band), working = relationship.without(fold), start
        if model.is_binary:
            (working,), _ = _settle(multiply, model, [start], tau)

        def covariance(rows: slice) -> Array:
            matrix = band(rows)
            matrix *= tau * working.deviations[: rows.stop]
            matrix *= working.deviations[rows, None]
            matrix[:, rows] += np.eye(len(matrix))
            return matrix

        path = relationship.folder / "factor"
        factor = Factor.of(covariance, len(model.y), path, relationship.threads)
        solved = factor.solve(np.vstack([working.weigh(working.trait), working.basis.T]))
        basis = np.linalg.qr(solved[1:].T)[0]
        trait = solved[0] - basis @ (solved[0] @ basis)
        null = working.null_model(model, factor.solve_transposed(trait))
        return replace(null, factor=factor, solved_basis=basis)

    return map(of_fold, range(relationship.n_folds))


def _by_ratio(
    relationship: Relationship, model: TraitModel, start: _Working, tau: float
) -> Iterator[NullModel]:
    """The ratio is that of random markers, as many as fill the lanes that the folds leave free."""
    markers, n_folds = relationship.markers, relationship.n_folds
    count = _LEAST_TRIAL_VARIANTS + -(n_folds + _LEAST_TRIAL_VARIANTS) % LANES
    rows = np.sort(np.random.default_rng(0).permutation(markers.rows)[:count])
    views = markers.keep_variants(rows).views
    calls = np.vstack(list(calls_of(views, 1)))
    own = np.concatenate([folds_of(view, relationship.folds) for view in views]).tolist()
    trials = list(zip(centred(calls, count_alleles(calls)), own, strict=True))
    multiply = partial(relationship.multiply, left_out=[*range(n_folds), *own])
    workings, solutions = _settle(multiply, model, [start] * n_folds, tau, trials)
    tried = np.array([workings[fold].weigh(x) for x, fold in trials])
    exact, plain = np.vecdot(tried, solutions[n_folds:]), np.vecdot(tried, tried)
    ratios = exact[varies := plain > 1e-9] / plain[varies]
    is_even = ratios.std() <= _MOST_RATIO_SPREAD * ratios.mean()
    roots = tried[:0] if is_even else _leading_roots(relationship, model)

    def axes_of(working: _Working) -> tuple[Array, Array]:
        _, sizes, axes = np.linalg.svd(working.weigh(roots), full_matrices=False)
        return axes, 1 / (1 + tau * sizes**2)

    axes, axis_ratios = axes_of(start)
    along = (tried @ axes.T) ** 2
    ratio = np.mean((exact - along @ axis_ratios)[varies] / (plain - along.sum(axis=1))[varies])
    for fold, working in enumerate(workings):
        null, (axes, axis_ratios) = working.null_model(model, solutions[fold]), axes_of(working)
        yield replace(null, ratio=float(ratio), axes=axes, axis_ratios=axis_ratios)


def _leading_roots(relationship: Relationship, model: TraitModel) -> Array:
    """Rows R such that R'R is the part of K, beyond the covariates, that divides populations."""
    products = np.random.default_rng(0).standard_normal((2 * LANES, len(model.y)))
    for _ in range(_AXIS_PASSES):
        vectors = np.linalg.qr(products.T - model.basis @ (products @ model.basis).T)[0].T
        products = relationship.multiply(vectors)
    values, mixes = np.linalg.eigh(vectors @ products.T)
    is_large = values > _LEAST_AXIS_VALUE
    return np.asarray((mixes[:, is_large] / np.sqrt(values[is_large])).T @ products)


def _settle(
    multiply: Multiply,
    model: TraitModel,
    workings: list[_Working],
    tau: float,
    trials: Sequence[tuple[Array, int]] = (),
) -> tuple[list[_Working], Array]:
    """Fit each fold. Gives the solutions for their traits, then for these genotypes of a fold."""
    for number in range(_MOST_ROUNDS):
        lanes = [*workings, *(workings[fold] for _, fold in trials)]
        given = [*(working.trait for working in workings), *(x for x, _ in trials)]
        targets = np.array([lane.weigh(one) for lane, one in zip(lanes, given, strict=True)])
        solutions = _solve(multiply, lanes, tau, targets)
        if not model.is_binary or number + 1 == _MOST_ROUNDS:
            break
        moved = [
            _Working.at(model, working.predictor(solution))
            for working, solution in zip(workings, solutions, strict=False)
        ]
        changes = [
            abs(new.mu - old.mu).sum() / new.deviations.dot(new.deviations)
            for new, old in zip(moved, workings, strict=True)
        ]
        if max(changes) < _SETTLED:
            break
        workings = moved
    return workings, solutions


def _solve(multiply: Multiply, lanes: Sequence[_Working], tau: float, targets: Array) -> Array:
    """(I + tau A)^-1 times each row, with that row's own A, by conjugate gradients."""
    deviations = np.array([lane.deviations for lane in lanes])
    solutions, residuals, directions = np.zeros_like(targets), targets.copy(), targets.copy()
    squares = np.vecdot(residuals, residuals)
    enough = _TOLERANCE**2 * squares
    for _ in range(_MOST_STEPS if tau else 0):
        if (squares <= enough).all():
            break
        each = zip(lanes, multiply(directions * deviations), strict=True)
        products = directions + tau * np.array([lane.weigh(product) for lane, product in each])
        lengths = squares / np.maximum(np.vecdot(directions, products), 1e-300)
        solutions += lengths[:, None] * directions
        residuals -= lengths[:, None] * products
        before, squares = squares, np.vecdot(residuals, residuals)
        directions = residuals + (squares / np.maximum(before, 1e-300))[:, None] * directions
    return solutions if tau else targets
