"""The likelihood of observed group means, given model means that are estimated by simulation.

It corrects `ScaledStudentDensity` for simulation noise. docs/evidence.md gives the reasons.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

import numpy as np

from paramspace.analyses.summary.estimates import Estimates
from paramspace.analyses.summary.findings import HumanFindings
from paramspace.analyses.summary.statistics import compute_t_critical_value
from paramspace.core.errors import SpecError
from paramspace.inference.scaled_student import NODE_COUNT, ScaledStudentDensity
from paramspace.inference.weights import log_sum_exp

ScaleBounds = tuple[float, float]  # ms per unit of response

# A whole unit of response is the difference between a certain event and a complete surprise.
DEFAULT_SCALE_BOUNDS = (20.0, 2000.0)
# A noise ratio is the variance of a simulated mean over that of the observed mean.
MAX_REMOVABLE_NOISE_RATIO = 0.6
TARGET_NOISE_RATIO = 0.2  # for which run counts are planned
EXCESS_NOISE_PENALTY = 4.0  # log likelihood that each unit of unremovable noise may have added
SCREENING_NODE_COUNT = 20  # of the quadrature over the scale
MAX_CHUNK_ELEMENTS = 60_000  # of one array, so that it stays in the CPU cache


def resolve_scale_bounds(observed: HumanFindings, scale: ScaleBounds | None) -> ScaleBounds:
    """Validate the user's `scale`, and return the bounds that apply to the unit of `observed`."""
    if observed.unit != "ms":
        if scale is not None:
            raise SpecError("these findings are in the model's own unit, so they take no scale.")
        return 1.0, 1.0
    scale = DEFAULT_SCALE_BOUNDS if scale is None else scale
    if np.shape(scale) != (2,) or not 0 < scale[0] <= scale[1] < math.inf:
        raise SpecError(f"the scale's bounds {scale} must be a low and a high number above 0.")
    return float(scale[0]), float(scale[1])


@dataclass(frozen=True)
class PointLikelihoods:
    """The likelihood at each point. Arrays are [point] unless stated."""

    log_likelihood: np.ndarray  # unbiased by simulation noise, while that is removable
    lower_bound: np.ndarray  # the log likelihood if unremovable noise inflated it
    upper_bound: np.ndarray  # the log likelihood if unremovable noise deflated it
    ceiling: np.ndarray  # the same if the means are as near to the data as their errors allow
    gradient: np.ndarray  # [point, finding], of `log_likelihood` by the model means
    noise_ratio: np.ndarray  # [point, finding], (scaled simulation error / observed error)^2
    best_scale: np.ndarray
    chi_square: np.ndarray  # at the best scale
    p_value: np.ndarray  # the probability of a worse fit if the point is true, given its noise


@dataclass(frozen=True)
class ScreeningScores:
    """A cheap, optimistic approximation of the likelihood, used only to choose points."""

    log_likelihood: np.ndarray  # [point]
    # [point, finding], the runs after which the noise can be removed from the likelihood,
    removal_runs: np.ndarray
    stabilising_runs: np.ndarray  # and after which it adds a variance of 1 to the log likelihood

    @property
    def required_runs(self) -> np.ndarray:
        return np.maximum(self.removal_runs, self.stabilising_runs)


