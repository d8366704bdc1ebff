"""Models whose findings are known functions, and the exact probability of each outcome.

They stand in for the engine, so that the errors of `design` can be checked in their hundreds. The
exact probabilities come from simulated people and fine grids, and share no code with paramspace.
"""

from collections.abc import Callable
from dataclasses import dataclass

import jax.numpy as jnp
import numpy as np
from scipy import integrate, special, stats

import paramspace as ps
from paramspace.analyses.design.findings_forecast import FindingsForecast
from paramspace.analyses.design.findings_studies import PredictionSample, StudySimulator
from paramspace.analyses.design.parameter_samples import sample_prior
from paramspace.analyses.summary.estimates import estimate_means
from paramspace.analyses.summary.findings import Finding, HumanFindings
from paramspace.core.distributions import Choice, Uniform
from paramspace.spec.prior import Prior

UNIT, BOUNDS, LN10 = Uniform(0, 1), (20.0, 2000.0), np.log(10)


class Slope(ps.Model):
    """For the engine itself: its response rises by `x` for each unit of the trial's feature."""

    x: float = 0.0

    def init(self, key, size):
        return (), ()

    def step(self, weights, memory, trial):
        probability = 0.7 - self.x * trial.input[0]
        return weights, memory, jnp.log(jnp.array([probability, 1 - probability]))


@dataclass(frozen=True)
class Known:
    prior: dict
    findings: Callable  # parameters -> a list of arrays
    survives: Callable = lambda **_: 1.0  # the probability that a run does not diverge


@dataclass(frozen=True)
class Case:
    models: list[Known]
    sd: float
    people: int = 20
    bounds: tuple[float, float] = (1.0, 1.0)
    noise: float = 0.0  # the SD of a run's findings
    copies: int = 1  # of the parameters and the findings, which are then analysed one by one


def _line(low, high, **more):
    return Known({"x": Uniform(low, high)}, lambda x: [x], **more)


def point(*findings):
    return Known({"x": Choice((0.0,))}, lambda x: [x + finding for finding in findings])


SQUARE = Known({"x": UNIT, "y": UNIT}, lambda x, y: [x, y])
WEDGE = Known({"x": UNIT, "y": UNIT}, lambda x, y: [x, 0.4 * x * y])
ARC = Known({"x": UNIT}, lambda x: [0.3 * x, 0.3 * x**2])
FAN = Known({"x": Choice(tuple(np.linspace(0.1, 1, 12)))}, lambda x: [0.3 * x, 0.1 + 0 * x])
CASES = {
    "two points, noisy": Case([point(0), point(0.3)], 0.5, noise=0.5),
    "one within another": Case([SQUARE, WEDGE], 0.15),
    "the same, noisy": Case([SQUARE, WEDGE], 0.15, noise=0.1),
    "a model against itself": Case([SQUARE, SQUARE], 0.1),
    "four findings": Case([_line(0, 1), Known({"x": UNIT}, lambda x: [x**2])], 0.3, copies=4),
    "three, one diverging": Case(
        [_line(0, 1, survives=lambda x: 1.2 - np.maximum(x, 0.2)), _line(0.6, 2), point(0.2)], 0.2
    ),
    "a range and a list, ms": Case([ARC, FAN], 25, bounds=BOUNDS),
    "the same, noisy, ms": Case([ARC, FAN], 25, bounds=BOUNDS, noise=0.02),
}


def build_findings(covariance, n, together=True):
    findings = [
        Finding(name=f"f{j}", task="lag", contrast=f"f{j}", mean=0, se=1, n=n)
        for j in range(len(covariance))
    ]
    overlap = np.ones_like(covariance) if together else None
    return HumanFindings("z", findings, covariance / n, "known", overlap=overlap)


def _sample_predictions(case, model, effort, seed):
    names = [[f"{name}{copy}" for name in model.prior] for copy in range(case.copies)]
    prior = Prior(
        {
            n: axis
            for parameter_names in names
            for n, axis in zip(parameter_names, model.prior.values())
        }
    )
    points, rng = (
        sample_prior(prior, effort.point_count, seed),
        np.random.default_rng([*seed, *effort]),
    )
    samples = [
        dict(zip(model.prior, (points.values[name] for name in parameter_names)))
        for parameter_names in names
    ]
    shape = len(points.weights), effort.get_runs_per_point(len(points.weights)) if case.noise else 2
    if (probability := np.reshape(model.survives(**samples[0]), (-1, 1))).min() < 1:
        shape = shape[0], effort.get_runs_per_point(shape[0])
    ok = rng.random(shape) < probability
    runs = [
        np.where(ok, mean[:, None] + case.noise * (rng.gamma(4, size=shape) - 4) / 2, np.nan)
        for parameter_names in samples
        for mean in model.findings(**parameter_names)
    ]
    estimates = estimate_means(runs, [ok.astype(float)] * len(runs))[0]
    return PredictionSample(
        estimates, points.weights, points.folds, points.is_exhaustive, points.earlier_means
    )


