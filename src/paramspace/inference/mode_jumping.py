"""Mode-jumping proposals (Tjelmeland & Hegstad, 2001) for the hierarchical normal model.

Each participant has a fixed Student mixture over the modes of their likelihood, which is an
independence proposal. A mode far from the other participants is plausible only under a larger
population SD, so some participants jump together with the population's mean and SD: one of them, or
the block of all whom the chains hold in different modes.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from paramspace.inference.convergence import compute_moment_rhat
from paramspace.inference.hierarchical_normal import (
    RULED_OUT,
    Hierarchy,
    LogLikelihood,
    apply_matrices,
    get_namespace,
)
from paramspace.inference.random_source import Array, RandomSource, draw_chi_square
from paramspace.inference.student_mixture import StudentMixture

DEGREES_OF_FREEDOM = 6
MIN_KERNEL_SD = 1e-3
SUPERCHAIN_COUNT = 4  # groups of consecutive chains with one starting point
POOLED_KERNEL_COUNT = 3
# The kernels that are fitted to the search, to all chains' draws, and to each superchain's.
SEARCH_KERNELS = slice(None, -POOLED_KERNEL_COUNT - SUPERCHAIN_COUNT)
POOLED_KERNELS = slice(SEARCH_KERNELS.stop, -SUPERCHAIN_COUNT)
SUPERCHAIN_KERNELS = slice(-SUPERCHAIN_COUNT, None)
SEARCH_SHARE, POOLED_SHARE = 0.25, 0.5  # of the proposals; the superchains' kernels have the rest
MAX_LOG_LIKELIHOOD_GAP = 30.0
# Above either, the chains hold a participant in different modes. The first misses a mode that only
# some of a superchain's chains are in.
BLOCK_SUPERCHAIN_RHAT, BLOCK_CHAIN_RHAT = 2.0, 3.0
BLOCK_SHARE = 0.4  # of the joint jumps, if the block has several participants


def _log_sum_kernels(log_terms: Array) -> Array:
    """Return log(sum(exp)) along axis 1."""
    xp, largest = get_namespace(log_terms), log_terms.max(1)
    return largest + xp.log(xp.exp(log_terms - largest[:, None]).sum(1))


def _replace_outlying_chains(z: np.ndarray) -> np.ndarray:
    """Return z [superchain, chain, draw, axis, participant] with only the half of each superchain
    that is nearest to its median, repeated. A kernel over two modes would fit neither."""
    chain_count, means = z.shape[1], z.mean(2, keepdims=True)
    distances = abs(means - np.median(means, 1, keepdims=True)).sum(3, keepdims=True)
    nearest = distances.argsort(1)[:, np.arange(chain_count) % (chain_count // 2 + 1)]
    return np.take_along_axis(z, nearest, 1)


class JumpProposal(NamedTuple):
    """Only the search's kernels have a share, and no jump is accepted, until `add_chain_modes`."""

    shares: Array  # [kernel, participant]
    centres: Array  # [kernel, varying axis, participant]
    roots: (
        Array  # [kernel, varying axis, varying axis, participant], Cholesky factors of the scales
    )
    inverse_roots: Array
    max_log_likelihoods: Array  # [participant], as the search found them
    joint_probabilities: Array  # [participant], of being the one who jumps with the population
    is_in_block: Array  # [participant]; the block jumps with the remaining probability

    def draw_from_kernels(self, kernels: Array, random: RandomSource) -> Array:
        """Return z [chain, varying axis, participant] from `kernels` [chain, participant]."""
        xp, (_, axis_count, participant_count) = get_namespace(kernels), self.centres.shape
        chi_square = draw_chi_square(random, DEGREES_OF_FREEDOM, participant_count)
        noise = random.draw_normal(axis_count, participant_count)
        noise = noise * xp.sqrt(DEGREES_OF_FREEDOM / chi_square)[:, None]
        participants = np.arange(participant_count)
        roots = xp.moveaxis(self.roots[kernels, :, :, participants], 1, -1)
        return self.centres[kernels, :, participants].mT + apply_matrices(roots, noise)

    def compute_log_kernels(self, z: Array) -> Array:
        """Return each kernel's log density at z, [chain, kernel, participant]."""
        xp, axis_count = get_namespace(z), z.shape[1]
        power = (DEGREES_OF_FREEDOM + axis_count) / 2
        log_constant = math.lgamma(power) - math.lgamma(DEGREES_OF_FREEDOM / 2)
        log_constant -= axis_count / 2 * math.log(DEGREES_OF_FREEDOM * math.pi)
        whitened = xp.einsum("kijp,ckjp->ckip", self.inverse_roots, z[:, None] - self.centres)
        log_heights = xp.log(self.inverse_roots.diagonal(0, 1, 2)).sum(-1) + log_constant
        return log_heights - power * xp.log(1 + (whitened**2).sum(2) / DEGREES_OF_FREEDOM)

    def compute_log_density(self, z: Array) -> Array:
        """Return the mixture's log density at z, [chain, participant]."""
        return _log_sum_kernels(get_namespace(z).log(self.shares) + self.compute_log_kernels(z))

    def _replace_kernels(
        self, kernels: slice, shares: np.ndarray, centres: np.ndarray, covariances: np.ndarray
    ) -> "JumpProposal":
        """The arguments are [participant, kernel, ...]."""
        roots = np.linalg.cholesky(covariances + MIN_KERNEL_SD**2 * np.eye(centres.shape[-1]))
        fields = {"shares": shares, "centres": centres, "roots": roots}
        fields["inverse_roots"] = np.linalg.inv(roots)
        for name, values in fields.items():
            fields[name] = np.array(getattr(self, name))
            fields[name][kernels] = np.moveaxis(values, 0, -1)
        return self._replace(**fields)

    def _replace_mixtures(
        self, kernels: slice, share: float, mixtures: Sequence[StudentMixture]
    ) -> "JumpProposal":
        return self._replace_kernels(
            kernels,
            np.array([share * mixture.shares / mixture.shares.sum() for mixture in mixtures]),
            np.array([mixture.centres for mixture in mixtures]),
            np.array([mixture.roots @ mixture.roots.mT for mixture in mixtures]),
        )

    def fit_pooled_kernels(self, z: np.ndarray, rng: np.random.Generator) -> "JumpProposal":
        """Fit kernels to z [draw, varying axis, participant], which follow a curved posterior."""
        weights = np.full(len(z), 1 / len(z))
        mixtures = [
            StudentMixture.fit_points(draws, weights, POOLED_KERNEL_COUNT, rng)
            for draws in np.moveaxis(z, -1, 0).astype(float)
        ]
        return self._replace_mixtures(POOLED_KERNELS, POOLED_SHARE, mixtures)

    def add_chain_modes(self, z: np.ndarray, log_likelihoods: np.ndarray) -> "JumpProposal":
        """Fit a kernel to each superchain's draws, and enable the jumps. Call it once, and then
        `fit_pooled_kernels`.

        The joint jump goes mostly to participants whose likelihood in some superchain is far below
        their maximum: only they can have a distant mode that outweighs the population's penalty.

        Args:
            z: [chain, draw, varying axis, participant].
            log_likelihoods: [chain, participant], at the end of those draws.
        """
        subchain_count, axis_count = len(z) // SUPERCHAIN_COUNT, z.shape[2]
        is_in_block = compute_moment_rhat(z, subchain_count).max(0) > BLOCK_SUPERCHAIN_RHAT
        is_in_block |= compute_moment_rhat(z).max(0) > BLOCK_CHAIN_RHAT
        draws = z.reshape(SUPERCHAIN_COUNT, subchain_count, *z.shape[1:])
        draws = np.where(is_in_block, _replace_outlying_chains(draws), draws)
        draws = draws.reshape(SUPERCHAIN_COUNT, -1, *z.shape[2:]).transpose(3, 0, 2, 1)
        centres, draw_count = draws.mean(-1, dtype=float), draws.shape[-1]
        deviations = draws - centres[..., None]
        covariances = deviations @ deviations.mT / draw_count
        # Few, correlated draws overstate correlations.
        covariances *= np.maximum(draw_count / (draw_count + 3 * axis_count), np.eye(axis_count))
        shares = np.full(centres.shape[:2], (1 - SEARCH_SHARE - POOLED_SHARE) / SUPERCHAIN_COUNT)
        superchain_means = log_likelihoods.reshape(SUPERCHAIN_COUNT, subchain_count, -1).mean(1)
        gaps = self.max_log_likelihoods - superchain_means.min(0) - axis_count
        weights = gaps.clip(1, MAX_LOG_LIKELIHOOD_GAP) ** 2
        block_share = BLOCK_SHARE if is_in_block.sum() > 1 else 0
        enabled = self._replace(
            shares=self.shares * SEARCH_SHARE,
            joint_probabilities=((1 - block_share) * weights / weights.sum()).astype(np.float32),
            is_in_block=is_in_block,
        )
        return enabled._replace_kernels(SUPERCHAIN_KERNELS, shares, centres, covariances)


