"""Maximize many related functions on the unit cube, each from many starts.

Each function is a "problem", such as one participant's log likelihood.

1. Run L-BFGS from the first starts, and then from the further starts, as maxima of nearly equal
   height may lie along a ridge. A problem whose best value only one first start reached probably
   has maxima that none did, and gets more starts at random.
2. Run it from other problems' best points, and from each problem's best point with one discrete
   axis changed; then run a pattern search around the best. Repeat until no problem improves.
3. Move a coordinate that is nearly at a bound onto it, unless that lowers the value.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple, Protocol

import numpy as np

from paramspace.core.distributions import Choice
from paramspace.inference.lbfgs import LBFGS, compute_rounding_tolerance
from paramspace.inference.pattern_search import PatternSearch

RANDOM_RESTART_COUNT = 24  # for a problem whose first starts disagree
MAX_SHARED_POINT_COUNT = 32  # problems whose best points are evaluated for all
MAX_SHARING_ROUND_COUNT = 4
NEIGHBOR_DISTANCE = 3  # how many values up and down a list of numbers are tried
BATCH_SIZE = 1024  # searches
CONCURRENT_BATCH_COUNT = 8  # fixed, so that the number of threads changes no result
SAME_MAXIMUM_TOLERANCE = 0.01
PLATEAU_STEP = 0.25  # the first step without a gradient, large enough to cross a plateau
BOUND_TOLERANCE = 1e-3

type ProgramKey = tuple[float, ...]


class GradientRequest(NamedTuple):
    key: ProgramKey
    points: np.ndarray  # [row, axis]
    problems: np.ndarray  # [row]


class Objective(Protocol):
    """The functions to maximize. Any method may raise to stop the optimizer."""

    def evaluate(self, points: np.ndarray, problems: np.ndarray) -> np.ndarray:
        """Return the value of each of `problems` at its point; -inf where it is undefined."""

    def compute_program_keys(self, points: np.ndarray, problems: np.ndarray) -> np.ndarray:
        """Return [row, part]. Equal rows share one compiled gradient."""

    def prepare_gradient(self, key: ProgramKey, point: np.ndarray) -> bool:
        """Compile the gradient for `key`, which `point` has, and return whether there is one."""

    def evaluate_gradients(
        self, requests: Sequence[GradientRequest]
    ) -> Sequence[tuple[np.ndarray, np.ndarray]]:
        """Return each request's values, [row], and gradients, [row, continuous axis]."""


class _Batch(NamedTuple):
    """Local searches that share a compiled gradient."""

    key: ProgramKey
    rows: np.ndarray
    search: LBFGS


