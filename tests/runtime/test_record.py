"""Every trial's values, and an agent's signals."""

import choice_loops as loops
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from choice_loops import ONE_STAGE, TWO_STAGES, games_of
from fixtures import Recency

import paramspace as ps
from paramspace.models.q_learning import QLearning
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec import catalog
from paramspace.spec.loading import load

TRIALS = np.vstack(games_of("bo"))


def simulator_of(model, task, folder=None, **more):
    return Simulator(
        load({"model": model, "task": task, **more}), Workspace(folder, progress=False)
    )


def signals_of(model, task=ONE_STAGE):
    """Of bo's complete trials."""
    simulator = simulator_of(model, task)
    ds = simulator.record_trials(simulator.sweep.model.space, 1, signals=True).isel(player=0)
    assert ds[ds.attrs["signals"]].isel(trial=~ds["scored"]).to_dataarray().isnull().all()
    return ds.isel(trial=ds["scored"])


def test_a_player_is_the_stored_run_of_its_number(tmp_path):
    task, measure = {"name": "bandit", "trials": 12}, {"by": [], "score": "reward"}
    simulator = simulator_of({"name": "q-learning"}, task, tmp_path, measure=measure)
    rates = np.where(np.arange(70) % 3, "one", "two")  # two forms, and more than one call
    values = {"learning_rate": np.linspace(0, 1, 70), "rates": rates}
    ds = simulator.record_trials(
        cells := simulator.sweep.model.space.at_points(values), first_run=9
    )
    stored = simulator.compute_runs(cells, 1, 9 + np.arange(70)).values["response"]
    np.testing.assert_allclose(ds["reward"].mean("trial"), stored, atol=1e-6)
    choice = ds["choice"].values[..., 0]
    assert (ds["label_stayed"].values[:, 1:] == (choice[:, 1:] == choice[:, :-1])).all()
    assert ds["sound"].all()


def test_a_model_draws_its_choices_with_its_own_chances_and_misses_what_people_did():
    task = {key: ONE_STAGE[key] for key in ("name", "file", "participant", "choice", "missed")}
    simulator = simulator_of({"name": Recency, "learning_rate": 0.5}, task | {"stimulus": "second"})
    cells = simulator.sweep.model.space.at_points({}, 2000)
    ds = simulator.record_trials(cells, 0, draw=True).isel(stage=0)
    made = ds["scored"].values[0]
    assert ((ds["choice"] >= 0) == made).all()
    chance, share = ds["output"].values[0, made, 1], ds["choice"].values[:, made].mean(0)
    assert np.ptp(chance) > 0.3
    assert (abs(share - chance) < 4 * np.sqrt(chance * (1 - chance) / 2000)).all()


def test_every_built_in_agent_has_signals_of_its_own():
    agents = [cls for cls in catalog.built_ins("model").values() if issubclass(cls, ps.Agent)]
    assert len(agents) >= 4
    assert all(cls.signals is not ps.Agent.signals for cls in agents)


def test_q_learnings_errors_are_the_loops():
    setting = {"learning_rate": 0.4, "negative_rate": 0.1, "forgetting": 0.2, "first_value": 0.5}
    loops.q_learning(games_of("bo"), **setting, errors=(errors := []))
    found = signals_of({"name": "q-learning", **setting})["prediction_error"]
    np.testing.assert_allclose(found[:, 0], errors, atol=1e-6)

    errors = []
    for game in games_of("bo"):
        q = np.zeros((3, 2))
        for first, state, second, reward in game:
            chosen = [0, state + 1], [first, second]
            errors.append(reward - q[chosen])
            q[chosen] += 0.4 * errors[-1]
    found = signals_of({"name": "q-learning", "learning_rate": 0.4}, TWO_STAGES)
    np.testing.assert_allclose(found["prediction_error"], errors, atol=1e-6)


def test_the_hybrids_error_is_the_one_that_it_learns_from():
    setting = {"learning_rate_1": 0.3, "learning_rate_2": 0.6, "model_based": 0.4}
    setting |= {"decisiveness_1": 4, "decisiveness_2": 2, "eligibility": 0.7, "stickiness": 0.5}
    loops.two_step_hybrid(games_of("bo"), **setting, errors=(errors := []))
    ds = signals_of({"name": "two-step-hybrid", **setting}, TWO_STAGES)
    np.testing.assert_allclose(ds["prediction_error"], errors, atol=1e-6)
    for kind, values in [("mixed", ""), ("model_based", "_model_based")]:
        first, second = ds[f"chosen_value{values}"].values.T
        np.testing.assert_allclose(ds[f"prediction_error_{kind}"][:, 0], second - first, atol=1e-6)


