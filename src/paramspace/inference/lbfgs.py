"""Run many small maximisations as one batch, by L-BFGS (Liu & Nocedal, 1989).

A search moves in angles, x = sin² u, so that a maximum on a face of the unit cube is an ordinary
smooth one (Box, 1966). The line search is a bisection on the weak Wolfe conditions (Lewis &
Overton, 2013), which copes with kinks and with impossible points. Each search has its own line
search, and evaluates one point per round, so that none waits for another.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np

MEMORY_SIZE = 10  # steps
SUFFICIENT_INCREASE, CURVATURE = 1e-4, 0.9  # of the Wolfe conditions
MIN_GAIN = 2e-5  # a search ends where its next step promises less
MAX_ROUND_COUNT, MAX_ATTEMPT_COUNT = 300, 12  # the second is per line search
MIN_START_DISTANCE = 1e-4  # of a start from a face, where its angle has no slope
BATCH_SIZES, MAX_CALL_BYTES = (64, 8, 1), 2**28  # of one compiled call


def compute_rounding_tolerance(values: np.ndarray) -> np.ndarray:
    """Return the float32 rounding error of `values`, which are sums of logs."""
    return 1e-5 + 1e-6 * abs(np.nan_to_num(values, neginf=0))


def map_in_chunks(function: Callable[..., Any], batch_size: int, *arguments: Any) -> Any:
    """Map `function` over the first axis of `arguments`, always `batch_size` rows at a time, so
    that one compiled program serves.
    """
    count, parts = len(jax.tree.leaves(arguments)[0]), []
    for start in range(0, count, batch_size):
        rows = np.minimum(start + np.arange(batch_size), count - 1)
        parts.append(function(*jax.tree.map(lambda array, rows=rows: array[rows], arguments)))
    return jax.tree.map(lambda *chunks: np.concatenate(chunks)[:count], *jax.device_get(parts))


@jax.jit
def _compute_value_and_gradient(function: Any, floats: Any, fixed_inputs: Any) -> Any:
    values, pullback = jax.vjp(lambda floats: function(floats, fixed_inputs), floats)
    return values, pullback(jax.numpy.ones_like(values))[0]


def compile_with_gradient(
    function: Any, floats: Any, fixed_inputs: Any, options: Any, device: jax.Device
) -> Callable[..., Any]:
    """Compile `function(floats, fixed_inputs)` with its gradient in `floats`.

    Raises JAX's own error where there is no gradient.

    Args:
        function: A `jax.tree_util.Partial` that takes rows like `floats` and `fixed_inputs`.
        options: The compiler's options.
        device: Where the function runs.
    """
    for batch_size in BATCH_SIZES:
        example = jax.tree.map(
            lambda array, size=batch_size: np.resize(array, size), (floats, fixed_inputs)
        )
        with jax.default_device(device):
            compiled = _compute_value_and_gradient.lower(function, *example).compile(options)
        if (
            not (memory := compiled.memory_analysis())
            or memory.temp_size_in_bytes <= MAX_CALL_BYTES
        ):
            break

    def evaluate(*rows: Any) -> Any:
        with jax.default_device(device):
            return map_in_chunks(partial(compiled, function), batch_size, *rows)

    return evaluate


class InverseHessians:
    """Each search's latest changes of position and slope, the newest first."""

    def __init__(self, count: int, axis_count: int) -> None:
        self._changes = np.zeros((2, MEMORY_SIZE, count, axis_count))
        self._previous = np.full((2, count, axis_count), np.nan)

    def update_directions(
        self, indices: np.ndarray, positions: np.ndarray, slopes: np.ndarray
    ) -> np.ndarray:
        """Record a step of the searches `indices`, and return their directions of ascent, by the
        two-loop recursion. A first direction has a length of at most 1."""
        current = np.stack([positions, -slopes])
        is_first = np.isnan(self._previous[0, indices, 0])
        latest = np.nan_to_num(current - self._previous[:, indices])
        changes = np.concatenate([latest[:, None], self._changes[:, :-1, indices]], 1)
        self._previous[:, indices], self._changes[:, :, indices] = current, changes

        steps, gradient_changes = changes
        curvatures = np.vecdot(steps, gradient_changes)
        weights = np.divide(1, curvatures, np.zeros_like(curvatures), where=curvatures != 0)
        squares = np.vecdot(gradient_changes[0], gradient_changes[0])
        scales = np.divide(curvatures[0], squares, np.ones_like(squares), where=squares > 0)
        scales[is_first] = 1 / np.maximum(np.linalg.norm(slopes[is_first], axis=1), 1)
        directions, projections = slopes.copy(), np.empty_like(weights)
        for age in range(MEMORY_SIZE):
            projections[age] = weights[age] * np.vecdot(steps[age], directions)
            directions -= projections[age, :, None] * gradient_changes[age]
        directions *= scales[:, None]
        for age in reversed(range(MEMORY_SIZE)):
            excess = projections[age] - weights[age] * np.vecdot(gradient_changes[age], directions)
            directions += excess[:, None] * steps[age]
        return directions