class Multistart:
    """`points` and `values` are always the best so far, so `maximize` may be stopped anywhere.

    Args:
        starts: The first starts, [start, problem, axis].
        initial_values: The objective at `starts[0]`, [problem].
        scales: The approximate width of each maximum, [problem, axis].
        discrete_axes: The list of values of each discrete axis, by its index.
    """

    def __init__(
        self,
        objective: Objective,
        starts: np.ndarray,
        initial_values: np.ndarray,
        scales: np.ndarray,
        discrete_axes: Mapping[int, Choice],
        rng: np.random.Generator,
    ) -> None:
        self.points, self.values = starts[0].copy(), initial_values
        self._objective, self._starts, self._scales = objective, starts, scales
        self._rng = rng
        self._problems = np.arange(starts.shape[1])
        self._discrete_axes = discrete_axes
        self._continuous_axes = np.setdiff1d(np.arange(starts.shape[2]), list(discrete_axes))
        self._start_values = np.full(starts.shape[:2], -np.inf)  # that each first start reached

    def count_agreeing_starts(self) -> np.ndarray:
        """Return how many first starts reached each maximum; 1 if only a later start did."""
        return np.maximum((self._start_values >= self.values - SAME_MAXIMUM_TOLERANCE).sum(0), 1)

    def maximize(self, further_starts: np.ndarray) -> None:
        """Run all steps. `further_starts` are [start, problem, axis]."""
        step = max(BATCH_SIZE // len(self._problems), 1)
        for first in range(0, len(self._starts), step):
            chunk = slice(first, first + step)
            self._start_values[chunk] = self._ascend_all(self._starts[chunk])
        self._ascend_all(further_starts)
        uncertain = self._problems[self.count_agreeing_starts() == 1].repeat(RANDOM_RESTART_COUNT)
        if len(uncertain):
            self._ascend(self._rng.random((len(uncertain), self.points.shape[1])), uncertain)

        improved = self._problems
        for _ in range(MAX_SHARING_ROUND_COUNT):
            previous_values = self.values.copy()
            proposals = [self._propose_shared_points(improved), *self._propose_neighbors(improved)]
            self._ascend(*map(np.concatenate, zip(*proposals)))
            self._run_pattern_search(self.points[improved], improved, self._scales[improved] / 8)
            improved = self._problems[self.values > previous_values + SAME_MAXIMUM_TOLERANCE]
            if not len(improved):
                break
        self._snap_to_bounds()

    def _snap_to_bounds(self) -> None:
        for axis in self._continuous_axes:
            snapped = self.points.copy()
            snapped[:, axis] = snapped[:, axis].round()
            problems = self._problems[abs(snapped - self.points)[:, axis] < BOUND_TOLERANCE]
            if len(problems):
                values = self._objective.evaluate(snapped[problems], problems)
                is_accepted = values >= self.values[problems] - compute_rounding_tolerance(values)
                accepted = problems[is_accepted]
                self.points[accepted], self.values[accepted] = (
                    snapped[accepted],
                    values[is_accepted],
                )

    def _propose_shared_points(self, sources: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return starts and their problems: of the best points of `sources`, each problem's highest
        and its farthest feasible one. A narrow maximum of one problem may be common to all."""
        sources = self._rng.permutation(sources[self.values[sources] > -np.inf])
        points = self.points[sources[:MAX_SHARED_POINT_COUNT]]
        if not len(points):
            return points, sources
        values = self._objective.evaluate(
            np.tile(points, (len(self._problems), 1)), self._problems.repeat(len(points))
        ).reshape(-1, len(points))
        distances = np.linalg.norm(points - self.points[:, None], axis=-1) * (values > -np.inf)
        highest = np.where(distances > 0, values, -np.inf).argmax(1)
        chosen = np.concatenate([highest, distances.argmax(1)])
        problems = np.tile(self._problems, 2)
        is_new = distances[problems, chosen] > 0
        return points[chosen][is_new], problems[is_new]

    def _propose_neighbors(self, problems: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield starts and their problems: each best point with one discrete axis moved to any
        other option, or to a nearby number."""
        for axis, choice in self._discrete_axes.items():
            value_count = len(choice.values)
            midpoints = (choice.edges[1:] + choice.edges[:-1]) / 2
            distance = value_count if isinstance(choice.values[0], str) else NEIGHBOR_DISTANCE
            for shift in {*range(-distance, distance + 1)} - {0}:
                indices = choice.index(self.points[problems, axis]) + shift
                is_valid = (indices >= 0) & (indices < value_count)
                points = self.points[problems[is_valid]]
                points[:, axis] = midpoints[indices[is_valid]]
                yield points, problems[is_valid]

    def _update_best(self, points: np.ndarray, values: np.ndarray, problems: np.ndarray) -> None:
        rows = np.flatnonzero(values > self.values[problems])
        rows = rows[np.argsort(-values[rows], kind="stable")]
        rows = rows[np.unique(problems[rows], return_index=True)[1]]
        self.points[problems[rows]], self.values[problems[rows]] = points[rows], values[rows]

    def _ascend_all(self, starts: np.ndarray) -> np.ndarray:
        """Ascend from `starts`, [start, problem, axis], and return the values, [start, problem]."""
        values = self._ascend(np.concatenate(starts), np.tile(self._problems, len(starts)))
        return values.reshape(len(starts), -1)

    def _create_batches(self, starts: np.ndarray, problems: np.ndarray) -> Iterator[_Batch]:
        """Yield L-BFGS searches for those rows of `starts` that have a gradient."""
        axes = self._continuous_axes
        if not len(axes):
            return
        keys = self._objective.compute_program_keys(starts, problems)
        for key in np.unique(keys, axis=0):
            key_rows = np.flatnonzero((keys == key).all(1))
            if self._objective.prepare_gradient(tuple(key), starts[key_rows[0]]):
                for rows in np.array_split(key_rows, -(-len(key_rows) // BATCH_SIZE)):
                    scales = self._scales[problems[rows]][:, axes]
                    yield _Batch(tuple(key), rows, LBFGS(starts[rows][:, axes], scales))

    def _ascend(self, starts: np.ndarray, problems: np.ndarray) -> np.ndarray:
        """Return the local maximum from each start: by L-BFGS, and then by pattern search where
        the gradient was missing or zero along some axis."""
        points, values = starts.copy(), np.full(len(problems), -np.inf)
        lacks_gradient = np.ones(len(problems), bool)

        def build_request(batch: _Batch) -> GradientRequest:
            rows = batch.rows[batch.search.active_indices]
            requested_points = starts[rows]
            requested_points[:, self._continuous_axes] = batch.search.ask()
            return GradientRequest(batch.key, requested_points, problems[rows])

        pending, active = self._create_batches(starts, problems), list[_Batch]()
        while active := active + list(islice(pending, CONCURRENT_BATCH_COUNT - len(active))):
            responses = self._objective.evaluate_gradients(list(map(build_request, active)))
            for (_, rows, search), response in zip(active, responses):
                search.tell(*response)
                points[np.ix_(rows, self._continuous_axes)] = search.points
                values[rows], lacks_gradient[rows] = search.values, search.lacks_gradient
                self._update_best(points[rows], values[rows], problems[rows])
            active = [batch for batch in active if len(batch.search.active_indices)]
        values[lacks_gradient] = self._run_pattern_search(
            points[lacks_gradient], problems[lacks_gradient], PLATEAU_STEP
        )
        return values

    def _run_pattern_search(
        self, starts: np.ndarray, problems: np.ndarray, first_steps: np.ndarray | float
    ) -> np.ndarray:
        """Return the local maximum from each start, found without gradients."""
        steps = np.broadcast_to(first_steps, starts.shape)
        maxima = np.zeros(len(problems))
        for first in range(0, len(problems), BATCH_SIZE):
            chunk = slice(first, first + BATCH_SIZE)
            values = self._objective.evaluate(starts[chunk], problems[chunk])
            search = PatternSearch(starts[chunk, None], values[:, None], steps[chunk])
            while len(search.active_indices):
                points = search.ask(search.build_moves(self._rng))
                point_problems = problems[chunk][search.active_indices].repeat(points.shape[1])
                values = self._objective.evaluate(np.concatenate(points), point_problems)
                search.tell(points, values.reshape(len(points), -1))
                self._update_best(search.points[:, 0], search.values[:, 0], problems[chunk])
            maxima[chunk] = search.values[:, 0]
        return maxima
