"""A spec read as a prior: its ranges and lists, as a map from the unit cube."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from paramspace.core.distributions import Axis, Choice, compute_axis_values
from paramspace.spec.loading import load
from paramspace.spec.study import Source
from paramspace.spec.sweep import Sweep

MOST_CELLS = 2048  # a prior of lists that has no more is tried whole


@dataclass(frozen=True)
class Prior:
    axes: dict[str, Axis] = field(default_factory=dict)

    @property
    def cells(self) -> float:
        return math.prod(
            len(axis.values) if isinstance(axis, Choice) else math.inf
            for axis in self.ordered.values()
        )

    @property
    def ordered(self) -> dict[str, Axis]:
        """The order of a spec's keys must not change which points are drawn."""
        return dict(sorted(self.axes.items()))

    def at(self, cube: Any, xp: Any = np) -> dict[str, np.ndarray]:
        """Each parameter's values at points of the cube, [point, axis]."""
        return compute_axis_values(self.axes, dict(zip(self.ordered, cube.T)), xp)

    def places(self, cube: np.ndarray) -> np.ndarray:
        """Rows that are equal just where the points' values are."""
        places = cube.copy()
        for number, axis in enumerate(self.ordered.values()):
            if isinstance(axis, Choice):
                places[:, number] = axis.index(cube[:, number])
        return places

    def every_cell(self) -> tuple[np.ndarray, np.ndarray]:
        """For a prior of lists: a point in each cell, and the log of its weight."""
        cube, logs = np.zeros((1, 0)), np.zeros(1)
        for axis in self.ordered.values():
            assert isinstance(axis, Choice)
            middles, widths = (axis.edges[1:] + axis.edges[:-1]) / 2, np.diff(axis.edges)
            cube = np.column_stack([cube.repeat(len(middles), 0), np.tile(middles, len(cube))])
            logs = np.add.outer(logs, np.log(widths)).ravel()
        return cube, logs


def load_prior(
    source: Source, changes: Mapping[str, Any], at: Mapping[str, Any] | None = None, **how: Any
) -> tuple[Prior, Sweep]:
    """The prior over the model's parameters, and the spec with one cell in its place.

    `changes` replace whole keys of the spec. `at` applies where the model has that parameter, or
    the task that axis.
    `steps`, `[sample]` and `runs` are ignored, and each run gets a sequence of its own.
    """
    sweep = load(source, {"sample": None, "runs": 1, **changes}, at=at or {}, **how)
    return Prior(sweep.model.priors), sweep


@dataclass(frozen=True)
class SpecRequest:
    """A spec as the user gave it, and the parameters that `at` fixes."""

    source: Source
    at: Mapping[str, object]

    def load(self, changes: Mapping[str, object], *, simulated: bool = False) -> Sweep:
        """Resolve the spec as a prior, with `changes` in place of its own keys."""
        return load_prior(self.source, changes, self.at, simulated=simulated)[1]