class LBFGS:
    """Proposes a point for each active search, and is updated with its value and gradient."""

    def __init__(self, starts: np.ndarray, scales: np.ndarray) -> None:
        """`starts` and `scales` are [search, axis]; a scale is about the width of the peak."""

        def to_angles(points: np.ndarray) -> np.ndarray:
            return np.arcsin(np.sqrt(points.clip(0, 1)))

        count = len(starts)
        self.points, self.values = starts.copy(), np.full(count, -np.inf)  # the best so far
        self.active_indices = np.arange(count)
        self.lacks_gradient = np.zeros(count, bool)  # along some axis it had no gradient
        self._origin = to_angles(starts.clip(MIN_START_DISTANCE, 1 - MIN_START_DISTANCE))
        self._scales = (to_angles(starts + scales) - to_angles(starts - scales)) / 2
        # Each line search: its start and direction, in scales; the value and slope at its start.
        self._position, self._direction = np.zeros((2, *starts.shape))
        self._start_value, self._slope = np.full(count, -np.inf), np.zeros(count)
        self._step, self._min_step, self._max_step, self._attempts = np.zeros((4, count))
        self._inverse_hessians = InverseHessians(*starts.shape)
        self._round = 0

    def _compute_angles(self) -> np.ndarray:
        position = self._position + self._step[:, None] * self._direction
        return (self._origin + self._scales * position)[self.active_indices]

    def ask(self) -> np.ndarray:
        """Return the next point of each active search."""
        return np.sin(self._compute_angles()) ** 2

    def tell(self, values: np.ndarray, gradients: np.ndarray) -> None:
        """Advance each line search, given the `values` and `gradients` at the proposed points."""
        indices, step = self.active_indices, self._step[self.active_indices]
        is_better = values > self.values[indices]
        self.points[indices[is_better]], self.values[indices[is_better]] = (
            self.ask()[is_better],
            values[is_better],
        )
        is_finite = np.isfinite(values) & np.isfinite(gradients).all(1)
        slopes = np.where(is_finite[:, None], gradients, 0) * np.sin(2 * self._compute_angles())
        slopes *= self._scales[indices]
        self.lacks_gradient[indices] |= (
            ~slopes.all(1) if not self._round else np.isfinite(values) & ~is_finite
        )

        min_value = (
            self._start_value[indices]
            + SUFFICIENT_INCREASE * step * self._slope[indices]
            - compute_rounding_tolerance(values)
        )
        has_increased = is_finite & (values >= min_value)
        is_accepted = has_increased & (
            (slopes * self._direction[indices]).sum(1) <= CURVATURE * self._slope[indices]
        )
        min_step = self._min_step[indices] = np.where(has_increased, step, self._min_step[indices])
        max_step = self._max_step[indices] = np.where(has_increased, self._max_step[indices], step)
        self._step[indices] = np.where(
            max_step < np.inf, min_step + (max_step - min_step) / 3, 3 * step
        )
        self._attempts[indices] += 1
        if is_accepted.any():
            self._accept_steps(
                indices[is_accepted], step[is_accepted], values[is_accepted], slopes[is_accepted]
            )
        self._round += 1
        is_active = (self._attempts[indices] < MAX_ATTEMPT_COUNT) & (
            self._slope[indices] > MIN_GAIN
        )
        self.active_indices = indices[is_active & (self._round < MAX_ROUND_COUNT)]

    def _accept_steps(
        self, indices: np.ndarray, step: np.ndarray, values: np.ndarray, slopes: np.ndarray
    ) -> None:
        """Accept `step` for the searches `indices`, and start their next line searches."""
        self._position[indices] += step[:, None] * self._direction[indices]
        self._direction[indices] = self._inverse_hessians.update_directions(
            indices, self._position[indices], slopes
        )
        self._start_value[indices], self._slope[indices] = (
            values,
            (slopes * self._direction[indices]).sum(1),
        )
        (
            self._step[indices],
            self._min_step[indices],
            self._max_step[indices],
            self._attempts[indices],
        ) = 1, 0, np.inf, 0
