"""The settings that a sweep visits: the cells of a model, or the conditions of a task."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from paramspace.core.keys import Keys, compute_parameter_keys


@dataclass(frozen=True)
class Space:
    """Numbers and words, crossed over axes. Settings are numbered in C order.

    An axis of a grid carries the one parameter that it is named for. The axis `point` of a
    sample carries several.
    """

    axes: dict[str, dict[str, np.ndarray]]
    fixed: dict[str, Any]
    defaults: dict[str, Any]
    copies: int = 1  # of the one setting, where there is no axis

    @cached_property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(next(iter(carried.values()))) for carried in self.axes.values())

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.copies

    @property
    def varied(self) -> dict[str, np.ndarray]:
        return {name: values for carried in self.axes.values() for name, values in carried.items()}

    @cached_property
    def keys(self) -> Keys:
        """Each setting's key, which depends on its values alone."""
        total = np.zeros(self.copies, np.uint64)
        for carried in [{n: np.array([v]) for n, v in self.fixed.items()}, *self.axes.values()]:
            terms = [compute_parameter_keys(n, v, self.defaults.get(n)) for n, v in carried.items()]
            total = np.add.outer(total, sum(terms, np.zeros(1, np.uint64))).ravel()
        return total

    def columns(self, numbers: np.ndarray) -> dict[str, np.ndarray]:
        """The value of every parameter at the settings with these numbers."""
        columns = {name: np.broadcast_to(v, len(numbers)) for name, v in self.fixed.items()}
        indices = np.unravel_index(numbers, self.shape) if self.axes else ()
        for index, columns_by_name in zip(indices, self.axes.values()):
            columns |= {name: values[index] for name, values in columns_by_name.items() if name}
        return columns

    def at(self, number: int) -> dict[str, Any]:
        return {name: column.item(0) for name, column in self.columns(np.array([number])).items()}

    def at_points(self, values: Mapping[str, Any], count: int = 1) -> "Space":
        """Any list of settings, along `point`. A parameter that is not given keeps its value. If
        none is given, there are `count` settings alike."""
        if missing_names := self.varied.keys() - values.keys():
            raise ValueError(f"the points have no value of {sorted(missing_names)}")
        like = self.columns(np.zeros(1, int))
        carried = {
            # A key is of a value's bits, so 1 must not stand for 1.0.
            name: np.asarray(column, str if like[name].dtype.kind == "U" else like[name].dtype)
            for name, column in values.items()
        }
        fixed = {name: value for name, value in self.fixed.items() if name not in values}
        if not carried:
            return Space({}, fixed, self.defaults, count)
        return Space({"point": carried}, fixed, self.defaults)

    def numbered(self, numbers: np.ndarray) -> "Space":
        """These points, or the one setting so many times, with a number in each one's key.

        The number is carried under no name, and is no parameter. 0 leaves a key as it is.
        """
        carried = {**self.axes.get("point", {}), "": numbers}
        return Space({"point": carried}, self.fixed, self.defaults | {"": 0})

    def describe(self, number: int) -> str:
        values = self.at(number)
        return ", ".join(f"{name} = {values[name]!r}" for name in self.varied if name)
