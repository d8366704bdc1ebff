"""Points that have had a few runs each, scored to decide which deserve more."""

import numpy as np

from paramspace.analyses.compare.evidence import PriorSample
from paramspace.analyses.compare.likelihood import FindingsLikelihood, ScreeningScores
from paramspace.analyses.compare.shrinkage import ALL_POINTS, PointIndex, ShrinkageEstimator
from paramspace.analyses.summary.estimates import Estimates
from paramspace.inference.importance_sampling import WeightedPoints
from paramspace.inference.weights import normalize_log_weights
from paramspace.spec.prior import Prior

MIN_FRESH_RUN_COUNT = 16  # at a point whose noise matters


class ScreenedPoints:
    """Points with two approximations of each likelihood.

    `scores` use each point's own mean, and `smoothed_log_likelihood` its shrunken mean.
    """

    def __init__(
        self,
        points: WeightedPoints,
        estimates: Estimates,
        prior: Prior,
        likelihood: FindingsLikelihood,
    ) -> None:
        self.points, self.estimates = points, estimates
        self._prior, self._likelihood = prior, likelihood
        self._shrinkage = ShrinkageEstimator(prior.places(points.cube), estimates)
        self.scores, self.smoothed_log_likelihood = self._score_points(ALL_POINTS)

    def _score_points(self, index: PointIndex) -> tuple[ScreeningScores, np.ndarray]:
        estimates, shrinkage = self.estimates[index], self._shrinkage
        unsmoothed = shrinkage.impute_diverged(shrinkage.shrink_variances(estimates, index), index)
        scores = self._likelihood.screen(unsmoothed)
        if not estimates.variance.any():
            return scores, scores.log_likelihood.copy()
        smoothed = shrinkage.impute_diverged(shrinkage.shrink_means(estimates, index), index)
        return scores, self._likelihood.screen(smoothed).log_likelihood

    def add_runs(self, indices: np.ndarray, new_estimates: Estimates) -> None:
        """Merge `new_estimates` into the points at `indices`, and score those again."""
        self.estimates = self.estimates.merge_runs(indices, new_estimates)
        scores, self.smoothed_log_likelihood[indices] = self._score_points(indices)
        self.scores.log_likelihood[indices] = scores.log_likelihood
        self.scores.removal_runs[indices] = scores.removal_runs
        self.scores.stabilising_runs[indices] = scores.stabilising_runs

    def count_past_runs(self) -> np.ndarray:
        """Return the screening runs of each [point, finding], with those that diverged."""
        return np.maximum(self.estimates.unit_counts, self.estimates.run_counts[:, None])

    def compute_draw_shares(self, indices: np.ndarray, log_weight: np.ndarray) -> np.ndarray:
        """Return the share of the draws for each point at `indices`.

        It is a defensive mixture: each component guards against an error of the one before.
        """
        unsmoothed = self.scores.log_likelihood[indices]
        components = [
            (0.65, self.smoothed_log_likelihood[indices]),
            (0.2, unsmoothed),
            (0.1, unsmoothed / 2),
            (0.05, np.zeros(len(indices))),
        ]
        return np.sum(
            [share * normalize_log_weights(log_weight + score) for share, score in components], 0
        )

    def to_sample(self) -> PriorSample:
        """Return all the points, with their screening runs."""
        return PriorSample(
            values=self._prior.at(self.points.cube),
            estimates=self.estimates,
            log_weight=self.points.log_weight,
            inclusion_probability=np.ones(len(self.estimates)),
            draw_count=self.points.draws,
        )
