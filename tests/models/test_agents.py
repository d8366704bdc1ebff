"""Agents that follow participants, against float64 loops."""

import choice_loops as loops
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from category_loops import alcove
from choice_loops import ONE_STAGE, TWO_STAGES, games_of
from scipy.special import log_ndtr

import paramspace as ps
from paramspace.models.kalman import Kalman
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

PEOPLE = ["ann", "bo", "cy"]
EVERY_OPTION = {"learning_rate": 0.4, "negative_rate": 0.15, "forgetting": 0.2, "lapse": 0.1}
EVERY_OPTION |= {"stickiness": -0.7, "first_value": 0.5}
HYBRID = {"learning_rate_1": 0.3, "learning_rate_2": 0.6, "decisiveness_1": 4, "decisiveness_2": 2}
HYBRID |= {"model_based": 0.4, "eligibility": 0.7, "stickiness": 0.5}
KALMAN = {"rule": "hybrid", "value_weight": 2, "uncertainty_weight": -0.3, "drift_variance": 1}


def simulator_of(model, task, folder):
    sweep = load({"model": model, "task": task})
    return Simulator(sweep, Workspace(folder, workers=1, progress=False), "runs")


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("q-learning", EVERY_OPTION),
        ("win-stay-lose-shift", {"lapse": 0.3}),
        ("kalman", KALMAN),
        ("two-step-hybrid", HYBRID),
    ],
)
def test_a_log_likelihood_is_the_loops(name, setting, tmp_path):
    task = TWO_STAGES if name == "two-step-hybrid" else ONE_STAGE
    simulator = simulator_of({"name": name, **setting}, task, tmp_path)
    found = simulator.compute_runs(simulator.sweep.model.space, 1).values["log_likelihood"]
    loop = getattr(loops, name.replace("-", "_"))
    assert found == pytest.approx([loop(games_of(who), **setting) for who in PEOPLE], abs=1e-4)


def test_separate_weights_take_the_place_of_a_share_and_a_temperature():
    rest = {n: v for n, v in HYBRID.items() if n not in ("model_based", "decisiveness_1")}
    model = {"name": "two-step-hybrid", "model_based_weight": 1.6, "model_free_weight": 2.4, **rest}
    found = ps.log_likelihood({"model": model, "task": TWO_STAGES})()
    assert found == pytest.approx([loops.two_step_hybrid(games_of(p), **HYBRID) for p in PEOPLE])
    for clash in ({"model_based": [0, 1]}, {"mixing": "shared"}):
        with pytest.raises(ps.SpecError, match="in its place"):
            load({"model": model | clash, "task": TWO_STAGES})


@pytest.mark.parametrize("rule", ["value", "ucb", "thompson", "hybrid"])
def test_each_kalman_rule_is_right_far_into_both_tails(rule):
    v = np.linspace(-40, 40, 801)
    z = 2 * v / (5 if rule in ("thompson", "hybrid") else 1) + 0.5 * (rule in ("ucb", "hybrid"))
    agent = Kalman(rule=rule, value_weight=2.0, uncertainty_weight=0.5)
    beliefs = {"mean": np.array([v, 0 * v])[..., None], "variance": np.array([16.0, 9.0])}
    found = jax.jit(agent.choose)(beliefs, (), None)
    assert np.allclose(found, log_ndtr(np.column_stack([z, -z])), rtol=1e-6, atol=2e-6)


def test_a_choice_that_is_ruled_out_is_an_answer_and_no_divergence(tmp_path):
    simulator = simulator_of({"name": "win-stay-lose-shift", "lapse": 0}, ONE_STAGE, tmp_path)
    found = simulator.compute_runs(simulator.sweep.model.space, 1).values
    assert np.isneginf(found["log_likelihood"]).all()
    assert not found["status"].any()


def test_a_cell_can_be_wanted_for_one_participant(tmp_path):
    simulator = simulator_of({"name": "win-stay-lose-shift"}, ONE_STAGE, tmp_path)
    cells = simulator.sweep.model.space.at_points({"lapse": [0.2, 0.2, 0.5]})
    some = simulator.compute_runs(cells, 1, participants=np.array([2, 0, 1]))
    whole = simulator.compute_runs(cells, 1)
    assert (simulator.workspace.requested_run_count, simulator.workspace.computed_run_count) == (
        12,
        6,
    )
    expected = whole.values["log_likelihood"].reshape(3, 3)[[0, 1, 2], [2, 0, 1]]
    assert some.values["log_likelihood"].tolist() == expected.tolist()


