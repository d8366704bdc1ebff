"""A mixture of Student's t distributions, as a proposal for a standard normal prior."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from paramspace.inference.expectation_maximisation import Kernels, MixtureProblem, fit_kernels

DEGREES_OF_FREEDOM = 10
KERNEL_WIDTHS = np.array([0.01, 0.05, 0.25])  # for a mode of unknown width


@dataclass(frozen=True)
class StudentMixture:
    shares: np.ndarray  # [kernel]; what they leave of 1 is drawn from the prior
    centres: np.ndarray  # [kernel, axis]
    roots: np.ndarray  # [kernel, axis, axis], the Cholesky factors of the scales

    @classmethod
    def fit_points(
        cls, points: np.ndarray, weights: np.ndarray, kernel_count: int, rng: np.random.Generator
    ) -> "StudentMixture":
        """Fit `kernel_count` kernels to `points`, whose `weights` sum to 1."""
        (kernels,) = fit_kernels([MixtureProblem(points, weights, rng.random(kernel_count))])
        return cls.from_kernels(kernels)

    @classmethod
    def from_kernels(cls, kernels: Kernels) -> "StudentMixture":
        # A small mode needs more than its share of the draws, or it is lost.
        shares = kernels.shares**0.5
        return cls(shares / shares.sum(), kernels.centres, kernels.roots)

    @classmethod
    def surround_points(cls, points: np.ndarray) -> "StudentMixture":
        """Return a mixture with kernels of several widths on each of `points`."""
        roots = np.tile(KERNEL_WIDTHS, len(points))[:, None, None] * np.eye(points.shape[1])
        return cls(np.ones(len(roots)) / len(roots), points.repeat(len(KERNEL_WIDTHS), 0), roots)

    @classmethod
    def combine_mixtures(cls, *parts: tuple[float, "StudentMixture"]) -> "StudentMixture":
        """Combine the mixtures of `parts`, each of which is (share, mixture)."""
        fields = (
            (share * mixture.shares, mixture.centres, mixture.roots) for share, mixture in parts
        )
        return cls(*map(np.concatenate, zip(*fields)))

    @cached_property
    def _whitening(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The inverse roots, the centres under them, and each kernel's log density there."""
        inverse, half_count = np.linalg.inv(self.roots), self.centres.shape[1] / 2
        log_peaks = np.log(self.shares) + np.log(np.einsum("kii->ki", inverse)).sum(1)
        half_degrees = DEGREES_OF_FREEDOM / 2
        log_peaks += math.lgamma(half_degrees + half_count) - math.lgamma(half_degrees)
        log_peaks -= half_count * math.log(half_degrees)
        return inverse, inverse @ self.centres[..., None], log_peaks[:, None]

    def compute_relative_density(self, points: np.ndarray) -> np.ndarray:
        """Return the density at `points`, relative to that of the prior."""
        inverse, whitened_centres, log_peaks = self._whitening
        columns = np.ascontiguousarray(points.T)
        deviations = inverse @ columns
        # The arrays are large, so they are updated in place.
        deviations -= whitened_centres
        terms = np.einsum("kap,kap->kp", deviations, deviations)
        terms += DEGREES_OF_FREEDOM
        np.log(terms, out=terms)
        exponent = (DEGREES_OF_FREEDOM + len(columns)) / 2
        terms *= -exponent
        terms += log_peaks + exponent * math.log(DEGREES_OF_FREEDOM)
        terms += np.einsum("ap,ap->p", columns, columns) / 2
        with np.errstate(over="ignore"):
            return 1 - self.shares.sum() + np.exp(terms, out=terms).sum(0)

    def sample_points(self, count: int, rng: np.random.Generator) -> np.ndarray:
        """Return `count` random points, [point, axis]."""
        ends = rng.multinomial(count, [*self.shares, 1 - self.shares.sum()]).cumsum()
        points = rng.normal(size=(count, self.centres.shape[1]))
        scale_factors = np.sqrt(DEGREES_OF_FREEDOM / rng.chisquare(DEGREES_OF_FREEDOM, (count, 1)))
        for start, end, centre, root in zip([0, *ends], ends, self.centres, self.roots):
            points[start:end] = centre + points[start:end] @ root.T * scale_factors[start:end]
        return points
