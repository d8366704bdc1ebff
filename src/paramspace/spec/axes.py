"""From what a spec gives for a parameter to its values: lists, ranges and Sobol samples."""

import warnings
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le
from pydantic import Field

from paramspace.core.distributions import (
    FAMILIES,
    Axis,
    Choice,
    Distribution,
    Share,
    Uniform,
    compute_axis_values,
)
from paramspace.core.documents import Section, check_section
from paramspace.core.errors import MissingStepsError, SpecError, format_suggestion, prefix_errors
from paramspace.core.keys import hash_integers, hash_string
from paramspace.core.names import to_coordinate
from paramspace.core.parameters import Parameter

MOST_VALUES = 10_000_000
LEAST_MASS = 1e-12  # that truncation may leave of a distribution


class Range(Section):
    start: float = Field(alias="from")
    to: float
    steps: Annotated[int, Ge(1), Le(MOST_VALUES)] | None = None
    scale: Literal["linear", "log"] = "linear"


class Distributed(Section):
    distribution: str
    start: float | None = Field(None, alias="from")
    to: float | None = None
    steps: Annotated[int, Ge(1), Le(MOST_VALUES)] | None = None
    loc: float | None = None
    scale: Annotated[float, Gt(0)] | None = None
    a: Annotated[float, Gt(0)] | None = None
    b: Annotated[float, Gt(0)] | None = None
    s: Annotated[float, Gt(0)] | None = None

    @cached_property
    def prior(self) -> Distribution:
        arguments = self.model_dump(include={"a", "b", "s", "loc", "scale"}, exclude_none=True)
        return Distribution(self.distribution, arguments, self.start, self.to)


Span = Range | Distributed


def is_list(entry: Any) -> bool:
    return isinstance(entry, list | tuple | range) or np.ndim(entry) == 1


def _distributed(parameter: Parameter, entry: Mapping[str, Any], key: str) -> Distributed:
    with prefix_errors(key):
        if parameter.kind is not float or parameter.choices:
            raise SpecError("a distribution needs a parameter that is any number; give a range.")
        if not isinstance(name := entry["distribution"], str) or name not in FAMILIES:
            raise SpecError(
                f"there is no distribution {name!r}. {format_suggestion(name, FAMILIES)}"
            )
        needed = FAMILIES[name][1]
        if (
            not set(needed)
            <= entry.keys() - {"distribution", "from", "to", "steps"}
            <= {*needed, "loc", "scale"}
        ):
            raise SpecError(
                f"{name} has SciPy's arguments: {''.join(f'{n}, ' for n in needed)}and if wanted "
                "loc and scale. from and to truncate it."
            )
    span = check_section(Distributed, entry, key)
    with prefix_errors(key):
        if not span.prior.mass > LEAST_MASS:
            raise SpecError(f"{span.prior} has next to nothing between its ends.")
        for end in np.nextafter(span.prior.support, span.prior.support[::-1]):
            try:
                parameter.check(end)
            except SpecError:
                raise SpecError(
                    f"{span.prior} reaches beyond what is allowed, {parameter.allowed}. Truncate "
                    "it with from and to."
                ) from None
        if not max(-span.prior.low, span.prior.high) < 1e30:
            raise SpecError(f"the tails of {span.prior} are too long to compute with; truncate it.")
    return span


def parse_range(parameter: Parameter, entry: Mapping[str, Any], key: str) -> Span:
    if "distribution" in entry:
        return _distributed(parameter, entry, key)
    span = check_section(Range, entry, key)
    with prefix_errors(key):
        if parameter.kind not in (float, int) or parameter.choices:
            raise SpecError("a range needs a numeric parameter; give a list of values.")
        parameter.check(span.start)
        parameter.check(span.to)
        if span.scale == "log" and min(span.start, span.to) <= 0:
            raise SpecError("a log scale needs both ends above 0.")
    return span