def test_replay_gives_the_prediction_errors_of_both_stages():
    spec = {"runs": 1, "model": {"name": "two-step-hybrid", **HYBRID}, "task": TWO_STAGES}
    result = ps.run(spec, progress=False)
    run = ps.replay(result, {"participant": "bo"}, task={"file": loops.STUDY})
    loops.two_step_hybrid(games_of("bo"), **HYBRID, errors=(errors := []))
    missed = loops.STUDY.query("who == 'bo'")["first"].to_numpy() == 0
    assert run.prediction_error_model_free[~missed].values == pytest.approx(
        np.array(errors), abs=1e-5
    )
    assert run.prediction_error[missed].isnull().all()
    assert run.response.sum() == pytest.approx(result.log_likelihood.sel(participant="bo").item())


def test_alcove_learns_from_the_outcome_and_is_scored_on_the_choice(tmp_path):
    rng = np.random.default_rng(0)
    stimuli = np.array(list(np.ndindex(2, 2)))
    shown = stimuli[rng.integers(4, size=30)]
    category, answer = shown[:, 0], rng.integers(2, size=30)
    is_test, is_missed = np.arange(30) % 7 == 3, np.arange(30) % 9 == 4
    rows = pd.DataFrame(shown, columns=["x", "y"]).assign(
        category=np.where(is_test, "", np.array(["A", "B"])[category]),
        answer=np.where(is_missed, "late", np.array(["A", "B"])[answer]),
    )
    task = {"name": "table", "file": rows, "inputs": ["x", "y"], "outcome": "category"}
    setting = {"specificity": 3, "decisiveness": 2, "learning_rate": 0.1, "attention_rate": 0.2}
    task |= {"choice": "answer", "missed": "late"}
    simulator = simulator_of({"name": "alcove", **setting}, task, tmp_path)
    found = simulator.compute_runs(simulator.sweep.model.space, 1).values["log_likelihood"]
    chances = np.array(list(alcove(shown, np.where(is_test, -1, category), 2, 3, 2, 0.1, 0.2)))
    assert found == pytest.approx([np.log(chances[np.arange(30), answer])[~is_missed].sum()])


class Careless(ps.Agent):
    fault: str = ""

    def init(self, key, size):
        return np.zeros(size.units, int if self.fault == "dtype" else np.float32), ()

    def choose(self, values, memory, trial):
        return values[:1] if self.fault == "shape" else jnp.exp(values) / jnp.exp(values).sum()

    def learn(self, values, memory, trial, choice, reward):
        return values + reward if self.fault == "return" else (values + reward, memory)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("", "choose returns probabilities"),
        ("dtype", "from init and float32.2. from learn"),
        ("shape", "one float for each of the size.units = 2"),
        ("return", "learn must end in `return weights, memory`"),
    ],
)
def test_an_agents_usual_mistakes_are_named(fault, message):
    with pytest.raises(ps.SpecError, match=message):
        ps.check_model(Careless, fault=fault)


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ({"model": {"name": "q-learning"}, "task": {"name": "lag"}}, "is an agent"),
        ({"model": {"name": "ngram"}, "task": ONE_STAGE}, "ngram makes none"),
        ({"model": {"name": "kalman"}, "task": TWO_STAGES}, "one choice between two arms"),
        ({"model": {"name": "two-step-hybrid"}, "task": ONE_STAGE}, "needs two stages"),
        ({"task": ONE_STAGE, "measure": {"score": "trial"}}, "not for choices.*likelihood, stay"),
        ({"task": {"name": "bandit"}, "measure": {"score": "likelihood"}}, "needs a table"),
        ({"task": {"name": "bandit"}, "pretrain": {"name": "bandit"}}, "no pretraining"),
    ],
)
def test_a_model_and_a_task_that_cannot_meet_are_refused(spec, message):
    with pytest.raises(ps.SpecError, match=message):
        ps.run({"model": {"name": "q-learning"}} | spec, progress=False)
