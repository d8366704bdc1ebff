"""Run one adaptive importance sampler for each participant, in shared rounds.

Between rounds, each estimate is checked for missed modes at the other participants' likely points.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Protocol

import numpy as np

from paramspace.inference.adaptive_importance_sampling import (
    AdaptiveImportanceSampler,
    Posterior,
    select_farthest_points,
)
from paramspace.inference.importance_sampling import WeightedPoints
from paramspace.inference.weights import compute_effective_sample_size, log_sum_exp

CHEAP_EVALUATION_COUNT = 6000  # for one participant; within it, the target error is divided by
REFINEMENT_FACTOR = 4
MAX_EVALUATION_COUNT = 300_000  # for one participant, unless there is a time limit
TOTAL_RETAINED_COUNT = 2**20  # points of all posteriors, of which each keeps from
MIN_RETAINED_COUNT, MAX_RETAINED_COUNT = 300, 4000
MIN_TOTAL_PRIOR_COUNT = 2**14  # points of the prior, summed over participants
SHARED_POINT_COUNT = 128  # other participants' likely points, at which each is checked
FALLBACK_POINT_COUNT = 16  # evaluated for a participant even after the deadline
MAX_BATCH_SIZE, MAX_BATCH_SECONDS = 250_000, 4.0
MAX_CONCURRENT_PROPOSALS = 64
MIN_THREADED_AXIS_COUNT = 5  # below it, proposals are too small for threads, and are batched

# From points [row, axis], participants [row] and run numbers [row]. NaN is a run that diverged.
type LogLikelihood = Callable[[np.ndarray, np.ndarray, np.ndarray], np.ndarray]
type Proposer = Callable[[list[int]], list[np.ndarray]]  # from participants to each one's points


class Budget(Protocol):
    """The deadline and threads of a search. A `Workspace` is one."""

    is_timed: bool

    @property
    def remaining_seconds(self) -> float: ...

    def check_deadline(self) -> None: ...

    def suspend_deadline(self) -> AbstractContextManager[None]: ...

    def map_items(
        self, function: Callable[[int], np.ndarray], items: Sequence[int]
    ) -> list[np.ndarray]: ...


def _repeat_points(points: np.ndarray) -> Proposer:
    return lambda participants: [points] * len(participants)


class JointSearch:
    """Estimates every participant's evidence and posterior under one model.

    Args:
        initial_points: As for `AdaptiveImportanceSampler`.
        seeds: One for each participant.
        checkpoints: Each participant's posterior to resume from, or None.
    """

    def __init__(
        self,
        log_likelihood: LogLikelihood,
        initial_points: WeightedPoints,
        seeds: Sequence[int],
        checkpoints: Sequence[Posterior | None],
        budget: Budget,
    ) -> None:
        self._log_likelihood, self._initial_points = log_likelihood, initial_points
        self._seeds, self._budget = seeds, budget
        self._batch_size = 1.0  # grows with the measured speed
        retained_count = TOTAL_RETAINED_COUNT // len(seeds)
        retained_count = min(max(retained_count, MIN_RETAINED_COUNT), MAX_RETAINED_COUNT)
        self.samplers = [
            AdaptiveImportanceSampler(initial_points, seed, retained_count, checkpoint)
            for seed, checkpoint in zip(seeds, checkpoints)
        ]

    def _fill_batch(self, pending: list[int], propose: Proposer) -> dict[int, np.ndarray]:
        """Pop participants from `pending` until their proposed points fill a batch."""
        batch: dict[int, np.ndarray] = {}
        size = 0
        while pending and size < self._batch_size:
            count = math.ceil((self._batch_size - size) * len(batch) / size) if size else 1
            count = min(count, len(pending), MAX_CONCURRENT_PROPOSALS)
            participants = [pending.pop() for _ in range(count)]
            batch |= zip(participants, propose(participants))
            size += sum(len(batch[participant]) for participant in participants)
        return batch

    def _evaluate(
        self, participants: list[int], propose: Proposer
    ) -> Iterator[tuple[int, np.ndarray, np.ndarray]]:
        """Yield each participant with their proposed points and log likelihoods. Batches are
        short, so that little work is lost at the deadline."""
        pending = participants[::-1]
        while pending:
            self._budget.check_deadline()
            start_time = time.monotonic()
            batch = self._fill_batch(pending, propose)
            sizes = np.array([len(points) for points in batch.values()])
            first_runs = [self.samplers[index].posterior.evaluation_count for index in batch]
            offsets = np.repeat(first_runs - (sizes.cumsum() - sizes), sizes)
            log_likelihoods = self._log_likelihood(
                np.vstack(list(batch.values())),
                np.repeat(list(batch), sizes),
                np.arange(sizes.sum()) + offsets,
            )
            yield from zip(batch, batch.values(), np.split(log_likelihoods, sizes.cumsum()[:-1]))
            rate = sizes.sum() / (time.monotonic() - start_time + 1e-9)
            seconds = min(self._budget.remaining_seconds / 4, MAX_BATCH_SECONDS)
            self._batch_size = np.clip(rate * seconds, 1, MAX_BATCH_SIZE)

    def _is_exhausted(self, posterior: Posterior) -> bool:
        return posterior.evaluation_count >= MAX_EVALUATION_COUNT and not self._budget.is_timed

    def _run_rounds(self, target_error: float, refine: bool) -> Iterator[int]:
        """Sample until every participant is finished. Yield that count before each round."""

        def get_goal(posterior: Posterior) -> tuple[float, int]:
            """Return the arguments of the sampler's `ask`."""
            is_cheap = posterior.evaluation_count < CHEAP_EVALUATION_COUNT
            if refine and is_cheap and not posterior.second_stage_draw_count:
                return target_error / REFINEMENT_FACTOR, CHEAP_EVALUATION_COUNT
            return target_error, 0

        def is_finished(sampler: AdaptiveImportanceSampler) -> bool:
            posterior = sampler.posterior
            is_infeasible = (
                posterior.evaluation_count >= CHEAP_EVALUATION_COUNT and not sampler.has_support
            )
            is_precise = sampler.has_reached(get_goal(posterior)[0])
            has_ended = is_precise or is_infeasible or self._is_exhausted(posterior)
            return has_ended and not posterior.pending_draw_count

        def ask_sampler(index: int) -> np.ndarray:
            return samplers[index].ask(*get_goal(samplers[index].posterior))

        def propose(indices: list[int]) -> list[np.ndarray]:
            if self._initial_points.cube.shape[1] >= MIN_THREADED_AXIS_COUNT:
                return self._budget.map_items(ask_sampler, indices)
            AdaptiveImportanceSampler.fit_proposals([samplers[index] for index in indices])
            return list(map(ask_sampler, indices))

        samplers = self.samplers
        while pending := [index for index, item in enumerate(samplers) if not is_finished(item)]:
            yield len(samplers) - len(pending)
            pending.sort(key=lambda index: samplers[index].posterior.evaluation_count)
            for index, _, log_likelihoods in self._evaluate(pending, propose):
                samplers[index].tell(log_likelihoods)

    def _list_unchecked(self) -> list[int]:
        return [index for index, item in enumerate(self.samplers) if not item.posterior.is_checked]

    def _check_prior_points(self) -> None:
        """In a small study, check each participant at further random points of the prior."""
        initial_count, axis_count = self._initial_points.cube.shape
        count = MIN_TOTAL_PRIOR_COUNT // len(self.samplers) - initial_count
        if count <= 0:
            return

        def propose(indices: list[int]) -> list[np.ndarray]:
            generators = (np.random.default_rng([self._seeds[index], 0, 1]) for index in indices)
            return [rng.random((count, axis_count)) for rng in generators]

        for index, points, log_likelihoods in self._evaluate(self._list_unchecked(), propose):
            self.samplers[index].check_modes(points, log_likelihoods)

    def _check_shared_points(self, participants: list[int]) -> None:
        """Check `participants` at distant likely points of all participants."""
        top_points = np.vstack([item.posterior.select_top_points() for item in self.samplers])
        shared = np.unique(select_farthest_points(top_points, SHARED_POINT_COUNT), axis=0)
        for index, points, log_likelihoods in self._evaluate(participants, _repeat_points(shared)):
            sampler = self.samplers[index]
            has_passed = sampler.check_modes(points, log_likelihoods)
            is_checked = has_passed or self._is_exhausted(sampler.posterior)
            sampler.posterior = replace(sampler.posterior, is_checked=is_checked)

    def run(self, precision: float, refine: bool, is_summed: bool = True) -> Iterator[int]:
        """Sample until two standard errors of each log evidence are within `precision`, and yield
        the number of finished participants before each round.

        Args:
            refine: Aim at a smaller error where that is cheap.
            is_summed: Whether the log evidences will be added up, which needs the second stage.

        Raises:
            DeadlineExceededError: From the budget. `get_posteriors` still gives the estimates.
        """
        target_error = precision / 2
        yield from self._run_rounds(target_error, refine)
        self._check_prior_points()
        yield from self._run_rounds(target_error, refine)
        while unchecked := self._list_unchecked():
            self._check_shared_points(unchecked)
            yield from self._run_rounds(target_error, refine)
        if is_summed:
            for sampler in self.samplers:
                sampler.begin_second_stage(target_error)
            yield from self._run_rounds(target_error, refine)

    def get_posteriors(self) -> list[Posterior]:
        """Return the current estimates. A participant who has had no round gets a few points, whose
        error is unknown unless they are the whole prior."""
        posteriors = [sampler.posterior for sampler in self.samplers]
        fallback = self._initial_points.take_first(FALLBACK_POINT_COUNT)
        is_enumerated = not fallback.draws
        unstarted = [index for index, item in enumerate(posteriors) if not item.evaluation_count]
        with self._budget.suspend_deadline():
            for index, points, values in self._evaluate(unstarted, _repeat_points(fallback.cube)):
                log_likelihoods = np.fmax(values, -np.inf)
                log_terms = fallback.log_weight + log_likelihoods
                posteriors[index] = Posterior(
                    log_evidence=float(log_sum_exp(log_terms)),
                    error=0 if is_enumerated else np.inf,
                    points=points,
                    log_weights=fallback.log_weight,
                    log_likelihoods=log_likelihoods,
                    effective_sample_size=(
                        np.inf if is_enumerated else float(compute_effective_sample_size(log_terms))
                    ),
                    evaluation_count=len(points),
                    is_checked=is_enumerated,
                )
        return posteriors
