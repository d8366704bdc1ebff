"""Packing a trial into one integer, and padding a CPU's last vector, change no number."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest

import paramspace as ps
from paramspace.engine.bit_fields import scan_bit_fields
from paramspace.engine.trial_inputs import Masks, Response, Stimulus, TrialInputs


@pytest.mark.parametrize(
    ("state_count", "option_count", "stage_count"),
    [(1, 2, 1), (3, 2, 2), (4, 8, 1), (7, 15, 2), (2**12, 2**12, 2)],  # the last does not fit
)
def test_a_step_sees_each_field_unchanged(state_count, option_count, stage_count):
    rng, trial_count = np.random.default_rng(0), 40

    def sample_indices(count):
        return jnp.array(rng.choice([-1, 0, count // 2, count - 1], (trial_count, stage_count)))

    trials = TrialInputs(
        Stimulus(jnp.arange(trial_count), states=sample_indices(state_count)),
        Masks(None, *jnp.array(rng.random((5, trial_count)) < 0.5)),
        response=Response(sample_indices(option_count)),
    )
    size = ps.Size(option_count, trial_count, stages=stage_count, states=state_count)
    rows = jnp.arange(trial_count), trials, None
    _, actual = scan_bit_fields(jax.lax.scan, size, lambda _, row: (None, row), None, rows)
    jax.tree.map(lambda *pair: np.testing.assert_array_equal(*pair, strict=True), actual, rows)


@pytest.mark.parametrize("game_count", [1, 2])
def test_a_padded_vector_leaves_the_last_participants_value_and_gradient(game_count):
    participant_count, trial_count, rng = 5, 12, np.random.default_rng(0)
    choices, rewards = rng.integers(2, size=(2, participant_count, trial_count))
    games = np.arange(trial_count) * game_count // trial_count
    table = pd.DataFrame(
        {
            "subject": np.arange(participant_count).repeat(trial_count),
            "game": np.tile(games, participant_count),
            "choice": choices.ravel(),
            "reward": rewards.ravel(),
        }
    )
    task = {"name": "table", "file": table, "participant": "subject", "restart": "game"}
    task |= {"choice": "choice", "reward": "reward"}
    model = {"name": "q-learning", "decisiveness": 3, "first_value": 0}
    likelihood = ps.log_likelihood({"model": model, "task": task})

    def compute_expected(rates):
        totals, rows = np.zeros(participant_count), np.arange(participant_count)
        for trial in range(trial_count):
            if trial == 0 or games[trial] != games[trial - 1]:
                values = np.zeros((participant_count, 2))
            chosen = rows, choices[:, trial]
            totals += 3 * values[chosen] - np.logaddexp(*3 * values.T)
            values[chosen] += rates * (rewards[:, trial] - values[chosen])
        return totals

    rates = np.linspace(0.1, 0.9, participant_count)
    function = jax.jit(jax.value_and_grad(lambda x: likelihood({"learning_rate": x}).sum()))
    total, gradient = function(rates)
    expected_gradient = (compute_expected(rates + 1e-6) - compute_expected(rates - 1e-6)) / 2e-6
    np.testing.assert_allclose(total, compute_expected(rates).sum(), rtol=1e-5)
    np.testing.assert_allclose(gradient, expected_gradient, rtol=1e-4, atol=1e-5)
