"""The hierarchical sampler and its evidence, against quadrature, closed forms and the prior."""

from functools import partial

import jax
import numpy as np
import pytest
from scipy.special import logsumexp, softmax
from scipy.stats import norm

from paramspace.inference import convergence
from paramspace.inference.chain_state import Draw
from paramspace.inference.hierarchical_normal import Hierarchy, factorise_matrices
from paramspace.inference.importance_sampling_squared import (
    OuterProposal,
    OuterWeights,
    average_inner_weights,
    draw_inner_log_weights,
)
from paramspace.inference.initialisation import draw_search_start
from paramspace.inference.metropolis_within_gibbs import advance_chains
from paramspace.inference.mode_jumping import SUPERCHAIN_KERNELS, build_jump_proposal
from paramspace.inference.random_source import GeneratorSource, KeySource
from paramspace.inference.sequential_monte_carlo import search_likelihoods
from paramspace.inference.site_fitting import fit_sites
from paramspace.inference.student_mixture import StudentMixture
from paramspace.inference.windowed_adaptation import (
    DRAWS_PER_CALL,
    Sampling,
    Schedule,
    build_wide_schedule,
)

NOISE_SD = 0.04
SCHEDULE = Schedule(64, min_call_count=10, max_rhat=1.1)


def build_model(participant_count, varying_count=1, shared_count=0, is_correlated=False):
    terms = tuple((axis, 0) for axis in range(varying_count + shared_count))
    scales = np.ones(len(terms), "f"), np.full(varying_count, 0.5, "f")
    return Hierarchy(np.ones((participant_count, 1), "f"), *scales, terms, is_correlated)


def compute_mixture_log_likelihood(centres, log_heights, z):
    """Each participant's likelihood is a sum of two normal densities, [mode, participant]."""
    modes = log_heights - ((z[:, :1] - centres) / NOISE_SD) ** 2 / 2
    return np.float32(np.logaddexp(modes[:, 0], modes[:, 1]) + norm.logpdf(0, 0, NOISE_SD))


def draw_start(model, log_likelihood):
    rng = np.random.default_rng(0)
    search = search_likelihoods(log_likelihood, np.eye(model.axis_count), len(model.design), rng)
    return draw_search_start(model, search, log_likelihood, rng)


def run_chains(model, log_likelihood, schedule=SCHEDULE, is_traced=False):
    @jax.jit
    def advance_traced(model, tuning, chain, key_data):
        random = KeySource(key_data, schedule.chain_count)
        return advance_chains(model, log_likelihood, tuning, chain, random)

    def advance(tuning, chain, seeds):
        random, draws = GeneratorSource(seeds), []
        for key_data in np.random.default_rng(seeds).integers(2**32, size=(DRAWS_PER_CALL, 4)):
            if is_traced:
                chain, draw = advance_traced(model, tuning, chain, np.uint32(key_data))
            else:
                with np.errstate(all="ignore"):
                    chain, draw = advance_chains(model, log_likelihood, tuning, chain, random)
            draws.append(draw)
        return jax.device_get(chain), Draw(*(np.stack(arrays, 1) for arrays in zip(*draws)))

    state = Sampling.begin(model, 0, schedule, draw_start(model, log_likelihood))
    while not state.has_converged:
        assert state.call_count < 400
        state.step(model, advance)
    assert state.chains.population.dtype == state.chains.residual.dtype == np.float32
    return state


def assert_mean(draws, expected):
    assert np.all(abs(draws.mean((0, 1)) - expected) < 4 * convergence.compute_mcse(draws))


def assert_evidence(model, log_likelihood, state, expected):
    def estimate_marginals(populations, inner_count, seeds):
        arguments = model, log_likelihood, state.tuning, populations, GeneratorSource(seeds)
        with np.errstate(all="ignore"):
            draws = (draw_inner_log_weights(*arguments) for _ in range(inner_count))
            return average_inner_weights(draws)

    proposal = OuterProposal(model, np.concatenate(state.join_draws("population")), 0)
    weights = OuterWeights(0, np.zeros(0), np.zeros(0))
    while not weights.has_reached(0.05):
        weights = weights.add_batch(proposal, estimate_marginals, 256)
    assert weights.evidence.log == pytest.approx(expected, abs=4 * weights.evidence.error)


def test_many_small_matrices_are_factorised_as_by_lapack():
    roots = np.random.default_rng(0).normal(size=(5, 4, 6))
    matrices = roots @ roots.mT
    targets = np.random.default_rng(1).normal(size=(5, 4, 2))
    rows = factorise_matrices(np.moveaxis(np.concatenate([matrices, targets], 2), 0, -1))
    lower = np.linalg.cholesky(matrices)
    expected = np.concatenate([lower.mT, np.linalg.solve(lower, targets)], 2)
    assert len(rows) == 4
    for index, row in enumerate(rows):
        np.testing.assert_allclose(row.T, expected[:, index, index:], atol=1e-9)