def build_forecaster(cases, seed):
    """What a `DesignSearch` asks for, with a case for each candidate."""

    def forecast(case, effort, is_fresh):
        samples = [
            _sample_predictions(case, m, effort, [seed, is_fresh, i])
            for i, m in enumerate(case.models)
        ]
        covariance = case.sd**2 * np.eye(samples[0].means.shape[1])

        def studies(n):
            people = build_findings(covariance, n, case.copies == 1)
            return StudySimulator(people, case.bounds, None, 2 * seed + is_fresh)

        return FindingsForecast(studies, samples, 2 * effort.point_count * effort.run_count)

    return lambda candidates, effort, is_fresh: [
        forecast(cases[i], effort, is_fresh) for i in candidates
    ]


def _at(axis, fractions):
    if isinstance(axis, Choice):
        return np.array(axis.values)[(fractions * len(axis.values)).astype(int)]
    return axis.low + fractions * (axis.high - axis.low)


def _grid(case, model):
    """Each cell's findings in people's unit, and its log weight."""
    steps = 90 if len(model.prior) > 1 else 120
    counts = [len(a.values) if isinstance(a, Choice) else steps for a in model.prior.values()]
    axes = [_at(a, (np.arange(n) + 0.5) / n) for a, n in zip(model.prior.values(), counts)]
    cells = dict(zip(model.prior, (coordinates.ravel() for coordinates in np.meshgrid(*axes))))
    mean = np.stack(model.findings(**cells), 1)
    weight = np.broadcast_to(model.survives(**cells), len(mean))
    nodes = 300 if case.bounds[0] < case.bounds[1] else 1
    scales = np.exp(np.interp((np.arange(nodes) + 0.5) / nodes, [0, 1], np.log(case.bounds)))
    return np.vstack([s * mean for s in scales]), np.tile(weight, nodes) / len(mean) / nodes


def _truths(case, model, count, rng):
    drawn = {name: _at(axis, rng.random(4 * count)) for name, axis in model.prior.items()}
    lives = rng.random(4 * count) < model.survives(**drawn)
    scale = np.exp(rng.uniform(*np.log(case.bounds), (count, 1)))
    return scale * np.stack(model.findings(**drawn), 1)[lives][:count]


def estimate_true_probabilities(case, count=10_000):
    """Right, strong and misleading, from `count` studies of each model; and their errors."""
    rng, n, outcomes = np.random.default_rng(0), case.people, []
    grids = [_grid(case, model) for model in case.models]
    for true, model in enumerate(case.models):
        logs = np.zeros((count, len(grids)))
        for _ in range(case.copies):
            for study, truth in enumerate(_truths(case, model, count, rng)):
                people = rng.normal(truth, case.sd, (n, len(truth)))
                root = np.linalg.cholesky(np.linalg.inv(np.atleast_2d(np.cov(people.T))))
                for other, (mean, weight) in enumerate(grids):
                    away = root.T @ mean.T - (people.mean(0) @ root)[:, None]
                    logs[study, other] += np.log(
                        weight @ (1 + n * (away**2).sum(0) / (n - 1)) ** (-n / 2)
                    )
        lead = logs[:, true] - np.delete(logs, true, 1).max(1)
        outcomes.append([(lead > 0) + (lead == 0) / 2, lead >= LN10, lead <= -LN10])
    outcomes = np.array(outcomes)
    return outcomes.mean((0, 2)), np.sqrt(outcomes.var(2).sum(0) / count) / len(outcomes)


def compute_normal_probabilities(d):
    """Of two point hypotheses `d` standard errors apart, were the SD known."""
    return special.ndtr([d / 2, d / 2 - LN10 / d, -d / 2 - LN10 / d])


def compute_student_probabilities(d, n):
    """The same where the study estimates it. The true model leads by 10 where a quadratic in the
    error z of the mean is positive, given the sum of squares q."""
    r = 10 ** (2 / n)

    def between(q, shift):
        # q + (z - d)^2 >= r (q + z^2), or the same with the two models changed about
        reach = np.sqrt(max(r * d**2 - (r - 1) ** 2 * q, 0)) / (r - 1)
        ends = -d / (r - 1) + np.array([-reach, reach]) - shift
        return np.diff(special.ndtr(ends))[0] * stats.chi2.pdf(q, n - 1)

    limits = stats.chi2.ppf([1e-9, 1 - 1e-9], n - 1)
    sure = [integrate.quad(between, *limits, (shift,))[0] for shift in (0, d)]
    return np.array([special.ndtr(d / 2), *sure])
