"""Metropolis within Gibbs for the hierarchical normal model. It needs no gradient.

An iteration costs four to six likelihoods of all participants:

1. `mode_jumping` moves participants between the modes of their likelihoods.
2. `centred_updates` draws the population given the participants.
3. All participants step at once, by a Crank-Nicolson proposal about their approximate posteriors,
   with Student's tails (Kamatani, 2018).
4. The population steps two to four times by such a proposal, and each participant keeps their
   whitened position in their approximate posterior. This is partial non-centring (Papaspiliopoulos,
   Roberts & Sköld, 2007), interwoven with the second move (Yu & Meng, 2011). It mixes well where
   the data say little about each participant, as at an SD of zero. With three or more axes, a step
   after the first moves only one axis's parameters, the more often the slower they mix.
"""

from typing import NamedTuple

import numpy as np

from paramspace.inference.centred_updates import (
    draw_coefficients,
    update_covariance,
    update_sd_slopes,
)
from paramspace.inference.chain_state import Chain, Draw, Tuning
from paramspace.inference.hierarchical_normal import (
    Conditional,
    Hierarchy,
    LogLikelihood,
    get_namespace,
)
from paramspace.inference.mode_jumping import jump_between_modes, select_kernels
from paramspace.inference.random_source import Array, RandomSource, draw_chi_square

MIN_JOINT_UPDATE_COUNT, MAX_JOINT_UPDATE_COUNT = 2, 4
# With so few axes, the population's steps move all of them, and slower parameters further.
MAX_SMALL_AXIS_COUNT = 2
AXIS_STEP_FACTOR = 2  # the step of one axis's parameters over the step of all
DEGREES_OF_FREEDOM = 8  # of the proposals, or one more
PRIOR_SHARE = 0.15  # of a participant's proposals: one axis is drawn from the population
SHORT_STEP_SHARE, SHORT_STEP_FACTOR = 0.1, 0.25  # these leave regions that the tuning does not fit
PARTICIPANT_ACCEPTANCE, POPULATION_ACCEPTANCE = 0.3, 0.2  # that the step sizes adapt toward
MIN_LOG_STEP, MAX_SMALL_LOG_STEP = -8, 2


def count_joint_updates(model: Hierarchy) -> int:
    """Return the number of the population's steps in an iteration. More axes need shorter steps."""
    return min(max(model.axis_count, MIN_JOINT_UPDATE_COUNT), MAX_JOINT_UPDATE_COUNT)


def _propose_crank_nicolson(
    whitened: Array, step: Array, random: RandomSource
) -> tuple[Array, Array]:
    """Propose a move of `whitened` [chain, axis, batch] that is reversible under Student's
    distribution. At a `step` of 1 it is nearly independent.

    Returns:
        The proposal, and the log of the reverse over the forward density, [chain, batch].
    """
    xp, (_, axis_count, batch_size) = get_namespace(whitened), whitened.shape
    total_degrees = (DEGREES_OF_FREEDOM + axis_count + 1) // 2 * 2

    def compute_spread(point: Array) -> Array:
        return total_degrees - axis_count + (point**2).sum(1)

    spread = compute_spread(whitened)
    scale = xp.sqrt(spread / draw_chi_square(random, total_degrees, batch_size))[:, None]
    noise = scale * random.draw_normal(axis_count, batch_size)
    proposed = xp.sqrt(1 - step**2) * whitened + step * noise
    return proposed, total_degrees / 2 * xp.log(compute_spread(proposed) / spread)


def _update_participants(
    model: Hierarchy,
    log_likelihood: LogLikelihood,
    tuning: Tuning,
    conditional: Conditional,
    chain: Chain,
    random: RandomSource,
) -> Chain:
    xp, residual = get_namespace(chain.residual), chain.residual
    move_choice = random.draw_uniform(model.participant_count)
    is_from_prior, is_full_step = (
        move_choice < PRIOR_SHARE,
        move_choice >= PRIOR_SHARE + SHORT_STEP_SHARE,
    )
    step = xp.exp(chain.participant_log_steps)
    step = xp.where(is_full_step, step, SHORT_STEP_FACTOR * step)[:, None]
    whitened, log_ratio = _propose_crank_nicolson(conditional.whiten(residual), step, random)
    local = conditional.unwhiten(whitened)
    log_ratio += conditional.compute_log_prior(local) - conditional.compute_log_prior(residual)

    precision = conditional.prior_whitening.mT @ conditional.prior_whitening
    diagonal, factors = precision.diagonal(0, 1, 2)[..., None], conditional.sd_factors
    change = random.draw_normal(1, model.participant_count) / xp.sqrt(diagonal)
    change = factors * (change - precision @ (residual / factors) / diagonal)
    axis = xp.floor(move_choice / PRIOR_SHARE * model.varying_count)[:, None]
    from_prior = residual + change * (axis == np.arange(model.varying_count)[:, None])

    proposed = xp.where(is_from_prior[:, None], from_prior, local)
    log_likelihoods = log_likelihood(model.add_residual(conditional.means, proposed))
    log_ratio = log_likelihoods - chain.log_likelihoods + xp.where(is_from_prior, 0, log_ratio)
    is_accepted = xp.log(random.draw_uniform(model.participant_count)) < log_ratio
    adaptation = (
        tuning.adaptation_rate * is_full_step * (is_accepted - np.float32(PARTICIPANT_ACCEPTANCE))
    )
    return chain._replace(
        residual=xp.where(is_accepted[:, None], proposed, residual),
        log_likelihoods=xp.where(is_accepted, log_likelihoods, chain.log_likelihoods),
        participant_log_steps=xp.clip(chain.participant_log_steps + adaptation, MIN_LOG_STEP, 0),
    )