def build_jump_proposal(
    mixtures: Sequence[StudentMixture], max_log_likelihoods: np.ndarray
) -> JumpProposal:
    """Stack each participant's mixture from the search, and reserve the chains' kernels."""
    search_kernel_count, axis_count = mixtures[0].centres.shape
    kernel_count = search_kernel_count + POOLED_KERNEL_COUNT + SUPERCHAIN_COUNT
    centres = np.zeros((kernel_count, axis_count, len(mixtures)), np.float32)
    roots = centres[:, None] + np.eye(axis_count, dtype=np.float32)[..., None]
    maxima = np.fmax(max_log_likelihoods, RULED_OUT).astype(np.float32)
    is_in_block = np.zeros(len(mixtures), bool)
    empty = JumpProposal(centres[:, 0], centres, roots, roots, maxima, centres[0, 0], is_in_block)
    return empty._replace_mixtures(SEARCH_KERNELS, 1, mixtures)


def select_kernels(shares: Array, uniforms: Array) -> Array:
    """Return indices [chain, participant], by `shares` [kernel, participant]."""
    cumulative = shares.cumsum(0)
    return (cumulative[:-1] < (uniforms * cumulative[-1])[:, None]).sum(1)


def _follow_participants(
    model: Hierarchy, population: Array, residual: Array, jumped: Array
) -> tuple[Array, Array, Array]:
    """Shift and scale the population by the change in the participants' mean and SD from
    `residual` to `jumped`. The reverse jump undoes it.

    Returns:
        The population, the residuals from its means, and the log Jacobian.
    """
    xp, shifts = get_namespace(population), (jumped - residual).mean(2)
    jumped, factors = jumped - shifts[..., None], model.compute_sd_factors(population)
    scales = xp.sqrt(((jumped / factors) ** 2).sum(2) / ((residual / factors) ** 2).sum(2))
    is_intercept = np.array(
        [[term == (axis, 0) for term in model.terms] for axis in range(model.varying_count)]
    )
    parts = (
        model.get_coefficients(population) + (shifts[..., None] * is_intercept).sum(1),
        model.get_sds(population) * scales,
        population[:, len(model.terms) + model.varying_count :],
    )
    return xp.concatenate(parts, 1), jumped, xp.log(scales).sum(1)


