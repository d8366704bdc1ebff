"""Chains that warm up in windows of growing length, as Stan's do, and then draw until they have
converged. Each window's draws tune the next: the participants' sites and jumps, and the
population's proposal by its moments and autocorrelations.

Given a search of each participant's likelihood, the chains start in different modes and do not jump
during the first windows. The modes that they settle in then join the search's as jump targets.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from paramspace.core.keys import hash_integers
from paramspace.inference import convergence
from paramspace.inference.chain_state import Chain, Draw, Tuning
from paramspace.inference.hierarchical_normal import Hierarchy
from paramspace.inference.initialisation import Start
from paramspace.inference.metropolis_within_gibbs import MAX_SMALL_AXIS_COUNT
from paramspace.inference.mode_jumping import SUPERCHAIN_COUNT, JumpProposal
from paramspace.inference.site_fitting import fit_sites

DRAWS_PER_CALL = 10
# Above these, the draws so far become one more window. A later retuning discards more draws, and
# improves the proposals less.
FIRST_RETUNING_RHAT, LATER_RETUNING_RHAT = 1.05, 1.1
MAX_PARTICIPANT_DRAWS = 1600  # that are held, over all chains
MIN_CHAIN_DRAWS = 16  # likewise of each chain, however many there are
MAX_TUNING_DRAWS, MAX_KERNEL_DRAWS = 4000, 600  # to which sites and jumps are fitted
JUMPING_WINDOW_COUNT = 2  # the last of the warm-up
MAX_SUBCHAIN_COUNT = 64
# With this effective size each, chains are long enough for their start to bias the mean by less
# than its Monte Carlo error.
MIN_SUBCHAIN_ESS = 8
ADAPTATION_RATE = 0.3
INITIAL_PROPOSAL_SD, MIN_STEP_WEIGHT = 0.1, 0.005
AUTOCORRELATION_LAG = 4
# From the tuning, the chains and a seed for each, to the chains and `DRAWS_PER_CALL` draws of each.
type Advance = Callable[[Tuning, Chain, np.ndarray], tuple[Chain, Draw]]


class Schedule(NamedTuple):
    """Lengths are in calls. `chain_count` is a multiple of `SUPERCHAIN_COUNT`."""

    chain_count: int = 16
    window_lengths: tuple[int, ...] = (1, 1, 2, 2, 4, 1)  # the last adapts only step sizes
    min_call_count: int = 40  # after the warm-up
    max_call_count: int = 2000  # in all, unless a time is given
    max_rhat: float = convergence.MAX_RHAT
    min_ess: float = convergence.MIN_ESS
    subchain_count: int = 1  # above 1, R-hat is nested over so many consecutive chains
    growth: float = 1.2  # of the draws, from one check of convergence to the next


def build_wide_schedule(max_chain_count: int) -> Schedule:
    """Return a schedule of many short chains (Margossian et al., 2024), for a device on which
    `max_chain_count` chains cost no more than one."""
    subchain_count = min(max_chain_count // SUPERCHAIN_COUNT, MAX_SUBCHAIN_COUNT)
    if subchain_count < 2:
        return Schedule(SUPERCHAIN_COUNT)
    chain_count = SUPERCHAIN_COUNT * subchain_count
    return Schedule(
        chain_count,
        min_call_count=6,
        min_ess=max(convergence.MIN_ESS, MIN_SUBCHAIN_ESS * chain_count),
        subchain_count=subchain_count,
        growth=1.5,
    )


def _tune_population_proposal(model: Hierarchy, tuning: Tuning, draws: np.ndarray) -> Tuning:
    """Fit the proposal to `draws` [chain, draw, parameter]. The parameters that mix slowest get the
    greatest weights in its steps."""
    points = model.to_proposal_scale(draws).astype(float)
    flat, identity = points.reshape(-1, model.size), np.eye(model.size)
    covariance = np.atleast_2d(np.cov(flat.T)) + 1e-10 * identity
    sds = np.sqrt(np.diag(covariance))
    lag = AUTOCORRELATION_LAG
    correlations = 1 - np.mean((points[:, lag:] - points[:, :-lag]) ** 2, (0, 1)) / (2 * sds**2)
    speeds = -np.log(correlations.clip(0.1, 0.998)) / (2 * lag)  # effective draws for each draw
    sample_sizes = len(flat) * np.minimum.outer(speeds, speeds) + 1
    shrinkage = np.maximum(sample_sizes / (sample_sizes + model.size), identity)
    values, vectors = np.linalg.eigh(covariance / np.outer(sds, sds) * shrinkage)
    # The symmetric root keeps each whitened coordinate close to its own parameter.
    inflation = 1 + 3 / (np.diag(sample_sizes) + 3)  # chains that mix slowly understate the spread
    root = (inflation * sds)[:, None] * (vectors * np.sqrt(values.clip(1e-4))) @ vectors.T
    weights = (speeds.min() / speeds) ** 2
    # Compounding over windows averages their noise, but among many axes it starves all but one.
    if model.axis_count <= MAX_SMALL_AXIS_COUNT:
        weights = tuning.selection_weights / speeds**0.8
        weights = (weights / weights.max()).clip(MIN_STEP_WEIGHT)
    return tuning._replace(
        proposal_centre=flat.mean(0).astype(np.float32),
        proposal_root=root.astype(np.float32),
        selection_weights=weights.astype(np.float32),
    )


def _thin_draws(draws: np.ndarray, max_count: int) -> np.ndarray:
    """Return at most `max_count` of [chain, draw, ...], as [draw, ...] in order of chains."""
    flat = draws.reshape(-1, *draws.shape[2:])
    return flat[:: -(-len(flat) // max_count)]


@dataclass
class Sampling:
    """The chains' whole state, as plain data: what follows depends on nothing else."""

    seed: int
    schedule: Schedule
    chains: Chain
    tuning: Tuning
    next_check: int  # the number of this window's calls after which the window may end
    call_count: int = 0
    window: int = 0
    has_converged: bool = False
    draws: list[Draw] = field(default_factory=list)  # of this window's calls, without participants
    participant_draws: list[np.ndarray] = field(default_factory=list)  # [chain, axis, participant]
    participant_thinning: int = 1  # draws for each of those
    participant_log_likelihoods: list[np.ndarray] = field(default_factory=list)  # at each of those

    @classmethod
    def begin(cls, model: Hierarchy, seed: int, schedule: Schedule, start: Start) -> "Sampling":
        arrays = (
            start.population,
            start.residual,
            start.log_likelihoods,
            np.full(start.log_likelihoods.shape, -0.5),
            np.full(SUPERCHAIN_COUNT, -1),
        )
        repeat_count = schedule.chain_count // SUPERCHAIN_COUNT
        chains = Chain(*(array.astype(np.float32).repeat(repeat_count, 0) for array in arrays))
        tuning = Tuning(
            sites=start.sites,
            proposal_root=INITIAL_PROPOSAL_SD * np.eye(model.size, dtype=np.float32),
            selection_weights=np.ones(model.size, np.float32),
            adaptation_rate=np.array(ADAPTATION_RATE, np.float32),
            jumps=start.jumps,
            proposal_centre=model.to_proposal_scale(chains.population).mean(0),
        )
        return cls(seed, schedule, chains, tuning, schedule.window_lengths[0])

    @property
    def is_warm(self) -> bool:
        return self.window >= len(self.schedule.window_lengths)

    def join_draws(self, name: str) -> np.ndarray:
        """Return the field `name` of this window's draws, [chain, draw, ...]."""
        return np.concatenate([getattr(draw, name) for draw in self.draws], 1)

    def step(self, model: Hierarchy, advance: Advance) -> None:
        """Make one call of `advance`."""
        if len(self.draws) >= self.next_check:  # and not before, so that there are always draws
            self._begin_window(model)
        seeds = hash_integers(self.seed, self.call_count, np.arange(self.schedule.chain_count))
        self.chains, draw = advance(self.tuning, self.chains, seeds)
        self._record_draw(draw)
        self.call_count += 1
        if self.is_warm and len(self.draws) >= self.next_check:
            self._check_convergence()

    def copy(self) -> "Sampling":
        return replace(
            self,
            draws=list(self.draws),
            participant_draws=list(self.participant_draws),
            participant_log_likelihoods=list(self.participant_log_likelihoods),
        )

    def _record_draw(self, draw: Draw) -> None:
        assert draw.z is not None and draw.log_likelihoods is not None
        first = -len(self.draws) * DRAWS_PER_CALL % self.participant_thinning
        for index in range(first, DRAWS_PER_CALL, self.participant_thinning):
            self.participant_draws.append(np.array(draw.z[:, index]))
            self.participant_log_likelihoods.append(np.array(draw.log_likelihoods[:, index]))
        limit = max(MAX_PARTICIPANT_DRAWS // self.schedule.chain_count, MIN_CHAIN_DRAWS)
        if len(self.participant_draws) > limit:
            self.participant_draws = self.participant_draws[::2]
            self.participant_log_likelihoods = self.participant_log_likelihoods[::2]
            self.participant_thinning *= 2
        self.draws.append(draw._replace(z=None, log_likelihoods=None))

    def _check_convergence(self) -> None:
        draws, schedule = self.join_draws("population"), self.schedule
        rhat = convergence.compute_rhat(draws, schedule.subchain_count).max()
        self.has_converged = bool(
            rhat <= schedule.max_rhat
            and convergence.compute_ess(draws).min() >= schedule.min_ess
            and self._have_participants_mixed()
        )
        was_retuned = self.call_count - len(self.draws) > sum(schedule.window_lengths)
        retuning_rhat = LATER_RETUNING_RHAT if was_retuned else FIRST_RETUNING_RHAT
        if rhat <= retuning_rhat or 2 * len(self.draws) < self.call_count:
            self.next_check = max(int(schedule.growth * self.next_check), self.next_check + 1)

    def _have_participants_mixed(self) -> bool:
        """Compare each participant across chains. Only chains that started from a search can tell
        that a mode was missed."""
        if self.tuning.jumps is None:
            return True
        z = np.stack(self.participant_draws, 1)
        rhats = convergence.compute_moment_rhat(z, self.schedule.subchain_count)
        return bool(rhats.max() <= convergence.MAX_PARTICIPANT_RHAT)

    def _begin_window(self, model: Hierarchy) -> None:
        lengths = self.schedule.window_lengths
        last = len(lengths) - 1
        if self.window != last:
            self._retune(model)
        self.chains = self.chains._replace(
            **{
                name: np.repeat(getattr(self.chains, name).mean(0)[None], len(self.chains[0]), 0)
                for name in ("participant_log_steps", "population_log_steps")
            }
        )
        self.window = last if self.is_warm else self.window + 1
        rate = 0 if self.is_warm else ADAPTATION_RATE / self.window**0.5
        self.tuning = self.tuning._replace(adaptation_rate=np.array(rate, np.float32))
        self.next_check = self.schedule.min_call_count if self.is_warm else lengths[self.window]
        self.draws, self.participant_draws, self.participant_log_likelihoods = [], [], []
        self.participant_thinning = 1

    def _retune(self, model: Hierarchy) -> None:
        populations, z = self.join_draws("population"), np.stack(self.participant_draws, 1)
        log_likelihoods = np.stack(self.participant_log_likelihoods, 1)
        paired = z, log_likelihoods, populations[:, :: self.participant_thinning]
        sites = fit_sites(model, *(_thin_draws(draws, MAX_TUNING_DRAWS) for draws in paired))
        tuning = self.tuning._replace(
            sites=sites, jumps=self._retune_jumps(z[:, :, : model.varying_count])
        )
        self.tuning = _tune_population_proposal(model, tuning, populations)

    def _retune_jumps(self, z: np.ndarray) -> JumpProposal | None:
        jumps = self.tuning.jumps
        first_window = len(self.schedule.window_lengths) - 1 - JUMPING_WINDOW_COUNT
        if jumps is None or self.window < first_window:
            return jumps
        if self.window == first_window:
            jumps = jumps.add_chain_modes(z, np.asarray(self.chains.log_likelihoods))
        rng = np.random.default_rng([self.seed, self.call_count])
        return jumps.fit_pooled_kernels(_thin_draws(z, MAX_KERNEL_DRAWS), rng)
