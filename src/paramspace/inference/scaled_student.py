"""A product of multivariate Student's t densities whose mean is known only up to a scale.

    L(mean) = integral of p(observed means | scale * mean) * prior(scale)

The prior is uniform in log(scale) between two bounds, and the integral is by Gauss-Legendre
quadrature. A sample is a set of findings that share participants; samples are independent.
"""

import math
from functools import cache, reduce

import numpy as np
from scipy import special

from paramspace.inference.weights import log_sum_exp

NODE_COUNT = 64  # of the quadrature over the scale

_get_legendre_nodes = cache(np.polynomial.legendre.leggauss)


class ScaledStudentDensity:
    """The density of observed means. Unless they say otherwise, its methods take whitened values:
    those multiplied by `whitening`, whose observed covariance is the identity.

    Args:
        mean: [finding], observed.
        covariance: [finding, finding], of those means.
        sample_membership: [sample, finding], 1 where the finding belongs to the sample.
        sample_sizes: [sample]. An infinite size makes that sample's density normal.
        scale_bounds: Equal bounds fix the scale.
    """

    def __init__(
        self,
        mean: np.ndarray,
        covariance: np.ndarray,
        sample_membership: np.ndarray,
        sample_sizes: np.ndarray,
        scale_bounds: tuple[float, float],
    ) -> None:
        self.scale_bounds = scale_bounds
        self.whitening = np.linalg.inv(np.linalg.cholesky(covariance))
        self.whitened_mean = self.whitening @ mean
        self.precision = (self.whitening**2).sum(0)  # of each finding, given the others
        self.sample_membership, self.sample_sizes = sample_membership, sample_sizes
        self.is_student = np.isfinite(self.sample_sizes)
        finding_counts = self.sample_membership.sum(1)
        n, k = self.sample_sizes[self.is_student], finding_counts[self.is_student]
        self.max_log_likelihood = float(
            np.log(np.diag(self.whitening)).sum()
            - finding_counts[~self.is_student].sum() / 2 * math.log(2 * math.pi)
            + (special.gammaln(n / 2) - special.gammaln((n - k) / 2)).sum()
            - (k / 2 * np.log((n - 1) * np.pi)).sum()
        )

    @property
    def finding_count(self) -> int:
        return len(self.whitened_mean)

    @property
    def has_free_scale(self) -> bool:
        return self.scale_bounds[0] < self.scale_bounds[1]

    def compute_log_density(self, residual: np.ndarray) -> np.ndarray:
        """Return the log density minus its maximum. `residual` is [point, finding, node]."""
        if not self.is_student.any():
            return -0.5 * (residual**2).sum(1)
        membership = self.sample_membership.astype(residual.dtype)
        return self.compute_log_density_from_squares(membership @ residual**2)

    def compute_log_density_from_squares(self, squares: np.ndarray) -> np.ndarray:
        """Return the log density minus its maximum, from sums of squares [point, sample, node]."""
        # `log1p` takes twice as long as `log`, and only the absolute error matters here.
        terms = (
            -n / 2 * np.log(1 + column / (n - 1)) if n < math.inf else -0.5 * column
            for n, column in zip(self.sample_sizes.tolist(), np.moveaxis(squares, 1, 0))
        )
        return reduce(np.add, terms)

    def compute_local_precisions(self, residual: np.ndarray) -> np.ndarray:
        """Return the precisions of the normal density that matches Student's at `residual`."""
        inverse_sizes = 1 / self.sample_sizes[:, None]
        squares = self.sample_membership @ residual**2
        return self.sample_membership.T @ (1 / (1 + inverse_sizes * (squares - 1)))

    def compute_relative_log_likelihood(
        self, mean: np.ndarray, target: np.ndarray, node_count: int = NODE_COUNT
    ) -> np.ndarray:
        """Return the log likelihood minus its maximum, for each exact `mean` and its own study's
        `target`. Both are [row, finding], and whitened by that study's covariance. It computes
        in their floating-point type."""
        scale, log_weight = self._build_quadrature(mean, target, node_count)
        residual = target[..., None] - mean[..., None] * scale[:, None]
        return log_sum_exp(self.compute_log_density(residual) + log_weight)

    def compute_residuals(
        self, mean: np.ndarray, node_count: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the quadrature's scales and log weights, and residuals [point, finding, node]."""
        scale, log_weight = self._build_quadrature(mean, self.whitened_mean, node_count)
        return scale, log_weight, self.whitened_mean[:, None] - mean[..., None] * scale[:, None]

    def find_best_scale(self, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the scale s that minimises a s^2 - 2 b s, and the peak's width in log(s)."""
        scale = np.clip(np.divide(b, a, out=np.zeros_like(a), where=a > 0), *self.scale_bounds)
        return scale, 1 / (1 + scale * np.sqrt(a) + scale * abs(a * scale - b))

    def fit_scale(self, mean: np.ndarray) -> np.ndarray:
        """Return the least-squares scale for each row of the whitened `mean`."""
        return self.find_best_scale((mean**2).sum(1), mean @ self.whitened_mean)[0]

    def compute_best_scales(self, mean: np.ndarray) -> np.ndarray:
        """Return the least-squares scale for each row of `mean`, which is not whitened."""
        return self.fit_scale(mean @ self.whitening.T)

    def compute_scale_quantiles(self, mean: np.ndarray, levels: np.ndarray) -> np.ndarray:
        """Return the scale's posterior quantile at `levels`, for each unwhitened row of `mean`."""
        mean = mean @ self.whitening.T
        scale, log_weight, residual = self.compute_residuals(mean, NODE_COUNT)
        log_mass = log_weight + self.compute_log_density(residual)
        mass = np.exp(log_mass - log_sum_exp(log_mass)[:, None])
        return np.array(list(map(np.interp, levels, mass.cumsum(1) - mass / 2, scale)))

    def compute_p_value(self, squares: np.ndarray) -> np.ndarray:
        """Apply Hotelling's test to each sample, and add the results as chi-squares."""
        chi_squares = squares @ self.sample_membership.T
        finding_counts = self.sample_membership.sum(1)
        n, k = self.sample_sizes[self.is_student], finding_counts[self.is_student]
        f_statistics = chi_squares[:, self.is_student] * (n - k) / (k * (n - 1))
        p_values = special.fdtrc(k, n - k, f_statistics)
        chi_squares[:, self.is_student] = special.chdtri(k, np.maximum(p_values, 1e-300))
        return special.chdtrc(finding_counts.sum(), chi_squares.sum(1))

    def sample_errors(self, draw_count: int, rng: np.random.Generator) -> np.ndarray:
        """Draw sampling errors of the observed means, [draw, finding]."""
        n = self.sample_sizes[self.is_student]
        degrees_of_freedom = n - self.sample_membership.sum(1)[self.is_student]
        chi_squares = rng.chisquare(degrees_of_freedom, (draw_count, len(n)))
        spread = np.ones((draw_count, len(self.sample_sizes)))
        spread[:, self.is_student] = np.sqrt((n - 1) / chi_squares)
        normals = rng.normal(size=(draw_count, self.finding_count))
        whitened = spread @ self.sample_membership * normals
        return np.linalg.solve(self.whitening, whitened.T).T

    def _build_quadrature(
        self, mean: np.ndarray, target: np.ndarray, node_count: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the scales and their log weights, [point, node].

        The peak may be far narrower than the prior, so a sinh transform concentrates the nodes
        around it.
        """
        low, high = np.log(self.scale_bounds).tolist()
        if low == high:
            return np.full((len(mean), 1), self.scale_bounds[0]), np.zeros((len(mean), 1))
        scale, width = self.find_best_scale((mean**2).sum(1), (mean * target).sum(1))
        for _ in range(4 if len(self.sample_sizes) > 1 else 0):  # reweighted least squares
            residual = (target - scale[:, None] * mean)[..., None]
            weighted = mean * self.compute_local_precisions(residual)[..., 0].astype(mean.dtype)
            scale, width = self.find_best_scale(
                (weighted * mean).sum(1), (weighted * target).sum(1)
            )
        centre, width = np.log(scale)[:, None], 2 * width[:, None]
        left, right = np.arcsinh((low - centre) / width), np.arcsinh((high - centre) / width)
        nodes, weights = np.array(_get_legendre_nodes(node_count), centre.dtype)
        # One exponential gives both sinh and cosh, each of which costs several.
        growth = np.exp(left + (right - left) * ((nodes + 1) / 2)) / 2
        decay = 0.25 / growth
        lengths = weights / 2 * ((right - left) * width / (high - low)) * (growth + decay)
        return np.exp(centre + width * (growth - decay)), np.log(lengths)
