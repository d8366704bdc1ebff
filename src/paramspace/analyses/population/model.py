"""The chains of a spec's population: their schedule, checkpoint and draws."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from paramspace.analyses.population.draws import PopulationDraws
from paramspace.analyses.population.execution import PopulationRunner
from paramspace.analyses.population.hierarchy import build_hierarchy
from paramspace.analyses.population.likelihood import ACCELERATOR_CALL_SIZE, LatentLikelihood
from paramspace.analyses.population.specification import build_hierarchical_models
from paramspace.analyses.population.structure import Structure
from paramspace.core.digest import compute_digest
from paramspace.core.errors import SpecError, format_participants
from paramspace.core.keys import hash_integers, hash_string
from paramspace.core.space import Space
from paramspace.inference.hierarchical_normal import RULED_OUT
from paramspace.inference.importance_sampling_squared import Marginals
from paramspace.inference.initialisation import draw_random_start, draw_search_start
from paramspace.inference.mode_jumping import SUPERCHAIN_COUNT
from paramspace.inference.sampler_summary import SamplerSummary
from paramspace.inference.savage_dickey import (
    Ratio,
    estimate_conditional_ratio,
    estimate_kernel_ratio,
)
from paramspace.inference.sequential_monte_carlo import search_likelihoods
from paramspace.inference.windowed_adaptation import (
    DRAWS_PER_CALL,
    Sampling,
    Schedule,
    build_wide_schedule,
)
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.spec.population import PopulationSection
from paramspace.store.checkpoint import Checkpoint

REVISION = 4  # of the sampler; a checkpoint of another is not used
CPU_BATCH_SIZE = 520  # chains times participants, from which NumPy's overhead is small
MAX_CPU_SUBCHAIN_COUNT = 6
LARGE_PARTICIPANT_COUNT = 400  # above it, each superchain is one chain
# For simulated studies, of which there are many.
BRIEF_SCHEDULE = Schedule(
    4, (1, 1, 1), min_call_count=4, max_call_count=40, max_rhat=1.1, min_ess=50
)


def choose_schedule(platform: str, participant_count: int) -> Schedule:
    """Return enough chains to amortise NumPy's overhead on a CPU, or to fill an accelerator."""
    if platform != "cpu":
        return build_wide_schedule(ACCELERATOR_CALL_SIZE // participant_count)
    minimum = 1 if participant_count > LARGE_PARTICIPANT_COUNT else 2
    subchain_count = round(CPU_BATCH_SIZE / SUPERCHAIN_COUNT / participant_count)
    return Schedule(SUPERCHAIN_COUNT * min(max(subchain_count, minimum), MAX_CPU_SUBCHAIN_COUNT))


@dataclass
class Population:
    """One hierarchical model of one dataset. `sample` advances its chains."""

    name: str
    model: LikelihoodFunction
    section: PopulationSection
    structure: Structure
    fixed_options: dict[str, str | float]  # this variant's value of each non-numeric parameter

    def __post_init__(self) -> None:
        self.workspace, self._participants = self.model.workspace, self.model.dataset.indices
        self.hierarchy = build_hierarchy(self.structure, self.section, len(self._participants))
        self.likelihood = LatentLikelihood(self.model, self.structure, self.fixed_options)
        self.seed = int(hash_integers(self.model.sweep.seed, hash_string(self.name))[0])
        platform = "cpu" if self.workspace.scheduler.executor.platform == "cpu" else "gpu"
        self.schedule = choose_schedule(platform, len(self._participants))
        self._runners = {self.model: PopulationRunner(self.likelihood, self.hierarchy)}
        self._is_search_complete = True

    @cached_property
    def key(self) -> str:
        """The digest of all that decides the draws, besides the model's likelihood and prior."""
        hierarchy = self.hierarchy
        arrays = hierarchy.design, hierarchy.coefficient_scales, hierarchy.sd_scales
        terms = hierarchy.terms, hierarchy.is_correlated, hierarchy.sd_terms
        names = self.structure.weights, self.fixed_options, self.model.dataset.names
        options = hierarchy.sd_slope_scale, self.seed, self.schedule.chain_count
        return compute_digest([REVISION, *arrays, repr((terms, names, options))])

    @cached_property
    def _checkpoint(self) -> Checkpoint:
        return self.model.open_checkpoint(Sampling, self.key)

    @cached_property
    def state(self) -> Sampling:
        stored = self._checkpoint.records.get("chains")
        return stored.copy() if stored else self._start_chains()

    @property
    def has_converged(self) -> bool:
        return self.state.has_converged

    @property
    def iteration_count(self) -> int:
        """Of each chain, the warm-up included."""
        return self.state.call_count * DRAWS_PER_CALL

    @property
    def mean_log_likelihoods(self) -> np.ndarray:
        """[participant], over the chains' current states."""
        return np.mean(self.state.chains.log_likelihoods, 0)

    @property
    def population_draws(self) -> np.ndarray:
        """[chain, draw, parameter]"""
        return self.state.join_draws("population")

    @cached_property
    def draws(self) -> PopulationDraws:
        """Read it only once the chains have stopped."""
        return self._collect_draws(self.state, self._participants)

    def sample(self) -> bool:
        """Continue from the checkpoint until the chains converge or the budget is spent, and return
        whether they have converged.

        Chains from an incomplete search could miss a mode, so they make one call, for an
        unconverged result, and are not saved.
        """
        if not self._is_search_complete and self.workspace.remaining_seconds:
            self.state = self._start_chains()
        state, snapshot = self.state, dict[str, Sampling]()
        if not self._is_search_complete and not state.draws:
            self._step_chains(state, self._participants)
        if state.has_converged or not self._is_search_complete:
            return state.has_converged
        with self._checkpoint.autosave(lambda: snapshot) as save:
            while not (state.has_converged or (state.draws and self._is_budget_spent())):
                self._step_chains(state, self._participants)
                snapshot["chains"] = state.copy()  # Ctrl-C may come in the middle of a step
                self._report_progress()
                self._refuse_impossible_participants()
                save()
        return state.has_converged

    def fit_briefly(
        self, participants: np.ndarray, seed: int, schedule: Schedule = BRIEF_SCHEDULE
    ) -> PopulationDraws:
        """Fit other participants of the spec, who have this population's predictors, with short
        chains. There is no search, deadline or checkpoint."""
        start = draw_random_start(self.hierarchy, np.random.default_rng(seed))
        state = Sampling.begin(self.hierarchy, seed, schedule, start)
        while not state.has_converged and state.call_count < schedule.max_call_count:
            self._step_chains(state, participants)
        return self._collect_draws(state, participants)

    def estimate_marginals(
        self,
        populations: np.ndarray,
        inner_count: int,
        seeds: np.ndarray,
        model: LikelihoodFunction | None = None,
    ) -> Marginals:
        """Estimate each participant's marginal likelihood at `populations` [row, parameter], from
        `inner_count` new draws that `seeds` [row] decide.

        `model` replaces this population's likelihood, such as with one that scores more trials.
        """
        model = model or self.model
        if model not in self._runners:
            likelihood = LatentLikelihood(model, self.structure, self.fixed_options)
            self._runners[model] = PopulationRunner(likelihood, self.hierarchy)
        return self._runners[model].estimate_marginals(
            model.dataset.indices, self.state.tuning, populations, inner_count, seeds
        )

    def estimate_log_marginals(
        self,
        populations: np.ndarray,
        inner_count: int,
        stream: int,
        likelihood: LikelihoodFunction | None = None,
    ) -> Marginals:
        """Like `estimate_marginals`. Different values of `stream` give independent draws."""
        seeds = hash_integers(
            self.seed, hash_string("marginals"), stream, np.arange(len(populations))
        )
        return self.estimate_marginals(populations, inner_count, seeds, likelihood)

    def build_cells(self, z: np.ndarray) -> Space:
        """Return the model's cell at each of z [cell, latent]."""
        values = self.structure.compute_values(z)
        options = {name: [value] * len(z) for name, value in self.fixed_options.items()}
        numbers = {name: values[name] for name in self.structure.axes}
        return self.model.build_cells({**numbers, **options}, len(z))

    def _start_chains(self) -> Sampling:
        rng, hierarchy = np.random.default_rng(self.seed), self.hierarchy
        evaluate = partial(self._runners[self.model].evaluate, self._participants)
        self.workspace.report_status(f"{self.name}: searching each participant's range")
        search = search_likelihoods(
            evaluate,
            np.linalg.inv(self.structure.mixing_matrix).T,
            hierarchy.participant_count,
            rng,
            lambda: self.workspace.remaining_seconds > 0,
        )
        self._is_search_complete = search.is_complete
        start = draw_search_start(hierarchy, search, evaluate, rng)
        return Sampling.begin(hierarchy, self.seed, self.schedule, start)

    def _step_chains(self, state: Sampling, participants: np.ndarray) -> None:
        state.step(self.hierarchy, partial(self._runners[self.model].advance, participants))

    def _is_budget_spent(self) -> bool:
        if self.workspace.is_timed:
            return not self.workspace.remaining_seconds
        return self.state.call_count >= self.schedule.max_call_count

    def _report_progress(self) -> None:
        stage = "are drawing" if self.state.is_warm else "are warming up"
        stage = "have converged" if self.has_converged else stage
        status = f"{self.name}: the chains {stage}, after {self.iteration_count:,} iterations"
        self.workspace.report_status(status, is_urgent=self.has_converged)

    def _refuse_impossible_participants(self) -> None:
        is_impossible = np.any(self.state.chains.log_likelihoods <= RULED_OUT, 0)
        if self.state.is_warm and is_impossible.any():
            names = format_participants(np.array(self.model.dataset.names, object)[is_impossible])
            raise SpecError(
                f"{self.name} rules out a choice of {names}, or diverges, at every setting that a "
                "chain tried. Give it other ranges, or a parameter that allows any choice, such as "
                "`lapse` or `background`."
            )

    def _estimate_ratios(self, state: Sampling) -> dict[int, Ratio]:
        """Return the Savage-Dickey ratio of each term that is an effect."""
        means, sds = state.join_draws("conditional_means"), state.join_draws("conditional_sds")
        ratios = {}
        for term in filter(self.structure.is_effect, range(len(self.structure.terms))):
            prior_sd = float(self.hierarchy.coefficient_scales[term])
            if term < means.shape[-1]:
                ratios[term] = estimate_conditional_ratio(
                    means[..., term], sds[..., term], prior_sd
                )
            else:  # a shared parameter is drawn from no normal
                draws = state.join_draws("population")[..., term]
                ratios[term] = estimate_kernel_ratio(draws, prior_sd)
        return ratios

    def _collect_draws(self, state: Sampling, participants: np.ndarray) -> PopulationDraws:
        hierarchy, populations = self.hierarchy, state.join_draws("population")
        return PopulationDraws(
            name=self.name,
            structure=self.structure,
            participants=self.model.select_participants(participants).dataset.names,
            coefficients=np.asarray(hierarchy.get_coefficients(populations)),
            cholesky_factors=np.asarray(hierarchy.compute_covariance_root(populations)),
            is_correlated=hierarchy.is_correlated,
            z=np.stack(state.participant_draws, 1),
            thinning=state.participant_thinning,
            ratios=self._estimate_ratios(state),
            priors=dict(self.section.priors),
            fixed_options=self.fixed_options,
            spec=self.model.sweep.text,
            sd_slopes=np.asarray(hierarchy.get_sd_slopes(populations)),
            subchain_count=state.schedule.subchain_count,
            min_ess=state.schedule.min_ess,
            converged=state.has_converged,
            sampler=SamplerSummary(
                chain_count=len(populations),
                warmup_iteration_count=state.call_count * DRAWS_PER_CALL - populations.shape[1],
                iteration_count=populations.shape[1],
                thinning=1,
            ),
        )


def build_populations(models: Sequence[LikelihoodFunction]) -> list[Population]:
    """Return a population for each variant of each model that has a `[population]`."""
    return [Population(*model) for model in build_hierarchical_models(models)]
