"""Each participant's maximum likelihood under one model, from starts in their posterior."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from paramspace.analyses.fit.result_data import Optimizer
from paramspace.core.distributions import Axis, Choice, Distribution, Share, Uniform
from paramspace.core.errors import SpecError
from paramspace.inference.adaptive_importance_sampling import Posterior
from paramspace.inference.lbfgs import compile_with_gradient, compute_rounding_tolerance
from paramspace.inference.multistart import GradientRequest, Multistart, ProgramKey
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.spec.prior import MOST_CELLS, Prior

POSTERIOR_START_COUNT = 4  # among the first starts, and again as random draws
RANDOM_START_COUNT = 4
DIFFERENCE_STEP = 1e-8  # in the unit cube, for the derivative of the prior's map
PROBE_COUNT = 64  # of each kind, in the search for inert parameters

# From floats by name and participants, each [row], to the values and the gradients by name.
type CompiledGradient = Callable[
    [dict[str, np.ndarray], np.ndarray], tuple[np.ndarray, dict[str, np.ndarray]]
]


def _flatten_axis(axis: Axis) -> Axis:
    """Return the uniform distribution on the range of `axis`, which is all that affects a
    maximum."""
    if not isinstance(axis, Distribution) or isinstance(axis, Share):
        return axis
    bounds = axis.low, axis.high
    if not axis.log:
        bounds = np.where(np.isfinite(axis.support), axis.support, bounds).tolist()
    return Uniform(*bounds, axis.log)


def _convert_points(points: np.ndarray, source: Prior, target: Prior) -> np.ndarray:
    """Return the points at which `target` has the values that `source` has at `points`."""
    converted_points = points.copy()
    for index, (name, axis) in enumerate(source.ordered.items()):
        if axis is not (target_axis := target.axes[name]):
            assert isinstance(target_axis, Uniform)
            converted_points[:, index] = target_axis.below(axis.at(points[:, index])).clip(0, 1)
    return converted_points


class _LikelihoodObjective:
    """The participants' log likelihoods, as the `Objective` of a `Multistart`."""

    def __init__(self, likelihood: LikelihoodFunction) -> None:
        self._likelihood, self._workspace = likelihood, likelihood.workspace
        axes = likelihood.prior.ordered
        self.discrete_axes = {
            index: axis for index, axis in enumerate(axes.values()) if isinstance(axis, Choice)
        }
        self._continuous_axes = {
            name: index for index, name in enumerate(axes) if index not in self.discrete_axes
        }
        self._gradients: dict[ProgramKey, CompiledGradient | None] = {}

    @property
    def has_used_gradients(self) -> bool:
        return any(self._gradients.values())

    def evaluate(self, points: np.ndarray, problems: np.ndarray) -> np.ndarray:
        return np.fmax(self._likelihood.evaluate(points, problems), -np.inf)

    def compute_program_keys(self, points: np.ndarray, problems: np.ndarray) -> np.ndarray:
        """Identify each compiled program, by the discrete parameters and the padded trial count."""
        discrete_values = self._likelihood.prior.places(points)[:, list(self.discrete_axes)]
        return np.column_stack([discrete_values, self._likelihood.padded_lengths[problems]])

    def prepare_gradient(self, key: ProgramKey, point: np.ndarray) -> bool:
        if key not in self._gradients:
            self._gradients[key] = None
            likelihood = self._likelihood
            # JAX raises the last two for a model without reverse-mode derivatives.
            with suppress(SpecError, ValueError, NotImplementedError):
                setting = likelihood.map_points(point[None]).at(0)
                self._gradients[key] = compile_with_gradient(
                    likelihood.build_jax_function(setting, int(key[-1])),
                    dict.fromkeys(self._continuous_axes, np.zeros(1, np.float32)),
                    np.zeros(1, np.int32),
                    self._workspace.compiler_options,
                    self._workspace.devices[0],
                )
        return self._gradients[key] is not None

    def evaluate_gradients(
        self, requests: Sequence[GradientRequest]
    ) -> list[tuple[np.ndarray, np.ndarray]]:
        responses = self._workspace.map_items(self._evaluate_gradient, requests)
        evaluation_count = sum(len(request.points) for request in requests)
        self._workspace.count_runs(evaluation_count, evaluation_count)
        return responses

    def _evaluate_gradient(self, request: GradientRequest) -> tuple[np.ndarray, np.ndarray]:
        """Return the log likelihoods, and by the chain rule their gradients in the unit cube."""
        self._workspace.check_deadline()
        prior, points, names = self._likelihood.prior, request.points, self._continuous_axes
        compiled_gradient = self._gradients[request.key]
        assert compiled_gradient
        values = prior.at(points)
        log_likelihoods, gradients = compiled_gradient(
            {name: values[name].astype(np.float32) for name in names},
            self._likelihood.dataset.indices[request.problems].astype(np.int32),
        )
        columns = []
        for axis in names.values():
            step = np.where(points[:, axis] < 0.5, DIFFERENCE_STEP, -DIFFERENCE_STEP)
            perturbed_points = prior.at(points + np.outer(step, np.arange(points.shape[1]) == axis))
            with np.errstate(invalid="ignore"):
                change = sum(
                    gradients[name] * (perturbed_points[name] - values[name]) for name in names
                )
                columns.append(change / step)
        return log_likelihoods.astype(float), np.column_stack(columns)