def list_steps(parameter: Parameter, span: Span) -> list[float]:
    steps = span.steps
    if isinstance(span, Distributed):  # the middles of parts of equal mass
        if steps is None:
            raise MissingStepsError(
                "a sweep needs its values: add steps = 10, or a [sample] table."
            )
        return [float(f"{v:.6g}") for v in span.prior.at((np.arange(steps) + 0.5) / steps)]
    if steps is None:
        steps = int(abs(span.to - span.start)) + 1
        if parameter.kind is not int or span.scale == "log" or steps > MOST_VALUES:
            raise MissingStepsError(
                "the range has no steps; add steps = 10. A [sample] table takes their place for "
                "the model's ranges, or for the task's if the model has none."
            )
    if steps == 1 and span.start != span.to:
        raise SpecError("one step cannot reach from one end to the other; raise steps.")
    values = (np.geomspace if span.scale == "log" else np.linspace)(span.start, span.to, steps)
    if parameter.kind is int:
        return np.round(values).tolist()
    # As they would be typed, so that sel(learning_rate=0.3) finds its cell.
    if span.scale == "linear":
        values[abs(values) < 1e-14 * abs(values).max()] = 0
    return [float(f"{value:.12g}") for value in values]


def as_typed(values: Sequence[Any]) -> list[float]:
    """Each number as the short decimal that it misses only by rounding, if there is one.

    So `sel(rate=0.7)` finds its cell on an axis from np.linspace or in float32.
    """
    span = min(max(values, default=0), -min(values, default=0))  # above 0 if they cross it

    def typed(value: Any) -> float:
        is_single = isinstance(value, np.float32)
        digits, error = (5, 3e-7) if is_single else (9, 1e-14)
        short = 0.0 if abs(value) < error * span else float(f"{value:.{digits}g}")
        return (
            short if not short or abs(short - float(value)) <= error * abs(short) else float(value)
        )

    return [typed(value) for value in values]


def parse_axis(parameter: Parameter, entry: Any) -> list[Any]:
    items = list(np.asarray(entry) if hasattr(entry, "dtype") else entry)
    values = [parameter.check(item) for item in items]
    if parameter.kind is float and len(set(typed := as_typed(items))) == len(values):
        values = [parameter.check(value) for value in typed]
    if not values:
        raise SpecError("the axis is empty; give at least one value.")
    value, count = Counter(values).most_common(1)[0]
    if count > 1:
        raise SpecError(f"{value!r} is in the axis {count} times; give each value once.")
    return values


def parse_prior(parameter: Parameter, entry: Any, key: str) -> Axis:
    if isinstance(entry, Share):
        return entry
    if not isinstance(entry, Mapping):
        with prefix_errors(key):
            return Choice(tuple(sorted(map(to_coordinate, parse_axis(parameter, entry)))))
    span = parse_range(parameter, entry, key)
    if isinstance(span, Distributed):
        return span.prior
    (low, high), log = sorted([span.start, span.to]), span.scale == "log"
    if parameter.kind is float:
        return Uniform(low, high, log) if low < high else Choice((low,))
    if high - low >= MOST_VALUES:
        raise SpecError(f"{key}: the range has over {MOST_VALUES:,} whole numbers.")
    return Choice(tuple(range(int(low), int(high) + 1)), log)


def sample_sobol_cells(
    ranges: dict[str, tuple[Parameter, Span | Share]], points: int, seed: int
) -> dict[str, np.ndarray]:
    """A scrambled Sobol sample of the ranges. A larger sample begins with a smaller one."""
    from scipy.stats import qmc

    names = sorted(ranges)
    sampler = qmc.Sobol(
        len(names), rng=np.random.default_rng(hash_integers(seed, hash_string("sample")))
    )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The balance properties")
        fractions = dict(zip(names, sampler.random(points).T))

    sample, shares = {}, {n: span for n, (_, span) in ranges.items() if isinstance(span, Share)}
    for name, (parameter, span) in ranges.items():
        if isinstance(span, Share):
            sample[name] = compute_axis_values(shares, fractions)[name]
            continue
        if isinstance(span, Distributed):
            sample[name] = span.prior.at(fractions[name])
            continue
        low, high = sorted([span.start, span.to])
        top = high + (parameter.kind is int)  # every whole number gets its full interval
        at = fractions[name]
        values = low * (top / low) ** at if span.scale == "log" else low + (top - low) * at
        sample[name] = np.clip(values, low, high)
        if parameter.kind is int:
            sample[name] = np.floor(sample[name]).astype(np.int64)
    return sample