class _JointState(NamedTuple):
    """A chain's state during the joint moves, in which its whitened participants stay fixed."""

    population: Array
    position: Array  # [chain, 1, parameter], the population whitened by its proposal
    log_prior: Array  # [chain], per unit volume of the proposal scale
    residual: Array
    log_likelihoods: Array
    participant_log_priors: Array  # [chain, participant], per unit of whitened volume


def _update_jointly(
    model: Hierarchy,
    log_likelihood: LogLikelihood,
    tuning: Tuning,
    conditional: Conditional,
    chain: Chain,
    random: RandomSource,
) -> Chain:
    xp, point = get_namespace(chain.population), model.to_proposal_scale(chain.population)
    whitened, log_steps = conditional.whiten(chain.residual), chain.population_log_steps
    state = _JointState(
        chain.population,
        (point - tuning.proposal_centre)[:, None] @ xp.linalg.inv(tuning.proposal_root).T,
        model.compute_log_prior(chain.population) + model.from_proposal_scale(point)[1],
        chain.residual,
        chain.log_likelihoods,
        conditional.compute_log_prior(chain.residual) + conditional.log_jacobian,
    )
    is_small = model.axis_count <= MAX_SMALL_AXIS_COUNT
    step_factors = xp.sqrt(tuning.selection_weights) if is_small else 1
    for update in range(count_joint_updates(model)):
        is_full_step = random.draw_uniform() >= SHORT_STEP_SHARE
        moves_all_axes = update == 0 or is_small
        step = xp.exp(log_steps)[:, None] * step_factors
        step = xp.minimum(step * (1 if moves_all_axes else AXIS_STEP_FACTOR), 1)
        step = xp.where(is_full_step[:, None], step, SHORT_STEP_FACTOR * step)[:, None]
        if not moves_all_axes:
            parameter = select_kernels(tuning.selection_weights[:, None], random.draw_uniform(1))
            is_same_axis = np.equal.outer(model.parameter_axes, model.parameter_axes)
            step = step * xp.asarray(is_same_axis)[parameter]
        # Each coordinate has tails of its own, in case the warm-up underestimated its spread.
        position, log_proposal_ratios = _propose_crank_nicolson(state.position, step, random)
        point = tuning.proposal_centre + (position @ tuning.proposal_root.T)[:, 0]
        population, log_jacobian = model.from_proposal_scale(point)
        conditional = Conditional.build(model, tuning.sites, population)
        residual = conditional.unwhiten(whitened)
        proposed = _JointState(
            population,
            position,
            model.compute_log_prior(population) + log_jacobian,
            residual,
            log_likelihood(model.add_residual(conditional.means, residual)),
            conditional.compute_log_prior(residual) + conditional.log_jacobian,
        )
        participant_log_ratios = proposed.log_likelihoods - state.log_likelihoods
        participant_log_ratios += proposed.participant_log_priors - state.participant_log_priors
        log_ratio = participant_log_ratios.sum(1) + log_proposal_ratios.sum(1)
        is_accepted = (
            xp.log(random.draw_uniform()) < log_ratio + proposed.log_prior - state.log_prior
        )
        state = _JointState._make(
            xp.where(is_accepted.reshape(-1, *[1] * (new.ndim - 1)), new, old)
            for new, old in zip(proposed, state)
        )
        if moves_all_axes:
            surplus = is_accepted - np.float32(POPULATION_ACCEPTANCE)
            log_steps = log_steps + tuning.adaptation_rate * is_full_step * surplus
    return chain._replace(
        population=state.population,
        residual=state.residual,
        log_likelihoods=state.log_likelihoods,
        population_log_steps=xp.clip(log_steps, MIN_LOG_STEP, MAX_SMALL_LOG_STEP * is_small),
    )


def advance_chains(
    model: Hierarchy,
    log_likelihood: LogLikelihood,
    tuning: Tuning,
    chain: Chain,
    random: RandomSource,
) -> tuple[Chain, Draw]:
    """Make one iteration of each chain, and return its state and its draw."""
    population, residual, log_likelihoods = chain.population, chain.residual, chain.log_likelihoods
    if tuning.jumps is not None:
        population, residual, log_likelihoods = jump_between_modes(
            model, log_likelihood, tuning.jumps, population, residual, log_likelihoods, random
        )
    conditional_means = conditional_sds = population[:, :0]
    if model.sd_terms:
        population = update_sd_slopes(model, population, residual, random)
    if model.varying_count:
        population = update_covariance(model, population, residual, random)
        population, residual, conditional_means, conditional_sds = draw_coefficients(
            model, population, residual, random
        )
    chain = chain._replace(
        population=population, residual=residual, log_likelihoods=log_likelihoods
    )
    conditional = Conditional.build(model, tuning.sites, population)
    if model.varying_count:
        chain = _update_participants(model, log_likelihood, tuning, conditional, chain, random)
    chain = _update_jointly(model, log_likelihood, tuning, conditional, chain, random)
    z = model.add_residual(model.compute_means(chain.population), chain.residual)
    return chain, Draw(
        chain.population, conditional_means, conditional_sds, z, chain.log_likelihoods
    )
