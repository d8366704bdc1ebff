"""The sampler's work as jobs of the workspace's scheduler: on threads, a GPU or a cluster.

A job is a batch of rows, which are chains, populations or points. On a CPU each row has its own
random numbers, so the number of workers changes no result.
"""

from collections.abc import Callable
from functools import partial
from operator import itemgetter
from typing import cast

import jax
import numpy as np
from jax import Device

from paramspace.analyses.population.likelihood import LatentLikelihood
from paramspace.inference.chain_state import Chain, Draw, Tuning
from paramspace.inference.hierarchical_normal import Hierarchy, LogLikelihood
from paramspace.inference.importance_sampling_squared import (
    Marginals,
    average_inner_weights,
    draw_inner_log_weights,
)
from paramspace.inference.metropolis_within_gibbs import advance_chains, count_joint_updates
from paramspace.inference.random_source import Array, GeneratorSource, KeySource, RandomSource
from paramspace.inference.windowed_adaptation import DRAWS_PER_CALL
from paramspace.runtime.executors import SharedState
from paramspace.runtime.numeric_jobs import run_numeric_job

# In one likelihood call of a thread. With fewer, threads mostly wait for each other's NumPy calls.
MIN_THREAD_TRIAL_COUNT = 100_000

type Kernel[Rows, Output] = Callable[[Hierarchy, LogLikelihood, Tuning, Rows, RandomSource], Output]


def apply_kernel[Rows, Output](
    kernel: Kernel[Rows, Output],
    model: Hierarchy,
    log_likelihood: LogLikelihood,
    tuning: Tuning,
    rows: Rows,
    key_data: Array,
) -> Output:
    """Call `kernel` with JAX's random numbers. An accelerator runs this under `jit`."""
    random = KeySource(key_data, len(jax.tree.leaves(rows)[0]))
    return kernel(model, log_likelihood, tuning, rows, random)


_apply_compiled_kernel = jax.jit(apply_kernel, static_argnums=0)


def _bind_kernel[Rows, Output](
    kernel: Kernel[Rows, Output],
    likelihood: LatentLikelihood,
    participants: np.ndarray,
    model: Hierarchy,
    tuning: Tuning,
    seeds: np.ndarray,
    device: Device,
) -> Callable[[Rows], Output]:
    """Return `kernel` as a function of the rows, which draws new random numbers in each call."""
    if device.platform == "cpu":
        log_likelihood = partial(likelihood.evaluate, participants=participants, device=device)
        random = GeneratorSource(seeds)
        return lambda rows: kernel(model, log_likelihood, tuning, rows, random)
    rng = np.random.default_rng(seeds)
    shared = jax.device_put((model, likelihood.bind(participants), tuning), device)

    def call_kernel(rows: Rows) -> Output:
        key_data = rng.integers(2**32, size=4, dtype=np.uint32)
        return _apply_compiled_kernel(kernel, *shared, jax.device_put(rows, device), key_data)

    return call_kernel


def _advance_batch(
    likelihood: LatentLikelihood,
    job: tuple[np.ndarray, Hierarchy, Tuning, Chain, np.ndarray],
    device: Device,
) -> tuple[Chain, Draw]:
    participants, model, tuning, chain, seeds = job
    advance = _bind_kernel(advance_chains, likelihood, participants, model, tuning, seeds, device)
    draws = []
    # A proposal whose ratio is NaN is rejected.
    with np.errstate(all="ignore"):
        for _ in range(DRAWS_PER_CALL):
            chain, draw = advance(chain)
            draws.append(draw)
    chain, draws = jax.device_get((chain, draws))
    return chain, Draw(*(np.stack(arrays, 1) for arrays in zip(*draws)))


def _estimate_batch(
    likelihood: LatentLikelihood,
    job: tuple[np.ndarray, Hierarchy, Tuning, int, np.ndarray, np.ndarray],
    device: Device,
) -> Marginals:
    participants, model, tuning, inner_count, populations, seeds = job
    draw = _bind_kernel(
        draw_inner_log_weights, likelihood, participants, model, tuning, seeds, device
    )
    # A population with a negative SD gives NaN, and the prior excludes it.
    with np.errstate(all="ignore"):
        return average_inner_weights(draw(populations) for _ in range(inner_count))


def _evaluate_batch(
    likelihood: LatentLikelihood, job: tuple[np.ndarray, np.ndarray], device: Device
) -> np.ndarray:
    participants, z = job
    return likelihood.evaluate(z, participants, device)


class PopulationRunner:
    """Runs the sampler's kernels for one likelihood. `participants` are as for that likelihood."""

    def __init__(self, likelihood: LatentLikelihood, hierarchy: Hierarchy) -> None:
        self._hierarchy, self._workspace = hierarchy, likelihood.model.workspace
        self._trial_count = int(likelihood.model.padded_lengths.max())
        self._state = SharedState(likelihood, classes=likelihood.model.sweep.classes)

    def evaluate(self, participants: np.ndarray, z: np.ndarray) -> np.ndarray:
        """Map z [point, latent, participant] to log likelihoods [point, participant]."""
        return self._map_rows(_evaluate_batch, (participants,), (z,), 1)

    def advance(
        self, participants: np.ndarray, tuning: Tuning, chain: Chain, seeds: np.ndarray
    ) -> tuple[Chain, Draw]:
        """Make `DRAWS_PER_CALL` draws of each chain."""
        update_count = 1 + count_joint_updates(self._hierarchy) + (tuning.jumps is not None)
        evaluation_count = DRAWS_PER_CALL * update_count
        shared = participants, self._hierarchy, tuning
        return self._map_rows(_advance_batch, shared, (chain, seeds), evaluation_count)

    def estimate_marginals(
        self,
        participants: np.ndarray,
        tuning: Tuning,
        populations: np.ndarray,
        inner_count: int,
        seeds: np.ndarray,
    ) -> Marginals:
        """Estimate each participant's marginal likelihood at each of `populations`."""
        shared = participants, self._hierarchy, tuning, inner_count
        return self._map_rows(_estimate_batch, shared, (populations, seeds), inner_count)

    def _map_rows[Job, Output](
        self,
        function: Callable[[LatentLikelihood, Job, Device], Output],
        shared: tuple[object, ...],
        rows: tuple[object, ...],
        evaluation_count: int,
    ) -> Output:
        """Split the arrays of `rows` among the workers, and concatenate their outputs. A job is
        `shared` followed by its rows, and evaluates each row `evaluation_count` times."""
        scheduler, row_count = self._workspace.scheduler, len(jax.tree.leaves(rows)[0])
        run_count = row_count * self._hierarchy.participant_count
        job_count = min(scheduler.executor.count_workers(), row_count)
        if scheduler.executor.platform != "cpu":
            job_count = 1
        elif not self._workspace.is_distributed:
            job_count = min(job_count, run_count * self._trial_count // MIN_THREAD_TRIAL_COUNT or 1)
        jobs = (
            cast(Job, (*shared, *jax.tree.map(itemgetter(indices), rows)))
            for indices in np.array_split(np.arange(row_count), job_count)
        )
        outputs = dict(
            scheduler.run_jobs(partial(run_numeric_job, function), self._state, enumerate(jobs))
        )
        self._workspace.count_runs(run_count * evaluation_count, run_count * evaluation_count)
        ordered = (outputs[index] for index in range(job_count))
        return jax.tree.map(lambda *arrays: np.concatenate(arrays), *ordered)