def jump_between_modes(
    model: Hierarchy,
    log_likelihood: LogLikelihood,
    proposal: JumpProposal,
    population: Array,
    residual: Array,
    log_likelihoods: Array,
    random: RandomSource,
) -> tuple[Array, Array, Array]:
    """Make one Metropolis-Hastings jump of each participant, at the cost of one likelihood.

    Returns:
        The new `population`, `residual` and `log_likelihoods`.
    """
    xp, participant_count = get_namespace(population), model.participant_count
    chosen = (proposal.joint_probabilities.cumsum() < random.draw_uniform(1)).sum(1, keepdims=True)
    is_chosen = xp.where(
        chosen == participant_count, proposal.is_in_block, chosen == np.arange(participant_count)
    )
    # The chosen participants draw from one kernel, such as that of one superchain.
    joint_shares = proposal.shares.mean(1, keepdims=True)
    kernels = xp.where(
        is_chosen,
        select_kernels(joint_shares, random.draw_uniform(1)),
        select_kernels(proposal.shares, random.draw_uniform(participant_count)),
    )

    def compute_log_proposal(z: Array) -> tuple[Array, Array]:
        """Return the log density of each participant's z alone, and of the chosen together."""
        log_kernels = proposal.compute_log_kernels(z)
        log_products = xp.where(is_chosen[:, None], log_kernels, 0).sum(2, keepdims=True)
        return (
            _log_sum_kernels(xp.log(proposal.shares) + log_kernels),
            _log_sum_kernels(xp.log(joint_shares) + log_products)[:, 0],
        )

    means, z = model.compute_means(population), proposal.draw_from_kernels(kernels, random)
    varying_means = means[:, : model.varying_count]
    proposed = z - varying_means
    proposed_log_likelihoods = log_likelihood(model.add_residual(means, proposed))
    forward, joint_forward = compute_log_proposal(z)
    reverse, joint_reverse = compute_log_proposal(varying_means + residual)
    is_enabled = proposal.joint_probabilities.any()
    likelihood_ratios = xp.where(is_enabled, proposed_log_likelihoods - log_likelihoods, -np.inf)

    log_priors = model.compute_participant_log_priors(population, residual)
    proposed_log_priors = model.compute_participant_log_priors(population, proposed)
    log_ratios = likelihood_ratios + (reverse - forward) + (proposed_log_priors - log_priors)
    is_accepted = ~is_chosen & (xp.log(random.draw_uniform(participant_count)) < log_ratios)
    residual = xp.where(is_accepted[:, None], proposed, residual)
    log_priors = xp.where(is_accepted, proposed_log_priors, log_priors)

    jumped = xp.where(is_chosen[:, None], proposed, residual)
    moved, jumped, log_jacobian = _follow_participants(model, population, residual, jumped)
    joint_log_ratio = (
        (model.compute_participant_log_priors(moved, jumped) - log_priors).sum(1)
        + (model.compute_log_prior(moved) - model.compute_log_prior(population))
        + xp.where(is_chosen, likelihood_ratios, 0).sum(1)
        + (joint_reverse - joint_forward + log_jacobian)
    )
    is_joint_accepted = (xp.log(random.draw_uniform()) < joint_log_ratio)[:, None]
    is_accepted |= is_chosen & is_joint_accepted
    return (
        xp.where(is_joint_accepted, moved, population),
        xp.where(is_joint_accepted[..., None], jumped, residual),
        xp.where(is_accepted, proposed_log_likelihoods, log_likelihoods),
    )
