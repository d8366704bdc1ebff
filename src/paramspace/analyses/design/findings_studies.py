"""Simulate studies' findings from each model, and compute each model's evidence for them.

The likelihood is that of `compare`. Here thousands of studies share the same points, and each
study has the sample covariance that its own participants would have shown.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from scipy import linalg, special

from paramspace.analyses.compare.likelihood import (
    MAX_CHUNK_ELEMENTS,
    FindingsLikelihood,
    ScaleBounds,
)
from paramspace.analyses.summary.estimates import Estimates
from paramspace.analyses.summary.findings import HumanFindings
from paramspace.inference.design_analysis import FoldSums
from paramspace.inference.quasi_monte_carlo import FOLD_COUNT, resample_rows, sample_indices
from paramspace.inference.weights import log_sum_exp

EXACT_POINT_COUNT = 16  # of each study, at which the scale is integrated by quadrature
QUADRATURE_NODE_COUNT = 20
MAX_WHITENED_MEAN = 1e12  # so that its square, times a scale's, fits in float32


@dataclass(frozen=True)
class PredictionSample:
    """One model's predicted findings under one candidate, in folds that share no run.

    A study's true parameters come from one fold, and its evidence from the others. The fields
    after `estimates` are those of a `ParameterSample`.
    """

    estimates: Estimates
    weights: np.ndarray
    folds: np.ndarray
    is_exhaustive: bool
    earlier_means: np.ndarray

    @cached_property
    def means(self) -> np.ndarray:
        return np.where(self.estimates.is_valid[:, None], self.estimates.mean, 0)

    @cached_property
    def valid_weights(self) -> np.ndarray:
        """`weights`, times each point's probability of not diverging."""
        return self.weights * self.estimates.is_valid * self.estimates.ok_fraction

    def get_fold_mask(self, fold: int) -> np.ndarray:
        return self.folds == (fold % 2 if self.is_exhaustive else fold)

    def sum_by_fold(self, weights: np.ndarray) -> np.ndarray:
        return np.array([weights[self.get_fold_mask(fold)].sum() for fold in range(FOLD_COUNT)])

    @cached_property
    def _covariance_roots(self) -> np.ndarray:
        covariances = np.nan_to_num(self.estimates.impute_variances().covariance)
        eigenvalues, eigenvectors = np.linalg.eigh(covariances)
        return eigenvectors * np.sqrt(np.maximum(eigenvalues, 0))[:, None]

    def sample_noisier_means(self, rng: np.random.Generator) -> np.ndarray:
        """Return `means` as they might be from half as many runs."""
        noise = rng.normal(size=self.means.shape)
        return self.means + np.einsum("pfg,pg->pf", self._covariance_roots, noise)


class StudyBatch(NamedTuple):
    """Simulated studies. Version 0 uses the models' means, and version 1, if any, noisier ones."""

    targets: np.ndarray  # [version, study, finding], the whitened means
    whitening: np.ndarray  # [study, finding, finding], by each study's sample covariance
    resampling_offsets: np.ndarray  # [study]


@lru_cache(64)
def _sample_uniforms(seed: int, stream: int, count: int, dimension_count: int) -> np.ndarray:
    from scipy.stats import qmc

    uniforms = qmc.Sobol(dimension_count, rng=np.random.default_rng([seed, stream])).random(count)
    return np.clip(uniforms, 1e-12, 1 - 1e-12)


def _concatenate_studies(
    earlier_findings: HumanFindings, later_findings: HumanFindings
) -> HumanFindings:
    overlaps = [
        np.eye(len(study.findings)) if study.overlap is None else study.overlap
        for study in (earlier_findings, later_findings)
    ]
    return replace(
        later_findings,
        findings=earlier_findings.findings + later_findings.findings,
        covariance=linalg.block_diag(earlier_findings.covariance, later_findings.covariance),
        overlap=linalg.block_diag(*overlaps),
    )


