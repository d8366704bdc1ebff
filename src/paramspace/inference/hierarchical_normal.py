"""The hierarchical normal model (Gelman et al., 2013, chapters 5 and 15).

    z[i] = design[i] @ coefficients + exp(design[i] @ sd_slopes) * error[i]     for participant i
    error[i] ~ Normal(0, covariance)
    coefficient ~ Normal(0, its scale)     sd ~ HalfNormal(its scale)     correlations ~ LKJ(2)
    sd_slope ~ Normal(0, sd_slope_scale)

A population is one vector: the coefficients, the SDs, the entries below the diagonal of the
covariance's Cholesky factor, each row divided by its diagonal, and the slopes of the log SDs.

Chains lie along the first axis and participants along the last. Every function computes in the
namespace of its arguments: NumPy on a CPU, where nothing then needs compiling but the likelihood,
and JAX on an accelerator.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from types import ModuleType
from typing import NamedTuple

import jax
import numpy as np

from paramspace.inference.random_source import Array

LKJ = 2
MAX_RATIO = 1e6  # far beyond the prior; it keeps a wild proposal's correlations invertible
RULED_OUT = -1e9  # stands for a log likelihood of -inf or NaN, so that differences are defined
LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
type Terms = tuple[tuple[int, int], ...]
# From z [chain, axis, participant] to [chain, participant], with no value below `RULED_OUT`.
type LogLikelihood = Callable[[Array], Array]


def get_namespace(array: Array) -> ModuleType:
    return np if isinstance(array, np.ndarray) else jax.numpy


def _apply_slopes(is_on_axis: np.ndarray, design: Array, slopes: Array) -> Array:
    return (slopes[..., None, :] * is_on_axis) @ design


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Hierarchy:
    """The first axes of z vary between participants. Any others are shared, and come last in
    `terms`. A term is an axis and a column of `design`."""

    design: Array  # [participant, column]
    coefficient_scales: Array  # [term]
    sd_scales: Array  # [varying axis]
    terms: Terms = field(metadata={"static": True})
    is_correlated: bool = field(metadata={"static": True})
    sd_terms: Terms = field(default=(), metadata={"static": True})
    sd_slope_scale: float = field(default=1.0, metadata={"static": True})

    @cached_property
    def participant_count(self) -> int:
        return len(self.design)

    @cached_property
    def axis_count(self) -> int:
        return self.terms[-1][0] + 1

    @cached_property
    def varying_count(self) -> int:
        return len(self.sd_scales)

    @cached_property
    def correlation_indices(self) -> tuple[np.ndarray, ...]:
        """The rows and columns of the correlations."""
        return np.tril_indices(self.varying_count * self.is_correlated, -1)

    @cached_property
    def size(self) -> int:
        """The length of a population."""
        correlation_count = len(self.correlation_indices[0])
        return len(self.terms) + self.varying_count + correlation_count + len(self.sd_terms)

    @cached_property
    def parameter_axes(self) -> np.ndarray:
        """The axis of each parameter of a population. That of a Cholesky ratio is its row."""
        axes = [axis for axis, _ in self.terms]
        axes += [*range(self.varying_count), *self.correlation_indices[0]]
        return np.array(axes + [axis for axis, _ in self.sd_terms])

    def get_coefficients(self, population: Array) -> Array:
        return population[..., : len(self.terms)]

    def get_sds(self, population: Array) -> Array:
        return population[..., len(self.terms) : len(self.terms) + self.varying_count]

    def get_cholesky_ratios(self, population: Array) -> Array:
        start = len(self.terms) + self.varying_count
        return population[..., start : self.size - len(self.sd_terms)]

    def get_sd_slopes(self, population: Array) -> Array:
        return population[..., self.size - len(self.sd_terms) :]

    def _build_predictor(self, terms: Terms, axis_count: int) -> Callable[[Array], Array]:
        """Return the map from the slopes [..., term] of `terms` to [..., axis, participant]."""
        axes, columns = np.transpose(terms)
        is_on_axis = np.equal.outer(np.arange(axis_count), axes).astype(np.float32)
        return partial(_apply_slopes, is_on_axis, self.design.T[columns])

    @cached_property
    def _predict_means(self) -> Callable[[Array], Array]:
        return self._build_predictor(self.terms, self.axis_count)

    @cached_property
    def _predict_log_sds(self) -> Callable[[Array], Array]:
        return self._build_predictor(self.sd_terms, self.varying_count)

    def compute_means(self, population: Array) -> Array:
        """Return [..., axis, participant]."""
        return self._predict_means(self.get_coefficients(population))

    def compute_sd_factors(self, population: Array) -> Array:
        """Return each participant's SD over the population's, [..., varying axis, participant].
        Without `sd_terms` the last axis has length 1."""
        xp = get_namespace(population)
        if not self.sd_terms:
            return xp.ones((*population.shape[:-1], self.varying_count, 1), population.dtype)
        return xp.exp(self._predict_log_sds(self.get_sd_slopes(population)))

    def compute_correlation_root(self, population: Array) -> Array:
        """Return the Cholesky factor of the correlations, [..., varying axis, varying axis]."""
        xp, ratios = get_namespace(population), self.get_cholesky_ratios(population)
        count, pair_count = self.varying_count, ratios.shape[-1]
        indicators = np.zeros((pair_count, count, count), np.float32)
        indicators[np.arange(pair_count), *self.correlation_indices] = 1
        ratios = xp.clip(ratios, -MAX_RATIO, MAX_RATIO)
        rows = np.eye(count, dtype=np.float32) + xp.tensordot(ratios, indicators, 1)
        return rows / xp.sqrt((rows**2).sum(-1, keepdims=True))

    def compute_covariance_root(self, population: Array) -> Array:
        """Return the Cholesky factor of the covariance, [..., varying axis, varying axis]."""
        return self.compute_correlation_root(population) * self.get_sds(population)[..., None]

    def compute_whitening(self, population: Array) -> Array:
        """Return the inverse of the covariance's Cholesky factor."""
        inverse: Array = np.eye(self.varying_count, dtype=np.float32)
        if self.is_correlated:
            root = self.compute_correlation_root(population)
            inverse = get_namespace(population).linalg.inv(root)
        return inverse / self.get_sds(population)[..., None, :]

    @cached_property
    def _normal_prior(self) -> tuple[Array, Array]:
        """Each parameter's precision, which is 0 for a Cholesky ratio, and the log height of their
        product of normal and half-normal densities."""
        xp = get_namespace(self.coefficient_scales)
        ratio_scales = np.full(len(self.correlation_indices[0]), np.inf, np.float32)
        slope_scales = np.full(len(self.sd_terms), self.sd_slope_scale, np.float32)
        scales = xp.concatenate(
            [self.coefficient_scales, self.sd_scales, ratio_scales, slope_scales]
        )
        log_heights = xp.where(scales < np.inf, -xp.log(scales) - LOG_ROOT_TWO_PI, 0)
        return scales**-2, log_heights.sum() + self.varying_count * math.log(2)

    def compute_log_prior(self, population: Array) -> Array:
        """Return [...]. Under LKJ each row of ratios is multivariate t (Lewandowski, Kurowicka &
        Joe, 2009)."""
        xp, sds = get_namespace(population), self.get_sds(population)
        precisions, log_height = self._normal_prior
        log_prior = log_height - (precisions * population**2).sum(-1) / 2
        ratios, power = self.get_cholesky_ratios(population), (self.varying_count + 2 * LKJ - 1) / 2
        for row in range(1, self.varying_count * self.is_correlated):
            log_prior += math.lgamma(power) - math.lgamma(power - row / 2)
            squares = (ratios[..., self.correlation_indices[0] == row] ** 2).sum(-1)
            log_prior -= row / 2 * math.log(math.pi) + power * xp.log1p(squares)
        return xp.where((sds > 0).all(-1), log_prior, -np.inf)

    def compute_participant_log_priors(self, population: Array, residual: Array) -> Array:
        """Return the population's log density at `residual` [chain, varying axis, participant],
        which is z less its mean, as [chain, participant]."""
        xp = get_namespace(residual)
        whitening, factors = self.compute_whitening(population), self.compute_sd_factors(population)
        log_heights = xp.log(whitening.diagonal(0, -2, -1)[..., None] / factors) - LOG_ROOT_TWO_PI
        return (log_heights - (whitening @ (residual / factors)) ** 2 / 2).sum(-2)

    def add_residual(self, means: Array, residual: Array) -> Array:
        """Return z [chain, axis, participant]. A shared axis has no residual."""
        varying, shared = means[:, : self.varying_count], means[:, self.varying_count :]
        return get_namespace(means).concatenate([varying + residual, shared], 1)

    def _replace_covariance(self, population: Array, sds: Array, ratios: Array) -> Array:
        parts = self.get_coefficients(population), sds, ratios, self.get_sd_slopes(population)
        return get_namespace(population).concatenate(parts, -1)

    def to_proposal_scale(self, population: Array) -> Array:
        """Take the square root of each SD and the inverse hyperbolic sine of each Cholesky ratio,
        which is Fisher's z for two axes. The posterior is then nearer to normal."""
        xp, ratios = get_namespace(population), self.get_cholesky_ratios(population)
        roots = xp.sqrt(self.get_sds(population))
        return self._replace_covariance(population, roots, xp.arcsinh(ratios))

    def from_proposal_scale(self, point: Array) -> tuple[Array, Array]:
        """Return the population, and the log Jacobian. A negative root gives a negative SD, which
        the prior excludes."""
        xp, roots, angles = (
            get_namespace(point),
            self.get_sds(point),
            self.get_cholesky_ratios(point),
        )
        log_jacobian = xp.log(2 * abs(roots)).sum(-1) + xp.log(xp.cosh(angles)).sum(-1)
        return self._replace_covariance(point, roots * abs(roots), xp.sinh(angles)), log_jacobian


