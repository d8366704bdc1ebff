"""Estimate one likelihood's evidence and posterior by adaptive importance sampling.

The prior is uniform on the unit cube. Population Monte Carlo first adapts a proposal to the
posterior. Each later round is unbiased, but stopping when the error looks small is not, and that
bias adds up over participants. The final estimate therefore uses a second stage of new draws, whose
number is fixed in advance (Stein, 1945).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from paramspace.inference.importance_sampling import WeightedPoints, estimate_log_evidence
from paramspace.inference.population_monte_carlo import PopulationMonteCarlo, thin_points
from paramspace.inference.weights import compute_effective_sample_size, normalize_log_weights

MIN_EFFECTIVE_SAMPLE_SIZE = 60  # of an estimate, whatever the requested precision
MAX_ROUND_SIZE = 20_000  # points
SUFFICIENT_EFFICIENCY = 0.4  # effective points per draw, above which the proposal is not refitted
MAX_HINTS_PER_CHECK = 4
SECOND_STAGE_MARGIN = 0.7  # fraction of the target error to aim at, so more draws are seldom needed
TOP_POINT_COUNT = 8


@dataclass(frozen=True)
class Posterior:
    """Weighted points of the unit cube, and the state from which their sampler can resume."""

    log_evidence: float
    error: float  # standard error of log_evidence
    points: np.ndarray  # [point, axis]
    log_weights: np.ndarray  # [point], under the prior
    log_likelihoods: np.ndarray  # [point]
    effective_sample_size: float  # infinite if the points enumerate the prior
    evaluation_count: int = 0
    diverged_count: int = 0
    estimate_draw_count: int = 0  # draws that log_evidence averages; 0 during adaptation
    is_checked: bool = False  # for missed modes, at other participants' likely points
    second_stage_draw_count: int = 0  # 0 until the second stage begins

    @property
    def weights(self) -> np.ndarray:
        """The points' posterior weights. They sum to 1, or are all 0 if the evidence is 0."""
        return normalize_log_weights(self.log_weights + self.log_likelihoods.astype(float))

    @property
    def is_ruled_out(self) -> bool:
        """Whether sampling ended without finding a point of positive likelihood."""
        return self.is_checked and self.log_evidence == -math.inf

    @property
    def corrected_log_evidence(self) -> float:
        """The log evidence plus half its variance, by which the log of an unbiased estimate is too
        low while that variance is small."""
        if self.error < math.inf:
            return self.log_evidence + min(self.error, 0.5) ** 2 / 2
        return self.log_evidence

    @property
    def pending_draw_count(self) -> int:
        """The number of draws that the second stage still needs."""
        return max(self.second_stage_draw_count - self.estimate_draw_count, 0)

    def is_within(self, precision: float) -> bool:
        """Return whether sampling has ended with two standard errors at most `precision`."""
        return self.is_ruled_out or (self.is_checked and self.error <= precision / 2)

    def select_top_points(self) -> np.ndarray:
        """Return the likeliest point, then distant points of the likeliest tenth: [point, axis]."""
        order = np.argsort(-self.log_likelihoods)
        likeliest = order[: max(len(order) // 10, 1)]
        return select_farthest_points(self.points[likeliest].astype(float), TOP_POINT_COUNT)

    def draw_point(self, rng: np.random.Generator) -> np.ndarray:
        """Return one draw from the posterior: [axis]."""
        return self.points[rng.choice(len(self.points), p=self.weights)].astype(float)


class AdaptiveImportanceSampler:
    """An ask-and-tell sampler of one likelihood. `posterior` is always the current estimate.

    Args:
        initial_points: The prior's enumerated cells, or a low-discrepancy sample of it, which this
            sampler shifts at random.
        seed: The seed of this sampler's random draws.
        retained_count: About how many points `posterior` keeps.
        checkpoint: The `posterior` of an earlier sampler to resume from.
    """

    def __init__(
        self,
        initial_points: WeightedPoints,
        seed: int,
        retained_count: int,
        checkpoint: Posterior | None = None,
    ) -> None:
        self._rng = np.random.default_rng([seed, checkpoint.evaluation_count if checkpoint else 0])
        self._thinning_rng = np.random.default_rng(seed)
        self._proposal = PopulationMonteCarlo(initial_points.cube.shape[1], self._rng)
        self._retained_count = retained_count
        self._round = initial_points
        self._is_round_counted = False  # whether the current round enters the final estimate
        self._has_new_hints = False
        self._efficiency = SUFFICIENT_EFFICIENCY  # effective points per draw of the last round
        self._log_terms = np.zeros(0)  # likelihood over proposal density, of each counted draw
        self._pending_update: tuple[WeightedPoints, np.ndarray] | None = None
        empty = np.zeros(0)
        self.posterior = Posterior(-math.inf, math.inf, initial_points.cube[:0], empty, empty, 0)
        if checkpoint:
            self._restore_checkpoint(checkpoint)

    def _restore_checkpoint(self, checkpoint: Posterior) -> None:
        self.posterior = checkpoint
        points = WeightedPoints(
            checkpoint.points, checkpoint.log_weights, checkpoint.evaluation_count
        )
        self._pending_update = points, checkpoint.log_likelihoods
        if draw_count := checkpoint.estimate_draw_count:
            # The terms are not stored. Equal terms with the same sum and error stand in for them.
            term_count = round(1 / (checkpoint.error**2 + 1 / draw_count)) or 1
            log_term = checkpoint.log_evidence + math.log(draw_count / term_count)
            self._log_terms = np.full(term_count, log_term)
            self._efficiency = term_count / draw_count

    def _update_proposal(self) -> PopulationMonteCarlo:
        """Return the proposal. It learns of a round only here, as the last round needs no refit."""
        if self._pending_update:
            self._proposal.tell(*self._pending_update)
        self._pending_update = None
        return self._proposal

    @staticmethod
    def fit_proposals(samplers: Sequence["AdaptiveImportanceSampler"]) -> None:
        """Prepare the next `ask` of all `samplers` together, which is faster than one by one."""
        PopulationMonteCarlo.fit_proposals(
            [item._update_proposal() for item in samplers if item.posterior.evaluation_count]
        )

    @property
    def has_support(self) -> bool:
        """Whether any point of positive likelihood is known."""
        return self._has_new_hints or self.posterior.log_evidence > -math.inf

    def has_reached(self, target_error: float) -> bool:
        """Return whether the estimate is exact, or reliably within `target_error`."""
        posterior = self.posterior
        is_reliable = (
            posterior.estimate_draw_count > 0
            and posterior.effective_sample_size >= MIN_EFFECTIVE_SAMPLE_SIZE
        )
        return posterior.error == 0 or (is_reliable and posterior.error <= target_error)

    def ask(self, target_error: float, max_evaluation_count: int = 0) -> np.ndarray:
        """Return the next round's points, [point, axis]: as many as should reach `target_error`,
        or bring the total to about `max_evaluation_count` if that is not 0."""
        posterior = self.posterior
        axis_count = self._round.cube.shape[1]
        if not posterior.evaluation_count:
            shift = self._rng.random(axis_count) * bool(self._round.draws)
            self._round = replace(self._round, cube=(self._round.cube + shift) % 1)
            return self._round.cube

        proposal = self._update_proposal()
        round_size = max(128 * (1 + axis_count), posterior.evaluation_count // 8)
        is_adapted = proposal.is_adapted and not self._has_new_hints
        self._is_round_counted = posterior.estimate_draw_count > 0 or is_adapted
        if posterior.pending_draw_count:
            self._is_round_counted = True
            round_size = posterior.pending_draw_count
        elif self._is_round_counted:
            budget = posterior.evaluation_count
            if max_evaluation_count:
                budget = max_evaluation_count - posterior.evaluation_count
            round_size = int(max(min(self._predict_draw_count(target_error), budget), round_size))
        self._round = proposal.propose(min(round_size, MAX_ROUND_SIZE))
        return self._round.cube

    def _predict_draw_count(self, target_error: float) -> float:
        """Return how many more draws should bring the error down to `target_error`."""
        current_size = (
            compute_effective_sample_size(self._log_terms)
            if self.posterior.estimate_draw_count
            else 0
        )
        required_size = (1 - self._efficiency * bool(current_size)) / target_error**2
        shortfall = max(required_size, MIN_EFFECTIVE_SAMPLE_SIZE) - current_size
        if not current_size:
            # The first adapted proposal is far more efficient than the round before it.
            return float(0.7 * shortfall)
        return float(1.15 * shortfall / max(self._efficiency, 0.05))

    def tell(self, log_likelihoods: np.ndarray) -> None:
        """Update `posterior` with the log likelihoods of the points that `ask` returned. NaN marks
        a run that diverged, whose likelihood is 0."""
        previous, new_points = self.posterior, self._round
        is_diverged = np.isnan(log_likelihoods)
        log_likelihoods = np.where(is_diverged, -np.inf, log_likelihoods)
        log_terms = new_points.log_weight + log_likelihoods
        self._efficiency = compute_effective_sample_size(log_terms) / len(log_likelihoods)
        self._has_new_hints = False
        is_efficient = self._is_round_counted and self._efficiency > SUFFICIENT_EFFICIENCY
        self._pending_update = None if is_efficient else (new_points, log_likelihoods)

        # Rounds are weighted by their draws. During adaptation only the last round counts.
        draw_count = previous.estimate_draw_count + new_points.draws
        earlier_terms = self._log_terms if previous.estimate_draw_count else []
        self._log_terms = np.append(earlier_terms, log_terms + math.log(new_points.draws or 1))
        evidence = estimate_log_evidence(self._log_terms - math.log(draw_count or 1), draw_count)

        retained, retained_log_likelihoods = self._pool_points(log_likelihoods, draw_count)
        is_enumerated = not draw_count
        if is_enumerated and len(retained_log_likelihoods) >= np.isfinite(log_terms).sum():
            effective_sample_size = math.inf
        else:
            retained_size = float(
                compute_effective_sample_size(retained.log_weight + retained_log_likelihoods)
            )
            effective_sample_size = min(retained_size, evidence.effective_sample_size)
        self.posterior = Posterior(
            log_evidence=evidence.log,
            error=evidence.error,
            points=retained.cube.astype(np.float32),
            log_weights=retained.log_weight.astype(np.float32),
            log_likelihoods=retained_log_likelihoods.astype(np.float32),
            effective_sample_size=effective_sample_size,
            evaluation_count=previous.evaluation_count + len(is_diverged),
            diverged_count=previous.diverged_count + int(is_diverged.sum()),
            estimate_draw_count=draw_count * self._is_round_counted,
            is_checked=is_enumerated or previous.second_stage_draw_count > 0,
            second_stage_draw_count=previous.second_stage_draw_count,
        )

    def _pool_points(
        self, log_likelihoods: np.ndarray, draw_count: int
    ) -> tuple[WeightedPoints, np.ndarray]:
        """Merge the current round into the posterior's points, and thin them. The likeliest point
        stays even when its round no longer counts."""
        previous = self.posterior
        previous_share = previous.estimate_draw_count / (draw_count or 1)
        with np.errstate(divide="ignore"):
            log_shares = np.log([previous_share, 1 - previous_share])
        pooled = WeightedPoints(
            np.vstack([previous.points, self._round.cube]),
            np.append(previous.log_weights + log_shares[0], self._round.log_weight + log_shares[1]),
            draw_count,
        )
        pooled_log_likelihoods = np.append(previous.log_likelihoods, log_likelihoods)
        return thin_points(pooled, pooled_log_likelihoods, self._retained_count, self._thinning_rng)

    def begin_second_stage(self, target_error: float) -> None:
        """Fix the second stage's size, if the first stage is within `target_error`. The first
        stage's estimate stands until the next `tell`."""
        posterior = self.posterior
        is_ready = posterior.estimate_draw_count and posterior.error <= target_error
        if is_ready and not posterior.second_stage_draw_count:
            error_ratio = max(posterior.error / (SECOND_STAGE_MARGIN * target_error), 1)
            draw_count = math.ceil(posterior.estimate_draw_count * error_ratio**2)
            self.posterior = replace(
                posterior, estimate_draw_count=0, second_stage_draw_count=draw_count
            )

    def check_modes(self, points: np.ndarray, log_likelihoods: np.ndarray) -> bool:
        """Return whether the estimate stands, given the log likelihoods of independent `points`.

        It does not if one draw at any known point would have moved it by more than its error: the
        proposal undersamples that mode. The error then allows for three such draws, and adaptation
        restarts with some draws near those points.
        """
        posterior = replace(
            self.posterior,
            evaluation_count=self.posterior.evaluation_count + len(log_likelihoods),
            diverged_count=self.posterior.diverged_count + int(np.isnan(log_likelihoods).sum()),
        )
        proposal = self._update_proposal()
        points, log_ratios = proposal.compute_log_ratios(points, log_likelihoods)
        draw_count = posterior.estimate_draw_count or posterior.evaluation_count
        log_influences = log_ratios - math.log(draw_count) - posterior.log_evidence
        missed = np.flatnonzero(log_influences > math.log(min(posterior.error, 1)))
        if len(missed):
            missed_points = points[missed[np.argsort(-log_influences[missed])]]
            proposal.add_hints(select_farthest_points(missed_points, MAX_HINTS_PER_CHECK))
            self._has_new_hints = True
            added_error = np.logaddexp(0, math.log(3) + log_influences.max()) / 2
            error = math.hypot(posterior.error, added_error)
            posterior = replace(posterior, error=error, estimate_draw_count=0)
        self.posterior = posterior
        return not len(missed)


def select_farthest_points(points: np.ndarray, count: int) -> np.ndarray:
    """Return `count` of `points` by farthest-first traversal from the first (Gonzalez, 1985)."""
    indices = [0]
    squared_distances = np.full(len(points), np.inf)
    for _ in range(count - 1):
        latest = points[indices[-1]]
        squared_distances = np.minimum(squared_distances, ((points - latest) ** 2).sum(1))
        indices.append(int(squared_distances.argmax()))
    return points[indices]