class MaximumLikelihoodSearch:
    """`points` and `log_likelihoods` are always the best so far, so `run` may hit the deadline.

    Attributes:
        likelihood: The model with a flat prior on the same ranges, which `points` refer to.
    """

    def __init__(self, likelihood: LikelihoodFunction, posteriors: Sequence[Posterior]) -> None:
        prior, workspace = likelihood.prior, likelihood.workspace
        flat_axes = {name: _flatten_axis(axis) for name, axis in prior.axes.items()}
        self.likelihood = likelihood.with_prior(replace(prior, axes=flat_axes))
        self._objective = _LikelihoodObjective(self.likelihood)
        self._rng = np.random.default_rng(likelihood.sweep.seed)
        self._is_enumerated = prior.cells <= MOST_CELLS and not any(
            posterior.error for posterior in posteriors
        )

        random_starts = self._rng.random((RANDOM_START_COUNT, posteriors[0].points.shape[1]))
        first_starts, further_starts, variances = [], [], []
        for posterior in posteriors:
            top_points, weights = posterior.select_top_points(), posterior.weights
            draws = [
                posterior.draw_point(self._rng) if weights.any() else top_points[0]
                for _ in range(POSTERIOR_START_COUNT)
            ]
            first = np.array([*top_points[:POSTERIOR_START_COUNT], *random_starts])
            extra_starts = np.array([*top_points[POSTERIOR_START_COUNT:], *draws])
            first_starts.append(_convert_points(first, prior, self.likelihood.prior))
            further_starts.append(_convert_points(extra_starts, prior, self.likelihood.prior))
            points = _convert_points(posterior.points, prior, self.likelihood.prior)
            variances.append(weights @ (points - weights @ points) ** 2)
        starts, self._further_starts = np.stack(first_starts, 1), np.stack(further_starts, 1)
        with workspace.suspend_deadline():
            initial_values = self._objective.evaluate(starts[0], np.arange(len(posteriors)))
        self._multistart = Multistart(
            self._objective,
            starts,
            initial_values,
            np.sqrt(variances).clip(1e-4),
            self._objective.discrete_axes,
            self._rng,
        )

    @property
    def points(self) -> np.ndarray:
        return self._multistart.points

    @property
    def log_likelihoods(self) -> np.ndarray:
        return self._multistart.values

    @property
    def optimizer(self) -> Optimizer:
        """The method that has been used."""
        if self._is_enumerated:
            return "enumeration"
        return "L-BFGS" if self._objective.has_used_gradients else "pattern search"

    @property
    def start_count(self) -> int:
        """The least number of starts for each participant."""
        return POSTERIOR_START_COUNT + RANDOM_START_COUNT + len(self._further_starts)

    def count_agreeing_starts(self) -> np.ndarray:
        return self._multistart.count_agreeing_starts()

    def run(self) -> None:
        if not self._is_enumerated:
            state = f"{self.likelihood.name}: maximising each participant's likelihood"
            self.likelihood.workspace.report_status(state)
            self._multistart.maximize(self._further_starts)

    def find_inert_parameters(self) -> list[str]:
        """Return the parameters that change no participant's likelihood.

        Each is moved from random points, from the maxima with random discrete values, and from the
        maxima themselves, as the likelihood may be 0 everywhere else.
        """
        participant_count, axis_count = self.points.shape
        discrete_axes, rng = list(self._objective.discrete_axes), self._rng
        probe_count = 2 * PROBE_COUNT + max(participant_count, PROBE_COUNT)
        participants = np.resize(rng.permutation(participant_count), probe_count)
        probes = self.points[participants]
        probes[: 2 * PROBE_COUNT, discrete_axes] = rng.random((2 * PROBE_COUNT, len(discrete_axes)))
        probes[:PROBE_COUNT] = rng.random((PROBE_COUNT, axis_count))
        targets = rng.uniform(-0.1, 1.1, probes.shape).clip(0, 1)
        perturbed_points = [
            np.where(mask, targets, probes) for mask in np.eye(axis_count, dtype=bool)
        ]
        baseline, *moved_values = self._objective.evaluate(
            np.vstack([probes, *perturbed_points]), np.tile(participants, 1 + axis_count)
        ).reshape(1 + axis_count, -1)
        if baseline.max() == -np.inf:
            return []
        return [
            name
            for name, values in zip(self.likelihood.prior.ordered, moved_values)
            if np.isclose(baseline, values, 0, compute_rounding_tolerance(baseline)).all()
        ]