def test_sites_recover_a_normal_likelihood_however_weak():
    precision, linear = np.array([[0.1, 0.05], [0.05, 4]]), np.array([0.3, -1])
    z = np.random.default_rng(0).normal(0.5, 0.2, (1000, 2, 3))
    log_likelihoods = linear @ z - (z * (precision @ z)).sum(1) / 2
    sites = fit_sites(build_model(3, 2), z, log_likelihoods)
    np.testing.assert_allclose(sites.precision[..., 0], precision, rtol=0.02)
    np.testing.assert_allclose(sites.linear[..., 0], linear, rtol=0.02)


def test_search_finds_a_narrow_mode_far_in_the_prior_tail():
    centre = np.array([-3.5, 1, 0, 2])[:, None]
    search = search_likelihoods(
        lambda z: -(((z - centre) / 0.02) ** 2).sum(1) / 2, np.eye(4), 3, np.random.default_rng(0)
    )
    assert abs(search.posterior.z.mean(0) - centre).max() < 0.02
    np.testing.assert_allclose(search.posterior.z.std(0), 0.02, rtol=0.5)


def test_data_on_a_shared_axis_alone_leave_the_rest_of_the_prior():
    """Three correlated axes, and a fourth that five participants observe as 1, with an SD of 1."""
    model = build_model(5, 3, shared_count=1, is_correlated=True)

    def log_likelihood(z):
        return -((z[:, 3] - 1) ** 2) / 2

    state = run_chains(model, log_likelihood)
    draws = state.join_draws("population")
    roots = model.compute_correlation_root(draws)
    assert_mean(draws[..., :3] ** 2, 1)
    assert_mean(model.get_sds(draws) ** 2, 0.25)
    # Under LKJ(2) in three dimensions a correlation has a variance of 1 / 6.
    assert_mean((roots @ roots.mT)[..., *model.correlation_indices] ** 2, 1 / 6)
    assert_mean(draws[..., 3], 5 / 6)
    assert_mean((draws[..., 3] - 5 / 6) ** 2, 1 / 6)
    assert_evidence(model, log_likelihood, state, -np.log(6) / 2 - 5 / 12)


def test_seven_axes_with_sds_from_zero_up_match_quadrature():
    """Normal likelihoods, which are independent between axes, have closed-form marginals."""
    true_sds = np.array([0, 0, 0.05, 0.2, 0.5, 0.5, 1])[:, None]
    noise_sds = np.array([0.05, 1, 0.3, 0.2, 0.1, 2, 0.5])[:, None]
    observed = np.random.default_rng(0).normal(0.3, np.hypot(true_sds, noise_sds), (7, 12))
    model = build_model(12, 7)

    def log_likelihood(z):
        log_densities = -(((z - observed) / noise_sds) ** 2) / 2 + norm.logpdf(0, 0, noise_sds)
        return np.float32(log_densities.sum(1))

    state = run_chains(model, log_likelihood)
    mean, sd = np.meshgrid(np.arange(-2.5, 2.5, 0.0125), np.arange(0.0025, 2, 0.005))
    draws, log_evidence = state.join_draws("population"), 0
    for axis, values in enumerate(observed):
        variance = sd**2 + noise_sds[axis] ** 2
        log_joint = -6 * (
            np.log(2 * np.pi * variance) + (values.var() + (values.mean() - mean) ** 2) / variance
        )
        log_joint += norm.logpdf(mean) + norm.logpdf(sd, 0, 0.5) + np.log(2 * 0.0125 * 0.005)
        weights = softmax(log_joint)
        assert_mean(draws[..., [axis, 7 + axis]], [(weights * mean).sum(), (weights * sd).sum()])
        if true_sds[axis] < 0.1:
            assert_mean(1.0 * (draws[..., 7 + axis] < 0.02), weights[sd < 0.02].sum())
        log_evidence += logsumexp(log_joint)
    assert_evidence(model, log_likelihood, state, log_evidence)


