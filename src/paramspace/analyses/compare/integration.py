"""Integrate one model's likelihood over its prior, choosing the points and the runs at each.

A round screens points with a few runs, thins them at random in favour of the likely ones, and
gives the survivors fresh runs. Every choice of a round precedes its fresh runs, so each round's
estimate is unbiased. docs/evidence.md describes the method.
"""

import math
from collections import Counter
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from paramspace.analyses.compare.evidence import PriorSample, estimate_evidence
from paramspace.analyses.compare.likelihood import FindingsLikelihood
from paramspace.analyses.compare.screening import MIN_FRESH_RUN_COUNT, ScreenedPoints
from paramspace.analyses.compare.thinning import Resumable, sample_cells, thin_draws
from paramspace.analyses.summary.estimates import Estimates, estimate_means
from paramspace.core.errors import DeadlineExceededError
from paramspace.inference.importance_sampling import Evidence, WeightedPoints
from paramspace.inference.population_monte_carlo import PopulationMonteCarlo, sample_sobol_points
from paramspace.inference.posterior_summary import ParameterValues
from paramspace.inference.weights import compute_effective_sample_size
from paramspace.spec.prior import MOST_CELLS, Prior

MIN_SCREENED_POINTS = 16  # screened even after the deadline
SCREENING_RUN_COUNT = 8  # at each point, summed over the participants
INITIAL_DRAW_COUNT = 120  # points that get fresh runs in the first round
INITIAL_MAX_RUN_COUNT = 512  # at each of those points
MAX_POINTS_PER_ROUND = 200_000
TEMPERING_POWER = 0.5  # of the screened likelihood, in the proposal; a higher one misses modes
POOLED_ROUND_COUNT = 4  # the latest rounds make the estimate, so that a poor start is dropped
MAX_RUNS_PER_REQUEST = 50_000
MAX_SHARED_RUNS_PER_REQUEST = 1000  # so that each shared sequence stays in the task's cache


