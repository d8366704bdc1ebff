"""The probabilities of missed, withheld and untimed responses, against quadrature and draws."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import integrate, special, stats
from time_references import compute_wiener_log_density

from paramspace.core.times import NO_RESPONSE_TIME, UNKNOWN_TIME, Times
from paramspace.engine.observations import wald, wiener
from paramspace.engine.observations.accumulation import TimedChoice
from paramspace.engine.observations.registry import OBSERVATION_MODELS

PARAMETERS = {
    "diffusion": {"boundary": 1.6, "non_decision": 0.3, "outliers": 0.1, "start": 0.35},
    "race": {"boundary": 1.3, "non_decision": 0.3, "outliers": 0.1, "urgency": 0.8, "gain": 2.5},
}
LOG_PROBS, DEADLINE = jnp.log(jnp.array([0.3, 0.7])), 0.9


def build_observation(rule, parameters, window=(0.1, DEADLINE), option_count=2, **settings):
    return OBSERVATION_MODELS[rule](
        config=Times(rule, window=window, **settings),
        offered=jnp.ones(option_count, bool),
        second_option=None,
        **jax.tree.map(jnp.asarray, parameters),
    )


def test_erfcx_matches_scipy():
    x = np.append(0, np.geomspace(1e-4, 1e4, 500)).astype(np.float32)
    np.testing.assert_allclose(wald.compute_erfcx(x), special.erfcx(x.astype(float)), rtol=1e-6)


@pytest.mark.parametrize(
    ("process", "no_response", "no_upper_response"),
    [
        ((1.0, 1.5, 0.5), [0.955934, 0.349162, 0.090829], [0.963973, 0.467892, 0.256685]),
        ((-0.5, 2.0, 0.3), [0.922710, 0.458249, 0.223514], [0.999995, 0.977491, 0.930076]),
        ((3.0, 0.8, 0.7), [0.229414, 0.001626, 0.000004], [0.239693, 0.028216, 0.026729]),
    ],
)
def test_survival_matches_values_computed_in_float64(process, no_response, no_upper_response):
    drift, boundary, start = process
    parameters = {"boundary": boundary, "start": start, "non_decision": 0.2, "outliers": 0.0}
    log_probs = jax.nn.log_softmax(jnp.array([0, drift]))
    for withheld_option, expected in [(None, no_response), (0, no_upper_response)]:
        settings = {"withheld_option": withheld_option, "drift": "independent"}
        actual = [
            build_observation(
                "diffusion", parameters, deadline=0.2 + time, **settings
            ).compute_log_prob(log_probs, TimedChoice(jnp.int32(-1), jnp.float32(NO_RESPONSE_TIME)))
            for time in (0.1, 0.5, 1)
        ]
        np.testing.assert_allclose(np.exp(actual), expected, atol=2e-6)


def test_log_tail_is_the_integral_of_the_whole_series():
    rng = np.random.default_rng(0)
    times = 10 ** rng.uniform(-2, 1, 150)
    drifts, boundaries, starts = rng.uniform([-8, 0.5, 0.03], [8, 4, 0.97], (150, 3)).T
    drifts[:20] = 0
    nodes, weights = np.polynomial.legendre.leggauss(300)
    log_delays = 12 * nodes - 7
    expected = [
        special.logsumexp(
            compute_wiener_log_density(time + np.exp(log_delays), *process) + log_delays,
            b=12 * weights,
        )
        for time, *process in zip(times, drifts, boundaries, starts)
    ]
    assert min(expected) < -200
    actual = jax.jit(wiener.compute_log_tail)(times, drifts, boundaries, starts, True)
    np.testing.assert_allclose(actual, expected, rtol=2e-6, atol=3e-5)


@pytest.mark.parametrize("time_limit", [None, 0.05, 0.6])
def test_race_choice_probability_matches_quadrature(time_limit):
    probabilities = np.array([0.05, 0.15, 0.8])
    for boundary, urgency, gain in [(1.3, 0.8, 2.5), (0.4, 0.01, 0.1), (3.0, 2.0, 6.0)]:
        parameters = PARAMETERS["race"] | {"boundary": boundary, "urgency": urgency, "gain": gain}
        race = build_observation("race", parameters, option_count=3)
        first, *rivals = (
            stats.invgauss(1 / (drift * boundary), scale=boundary**2)
            for drift in urgency + gain * probabilities
        )
        times = np.geomspace(1e-4, time_limit or 1e5, 4000)
        density = first.pdf(times) * rivals[0].sf(times) * rivals[1].sf(times)
        limit = time_limit and jnp.float32(time_limit)
        actual = race.compute_choice_log_prob(jnp.log(probabilities), jnp.int32(0), limit)
        assert np.exp(actual) == pytest.approx(integrate.simpson(density, x=times), 2e-3, 1e-9)


@pytest.mark.parametrize("rule", PARAMETERS)
@pytest.mark.parametrize("withheld_option", [None, 0])
def test_outcomes_under_a_deadline_sum_to_one_and_match_the_draws(rule, withheld_option):
    settings = {"deadline": DEADLINE, "withheld_option": withheld_option, "has_unknown_times": True}
    observation, count = build_observation(rule, PARAMETERS[rule], **settings), 20_000
    noise = observation.sample_noise(jax.random.key(0), (count, 2))
    draws = jax.jit(jax.vmap(lambda row: observation.sample_response(LOG_PROBS, row)))(noise)
    times = np.linspace(0.1, DEADLINE, 801, dtype=np.float32)
    codes = np.append(times, np.float32([UNKNOWN_TIME, NO_RESPONSE_TIME]))
    compute_log_prob, total = jax.jit(observation.compute_log_prob), 0
    for option in {0, 1} - {withheld_option}:
        response = TimedChoice(jnp.full(len(codes), option), codes)
        *density, untimed, absent = np.exp(compute_log_prob(LOG_PROBS, response)).astype(float)
        cumulative = integrate.cumulative_trapezoid(density, times, initial=0)
        sampled_times = np.sort(draws.time[(draws.choice == option) & (draws.time > 0)])
        empirical = sampled_times.searchsorted(times, "right") / count
        assert abs(empirical - cumulative).max() < 1.95 / count**0.5  # Kolmogorov's, at 0.001
        assert untimed == pytest.approx(cumulative[-1], abs=1e-4)
        total += cumulative[-1]
    assert total + absent == pytest.approx(1, abs=1e-4)
    is_absent = np.asarray(draws.time == NO_RESPONSE_TIME)
    assert stats.binomtest(is_absent.sum(), count, absent).pvalue > 0.001
    assert set(draws.choice[is_absent].tolist()) == {-1 if withheld_option is None else 0}


@pytest.mark.parametrize("rule", PARAMETERS)
def test_gradients_without_a_time_are_finite_at_every_corner(rule):
    limits = {"boundary": (0.01, 20), "non_decision": (0, 2), "outliers": (0, 0.99)}
    limits |= {"start": (1e-3, 0.999)} if rule == "diffusion" else {}
    limits |= {"urgency": (0, 50), "gain": (0, 50)} if rule == "race" else {}
    rng = np.random.default_rng(0)
    points = {
        name: low + (high - low) * rng.uniform(-0.3, 1.3, 2000).clip(0, 1) ** 3
        for name, (low, high) in limits.items()
    }
    log_odds = 300 * rng.uniform(-1, 1, 2000).round(1) ** 5

    def compute_total(parameters, log_odds):
        settings = {"deadline": DEADLINE, "withheld_option": 0, "has_unknown_times": True}
        response = TimedChoice(jnp.array([0, 1]), jnp.array([NO_RESPONSE_TIME, UNKNOWN_TIME]))
        log_probs = jax.nn.log_softmax(jnp.array([0, log_odds]))
        observation = build_observation(rule, parameters, **settings)
        return observation.compute_log_prob(log_probs, response).sum()

    outputs = jax.jit(jax.vmap(jax.value_and_grad(compute_total, (0, 1))))(points, log_odds)
    assert all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(outputs))


def test_derivative_of_the_tail_at_zero_drift_matches_a_finite_difference():
    @jax.jit
    def compute_tail(drift):
        return wiener.compute_log_tail(jnp.array([0.2, 2.0]), drift, 1.5, 0.3, True)

    expected = (compute_tail(0.05) - compute_tail(-0.05)) / 0.1
    np.testing.assert_allclose(jax.jacfwd(compute_tail)(0.0), expected, rtol=1e-3)
