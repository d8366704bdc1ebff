"""Adaptive importance sampling by mixture population Monte Carlo (Cappé, Douc, Guillin, Marin &
Robert, 2008), with tempering and a defensive share of the prior (Hesterberg, 1995).

The mixture lives on the probit scale. There the prior is a standard normal, and a posterior that
is concentrated at the end of a range has an ordinary mode.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from paramspace.inference.expectation_maximisation import MixtureProblem, fit_kernels
from paramspace.inference.importance_sampling import Evidence, WeightedPoints, estimate_log_evidence
from paramspace.inference.student_mixture import StudentMixture
from paramspace.inference.weights import (
    compute_effective_sample_size,
    find_tempering_power,
    normalize_log_weights,
    resample_systematic,
)

PRIOR_SHARE, WIDE_SHARE, HINT_SHARE = 0.05, 0.3, 0.1  # of the draws
FITTED_POINTS_PER_AXIS, KEPT_POINTS_PER_AXIS = 250, 1000
MAX_KERNEL_COUNT = 16
RECENT_PROPOSAL_COUNT = 4  # proposals that a point is weighted against
BOUNDARY_MARGIN = 1e-12


def to_probit(unit_points: np.ndarray) -> np.ndarray:
    from scipy.special import ndtri

    return ndtri(unit_points.astype(float).clip(BOUNDARY_MARGIN, 1 - BOUNDARY_MARGIN))


def sample_sobol_points(
    dimension_count: int, count: int, rng: np.random.Generator
) -> WeightedPoints:
    """Return at least `count` scrambled Sobol points with equal weights."""
    from scipy.stats import qmc

    return WeightedPoints.weight_equally(
        qmc.Sobol(dimension_count, rng=rng).random_base2(math.ceil(math.log2(count)))
    )


def thin_points(
    points: WeightedPoints, log_likelihoods: np.ndarray, max_count: int, rng: np.random.Generator
) -> tuple[WeightedPoints, np.ndarray]:
    """Subsample `points` to about `max_count`, and return them with their log likelihoods.

    It keeps the most likely point, those that have weight under some power of the likelihood, and a
    random sample of the rest.
    """
    keep_probabilities = np.isfinite(log_likelihoods) * 1.0
    if keep_probabilities.sum() > max_count:
        tempered_weights = normalize_log_weights(
            points.log_weight + np.outer([1, 0.4, 0.1], log_likelihoods)
        )
        keep_probabilities = np.minimum(
            max_count * (np.array([0.7, 0.2, 0.1]) @ tempered_weights), 1
        )
    keep_probabilities[log_likelihoods.argmax()] = 1
    kept_indices = np.flatnonzero(
        np.diff(np.floor(keep_probabilities.cumsum() + rng.random()), prepend=0)
    )
    log_weight = points.log_weight[kept_indices] - np.log(keep_probabilities[kept_indices])
    kept_points = WeightedPoints(points.cube[kept_indices], log_weight, points.draws)
    return kept_points, log_likelihoods[kept_indices]


class PopulationMonteCarlo:
    """Proposes points, and is updated with their log likelihoods.

    Each proposal is fitted to all the points so far: while few are likely, to a power of the
    likelihood. Each round's weights give an unbiased estimate, whatever the earlier rounds were.
    """

    def __init__(self, dimension_count: int, rng: np.random.Generator, power: float = 0.85) -> None:
        """Most draws target this `power` of the likelihood. A lower power needs more draws, and is
        safer where the posterior branches.
        """
        self._targets = (1 - PRIOR_SHARE - WIDE_SHARE, power), (WIDE_SHARE, 0.4)
        self._dimension_count, self.rng = dimension_count, rng
        self._min_sample_size = 20 + 25 * dimension_count
        self._hints = np.zeros((0, dimension_count))
        self._points = WeightedPoints(self._hints, np.zeros(0), 0)
        self._log_likelihoods = np.zeros(0)
        self._recent_proposals: list[tuple[int, StudentMixture]] = []  # with the draws from each
        self._mixture: StudentMixture | None = None

    @property
    def evidence(self) -> Evidence:
        """A rough estimate from all the points so far, whose weights depend on each other."""
        return estimate_log_evidence(
            self._points.log_weight + self._log_likelihoods, self._points.draws
        )

    @property
    def is_adapted(self) -> bool:
        """Whether the effective sample size suffices to fit the untempered posterior."""
        log_weights = self._points.log_weight + self._log_likelihoods
        return bool(compute_effective_sample_size(log_weights) >= self._min_sample_size)

    def tell(self, points: WeightedPoints, log_likelihoods: np.ndarray) -> None:
        """Add `points` of the last proposal, or at first of any sample of the prior.

        Each point is weighted as if it came from the recent proposals together (Cornuet, Marin,
        Mira & Robert, 2012), so that a mode that was once sampled is not lost.
        """
        old_points = self._points
        mixture = self._mixture or StudentMixture.surround_points(self._hints[:0])
        new_points, log_likelihoods = thin_points(
            points, log_likelihoods, KEPT_POINTS_PER_AXIS * self._dimension_count, self.rng
        )
        unit_points = np.vstack([old_points.cube, new_points.cube])
        log_weight = np.append(old_points.log_weight, new_points.log_weight)
        if self._recent_proposals:
            probits = to_probit(unit_points)
            with np.errstate(divide="ignore"):
                recent_density = sum(
                    draw_count * proposal.compute_relative_density(probits)
                    for draw_count, proposal in self._recent_proposals
                )
                log_odds = np.log(
                    points.draws * mixture.compute_relative_density(probits) / recent_density
                )
            log_weight -= np.logaddexp(
                0, np.where(np.arange(len(unit_points)) < len(old_points.cube), log_odds, -log_odds)
            )
        pooled = WeightedPoints(unit_points, log_weight, old_points.draws + points.draws)
        self._points, self._log_likelihoods = thin_points(
            pooled,
            np.append(self._log_likelihoods, log_likelihoods),
            KEPT_POINTS_PER_AXIS * self._dimension_count,
            self.rng,
        )
        self._recent_proposals = [
            *self._recent_proposals[1 - RECENT_PROPOSAL_COUNT :],
            (points.draws, mixture),
        ]
        self._mixture = None

    def add_hints(self, unit_points: np.ndarray) -> None:
        """Add likely points that another method found, and that have no weight. Some draws of every
        proposal fall near them.
        """
        self._hints = np.unique([*self._hints, *to_probit(unit_points)], axis=0)
        self._mixture = None

    def compute_log_ratios(
        self, unit_points: np.ndarray, log_likelihoods: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return `unit_points` with the retained points, and the log of each one's likelihood over
        the proposal's density.
        """
        unit_points = np.vstack([unit_points, self._points.cube])
        log_likelihoods = np.append(log_likelihoods, self._log_likelihoods)
        unit_points = unit_points[np.isfinite(log_likelihoods)]
        log_likelihoods = log_likelihoods[np.isfinite(log_likelihoods)]
        return unit_points, log_likelihoods - np.log(
            self.mixture.compute_relative_density(to_probit(unit_points))
        )

    @property
    def _is_indicator(self) -> bool:
        """Whether the likelihood is 1 or 0, which no power widens. Such a region is widened as a
        normal would be, and grows by the large weights at its boundary.
        """
        return not self._log_likelihoods[np.isfinite(self._log_likelihoods)].any()

    def _resample_posterior(self, power: float) -> MixtureProblem:
        """Return the problem of fitting the posterior under this `power` of the likelihood. With
        too few distinct points to fit, it has no kernels."""
        weights = normalize_log_weights(self._points.log_weight + power * self._log_likelihoods)
        finite_count = np.isfinite(self._log_likelihoods).sum()
        max_weight = max(
            3 / self._min_sample_size, self._is_indicator * 0.5 / math.sqrt(finite_count)
        )
        weights = np.minimum(
            weights, max(max_weight, np.sort(weights)[-self._min_sample_size :][0])
        )
        sample_size = weights.sum() ** 2 / (weights @ weights)
        max_kernel_count = min(MAX_KERNEL_COUNT, 2 * self._dimension_count - 1)
        kernel_count = int(np.clip(6 * sample_size / self._min_sample_size, 1, max_kernel_count))
        indices = resample_systematic(
            weights, FITTED_POINTS_PER_AXIS * self._dimension_count, self.rng.random()
        )
        multiplicities = np.bincount(indices)
        indices = np.flatnonzero(multiplicities)
        points = to_probit(self._points.cube[indices])
        if len(points) <= 2 * self._dimension_count + 2:
            kernel_count = 0
        weights = multiplicities[indices] / multiplicities.sum()
        return MixtureProblem(points, weights, self.rng.random(kernel_count))

    def _list_components(self) -> list[tuple[float, float, MixtureProblem]]:
        """Return the share, the power and the problem of each fitted part of the next proposal."""
        if not (finite_count := np.isfinite(self._log_likelihoods).sum()):
            return []
        power = 1.0
        if not self._is_indicator:
            sample_size = min(self._min_sample_size, finite_count / 4)
            power = find_tempering_power(
                self._points.log_weight, self._log_likelihoods, sample_size
            )
        return [
            (share, power * exponent, self._resample_posterior(power * exponent))
            for share, exponent in self._targets
        ]

    @staticmethod
    def fit_proposals(samplers: Sequence["PopulationMonteCarlo"]) -> None:
        """Fit the next `mixture` of all `samplers` together, which is faster than one by one."""
        components = {item: item._list_components() for item in samplers if item._mixture is None}
        problems = [problem for parts in components.values() for *_, problem in parts]
        kernels = iter(fit_kernels([problem for problem in problems if len(problem.uniforms)]))
        for sampler, parts in components.items():
            hint_share = (1 - PRIOR_SHARE) * bool(len(sampler._hints))
            hint_share *= HINT_SHARE if parts else 1
            mixtures = [(hint_share, StudentMixture.surround_points(sampler._hints))]
            for share, power, problem in parts:
                if len(problem.uniforms):
                    mixture = StudentMixture.from_kernels(next(kernels))
                    if sampler._is_indicator:
                        mixture = replace(mixture, roots=mixture.roots / math.sqrt(power))
                else:
                    mixture = StudentMixture.surround_points(problem.points)
                mixtures.append((share * (1 - hint_share), mixture))
            sampler._mixture = StudentMixture.combine_mixtures(*mixtures)

    @property
    def mixture(self) -> StudentMixture:
        """The next proposal."""
        if self._mixture is None:
            self.fit_proposals([self])
        assert self._mixture
        return self._mixture

    def propose(self, count: int) -> WeightedPoints:
        """Draw `count` points from the current mixture."""
        from scipy.special import ndtr

        points = self.mixture.sample_points(count, self.rng)
        with np.errstate(divide="ignore"):
            log_weight = -np.log(count * self.mixture.compute_relative_density(points))
        return WeightedPoints(
            ndtr(points).clip(BOUNDARY_MARGIN, 1 - BOUNDARY_MARGIN), log_weight, count
        )
