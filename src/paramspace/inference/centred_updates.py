"""Updates of the population given the participants, which need no likelihood.

They mix well where the data determine each participant. Each takes `population` [chain, parameter]
and `residual` [chain, varying axis, participant].
"""

import numpy as np

from paramspace.inference.hierarchical_normal import (
    LKJ,
    Hierarchy,
    factorise_matrices,
    get_namespace,
)
from paramspace.inference.random_source import Array, RandomSource

MAX_DRIFT = 2.5  # of a scoring step, in SDs; the gradient grows exponentially in the tails


def _factorise(matrices: Array) -> tuple[Array, Array]:
    """Return the Cholesky factors of [chain, row, column] and their inverses. NumPy's own
    function would raise where rounding leaves a matrix indefinite."""
    xp, size = get_namespace(matrices), matrices.shape[-1]
    identity = xp.broadcast_to(np.eye(size, dtype=np.float32), matrices.shape)
    rows = factorise_matrices(xp.concatenate([matrices, identity], 2).transpose(1, 2, 0))
    zeros = xp.zeros_like(rows[0])
    reduced = xp.stack([xp.concatenate([zeros[:index], row]) for index, row in enumerate(rows)])
    return reduced[:, :size].T, reduced[:, size:].transpose(2, 0, 1)


def draw_coefficients(
    model: Hierarchy, population: Array, residual: Array, random: RandomSource
) -> tuple[Array, Array, Array, Array]:
    """Draw the coefficients of the varying axes, which are normal given all else.

    Returns:
        The new `population` and `residual`, and that normal's means and SDs [chain, varying term].
    """
    xp = get_namespace(population)
    axes, columns = np.transpose([term for term in model.terms if term[0] < model.varying_count])
    term_count, factors = len(axes), model.compute_sd_factors(population)
    design = model.design.T[columns] / factors[:, axes]
    whitening = model.compute_whitening(population)
    precision = (whitening.mT @ whitening)[:, axes]
    current = population[:, :term_count]
    prior_precision = model.coefficient_scales[:term_count] ** -2
    _, inverse = _factorise(precision[..., axes] * (design @ design.mT) + xp.diag(prior_precision))
    gradient = (precision @ (residual / factors) * design).sum(2) - prior_precision * current
    drift = (inverse * gradient[:, None]).sum(2)
    change = (inverse * (drift + random.draw_normal(term_count))[..., None]).sum(1)
    is_finite = xp.isfinite(change).all(1, keepdims=True)
    unchanged = xp.zeros_like(population[:, term_count:])
    change = xp.concatenate([xp.where(is_finite, change, 0), unchanged], 1)
    return (
        population + change,
        residual - model.compute_means(change)[:, : model.varying_count],
        xp.where(is_finite, current + (inverse * drift[..., None]).sum(1), current),
        xp.where(is_finite, xp.sqrt((inverse**2).sum(1)), np.float32(1e-6)),
    )


def update_covariance(
    model: Hierarchy, population: Array, residual: Array, random: RandomSource
) -> Array:
    """Propose from an inverse Wishart that matches the participants, and accept by the prior."""
    xp, count = get_namespace(population), model.varying_count
    coefficients, sd_slopes = model.get_coefficients(population), model.get_sd_slopes(population)
    residual = residual / model.compute_sd_factors(population)
    noise = random.draw_normal(count, model.participant_count - 1)
    log_uniforms = xp.log(random.draw_uniform(count))
    if not model.is_correlated:
        sds, proposed = model.get_sds(population), xp.sqrt((residual**2).sum(2) / (noise**2).sum(2))
        is_accepted = log_uniforms < (sds**2 - proposed**2) / (2 * model.sd_scales**2)
        return xp.concatenate([coefficients, xp.where(is_accepted, proposed, sds), sd_slopes], 1)

    def compute_log_weight(root: Array) -> Array:
        variances = (root**2).sum(2)
        log_determinant = xp.log(root.diagonal(0, 1, 2) ** 2 / variances).sum(1)
        log_sd_prior = -(variances / (2 * model.sd_scales**2)).sum(1)
        return (count / 2 + LKJ - 1) * log_determinant + log_sd_prior

    factor = _factorise(residual @ residual.mT)[0] @ _factorise(noise @ noise.mT)[1].mT
    root, _ = _factorise(factor @ factor.mT)
    ratios = (root / root.diagonal(0, 1, 2)[..., None])[:, *model.correlation_indices]
    proposed = xp.concatenate([coefficients, xp.sqrt((root**2).sum(2)), ratios, sd_slopes], 1)
    current_root = model.compute_covariance_root(population)
    is_accepted = log_uniforms[:, 0] < compute_log_weight(root) - compute_log_weight(current_root)
    return xp.where(is_accepted[:, None], proposed, population)


def update_sd_slopes(
    model: Hierarchy, population: Array, residual: Array, random: RandomSource
) -> Array:
    """Propose the slopes of the log SDs by one step of Fisher scoring (Gamerman, 1997).

    Uncorrelated axes are accepted separately; of correlated ones, one is updated.
    """
    xp, (axes, columns) = get_namespace(population), np.transpose(model.sd_terms)
    design, prior_precision = model.design.T[columns], model.sd_slope_scale**-2
    information = 2 * (design @ design.T) * np.equal.outer(axes, axes)
    root = xp.linalg.inv(
        xp.linalg.cholesky(information + prior_precision * np.eye(len(axes), dtype=np.float32))
    )
    whitening = model.compute_whitening(population)
    precision = whitening.mT @ whitening
    is_on_axis = np.equal.outer(np.arange(model.varying_count), axes)
    noise, uniforms = random.draw_normal(len(axes)), random.draw_uniform(model.varying_count)
    is_updated: Array = np.ones(len(axes), bool)
    if model.is_correlated:
        is_updated = xp.floor(uniforms[:, 1:2] * model.varying_count) == axes

    def evaluate(population: Array) -> tuple[Array, Array]:
        """Return the log density [chain, axis], and the whitened scoring step [chain, SD term]."""
        factors, slopes = model.compute_sd_factors(population), model.get_sd_slopes(population)
        standardised = residual / factors
        squares = standardised * (precision @ standardised)
        log_density = -prior_precision * (slopes[:, None] ** 2 * is_on_axis).sum(2) / 2
        log_density -= (squares / 2 + xp.log(factors)).sum(2)
        gradient = ((squares[:, axes] - 1) * design).sum(2) - prior_precision * slopes
        return log_density, xp.clip((root * gradient[:, None]).sum(2), -MAX_DRIFT, MAX_DRIFT)

    def apply_step(step: Array) -> Array:
        slopes = model.get_sd_slopes(population) + (root * step[..., None]).sum(1)
        return xp.concatenate([population[:, : -len(axes)], slopes], 1)

    log_density, drift = evaluate(population)
    step = (drift + noise) * is_updated
    proposed_log_density, reverse_drift = evaluate(apply_step(step))
    log_proposal_ratios = (noise**2 - (step + reverse_drift) ** 2) * is_updated / 2
    log_ratios = proposed_log_density - log_density
    log_ratios += (log_proposal_ratios[:, None] * is_on_axis).sum(2)
    if model.is_correlated:
        is_accepted = xp.log(uniforms[:, :1]) < log_ratios.sum(1, keepdims=True)
    else:
        is_accepted = (xp.log(uniforms) < log_ratios)[:, axes]
    return apply_step(xp.where(is_accepted, step, 0))
