"""Priors with a distribution, against SciPy and against closed forms."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from choice_loops import ONE_STAGE, games_of, q_learning
from scipy import integrate, stats
from scipy.special import logsumexp

import paramspace as ps
from paramspace.spec.loading import load
from paramspace.spec.prior import load_prior

CASES = [
    ({"distribution": "normal"}, stats.norm()),
    (
        {"distribution": "normal", "loc": 2, "scale": 0.1, "from": 2.6},
        stats.truncnorm(6, np.inf, 2, 0.1),
    ),
    ({"distribution": "normal", "from": -1, "to": 3}, stats.truncnorm(-1, 3)),
    ({"distribution": "lognormal", "s": 2, "scale": 3}, stats.lognorm(2, scale=3)),
    ({"distribution": "beta", "a": 1.1, "b": 1.1}, stats.beta(1.1, 1.1)),
    ({"distribution": "beta", "a": 0.5, "b": 4, "loc": -1, "scale": 2}, stats.beta(0.5, 4, -1, 2)),
    ({"distribution": "gamma", "a": 1, "scale": 5, "to": 50}, stats.truncexpon(10, scale=5)),
    ({"from": 0.1, "to": 10, "scale": "log"}, stats.loguniform(0.1, 10)),
    ({"from": -1, "to": 3}, stats.uniform(-1, 4)),
]


def spec(**parameters):
    return {"model": {"name": "q-learning", **parameters}, "task": ONE_STAGE}


@pytest.mark.parametrize(("given", "truth"), CASES)
def test_quantiles_and_densities_are_scipys(given, truth):
    prior = load_prior(spec(stickiness=given), {})[0].axes["stickiness"]
    fractions = np.random.default_rng(0).random(2000)
    values = prior.at(fractions)
    np.testing.assert_allclose(truth.cdf(values), fractions, atol=1e-6)
    np.testing.assert_allclose(prior.below(values), fractions, atol=1e-6)
    np.testing.assert_allclose(prior.log_density(values), truth.logpdf(values), atol=1e-6)
    inside = truth.ppf([0.2, 0.7])
    assert integrate.quad(lambda x: np.exp(prior.log_density(x)), *inside)[0] == pytest.approx(0.5)
    ends = prior.at(np.array([0.0, 1.0]))
    assert truth.support()[0] <= ends[0] < ends[1] <= truth.support()[1]
    assert np.isfinite(ends).all()

    slope = jax.grad(lambda fraction: prior.at(fraction, jnp))(0.3)
    assert slope == pytest.approx(1 / truth.pdf(truth.ppf(0.3)), rel=5e-3)
    assert load_prior(spec(stickiness=prior.written), {})[0].axes["stickiness"] == prior


def test_a_sweep_takes_its_quantiles_or_a_sample():
    gamma = {"distribution": "gamma", "a": 2}
    steps = load(spec(decisiveness=gamma | {"steps": 4})).model.space.varied["decisiveness"]
    np.testing.assert_allclose(stats.gamma(2).cdf(steps), [0.125, 0.375, 0.625, 0.875], atol=1e-5)
    sweep = load(spec(decisiveness=gamma) | {"sample": {"points": 256}})
    assert stats.kstest(sweep.model.space.varied["decisiveness"], stats.gamma(2).cdf)[0] < 0.01
    assert 'distribution = "gamma"' in sweep.text


def test_the_evidence_is_that_of_quadrature_and_the_maximum_ignores_the_prior():
    priors = spec(
        learning_rate={"distribution": "beta", "a": 2, "b": 5},
        decisiveness={"distribution": "gamma", "a": 1.2, "scale": 5, "to": 50},
    )
    found = ps.compare(priors, progress=False).people.set_index("participant")
    best = ps.fit(priors, progress=False).people.set_index("participant")
    rates, sharp = (np.arange(200) + 0.5) / 200, (np.arange(1000) + 0.5) / 20
    weights = stats.beta(2, 5).logpdf(rates)[:, None] + stats.gamma(1.2, scale=5).logpdf(sharp)
    for who, row in found.iterrows():
        logs = q_learning(games_of(who), rates[:, None], sharp)
        exact = logsumexp(logs + weights) - logsumexp(weights)
        assert abs(row["log_evidence"] - exact) < 3 * row["error"] < 0.1
        assert best["log_likelihood"][who] > logs.max() - 0.01


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"distribution": "normal"}, "reaches beyond what is allowed, a number >= 0 and <= 1"),
        ({"distribution": "gama", "a": 1}, "Did you mean 'gamma'"),
        ({"distribution": "beta", "a": 1}, "beta has SciPy's arguments: a, b, and if wanted loc"),
        ({"distribution": "normal", "mean": 0, "sd": 1}, "normal has SciPy's arguments"),
        ({"distribution": "beta", "a": -1, "b": 1}, "learning_rate.a: -1 is not allowed"),
        ({"distribution": "beta", "a": 1, "b": 1, "from": 0.9, "to": 0.1}, "next to nothing"),
        ({"distribution": "beta", "a": 1, "b": 1}, "add steps = 10"),
    ],
)
def test_what_is_wrong_is_named(given, message):
    with pytest.raises(ps.SpecError, match=message):
        load(spec(learning_rate=given))