@pytest.mark.parametrize(
    ("schedule", "distant_log_heights"),
    [(SCHEDULE, [15]), (build_wide_schedule(64), [15]), (SCHEDULE, [7, 7, 7])],
    ids=["long", "wide", "block"],
)
def test_a_distant_mode_gets_its_posterior_weight(schedule, distant_log_heights):
    """The first participants have a second, higher mode, 10 population SDs away."""
    near = 0.1 * norm.ppf((np.arange(16) + 0.5) / 16)[np.roll(np.arange(16), 8)]
    centres, log_heights = np.stack([near, near + 1]), np.zeros((2, 16))
    log_heights[1] = distant_log_heights + [-np.inf] * (16 - len(distant_log_heights))
    model, log_likelihood = (
        build_model(16),
        partial(compute_mixture_log_likelihood, centres, log_heights),
    )
    state = run_chains(model, log_likelihood, schedule)

    mean, sd = np.meshgrid(np.arange(-0.6, 0.7, 0.01), np.arange(0.004, 1, 0.008))
    total_sd = np.hypot(sd, NOISE_SD)[..., None, None]
    modes = log_heights + norm.logpdf(centres, mean[..., None, None], total_sd)
    log_joint = logsumexp(modes, -2).sum(-1) + norm.logpdf(mean) + norm.logpdf(sd, 0, 0.5)
    weights = softmax(log_joint)
    distant_weight = (weights * softmax(modes[..., 0], -1)[..., 1]).sum()
    assert 0.2 < distant_weight < 0.9
    assert_mean(1.0 * (np.stack(state.participant_draws, 1)[:, :, 0, 0] > 0.5), distant_weight)
    assert_mean(state.join_draws("population"), [(weights * mean).sum(), (weights * sd).sum()])
    assert_evidence(model, log_likelihood, state, logsumexp(log_joint) + np.log(2 * 0.01 * 0.008))


def test_a_block_and_its_modes_are_found_though_superchains_hold_both_modes():
    """Two of three participants have modes at 0 and 1. One chain in four is in the other mode than
    the rest of its superchain."""
    modes = np.array([[1, 1, 1, 0], [0, 0, 1, 0], [0, 1, 1, 1], [0, 1, 0, 0]]).reshape(16, 1, 1, 1)
    z = np.random.default_rng(0).normal(modes * [1, 1, 0], NOISE_SD, (16, 20, 1, 3))
    mixtures = [StudentMixture.surround_points(np.zeros((1, 1)))] * 3
    jumps = build_jump_proposal(mixtures, np.zeros(3)).add_chain_modes(z, np.zeros((16, 3)))
    assert jumps.is_in_block.tolist() == [True, True, False]
    expected_centres = np.outer([1, 0, 1, 0], [1, 1, 0])
    np.testing.assert_allclose(jumps.centres[SUPERCHAIN_KERNELS, 0], expected_centres, atol=0.03)
    np.testing.assert_allclose(jumps.roots[SUPERCHAIN_KERNELS], NOISE_SD, rtol=0.4)


def test_chains_start_in_both_modes_of_a_shared_parameter():
    """Most participants slightly prefer the mode at 0, but together they favour the one at 1.5."""
    centres = np.repeat([[0.0], [1.5]], 8, 1)
    log_heights = np.array([[0.0] * 8, [-2.0] * 6 + [20.0] * 2])
    log_likelihood = partial(compute_mixture_log_likelihood, centres, log_heights)
    start = draw_start(build_model(8, 0, shared_count=1), log_likelihood)
    assert sorted(start.population[:, 0] > 1) == [False, False, True, True]


@pytest.mark.parametrize(
    ("is_correlated", "is_traced"), [(False, False), (True, False), (True, True)]
)
def test_without_data_the_group_sds_follow_their_prior(is_correlated, is_traced):
    """Three groups, two axes, and every move; also under `jit`, as on an accelerator."""
    dummies = np.eye(3)[[0, 0, 0, 1, 1, 2]][:, 1:]
    design = np.float32(np.c_[np.ones(6), dummies - dummies.mean(0)])
    terms, sd_terms = ((0, 0), (0, 1), (0, 2), (1, 0)), ((0, 1), (0, 2), (1, 1))
    scales = np.ones(4, "f"), np.full(2, 0.5, "f")
    model = Hierarchy(design, *scales, terms, is_correlated, sd_terms, 0.7)
    schedule = build_wide_schedule(128)._replace(min_ess=3000)
    populations = run_chains(model, lambda z: 0 * z[:, 0], schedule, is_traced).join_draws(
        "population"
    )
    assert_mean(model.get_coefficients(populations) ** 2, 1)
    assert_mean(model.get_sds(populations) ** 2, 0.25)
    assert_mean(model.get_sd_slopes(populations), 0)
    assert_mean(model.get_sd_slopes(populations) ** 2, 0.49)


def test_nested_rhat_passes_short_stationary_chains_and_detects_bias():
    rng = np.random.default_rng(0)
    draws = rng.normal(size=(256, 1)) + 0.5 * rng.normal(size=(256, 20))
    assert convergence.compute_rhat(draws) > 1.5
    assert convergence.compute_rhat(draws, 64) < 1.02
    assert convergence.compute_rhat(draws + (np.arange(256) < 64)[:, None], 64) > 1.05
    assert convergence.compute_rhat(draws + np.linspace(0, 2, 20), 64) > 1.05