@dataclass(eq=False)
class FindingsLikelihood(ScaledStudentDensity):
    """The likelihood of `observed` findings, with the scale integrated out."""

    observed: HumanFindings
    scale_bounds: ScaleBounds

    def __post_init__(self) -> None:
        mean, covariance = self.observed.mean, self.observed.covariance
        super().__init__(mean, covariance, *self.observed.samples, self.scale_bounds)

    def evaluate(self, estimates: Estimates) -> PointLikelihoods:
        """Compute the likelihood at each point of `estimates`."""
        return self._map_chunks(self._evaluate_chunk, estimates, NODE_COUNT)

    def screen(self, estimates: Estimates) -> ScreeningScores:
        """Approximate the root of the expected squared likelihood at each point of `estimates`.

        That is the density from which an importance sampler should draw noisy points.
        """
        return self._map_chunks(self._screen_chunk, estimates, SCREENING_NODE_COUNT)

    def find_box_scales(
        self, mean: np.ndarray, finding_indices: Sequence[int] | slice = slice(None)
    ) -> np.ndarray:
        """Return for each point a scale that puts it within one SE of each observed mean among
        `finding_indices`, or NaN if there is none."""
        mean = mean[:, finding_indices]
        observed_mean = self.observed.mean[finding_indices]
        se = self.observed.se[finding_indices]
        with np.errstate(divide="ignore", invalid="ignore"):
            limits = np.stack([(observed_mean - se) / mean, (observed_mean + se) / mean])
        fits_any_scale = (mean == 0) & (abs(observed_mean) <= se)
        low = np.where(fits_any_scale, -np.inf, limits.min(0)).max(1)
        high = np.where(fits_any_scale, np.inf, limits.max(0)).min(1)
        low, high = np.maximum(low, self.scale_bounds[0]), np.minimum(high, self.scale_bounds[1])
        is_inside = low <= high
        return np.where(is_inside, np.sqrt(np.where(is_inside, low * high, 1)), np.nan)

    def _whiten_estimates(self, estimates: Estimates) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the means, the covariances, and the factor by which few runs may have
        understated those."""
        is_valid = estimates.is_valid
        mean = np.where(is_valid[:, None], estimates.mean, 0) @ self.whitening.T
        covariance = estimates.covariance * is_valid[:, None, None]
        covariance = self.whitening @ covariance @ self.whitening.T
        min_run_count = np.where(estimates.variance > 0, estimates.unit_counts, np.inf).min(1)
        inflation = (
            compute_t_critical_value(np.maximum(min_run_count, 2))
            / compute_t_critical_value(np.inf)
        ) ** 2
        return mean, covariance, inflation

    def _map_chunks[T: (PointLikelihoods, ScreeningScores)](
        self, function: Callable[[Estimates], T], estimates: Estimates, node_count: int
    ) -> T:
        node_count = node_count if self.has_free_scale else 1
        estimates = estimates.impute_variances()
        chunk_size = max(MAX_CHUNK_ELEMENTS // (node_count * self.finding_count), 1)
        starts = range(0, max(len(estimates), 1), chunk_size)
        chunks = [function(estimates[start : start + chunk_size]) for start in starts]
        arrays = (
            np.concatenate([getattr(chunk, field.name) for chunk in chunks])
            for field in fields(chunks[0])
        )
        return type(chunks[0])(*arrays)

    def _evaluate_chunk(self, estimates: Estimates) -> PointLikelihoods:
        mean, covariance, inflation = self._whiten_estimates(estimates)
        variance = np.einsum("pff->pf", covariance)
        scale, log_weight, residual = self.compute_residuals(mean, NODE_COUNT)
        if variance.any():
            log_densities, gradient = self._correct_for_noise(
                residual, scale[:, None] ** 2, covariance, inflation
            )
            margin = 3 * np.sqrt(inflation[:, None] * variance)[..., None] * scale[:, None]
            best_case = self.compute_log_density(np.maximum(abs(residual) - margin, 0))
            log_densities = np.stack([*log_densities, best_case])
        else:
            log_densities = self.compute_log_density(residual)[None]
            gradient = np.zeros_like(residual)
        integrals = log_sum_exp(log_densities + log_weight)
        scale_posterior = np.exp(log_densities[0] + log_weight - integrals[0][:, None])
        with np.errstate(divide="ignore"):
            integrals = (
                integrals
                + self.max_log_likelihood
                + np.log(estimates.ok_fraction * estimates.is_valid)
            )
        log_likelihood, lower, upper, ceiling = np.broadcast_to(integrals, (4, len(mean)))

        best_scale = self.fit_scale(mean)
        squares = (self.whitened_mean - best_scale[:, None] * mean) ** 2
        p_value = self.compute_p_value(squares / (1 + best_scale[:, None] ** 2 * variance))
        mean_squared_scale = (scale_posterior * scale**2).sum(1)[:, None]
        nan_if_diverged = np.where(estimates.is_valid, 0, np.nan)
        return PointLikelihoods(
            log_likelihood=log_likelihood,
            lower_bound=lower,
            upper_bound=upper,
            ceiling=ceiling,
            gradient=(gradient @ (scale_posterior * scale)[..., None])[..., 0] @ self.whitening,
            noise_ratio=mean_squared_scale * estimates.variance * self.precision,
            best_scale=best_scale + nan_if_diverged,
            chi_square=squares.sum(1) + nan_if_diverged,
            p_value=p_value + nan_if_diverged,
        )

    def _correct_for_noise(
        self,
        residual: np.ndarray,
        squared_scale: np.ndarray,
        covariance: np.ndarray,
        inflation: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the log density with its lower and upper bounds, [3, point, node], and its
        gradient by `residual`.

        If a mean has noise of variance a, Normal(y | mean, 1 - a) has the expectation
        Normal(y | true mean, 1). For Student's t the same is done to the local normal density,
        with the stretch that makes it right to first order in a.
        """
        eigenvalues, eigenvectors = np.linalg.eigh(covariance)
        rotation = eigenvectors.transpose(0, 2, 1)
        noise = np.maximum(eigenvalues, 0)[..., None] * squared_scale
        precisions: np.ndarray | float = 1.0
        scale_factor: np.ndarray | float = 1.0
        if self.is_student.any():
            precisions = self.compute_local_precisions(residual)
            finding_stretch = self.sample_membership.T @ (1 + 2 / self.sample_sizes)
            scale_factor = rotation**2 @ finding_stretch[:, None]
            noise = noise * scale_factor * (rotation**2 @ precisions)
        rotated_residual = rotation @ residual

        def compute_narrowed_log_density(variance: np.ndarray) -> np.ndarray:
            standardised = eigenvectors @ (rotated_residual / np.sqrt(variance))
            log_determinant = (np.log(variance) / scale_factor).sum(1)
            return self.compute_log_density(standardised) - 0.5 * log_determinant

        # Beyond the removable noise, the likelihood is widened again by the excess.
        remaining_variance = 1 - np.minimum(noise, 2 * MAX_REMOVABLE_NOISE_RATIO - noise)
        log_density = compute_narrowed_log_density(remaining_variance)
        gradient = eigenvectors @ ((rotation @ (precisions * residual)) / remaining_variance)
        excess = np.maximum(inflation[:, None, None] * noise - MAX_REMOVABLE_NOISE_RATIO, 0)
        penalty = EXCESS_NOISE_PENALTY * excess.sum(1)
        if not penalty.any():
            return np.stack([log_density] * 3), gradient

        narrow_log_density = compute_narrowed_log_density(
            1 - np.minimum(noise, MAX_REMOVABLE_NOISE_RATIO)
        )
        lower = np.minimum(log_density, narrow_log_density) - penalty
        inflated_variance = inflation[:, None] * np.einsum("pff->pf", covariance)
        max_variance = 1 + inflated_variance[..., None] * squared_scale
        wide_log_density = self.compute_log_density(residual / np.sqrt(max_variance))
        with np.errstate(divide="ignore"):
            best_case = np.maximum(log_density, wide_log_density) + np.log(-np.expm1(-penalty))
            upper = np.logaddexp(log_density - penalty, best_case)
        return np.stack([log_density, lower, upper]), gradient

    def _screen_chunk(self, estimates: Estimates) -> ScreeningScores:
        mean, covariance, _ = self._whiten_estimates(estimates)
        scale, log_weight, residual = self.compute_residuals(mean, SCREENING_NODE_COUNT)
        variance = np.einsum("pff->pf", covariance)
        variance_factor = 1 + 2 * variance[..., None] * scale[:, None] ** 2
        log_density = self.compute_log_density(residual / np.sqrt(variance_factor))
        log_density = log_density - np.log(variance_factor).sum(1) / 4
        integral = log_sum_exp(log_density + log_weight)
        scale_posterior = np.exp(log_density + log_weight - integral[:, None])

        # The noise must be removable at the largest scale that has posterior mass.
        last_node = (scale_posterior.cumsum(1) < 0.98).sum(1)
        max_squared_scale = scale[np.arange(len(last_node)), last_node, None] ** 2
        n = self.sample_sizes
        max_curvature = self.sample_membership.T @ ((1 + 2 / n) / (1 - 1 / n))
        runs_to_remove = max_squared_scale * self.precision * max_curvature / TARGET_NOISE_RATIO
        # And it must not dominate the log likelihood of a poor fit, whose gradient is steep.
        weighted_residual = self.compute_local_precisions(residual) * residual
        gradient = self.whitening.T @ (weighted_residual / np.sqrt(variance_factor))
        runs_to_stabilise = (gradient**2 @ (scale_posterior * scale**2)[..., None])[..., 0]

        run_variance = estimates.variance * np.where(
            estimates.variance > 0, estimates.unit_counts, 0
        )
        run_counts = np.stack([runs_to_remove, runs_to_stabilise]) * run_variance
        valid_fraction = estimates.ok_fraction * estimates.is_valid
        with np.errstate(divide="ignore"):
            run_counts = run_counts / np.where(valid_fraction > 0, valid_fraction, np.inf)[:, None]
            log_likelihood = integral + self.max_log_likelihood + np.log(valid_fraction)
        return ScreeningScores(log_likelihood, *run_counts)