class FindingsSource(Protocol):
    """Simulates runs of a model, and reduces each to the findings."""

    participant_count: int  # over whom each run is averaged
    shares_sequences: bool  # whether all points get the same sequence at one run index

    def is_random(self, values: ParameterValues) -> bool:
        """Return False only if a second run at `values` is known to equal the first."""

    def count_simulations(self, run_counts: np.ndarray) -> int:
        """Return the number of runs that `simulate_findings` would simulate."""

    def simulate_findings(
        self, values: ParameterValues, first_run_indices: np.ndarray, run_counts: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Simulate `run_counts` [point, finding] runs, from `first_run_indices` [point].

        Returns the findings, and the fraction of each that did not diverge. Both are [row,
        finding], with `run_counts.max(1)` rows for each point, and NaN in a run that was not made.
        """


class RunLimitError(Exception):
    """The next round would take the model's runs above its `max_run_count`."""


class EvidenceIntegrator:
    """The state of one model's integration. The first `step` sets the last three attributes."""

    total_run_count: int
    max_run_count: float
    cells: PriorSample  # an unadapted sample of the prior, with a few runs at each point
    sample: PriorSample  # the points of the current estimate
    evidence: Evidence

    def __init__(
        self, prior: Prior, source: FindingsSource, likelihood: FindingsLikelihood, seed: int
    ) -> None:
        self.prior, self.source, self.likelihood = prior, source, likelihood
        self.total_run_count, self.max_run_count = 0, math.inf
        self._rng = np.random.default_rng(seed)
        axis_count = len(prior.axes)
        self._sampler = PopulationMonteCarlo(axis_count, self._rng, TEMPERING_POWER)
        self._next_run_indices: Counter[bytes] = Counter()  # by point
        self._rounds: list[tuple[float, PriorSample]] = []  # each with its draw count
        self._proposal_count = 0
        self._draw_count = float(INITIAL_DRAW_COUNT)
        self._max_runs_per_point = INITIAL_MAX_RUN_COUNT
        self._interrupted_round: Iterator[None] | None = None
        self._screening_batches: list[Estimates] = []
        if prior.cells <= MOST_CELLS:
            self._initial_points = WeightedPoints.from_cells(*prior.every_cell(), self._rng)
        else:
            self._initial_points = sample_sobol_points(
                axis_count, min(256 * axis_count, 2048), self._rng
            )
        initial_unit_points = self._initial_points.cube
        self._is_deterministic = not source.is_random(prior.at(initial_unit_points))
        run_count = max(
            2, SCREENING_RUN_COUNT / source.participant_count, 32 / len(initial_unit_points)
        )
        self.screening_run_count = 1 if self._is_deterministic else math.ceil(run_count)

    @property
    def _screened_count(self) -> int:
        return sum(map(len, self._screening_batches))

    @property
    def is_screened(self) -> bool:
        """Whether all initial points have been run."""
        return self._screened_count == len(self._initial_points.cube)

    @property
    def is_exact(self) -> bool:
        """Whether no further run could change the estimate."""
        return self._is_deterministic and not self.cells.draw_count

    def step(self, target_error: float) -> bool:
        """Run one round, sized to reduce the standard error to `target_error`.

        Returns False if the deadline passed first; the next step then continues the same round.
        A partial round is never used, since it would overrepresent the cheap points.
        """
        current_round = self._interrupted_round
        self._interrupted_round = None
        if current_round is None:
            current_round = (
                self._run_round(target_error) if self.is_screened else self._screen_initial_points()
            )
        for _ in current_round:
            self._interrupted_round = current_round
            return False
        return True

    def _screen_initial_points(self) -> Resumable[None]:
        """Run the next batch of the initial points."""
        start = self._screened_count
        points = self._initial_points.take_first(max(4 * start, MIN_SCREENED_POINTS))
        batch = yield from self._simulate_points(points.cube[start:], self.screening_run_count)
        self._screening_batches.append(batch)
        estimates = Estimates.concatenate(self._screening_batches)
        # Runs that agree at every point show that the model's randomness has no effect.
        do_runs_agree = (
            not estimates.variance.any() and np.isin(estimates.ok_fraction, (0, 1)).all()
        )
        if self.is_screened and do_runs_agree and estimates.is_valid.any():
            self._is_deterministic, self.screening_run_count = True, 1
            estimates = estimates.to_exact()
        self._screened = ScreenedPoints(points, estimates, self.prior, self.likelihood)
        if self.is_screened and points.draws:
            self._sampler.tell(points, self._screened.smoothed_log_likelihood)
        self.cells = self._screened.to_sample()
        self._update_estimate(self.cells)

    def _run_round(self, target_error: float) -> Resumable[None]:
        kept_rounds = self._plan_round(target_error)
        if self._screened.points.draws:
            had_converged = self._sampler.is_adapted
            yield from self._screen_proposal()
            if not had_converged and not self._rounds:
                self._update_estimate(self._screened.to_sample())
                return
        if self._is_deterministic:
            sample = self._screened.to_sample()
        else:
            sample = yield from self._sample_with_fresh_runs()
        self._rounds = [*kept_rounds, (self._draw_count, sample)]
        draw_counts, samples = zip(*self._rounds)
        self._update_estimate(PriorSample.pool_rounds(samples, np.array(draw_counts)))

    def _plan_round(self, target_error: float) -> list[tuple[float, PriorSample]]:
        """Set the next round's size, and return the earlier rounds to pool with it."""
        evidence, kept_rounds = self.evidence, self._rounds[1 - POOLED_ROUND_COUNT :]
        if not kept_rounds:
            factor = float(np.clip((0.1 / target_error) ** 2, 0.25, 1))
            self._draw_count = INITIAL_DRAW_COUNT * factor
        elif evidence.unremovable_error > 0.7 * max(evidence.error, target_error):
            # More points cannot help: each needs more runs.
            self._max_runs_per_point *= 4
            return []
        else:
            error_ratio = evidence.error / target_error
            if self._screened.points.draws:
                factor = np.clip(1.2 * error_ratio**2 - 1, 0.5, 3)
            else:  # the error falls faster, as rounds improve the screening and exhaust the cells
                factor = np.clip(1.1 * error_ratio**1.2 - 1, 0.3, 3)
            self._draw_count = float(factor * sum(count for count, _ in kept_rounds))
        return kept_rounds

    def _screen_proposal(self) -> Resumable[None]:
        """Draw points from the adapted proposal, screen them, and adapt the proposal again."""
        previous = self._screened
        point_count = len(self.cells.estimates) * 2.0 ** (self._proposal_count // 4)
        if self._sampler.is_adapted and self._proposal_count:
            log_weights = previous.points.log_weight + previous.smoothed_log_likelihood
            growth = np.clip(
                self._draw_count / (compute_effective_sample_size(log_weights) + 1), 0.25, 4
            )
            point_count = growth * len(previous.estimates)
        points = self._sampler.propose(int(np.clip(point_count, 256, MAX_POINTS_PER_ROUND)))
        run_count = min(self.screening_run_count, SCREENING_RUN_COUNT // 2)
        estimates = yield from self._simulate_points(points.cube, run_count)
        self._screened = ScreenedPoints(points, estimates, self.prior, self.likelihood)
        self._sampler.tell(points, self._screened.smoothed_log_likelihood)
        self._proposal_count += 1

    def _update_estimate(self, sample: PriorSample) -> None:
        self.sample = sample
        self.evidence = estimate_evidence(sample, self.likelihood)

    def _sample_with_fresh_runs(self) -> Resumable[PriorSample]:
        """Thin the screened points, then give the survivors the fresh runs that they require."""
        points, max_run_count = self._screened.points, self._max_runs_per_point
        run_factor = (max_run_count / INITIAL_MAX_RUN_COUNT) ** 0.25
        sample_points = thin_draws if points.draws else sample_cells
        limits = self._draw_count, run_factor, max_run_count
        indices, probabilities, estimates = yield from sample_points(
            self._screened, self._simulate_points, self._rng, *limits
        )
        return PriorSample(
            values=self.prior.at(points.cube[indices]),
            estimates=estimates,
            log_weight=points.log_weight[indices] - np.log(probabilities),
            inclusion_probability=probabilities,
            draw_count=points.draws,
        )

    def _reserve_run_indices(self, unit_points: np.ndarray, row_counts: np.ndarray) -> np.ndarray:
        """Return each point's first unused run index, and mark `row_counts` more as used."""
        first_indices = np.zeros(len(unit_points), int)
        for index, coordinates in enumerate(self.prior.places(unit_points)):
            # The points' errors must be independent, so they may not share a run's sequence.
            key = b"" if self.source.shares_sequences else coordinates.tobytes()
            first_indices[index] = 0 if self._is_deterministic else self._next_run_indices[key]
            self._next_run_indices[key] += row_counts[index]
        return first_indices

    def _simulate_points(
        self, unit_points: np.ndarray, min_run_counts: np.ndarray | float
    ) -> Resumable[Estimates]:
        """Estimate findings at `unit_points` from at least `min_run_counts` [point, finding] runs
        that no earlier request has used."""
        shape = len(unit_points), self.likelihood.finding_count
        run_counts = np.broadcast_to(_round_up_run_counts(min_run_counts), shape)
        if self.total_run_count + self.source.count_simulations(run_counts) > self.max_run_count:
            raise RunLimitError
        row_counts = run_counts.max(1)
        first_indices = self._reserve_run_indices(unit_points, row_counts)

        max_rows = MAX_RUNS_PER_REQUEST / self.source.participant_count
        if self.source.shares_sequences:
            max_rows = MAX_SHARED_RUNS_PER_REQUEST
        chunk_starts = np.flatnonzero(np.diff(row_counts.cumsum() // max_rows)) + 1
        batches, batch_indices = [], []
        for chunk in np.split(np.arange(len(unit_points)), chunk_starts):
            rows, values = None, self.prior.at(unit_points[chunk])
            while rows is None:
                try:
                    rows = self.source.simulate_findings(
                        values, first_indices[chunk], run_counts[chunk]
                    )
                except DeadlineExceededError:
                    yield
            self.total_run_count += self.source.count_simulations(run_counts[chunk])
            first_rows = row_counts[chunk].cumsum() - row_counts[chunk]
            for row_count in np.unique(row_counts[chunk]):
                is_selected = row_counts[chunk] == row_count
                row_indices = first_rows[is_selected, None] + np.arange(row_count)
                findings, valid_fractions = (
                    list(np.moveaxis(array[row_indices], -1, 0)) for array in rows
                )
                batches.append(estimate_means(findings, valid_fractions)[0])
                batch_indices.append(chunk[is_selected])
        estimates = Estimates.concatenate(batches)[np.argsort(np.concatenate(batch_indices))]
        return estimates.to_exact() if self._is_deterministic else estimates


def _round_up_run_counts(run_counts: np.ndarray | float) -> np.ndarray:
    """Round large counts up to a power of 2^(1/4), so that there are few distinct counts."""
    exponents = np.ceil(np.log2(np.maximum(run_counts, 1)) * 4 - 1e-9) / 4
    is_small = np.less_equal(run_counts, MIN_FRESH_RUN_COUNT)
    return np.where(is_small, np.ceil(run_counts), np.ceil(2**exponents)).astype(int)