class Sites(NamedTuple):
    """A normal approximation of each participant's likelihood: the gradient of its logarithm is
    linear - precision @ z. Sites only shape proposals, so poor ones cost time and not accuracy."""

    precision: Array  # [varying axis, axis, participant]
    linear: Array  # [varying axis, participant]


def apply_matrices(matrices: Array, vectors: Array) -> Array:
    """Multiply [..., row, column, participant] by [..., column, participant]."""
    if isinstance(vectors, np.ndarray):  # twice as fast; XLA fuses the product and the sum itself
        return np.einsum("...ijp,...jp->...ip", matrices, vectors)
    return (matrices * vectors[..., None, :, :]).sum(-2)


def factorise_matrices(matrices: Array) -> list[Array]:
    """Return the rows of U and of inv(U.T) @ B, given [A, B] as [row, column, ...], where
    A = U.T @ U and U is upper triangular. Each row starts at its diagonal entry, and is NaN where A
    is not positive definite.

    Elimination along the trailing axes is far faster than LAPACK for many small matrices.
    """
    xp, rows = get_namespace(matrices), []
    while len(matrices):
        rows.append(matrices[0] / xp.sqrt(matrices[0, 0]))
        matrices = matrices[1:, 1:] - rows[-1][1 : len(matrices), None] * rows[-1][1:]
    return rows


