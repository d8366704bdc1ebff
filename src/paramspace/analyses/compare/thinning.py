"""Thin screened points to a Poisson sample, and choose the fresh runs of each.

Listed cells are few, so all that matter are screened until their needs are known, and then thinned
once. Draws from a proposal are thinned before each further screening.
The probabilities and run counts follow from earlier runs, which do not enter the round's estimate.
"""

from collections.abc import Callable, Generator

import numpy as np

from paramspace.analyses.compare.screening import MIN_FRESH_RUN_COUNT, ScreenedPoints
from paramspace.analyses.summary.estimates import Estimates
from paramspace.inference.weights import normalize_log_weights

# A computation that yields when the deadline passes, and continues when it is next iterated.
type Resumable[T] = Generator[None, None, T]
# From points [point, axis] and the least new runs of each [point, finding].
type PointSimulator = Callable[[np.ndarray, np.ndarray], Resumable[Estimates]]

MAX_FRESH_PER_SCREENING_RUN = 8  # expected of a cell; beyond it the cell is screened further
RUN_VARIANCE_PER_DRAW = 0.75  # that noise may add to a log likelihood
# Noise at the target ratio adds a second-order variance, which up to this many draws can share.
DRAWS_PER_REMOVAL = 12


def _plan_cells(
    screened: ScreenedPoints, draw_count: float, run_factor: float, max_run_count: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the expected draws [cell], and the runs [cell, finding] for one and for all of them.

    A cell that is certain to be drawn gains from further draws only through more runs. Those go to
    the findings whose noise moves its likelihood, by Neyman allocation.
    """
    scores = screened.scores
    removal_runs = np.minimum(run_factor * scores.removal_runs, max_run_count)
    sds = np.sqrt(scores.stabilising_runs)  # that one run gives the log likelihood
    stabilising_runs = run_factor * sds * sds.sum(1, keepdims=True) / RUN_VARIANCE_PER_DRAW
    stabilising_runs = np.minimum(stabilising_runs, max_run_count)
    runs_per_draw = np.maximum(removal_runs, stabilising_runs)
    cost = np.sqrt(np.maximum(runs_per_draw.mean(1), MIN_FRESH_RUN_COUNT))
    log_weight = screened.points.log_weight - np.log(cost)
    expected_draws = draw_count * screened.compute_draw_shares(np.arange(len(cost)), log_weight)

    multiplicity = np.maximum(expected_draws[:, None], 1)
    has_diverged = screened.estimates.ok_fraction[:, None] < 1
    lower_limits = np.broadcast_arrays(
        removal_runs * np.sqrt(np.maximum(multiplicity / DRAWS_PER_REMOVAL, 1)),
        stabilising_runs * multiplicity,
        np.clip(MIN_FRESH_RUN_COUNT * runs_per_draw, 3, MIN_FRESH_RUN_COUNT),
        has_diverged * MIN_FRESH_RUN_COUNT * multiplicity,
    )
    return expected_draws, runs_per_draw, np.ceil(np.max(lower_limits, 0))


def sample_cells(
    screened: ScreenedPoints,
    simulate_points: PointSimulator,
    rng: np.random.Generator,
    draw_count: float,
    run_factor: float,
    max_run_count: int,
) -> Resumable[tuple[np.ndarray, np.ndarray, Estimates]]:
    """Return the indices, inclusion probabilities and fresh estimates of a Poisson sample.

    Args:
        screened: All cells. It gains the runs that are made here.
        run_factor, max_run_count: A multiplier of the runs of one draw, and their limit.
    """
    unit_points = screened.points.cube
    while True:
        expected_draws, runs_per_draw, run_counts = _plan_cells(
            screened, draw_count, run_factor, max_run_count
        )
        probabilities, past_runs = np.minimum(expected_draws, 1), screened.count_past_runs()
        expected_runs = probabilities[:, None] * runs_per_draw
        is_expensive = expected_runs > MAX_FRESH_PER_SCREENING_RUN * past_runs
        if not len(indices := np.flatnonzero(is_expensive.any(1))):
            break
        screening_runs = np.where(is_expensive, 3 * past_runs, 2)[indices]
        estimates = yield from simulate_points(unit_points[indices], screening_runs)
        screened.add_runs(indices, estimates)

    indices = np.flatnonzero(rng.random(len(probabilities)) < probabilities)
    estimates = yield from simulate_points(unit_points[indices], run_counts[indices])
    screened.add_runs(indices, estimates)
    return indices, probabilities[indices], estimates


def thin_draws(
    screened: ScreenedPoints,
    simulate_points: PointSimulator,
    rng: np.random.Generator,
    draw_count: float,
    run_factor: float,
    max_run_count: int,
) -> Resumable[tuple[np.ndarray, np.ndarray, Estimates]]:
    """Return what `sample_cells` does, for points that were drawn from a proposal.

    A point that would be expensive is first screened further, and thinned again.
    """
    points = screened.points
    kept_indices = np.arange(len(screened.estimates))
    inclusion_probability = np.ones(len(kept_indices))
    # If screening cost more than the fresh runs will, more of its points are worth keeping.
    weights = normalize_log_weights(points.log_weight + screened.smoothed_log_likelihood)
    runs_per_draw = weights @ screened.scores.required_runs.mean(1) + 3
    cost_ratio = screened.estimates.run_counts.sum() / (draw_count * runs_per_draw)
    draw_count = draw_count * np.clip(np.sqrt(cost_ratio), 1, 4)
    while True:
        required_runs = run_factor * screened.scores.required_runs[kept_indices]
        required_runs = np.minimum(required_runs, max_run_count)
        cost = np.sqrt(np.maximum(required_runs.mean(1), MIN_FRESH_RUN_COUNT))
        log_weight = points.log_weight[kept_indices] - np.log(inclusion_probability * cost)
        shares = screened.compute_draw_shares(kept_indices, log_weight)
        past_runs = screened.count_past_runs()[kept_indices]
        is_expensive = required_runs > 16 * past_runs
        expected_draws = draw_count * shares * np.where(is_expensive.any(1), 2, 1)

        is_kept = rng.random(len(kept_indices)) < expected_draws
        inclusion_probability = inclusion_probability * np.minimum(expected_draws, 1)
        kept_indices = kept_indices[is_kept]
        inclusion_probability = inclusion_probability[is_kept]
        required_runs, past_runs = required_runs[is_kept], past_runs[is_kept]
        is_expensive = is_expensive[is_kept]
        needs_screening = is_expensive.any(1)
        if not needs_screening.any():
            break
        indices = kept_indices[needs_screening]
        run_counts = np.where(is_expensive, 3 * past_runs, 2)[needs_screening]
        new_estimates = yield from simulate_points(points.cube[indices], run_counts)
        screened.add_runs(indices, new_estimates)

    min_runs = np.clip(MIN_FRESH_RUN_COUNT * required_runs, 3, MIN_FRESH_RUN_COUNT)
    run_counts = np.maximum(required_runs, min_runs)
    has_diverged = screened.estimates.ok_fraction[kept_indices, None] < 1
    run_counts = np.maximum(run_counts, has_diverged * MIN_FRESH_RUN_COUNT)
    fresh_estimates = yield from simulate_points(points.cube[kept_indices], run_counts)
    return kept_indices, inclusion_probability, fresh_estimates
