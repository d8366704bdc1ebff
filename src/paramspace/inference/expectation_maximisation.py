"""Fit mixtures of normal kernels to weighted points, from k-means++ (Arthur & Vassilvitskii, 2007).

One small problem costs little but NumPy's overhead, so problems of one shape are fitted together.
"""

from collections import defaultdict
from collections.abc import Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

EM_STEP_COUNT = 6
PADDING_MULTIPLE = 64  # of the points; fixed, so that no fit depends on the others in its batch
MAX_BATCH_ELEMENTS = 60_000  # of one array, so that it stays in the CPU cache


class MixtureProblem(NamedTuple):
    points: np.ndarray  # [point, axis]
    weights: np.ndarray  # [point], which sum to 1
    uniforms: np.ndarray  # [kernel], random numbers that choose the first centres


class Kernels(NamedTuple):
    """In a batch, each field has a leading axis of problems."""

    shares: np.ndarray  # [kernel]
    centres: np.ndarray  # [kernel, axis]
    roots: np.ndarray  # [kernel, axis, axis], the Cholesky factors of the covariances


def fit_kernels(problems: Sequence[MixtureProblem]) -> list[Kernels]:
    """Return the kernels of each of `problems`."""
    indices_by_shape = defaultdict(list)
    for index, (points, _, uniforms) in enumerate(problems):
        padded_count = len(points) + -len(points) % PADDING_MULTIPLE
        indices_by_shape[len(uniforms), points.shape[1], padded_count].append(index)
    kernels: dict[int, Kernels] = {}
    for (kernel_count, axis_count, padded_count), indices in indices_by_shape.items():
        batch_size = max(MAX_BATCH_ELEMENTS // (kernel_count * axis_count * padded_count), 1)
        for batch in batched(indices, batch_size):
            columns = np.empty((len(batch), axis_count, padded_count))
            weights = np.zeros((len(batch), padded_count))
            for row, index in enumerate(batch):
                points = problems[index].points
                columns[row, :, : len(points)] = points.T
                columns[row, :, len(points) :] = points[0, :, None]
                weights[row, : len(points)] = problems[index].weights
            uniforms = np.array([problems[index].uniforms for index in batch])
            fitted = _fit_batch(columns, weights, _assign_points(columns, weights, uniforms))
            kernels |= dict(zip(batch, map(Kernels, *fitted)))
    return [kernels[index] for index in range(len(problems))]


def _assign_points(columns: np.ndarray, weights: np.ndarray, uniforms: np.ndarray) -> np.ndarray:
    """Return [problem, kernel, point], 1 for each point's nearest centre of k-means++."""
    rows, squared_distances = np.arange(len(columns)), []
    min_distances = np.full(weights.shape, 1e3)
    for levels in uniforms.T:
        cumulative = (weights * min_distances + 1e-300).cumsum(1)
        chosen = (cumulative < levels[:, None] * cumulative[:, -1:]).sum(1)
        squared_distances.append(((columns - columns[rows, :, chosen, None]) ** 2).sum(1))
        min_distances = np.minimum(min_distances, squared_distances[-1])
    nearest = np.argmin(squared_distances, 0)
    return 1.0 * (nearest[:, None] == np.arange(uniforms.shape[1])[:, None])


def _fit_batch(columns: np.ndarray, weights: np.ndarray, responsibilities: np.ndarray) -> Kernels:
    """Fit `columns`, [problem, axis, point]. Each covariance is shrunk toward the pooled one, so
    that a kernel with few points does not collapse."""
    axis_count, kernel_count = columns.shape[1], responsibilities.shape[1]
    identity = np.eye(axis_count)
    shrinkage = (axis_count + 1) * np.vecdot(weights, weights)[:, None, None, None]
    inflation = 1 + identity * shrinkage**2  # few points look flatter than their mode is
    for remaining_steps in range(EM_STEP_COUNT if kernel_count > 1 else 1, 0, -1):
        kernel_weights = responsibilities * (weights / responsibilities.sum(1))[:, None]
        kernel_weights += 1e-12 * weights[:, None]
        shares = kernel_weights.sum(-1)
        centres = kernel_weights @ columns.mT / shares[..., None]
        deviations = columns[:, None] - centres[..., None]
        scatter = deviations * kernel_weights[:, :, None] @ deviations.mT
        covariances = scatter + shrinkage * scatter.sum(1, keepdims=True)
        covariances /= shares[..., None, None] + shrinkage
        roots = np.linalg.cholesky(covariances * inflation + 1e-14 * identity)
        if remaining_steps > 1:
            whitened = np.linalg.inv(roots) @ deviations
            log_densities = np.einsum("bkap,bkap->bkp", whitened, whitened)
            log_densities *= -0.5
            log_densities += np.log(shares / np.einsum("bkii->bki", roots).prod(-1))[..., None]
            log_densities -= log_densities.max(1, keepdims=True)
            responsibilities = np.exp(log_densities, out=log_densities)
    return Kernels(shares, centres, roots)