class Conditional(NamedTuple):
    """The participants given a population: exactly before their data, and by the sites after.

    A `residual` is z less its mean, [chain, varying axis, participant]. `whitened` has the same
    shape, and is about standard normal after the data.
    """

    means: Array  # [chain, axis, participant]
    prior_whitening: Array  # [chain, varying axis, varying axis]
    sd_factors: Array  # [chain, varying axis, participant or 1]
    log_prior_height: Array  # [chain, participant or 1]
    # From `factorise_matrices` of the posterior's precision and its linear term. Chains are next to
    # participants, [column, chain, participant], so that NumPy's inner loops are long.
    rows: list[Array]
    log_jacobian: Array  # [chain, participant], from `whitened` to `residual`

    @classmethod
    def build(cls, model: Hierarchy, sites: Sites, population: Array) -> "Conditional":
        xp, means = get_namespace(population), model.compute_means(population)
        whitening = model.compute_whitening(population)
        factors = model.compute_sd_factors(population)
        log_heights = xp.log(whitening.diagonal(0, 1, 2)[..., None] / factors) - LOG_ROOT_TWO_PI
        precision = (whitening.mT @ whitening)[..., None] / (factors[:, None] * factors[:, :, None])
        precision = precision.transpose(1, 2, 0, 3).copy()
        precision = precision + sites.precision[:, : model.varying_count, None]
        linear = (sites.linear - apply_matrices(sites.precision, means)).swapaxes(0, 1)
        rows = factorise_matrices(xp.concatenate([precision, linear[:, None]], 1))
        log_jacobian = -sum((xp.log(row[0]) for row in rows), xp.zeros_like(means[:, 0]))
        return cls(means, whitening, factors, log_heights.sum(1), rows, log_jacobian)

    def whiten(self, residual: Array) -> Array:
        if not self.rows:
            return residual
        by_axis = residual.swapaxes(0, 1)
        return get_namespace(residual).stack(
            [(row[:-1] * by_axis[axis:]).sum(0) - row[-1] for axis, row in enumerate(self.rows)], 1
        )

    def unwhiten(self, whitened: Array) -> Array:
        """Invert `whiten` by back substitution."""
        xp, solved = get_namespace(whitened), whitened[:, :0].swapaxes(0, 1)
        for axis, row in reversed(list(enumerate(self.rows))):
            value = (whitened[:, axis] + row[-1] - (row[1:-1] * solved).sum(0)) / row[0]
            solved = xp.concatenate([value[None], solved])
        return solved.swapaxes(0, 1)

    def compute_log_prior(self, residual: Array) -> Array:
        """Return the population's log density at `residual`, [chain, participant]."""
        standardised = self.prior_whitening @ (residual / self.sd_factors)
        return self.log_prior_height - (standardised**2).sum(1) / 2