class StudySimulator:
    """Simulates studies of one candidate and sample size."""

    def __init__(
        self,
        planned: HumanFindings,
        scale_bounds: ScaleBounds,
        earlier: HumanFindings | None,
        seed: int,
    ) -> None:
        """
        Args:
            planned: Has the true covariance of the means, and says which findings the analysis
                takes jointly.
            earlier: A study that the same scale must explain too.
        """
        self.planned, self._seed, self._finding_count = planned, seed, len(planned.findings)
        membership, sample_sizes = planned.samples
        self._is_joint = membership.T @ membership  # [finding, finding]
        self._covariance_root = np.linalg.cholesky(planned.covariance)
        # Whether the analysis takes account of every covariance that there is.
        self.is_well_specified = not (planned.covariance * (1 - self._is_joint)).any()
        self._degrees_of_freedom = membership.T @ sample_sizes - 1
        analysed_findings = replace(planned, covariance=planned.covariance * self._is_joint)
        self._whitening = np.linalg.inv(np.linalg.cholesky(analysed_findings.covariance))
        self._earlier_likelihood = None
        if earlier is not None:
            self._earlier_likelihood = FindingsLikelihood(earlier, scale_bounds)
            analysed_findings = _concatenate_studies(earlier, analysed_findings)
        self.likelihood = FindingsLikelihood(analysed_findings, scale_bounds)

    def sample_scales(
        self, sample: PredictionSample, point_indices: np.ndarray, uniforms: np.ndarray
    ) -> np.ndarray:
        """Return the scale of each study, given the index of its true point in `sample`."""
        if self._earlier_likelihood:
            return self._earlier_likelihood.compute_scale_quantiles(
                sample.earlier_means[point_indices], uniforms
            )
        low, high = self.likelihood.scale_bounds
        return low * (high / low) ** uniforms

    def sample_errors(self, uniforms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each study's errors in its means, and the whitening by its sample covariance.

        That covariance is a Wishart matrix, drawn by Bartlett's decomposition.
        """
        count, is_off_diagonal = self._finding_count, np.tril(self._is_joint, -1) > 0
        for_errors, for_diagonal, for_off_diagonal = np.split(uniforms, [count, 2 * count], 1)
        roots = np.zeros((len(uniforms), count, count))
        roots[:, is_off_diagonal] = special.ndtri(for_off_diagonal[:, : is_off_diagonal.sum()])
        row_degrees = self._degrees_of_freedom - is_off_diagonal.sum(1)
        roots[:, range(count), range(count)] = np.sqrt(special.chdtri(row_degrees, for_diagonal))
        roots = roots / np.sqrt(self._degrees_of_freedom)[:, None]
        errors = special.ndtri(for_errors) @ self._covariance_root.T
        return errors, np.linalg.inv(roots) @ self._whitening

    def sample_studies(
        self, samples: list[PredictionSample], means: list[np.ndarray], fold: int, study_count: int
    ) -> StudyBatch:
        """Simulate `study_count` studies of each model in turn, from the points of `fold`.

        Args:
            means: Each model's, [version, point, finding].
        """
        # The columns give the point, the scale, the errors and covariance, and the offset.
        dimension_count = 3 + self._finding_count * (self._finding_count + 3) // 2
        true_means, uniform_blocks = [], []
        for model_index, (sample, model_means) in enumerate(zip(samples, means)):
            stream = model_index * FOLD_COUNT + fold
            uniforms = _sample_uniforms(self._seed, stream, study_count, dimension_count)
            fold_weights = sample.valid_weights * sample.get_fold_mask(fold)
            point_indices = sample_indices(fold_weights, uniforms[:, 0])
            scales = self.sample_scales(sample, point_indices, uniforms[:, 1])
            true_means.append(scales[:, None] * model_means[:, point_indices])
            uniform_blocks.append(uniforms)
        uniforms = np.vstack(uniform_blocks)
        errors, whitening = self.sample_errors(uniforms[:, 2:-1])
        targets = np.einsum("sfg,vsg->vsf", whitening, np.hstack(true_means) + errors)
        if self._earlier_likelihood:
            joint_whitening = np.tile(self.likelihood.whitening, (len(whitening), 1, 1))
            joint_whitening[:, -self._finding_count :, -self._finding_count :] = whitening
            earlier_targets = np.tile(
                self._earlier_likelihood.whitened_mean, (*targets.shape[:2], 1)
            )
            targets, whitening = np.dstack([earlier_targets, targets]), joint_whitening
        return StudyBatch(targets, whitening, uniforms[:, -1])

    def simulate_evidence(
        self,
        samples: list[PredictionSample],
        study_count: int,
        check_deadline: Callable[[], None] = lambda: None,
    ) -> tuple[FoldSums, FoldSums | None]:
        """Return the evidence in `study_count` studies of each true model; and, if runs are noisy,
        that in the same studies with the noise doubled, independently in each fold."""
        is_noisy = any(sample.estimates.variance.any() for sample in samples)
        model_count, fold_size = len(samples), study_count // FOLD_COUNT
        shape = 1 + is_noisy, FOLD_COUNT, model_count * fold_size, model_count, FOLD_COUNT
        log_sums = np.empty(shape)
        earlier_log_likelihoods = list(map(self._evaluate_earlier_study, samples))
        for fold in range(FOLD_COUNT):
            rng = np.random.default_rng([self._seed, fold, 1])
            means = [
                np.array(
                    [model_sample.means, model_sample.sample_noisier_means(rng)]
                    if is_noisy
                    else [model_sample.means]
                )
                for model_sample in samples
            ]
            batch = self.sample_studies(samples, means, fold, fold_size)
            for index, sample in enumerate(samples):
                check_deadline()
                log_sums[:, fold, :, index] = self._sum_likelihoods(
                    sample, means[index], earlier_log_likelihoods[index], fold, batch
                )
        log_sums = log_sums.reshape(-1, FOLD_COUNT, model_count, fold_size, *shape[-2:])
        log_sums = log_sums.swapaxes(1, 2)
        prior_mass = np.array([sample.sum_by_fold(sample.weights) for sample in samples])
        valid_mass = np.array([sample.sum_by_fold(sample.valid_weights) for sample in samples])
        noisier_sums = FoldSums(log_sums[1], prior_mass, valid_mass) if is_noisy else None
        return FoldSums(log_sums[0], prior_mass, valid_mass), noisier_sums

    def _evaluate_earlier_study(self, sample: PredictionSample) -> np.ndarray:
        """Return each point's log likelihood of the earlier study. Its weight includes that
        already, so it is subtracted from the joint likelihood."""
        if not (likelihood := self._earlier_likelihood):
            return np.zeros(len(sample.weights))
        means = sample.earlier_means @ likelihood.whitening.T
        targets = np.broadcast_to(likelihood.whitened_mean, means.shape)
        return likelihood.compute_relative_log_likelihood(means, targets)

    def _sum_likelihoods(
        self,
        sample: PredictionSample,
        means: np.ndarray,
        earlier_log_likelihoods: np.ndarray,
        excluded_fold: int,
        batch: StudyBatch,
    ) -> np.ndarray:
        """Return [version, study, fold], the log of each fold's weighted sum of likelihoods."""
        study_count = len(batch.whitening)
        log_sums = np.full((len(means), study_count, FOLD_COUNT), -np.inf)
        is_used = (sample.valid_weights > 0) & ~sample.get_fold_mask(excluded_fold)
        if not is_used.any():
            return log_sums
        log_weights = np.log(sample.valid_weights[is_used]) - earlier_log_likelihoods[is_used]
        if sample.is_exhaustive:
            fold_membership = np.ones((len(log_weights), FOLD_COUNT))
        else:
            fold_membership = np.eye(FOLD_COUNT)[sample.folds[is_used]]
        row_size = max(len(log_weights), EXACT_POINT_COUNT * QUADRATURE_NODE_COUNT)
        chunk_size = max(MAX_CHUNK_ELEMENTS // row_size, 1)
        min_scale, max_scale = self.likelihood.scale_bounds
        corrections = np.zeros((study_count, 1))
        for version, start in itertools.product(
            range(len(means)), range(0, study_count, chunk_size)
        ):
            chunk = slice(start, start + chunk_size)
            point_means = np.hstack([sample.earlier_means, means[version]])[is_used]
            targets, whitening = batch.targets[version, chunk], batch.whitening[chunk]
            approximations = self._approximate_log_likelihoods(point_means, targets, whitening)
            log_terms = approximations + log_weights
            max_log_terms = log_terms.max(1, keepdims=True)
            terms = np.exp(log_terms - max_log_terms)
            if min_scale < max_scale and version == 0:
                # Estimate the approximation's error from exact values at a few resampled points.
                offsets = batch.resampling_offsets[chunk]
                indices, log_shares = resample_rows(terms, EXACT_POINT_COUNT, offsets)
                whitened_means = point_means[indices] @ whitening.transpose(0, 2, 1)
                # Exponentials are 4 times as fast in float32, and round less than resampling errs.
                whitened_means = whitened_means.clip(-MAX_WHITENED_MEAN, MAX_WHITENED_MEAN)
                exact_values = self.likelihood.compute_relative_log_likelihood(
                    whitened_means.reshape(indices.size, -1).astype(np.float32),
                    targets.astype(np.float32).repeat(indices.shape[1], 0),
                    QUADRATURE_NODE_COUNT,
                ).reshape(indices.shape)
                log_ratios = exact_values - np.take_along_axis(approximations, indices, 1)
                corrections[chunk, 0] = log_sum_exp(log_ratios + log_shares)
            with np.errstate(divide="ignore"):
                log_sums[version, chunk] = np.log(terms @ fold_membership) + max_log_terms
        return log_sums + corrections

    def _approximate_log_likelihoods(
        self, means: np.ndarray, targets: np.ndarray, whitening: np.ndarray
    ) -> np.ndarray:
        """Return [study, point], Laplace's approximation to the likelihood's integral over the
        scale, in logs. If the scale is fixed, it is exact."""
        likelihood, membership = self.likelihood, self.likelihood.sample_membership
        shape = len(targets), len(membership), len(means)
        # Each independent sample's sum of squares is a quadratic in the scale.
        precisions = np.einsum("jf,sfg,sfh->sjgh", membership, whitening, whitening)
        products = (means[:, :, None] * means[:, None]).reshape(len(means), -1)
        quadratic = (precisions.reshape(-1, products.shape[1]) @ products.T).reshape(shape)
        projections = np.einsum("jf,sf,sfg->sjg", membership, targets, whitening)
        linear = (projections.reshape(-1, means.shape[1]) @ means.T).reshape(shape)
        constant = (targets**2 @ membership.T)[..., None]

        def compute_log_density(scale: float | np.ndarray) -> np.ndarray:
            squares = quadratic * scale  # updated in place, as it is large
            squares -= linear
            squares -= linear
            squares *= scale
            squares += constant
            return likelihood.compute_log_density_from_squares(np.maximum(squares, 0, out=squares))

        min_scale, max_scale = likelihood.scale_bounds
        if min_scale == max_scale:
            return compute_log_density(min_scale)
        best_scales, peak_widths = likelihood.find_best_scale(quadratic.sum(1), linear.sum(1))
        return compute_log_density(best_scales[:, None]) + np.log(peak_widths)
