"""Models whose findings are known functions of their parameters, and their exact evidence.

They stand in for the engine, so that the estimates of `compare` can be checked in their
thousands. The exact evidence is summed by SciPy's densities, and shares no code with paramspace.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
import pandas as pd
from scipy import special, stats

import paramspace as ps
from paramspace.analyses.compare.allocation import allocate_runs
from paramspace.analyses.compare.integration import EvidenceIntegrator
from paramspace.analyses.compare.likelihood import DEFAULT_SCALE_BOUNDS, FindingsLikelihood
from paramspace.analyses.fit.near_fits import NearFits
from paramspace.analyses.summary.findings import read_human_file
from paramspace.core.distributions import Choice, Uniform
from paramspace.core.space import Space
from paramspace.runtime.workspace import Workspace
from paramspace.spec.prior import Prior

UNIT = Uniform(0, 1)
SCALE = 200  # ms for a unit, in the studies that are in ms
NOISY, QUIET = 3.0, 0.1  # a run's SD, over people's standard error


@dataclass(frozen=True)
class Known:
    prior: dict
    findings: Callable  # parameters -> a list of arrays
    people: tuple[float, ...]
    se: float
    survives: Callable = lambda **_: 1.0  # the chance that a run does not diverge


def _pair(a, b):
    return a + np.tanh(4 * b - 2) ** 2 * b


def _eight(*columns, **named):
    x = [*columns, *named.values()]
    return [_pair(x[2 * j], x[2 * j + 1]) for j in range(4)]


def _mixed(rule, size, rate):
    bend = np.select([rule == "delta", rule == "hebb"], [rate, rate**2], 1 - rate)
    return [bend * size / 4, 0.2 * size * (rule == "hebb") + 0.5 * rate]


MODELS = {
    "dial": Known({"x": UNIT}, lambda x: [x], (0.45,), 0.01),
    "ridge": Known(
        {"x": UNIT, "y": Uniform(0.1, 10, log=True)},
        lambda x, y: [x * y, 0.3 + 0 * x],
        (0.5, 0.31),
        0.02,
    ),
    "two modes": Known(
        {"x": UNIT, "y": UNIT},
        lambda x, y: [0.1 + np.where(x < 0.4, 9, 4) * (x - 0.4) ** 2, y, 0.5 + 0 * x],
        (0.7, 0.3, 0.5),
        0.02,
    ),
    # People's standard error is a tenth of each finding's spread under the prior.
    "eight": Known({f"x{i}": UNIT for i in range(8)}, _eight, (0.5, 1.2, 0.8, 0.35), 0.04),
    "mixed": Known(
        {"rule": Choice(("delta", "hebb", "trace")), "size": Choice((1, 2, 3, 4)), "rate": UNIT},
        _mixed,
        (0.3, 0.28),
        0.02,
    ),
    "diverging": Known(
        {"x": UNIT, "y": UNIT},
        lambda x, y: [x, y],
        (0.8, 0.8),
        0.05,
        lambda x, y: np.clip((1.75 - x - y) / 0.3, 0, 1),
    ),
    "lists": Known(
        {"x": Choice(tuple(np.linspace(0, 1, 25))), "y": Choice(tuple(np.linspace(-0.2, 1, 20)))},
        lambda x, y: [x * y, y, 0.2 * x],
        (0.2, 0.5, 0.03),
        0.02,
    ),
}


class StandIn:
    """Runs of a known model: its findings, plus noise that is skewed and shared between them."""

    participant_count, shares_sequences = 1, False

    def __init__(self, model, noise, seed):
        self.model, self.sd, self.rng = model, noise * model.se, np.random.default_rng([seed, 1])

    def is_random(self, values):
        return self.sd > 0

    def count_simulations(self, runs):
        return int(runs.max(1).sum())

    def simulate_findings(self, values, first, runs):
        counts = runs.max(1)
        mean = np.repeat(np.stack(self.model.findings(**values), 1), counts, 0)
        common = (self.rng.gamma(4, size=(len(mean), 1)) - 4) / 2
        findings = mean + self.sd * (0.5 * common + 0.75**0.5 * self.rng.normal(size=mean.shape))
        chance = np.repeat(np.broadcast_to(self.model.survives(**values), len(runs)), counts)
        ok = (self.rng.random(len(mean)) < chance)[:, None]
        number = np.arange(len(mean)) - np.repeat(counts.cumsum() - counts, counts)
        is_computed = number[:, None] < np.repeat(runs, counts, 0)
        return np.where(is_computed & ok, findings, np.nan), np.where(is_computed, ok, np.nan)


def human(means, se, unit="z", n=None):
    factor = SCALE if unit == "ms" else 1
    findings = [
        {"name": f"f{j}", "task": "lag", "contrast": f"f{j}", "mean": m * factor, "se": se * factor}
        | ({"n": n} if n else {})
        for j, m in enumerate(means)
    ]
    return {"unit": unit, "finding": findings}


def integration(model, noise, people, seed):
    bounds = DEFAULT_SCALE_BOUNDS if people.unit == "ms" else (1.0, 1.0)
    source = StandIn(model, noise, seed)
    return EvidenceIntegrator(Prior(model.prior), source, FindingsLikelihood(people, bounds), seed)


def settle(models):
    """As `compare` does. Gives the names of those that did not reach its default precision."""
    return allocate_runs(models, 0.2, Workspace(progress=False))


def people_of(model, unit, n=None):
    return read_human_file(human(model.people, model.se, unit, n))


def _quadrature(axis, steps):
    if isinstance(axis, Choice):
        return np.array(axis.values)
    middles = (np.arange(steps) + 0.5) / steps
    if axis.log:
        return np.exp(np.log(axis.low) + middles * np.log(axis.high / axis.low))
    return axis.low + middles * (axis.high - axis.low)


@cache
def exact(name, unit, n=None):
    """By the midpoint rule. The eight parameters fall into four pairs, given the scale."""
    model, factor = MODELS[name], SCALE if unit == "ms" else 1
    scales = _quadrature(Uniform(*DEFAULT_SCALE_BOUNDS, log=True), 500) if unit == "ms" else [1]
    ranges = sum(isinstance(axis, Uniform) for axis in model.prior.values())
    axes = dict(list(model.prior.items())[: 2 if name == "eight" else None])
    grids = np.meshgrid(*(_quadrature(a, 4000 if ranges == 1 else 300) for a in axes.values()))
    values = {key: grid.ravel() for key, grid in zip(axes, grids)}
    errors = stats.t(n - 1) if n else stats.norm()

    def density(mean, people, scale):
        spread = factor * model.se
        return errors.logpdf((factor * people - scale * mean) / spread) - np.log(spread)

    def log_mean(logs, weights=1.0):
        return special.logsumexp(logs, b=weights * np.ones(len(logs))) - np.log(len(logs))

    if name == "eight":
        pair = _pair(**dict(zip("ab", values.values())))
        return log_mean([sum(log_mean(density(pair, y, s)) for y in model.people) for s in scales])
    means, alive = model.findings(**values), model.survives(**values)
    return log_mean(
        [
            log_mean(sum(density(m, y, s) for m, y in zip(means, model.people)), alive)
            for s in scales
        ]
    )


@cache
def _blank(sampled):
    """A real result of one cell, to put known findings in."""

    def init(self, key, size):
        return (), ()

    def step(self, weights, memory, trial):
        return weights, memory, 0 * trial.target - 1

    names = [f"x{i}" for i in range(8)]
    fields = {"__annotations__": dict.fromkeys(names, float), "init": init, "step": step}
    model = {"name": type("Blank", (ps.Model,), fields | dict.fromkeys(names, 0.0))}
    model |= {name: {"from": 0, "to": 1} if sampled else [0.0] for name in names}
    sides = {f"f{j}": {"harder": {"lag": j + 1}, "easier": {"lag": 5}} for j in range(4)}
    task = {"name": "lag", "blocks": 1, "sequences": 0}
    spec = {"runs": 1, "model": model, "task": task, "contrast": sides}
    return ps.run(spec | ({"sample": {"points": 1}} if sampled else {}), progress=False)


def stored(findings, cube=None, runs=2, noise=0.0, seed=0, **axes):
    """A result whose effects are `findings` of its parameters, plus normal noise: a sample at the
    points of `cube`, or a grid over `axes`."""
    ds = _blank(cube is not None)
    if cube is None:
        sizes = {name: len(values) for name, values in axes.items()}
        ds = ds.squeeze([name for name in ds.dims if name[0] == "x" and name not in axes])
        columns = np.meshgrid(*axes.values(), indexing="ij")
    else:
        sizes, columns = {"point": len(cube)}, cube.T
        axes = {f"x{i}": column for i, column in enumerate(columns)} | {"point": range(len(cube))}
    ds = ds.isel({name: np.zeros(size, int) for name, size in (sizes | {"run": runs}).items()})
    ds = ds.assign_coords(
        {
            name: ds[name].variable.copy(data=coordinate)
            for name, coordinate in (axes | {"run": range(runs)}).items()
        }
    )
    means = np.stack(np.broadcast_arrays(*findings(*columns)), -1)[..., None, :]
    effect = np.zeros(ds["effect"].shape)
    effect[..., : means.shape[-1]] = means
    effect += noise * np.random.default_rng(seed).normal(size=effect.shape)
    return ds.assign(effect=ds["effect"].copy(data=effect))


CURVES = {
    "Decay": lambda x, a, b: np.exp(-a * x) + b * x / 10,
    "Ridge": lambda x, a, b: np.exp(-a * b * x),
    "Bump": lambda x, a, b: np.exp(-(((x - 8 * a) / (4 * b)) ** 2)),
}


def fitted(curve, truth, noise, rng, points=10):
    """The near fits of a known curve, on a grid of 6 by 6, to itself at `truth` plus noise."""
    x, grid = np.arange(points) * 10 / points, np.linspace(0.1, 1, 6)
    people = stats.zscore(curve(x, *truth)) + noise * rng.normal(size=points)

    def score(values):
        a, b = values["a"][:, None], values["b"][:, None]
        r = np.minimum(stats.zscore(curve(x, a, b), axis=1) @ stats.zscore(people) / points, 1)
        return pd.DataFrame({"a": a[:, 0], "b": b[:, 0], "r": r, "rmse": np.sqrt(2 * (1 - r))})

    space = Space({name: {name: grid} for name in "ab"}, {}, {})
    fits = NearFits(space, score(space.columns(np.arange(space.size))), points, 0.1)
    fits.refine(score, 3)
    return fits
