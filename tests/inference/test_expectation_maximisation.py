"""Mixtures that are fitted in batches."""

import numpy as np

from paramspace.inference.expectation_maximisation import MixtureProblem, fit_kernels


def build_problem(rng, point_count, kernel_count):
    """Return points around (0, 0) and (20, 0), with a quarter of the weight on the first."""
    is_second = np.arange(point_count) % 2
    points = rng.normal(size=(point_count, 2)) + np.outer(is_second, [20, 0])
    weights = 1 + 2.0 * is_second
    return MixtureProblem(points, weights / weights.sum(), rng.random(kernel_count))


def test_separate_clusters_get_their_own_weight_mean_and_covariance():
    problem = build_problem(np.random.default_rng(0), 1000, 2)
    (kernels,) = fit_kernels([problem])
    for cluster, kernel in enumerate(np.argsort(kernels.centres[:, 0])):
        points, root = problem.points[cluster::2], kernels.roots[kernel]
        np.testing.assert_allclose(kernels.shares[kernel], (0.25, 0.75)[cluster])
        np.testing.assert_allclose(kernels.centres[kernel], points.mean(0), atol=1e-8)
        np.testing.assert_allclose(root @ root.T, np.cov(points.T), atol=0.01)


def test_a_fit_does_not_depend_on_the_other_problems_of_its_batch():
    rng = np.random.default_rng(0)
    problems = [build_problem(rng, rng.integers(20, 140), rng.integers(1, 4)) for _ in range(40)]
    for problem, kernels in zip(problems, fit_kernels(problems)):
        for actual, expected in zip(kernels, fit_kernels([problem])[0]):
            np.testing.assert_array_equal(actual, expected)
