"""Score tests of genotypes against a model that was fitted without them.

With P the inverse covariance of the (working) trait after the covariates, a genotype x has the
score x'Py and the variance x'Px. A `NullModel` has Py, and a linear map F with F'F = P.
"""

from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from genomill.compute.arrays import Array
from genomill.variants.statistics.cholesky import Factor
from genomill.variants.statistics.tails import chi_squared_of, saddlepoint
from genomill.variants.storage.reuse import load_arrays, save_arrays

LEAST_CORRECTED = 4  # chi-squared. Below it, the normal approximation does as well.


@dataclass(frozen=True)
class NullModel:
    covariates: Array  # orthonormal columns
    residuals: Array  # Py
    squares: float  # y'Py
    mu: Array  # each sample's chance of being a case; empty for a measured trait
    # x'Px over what it is among unrelated samples. Along each of `axes`, which are orthonormal rows
    # that the ancestry gives, it has a ratio of its own.
    ratio: float = 1
    axes: Array = field(default_factory=lambda: np.zeros((0, 0)))
    axis_ratios: Array = field(default_factory=lambda: np.zeros(0))
    # In place of those, exactly: the factor of the weighted trait's covariance, and orthonormal
    # columns that span the weighted covariates once they are solved by it.
    factor: Factor | None = None
    solved_basis: Array = field(default_factory=lambda: np.zeros((0, 0)))
    inflation: float = 1  # of a score's variance over x'Px, by relatedness that the model lacks

    def save(self, path: Path) -> None:
        """Without the covariates. The factor has a file of its own."""
        if self.factor:
            self.factor.save(path.with_suffix(".factor"))
        names = [one.name for one in fields(self) if one.name not in ("covariates", "factor")]
        save_arrays(path, **{name: np.asarray(getattr(self, name)) for name in names})

    @classmethod
    def load(cls, path: Path, covariates: Array) -> "NullModel":
        saved: dict[str, Any] = {n: a if a.ndim else a.item() for n, a in load_arrays(path).items()}
        factor = Factor(path.with_suffix(".factor"), len(covariates))
        return cls(covariates, factor=factor if saved["solved_basis"].size else None, **saved)

    @property
    def freedom(self) -> int:
        """Before the genotype."""
        return int(np.subtract(*self.covariates.shape))

    def adjusted(self, x: Array) -> Array:
        """Each row, weighted by its samples' deviations, less what the covariates explain."""
        weighted = x * self._deviations if len(self.mu) else x
        rest: Array = weighted - (weighted @ self._basis) @ self._basis.T
        return rest

    def whitened(self, x: Array) -> Array:
        if self.factor:
            solved = self.factor.solve(x * self._deviations if len(self.mu) else x)
            solved -= (solved @ self.solved_basis) @ self.solved_basis.T
            return solved
        adjusted, root = self.adjusted(x), np.sqrt(self.ratio)
        if not len(self.axes):
            return np.asarray(adjusted * root)
        along = adjusted @ self.axes.T * (np.sqrt(self.axis_ratios) - root)
        return np.asarray(adjusted * root + along @ self.axes)

    def test(self, x: Array) -> Array:
        """For each row: beta, its standard error, and their ratio squared.

        For a measured trait these are of generalised least squares. For cases and controls they are
        corrected by the saddle point where that matters.
        """
        scores, variances = x @ self.residuals, self._variances(x)
        beta, dispersion = scores / variances, np.full(len(x), float(self.inflation))
        if not len(self.mu):
            dispersion *= np.maximum(self.squares - beta * scores, 0) / (self.freedom - 1)
        with np.errstate(divide="ignore"):
            error, chi_squared = np.sqrt(dispersion / variances), beta * scores / dispersion
        far = np.flatnonzero((chi_squared > LEAST_CORRECTED) & (len(self.mu) > 0))
        for row, adjusted in zip(far, self.adjusted(x[far]), strict=True):
            # The score, scaled to the variance that it would have among unrelated samples.
            scale = np.sqrt(adjusted @ adjusted / variances[row] / dispersion[row])
            log_p, effect = saddlepoint(adjusted / self._deviations, self.mu, scores[row] * scale)
            beta[row] = effect * scale * dispersion[row]
            chi_squared[row] = chi_squared_of(np.array(log_p))
            error[row] = abs(beta[row]) / np.sqrt(max(chi_squared[row], 1e-12))
        return np.array([beta, error, chi_squared])

    def _variances(self, x: Array) -> Array:
        if self.factor:
            return np.asarray(np.vecdot(whitened := self.whitened(x), whitened))
        weighted = x * self._deviations if len(self.mu) else x
        explained = weighted @ self._basis
        variances = self.ratio * (np.vecdot(weighted, weighted) - np.vecdot(explained, explained))
        if len(self.axes):
            variances += (weighted @ self.axes.T) ** 2 @ (self.axis_ratios - self.ratio)
        return np.asarray(variances)

    @cached_property
    def _deviations(self) -> Array:
        return np.asarray(np.sqrt(self.mu * (1 - self.mu)))

    @cached_property
    def _basis(self) -> Array:
        return (
            weighted_basis(self.covariates, self._deviations) if len(self.mu) else self.covariates
        )


def weighted_basis(covariates: Array, deviations: Array) -> Array:
    return np.linalg.qr(covariates * deviations[:, None])[0]
