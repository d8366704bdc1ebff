"""The prior of one parameter. `at` is its quantile function, in NumPy or, with `xp`, in JAX."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from typing import Any

import numpy as np

# SciPy's name, and the arguments that must be given. All take `loc` and `scale` too.
FAMILIES = {
    "normal": ("norm", ()),
    "lognormal": ("lognorm", ("s",)),
    "beta": ("beta", ("a", "b")),
    "gamma": ("gamma", ("a",)),
}
PROBITS = np.linspace(-6, 6, 8193)


@dataclass(frozen=True)
class Uniform:
    low: float
    high: float
    log: bool = False

    def at(self, fractions: Any, xp: Any = np) -> Any:
        if self.log:
            return xp.clip(self.low * (self.high / self.low) ** fractions, self.low, self.high)
        return self.low + (self.high - self.low) * fractions

    def below(self, values: Any) -> Any:
        """The distribution function."""
        scale = np.log if self.log else np.asarray
        return (scale(values) - scale(self.low)) / (scale(self.high) - scale(self.low))

    def log_density(self, values: Any) -> Any:
        width = np.log(self.high / self.low) * values if self.log else self.high - self.low
        return np.where((self.low <= values) & (values <= self.high), -np.log(width), -np.inf)

    @property
    def written(self) -> dict[str, Any]:
        return {"from": self.low, "to": self.high} | ({"scale": "log"} if self.log else {})

    def __str__(self) -> str:
        return f"{'log-' * self.log}uniform from {self.low:g} to {self.high:g}"


@dataclass(frozen=True)
class Distribution:
    """One of SciPy's, perhaps truncated.

    Its quantiles are interpolated between those at even steps of the probit: that is many times
    faster than SciPy's, has a gradient, and is right to a millionth of the prior's mass. A
    billionth of it at each end is drawn in to `low` and `high`.
    """

    name: str
    arguments: dict[str, float]
    start: float | None = None
    stop: float | None = None

    @property
    def log(self) -> bool:
        return self.name == "lognormal" and not self.arguments.get("loc")

    @cached_property
    def _whole(self) -> Any:
        from scipy import stats

        return getattr(stats, FAMILIES[self.name][0])(**self.arguments)

    @property
    def support(self) -> tuple[float, float]:
        low, high = map(float, self._whole.support())
        return (
            low if self.start is None else max(low, self.start),
            high if self.stop is None else min(high, self.stop),
        )

    @cached_property
    def mass(self) -> float:
        """That truncation leaves. Each tail is reckoned from its own end, to keep its digits."""
        (low, high), distribution = self.support, self._whole
        is_upper = distribution.cdf(low) > 0.5
        return float(
            distribution.sf(low) - distribution.sf(high)
            if is_upper
            else distribution.cdf(high) - distribution.cdf(low)
        )

    @cached_property
    def _quantiles(self) -> np.ndarray:
        from scipy.special import ndtr

        (low, high), distribution = self.support, self._whole
        below, above = (
            distribution.cdf(low) + self.mass * ndtr(PROBITS),
            distribution.sf(high) + self.mass * ndtr(-PROBITS),
        )
        return np.where(below < 0.5, distribution.ppf(below), distribution.isf(above)).clip(
            low, high
        )

    @property
    def low(self) -> float:
        return float(self._quantiles[0])

    @property
    def high(self) -> float:
        return float(self._quantiles[-1])

    def at(self, fractions: Any, xp: Any = np) -> Any:
        # By way of `import_module`, since nothing in the core may import JAX.
        special = import_module(f"{'' if xp is np else 'jax.'}scipy.special")
        min_probability = 1e-12 if xp is np else 6e-8
        return self.at_probits(
            special.ndtri(xp.clip(fractions, min_probability, 1 - min_probability)), xp
        )

    def at_probits(self, z: Any, xp: Any = np) -> Any:
        position = (xp.clip(z, PROBITS[0], PROBITS[-1]) - PROBITS[0]) / (PROBITS[1] - PROBITS[0])
        index = xp.minimum(position.astype(int), len(PROBITS) - 2)
        rises = xp.asarray(np.diff(self._quantiles))
        return xp.asarray(self._quantiles)[index] + (position - index) * rises[index]

    def below(self, values: Any) -> Any:
        from scipy.special import ndtr

        return ndtr(np.interp(values, self._quantiles, PROBITS))

    def log_density(self, values: Any) -> Any:
        is_inside = (self.support[0] <= values) & (values <= self.support[1])
        return np.where(is_inside, self._whole.logpdf(values) - np.log(self.mass), -np.inf)

    @property
    def written(self) -> dict[str, Any]:
        ends = {"from": self.start, "to": self.stop}
        ends_by_key = {key: end for key, end in ends.items() if end is not None}
        return {"distribution": self.name, **self.arguments, **ends_by_key}

    def __str__(self) -> str:
        arguments = ", ".join(f"{name} = {value:g}" for name, value in self.arguments.items())
        ends = (f" {key} {self.written[key]:g}" for key in ("from", "to") if key in self.written)
        return f"{self.name}{arguments and f'({arguments})'}{''.join(ends)}"


@dataclass(frozen=True)
class Share(Distribution):
    """One of several weights that sum to 1 under a flat Dirichlet prior: this is its margin."""

    of: str = ""  # what they are all called

    @property
    def written(self) -> Any:
        return "free"

    def __str__(self) -> str:
        return "flat Dirichlet"


def compute_axis_values(axes: Mapping[str, Any], fractions: Mapping[str, Any], xp: Any = np) -> Any:
    """Each axis's values. Shares are exponential variables over their sum (Devroye, 1986)."""
    shares = {name: axis.of for name, axis in axes.items() if isinstance(axis, Share)}
    raw = {name: -xp.log1p(-xp.clip(fractions[name], 1e-12, 1 - 1e-7)) for name in shares}
    return {
        name: raw[name] / sum(raw[other] for other in shares if shares[other] == axis.of)
        if name in shares
        else axis.at(fractions[name], *[xp] * (not isinstance(axis, Choice)))
        for name, axis in axes.items()
    }


@dataclass(frozen=True)
class Choice:
    values: tuple[Any, ...]  # sorted, so that neighbours in the cube are alike
    log: bool = False  # for a range of whole numbers, each of which gets log((n + 1) / n)

    @property
    def edges(self) -> np.ndarray:
        if not self.log:
            return np.linspace(0, 1, len(self.values) + 1)
        logs = np.log(np.array([*self.values, self.values[-1] + 1]) / self.values[0])
        return logs / logs[-1]

    def index(self, fractions: np.ndarray) -> np.ndarray:
        return np.searchsorted(self.edges[1:-1], fractions, "right")

    def at(self, fractions: np.ndarray) -> np.ndarray:
        return np.array(self.values)[self.index(fractions)]

    def __str__(self) -> str:
        if self.log or len(self.values) > 30:
            return f"{len(self.values)} values from {self.values[0]} to {self.values[-1]}" + (
                ", log-uniform" * self.log
            )
        return "one of " + ", ".join(
            f"{v:g}" if isinstance(v, float) else str(v) for v in self.values
        )


Continuous = Uniform | Distribution
Axis = Continuous | Choice