def test_the_kalman_filters_and_the_shifters_signals():
    expected = []
    for game in games_of("bo"):
        m, s = np.zeros(2), np.full(2, 100.0)
        for choice, *_, reward in game:
            error, gain = reward - m[choice], s[choice] / (s[choice] + 10)
            expected.append([error, gain, s[choice] ** 0.5])
            m[choice], s[choice] = m[choice] + gain * error, (1 - gain) * s[choice]
    ds = signals_of({"name": "kalman"})[["prediction_error", "gain", "uncertainty"]]
    np.testing.assert_allclose(ds.to_dataarray()[..., 0].T, expected, atol=1e-5)
    ds = signals_of({"name": "win-stay-lose-shift", "threshold": 0.25}, TWO_STAGES)
    assert (TRIALS[:, -1] - 0.25 == ds["prediction_error"].values.T).all()
    assert (TRIALS[:, -1] == ds["win"].values.T).all()


class Delta(ps.Agent):
    rule: str = "plain"

    def init(self, key, size):
        return jnp.zeros(2), 0.0

    def choose(self, values, count, trial):
        return jax.nn.log_softmax(values)

    def learn(self, values, count, trial, choice, reward):
        q = values[choice]
        change = {
            "plain": 0.3 * (reward - q),
            "by outcome": jnp.where(reward > 0, 0.3 * (1 - q), -0.1 * q),
            "slowing": (reward - q) / (2 + count),
            "scaled": 0.3 * (5 * reward - q),
            "nearly": 0.3 * (1.05 * reward - q),
            "bent": 0.3 * (reward - q) ** 3,
            "backwards": -0.1 * (reward - q),
            "still": 0 * q,
        }[self.rule]
        return values.at[choice].add(change), count + 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("rule", ["plain", "by outcome", "slowing"])
def test_without_signals_an_error_is_given_where_the_agent_learns_from_it(rule):
    ds = signals_of({"name": Delta, "rule": rule}).isel(stage=0)
    np.testing.assert_allclose(
        ds["prediction_error"], TRIALS[:, -1] - ds["chosen_value"], atol=1e-6
    )


class Scaling(QLearning):
    def learn(self, weights, memory, trial, choice, reward):
        return super().learn(weights, memory, trial, choice, 5 * reward)


@pytest.mark.parametrize(
    "model",
    [{"name": Delta, "rule": rule} for rule in ("scaled", "nearly", "bent", "backwards", "still")]
    + [{"name": Scaling}],
)
def test_and_is_otherwise_left_empty_with_what_to_write(model):
    with pytest.warns(UserWarning, match="prediction_error is left empty.*def signals"):
        ds = signals_of(model)
    assert ds["prediction_error"].isnull().all()
    assert ds["chosen_value"].notnull().all()


def agent_with(signals):
    return {"name": type("Own", (Delta,), {"signals": signals}), "rule": "scaled"}


def test_signals_are_columns_of_replay_and_follow_an_edit():
    for scale in (5, 2):
        model = agent_with(
            lambda _, q, count, trial, choice, reward, scale=scale: {
                "prediction_error": scale * reward - q[choice],
                "count": count,
            }
        )
        result = ps.run({"runs": 1, "model": model, "task": {"name": "bandit"}}, progress=False)
        run = ps.replay(result, model=model["name"])
        np.testing.assert_allclose(run.prediction_error, scale * run.reward - run.chosen_value)
        assert (run["count"] == run.step - 1).all()


@pytest.mark.parametrize(
    ("returned", "message"),
    [(1.0, "must return a dict"), ({"q": np.ones(2)}, "one number"), ({"reward": 1}, "is taken")],
)
@pytest.mark.filterwarnings("ignore:prediction_error")
def test_signals_that_cannot_be_columns_are_refused(returned, message):
    with pytest.raises(ps.SpecError, match=message):
        signals_of(agent_with(lambda *_: returned))
