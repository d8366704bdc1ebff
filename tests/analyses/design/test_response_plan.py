"""The trial lists of a task that agents play, read back through the task `table`."""

import tomllib

import numpy as np
import pandas as pd
import pytest
from known_designs import compute_normal_probabilities
from scipy import stats

import paramspace as ps
from paramspace.analyses.design.candidates import Candidates
from paramspace.analyses.design.response_plan import ResponsePlan
from paramspace.inference.design_analysis import OUTCOME_NAMES
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load


@pytest.mark.parametrize("name", ["selection", "set-size"])
def test_a_planned_studys_lists_are_read_back_with_all_that_is_seen(name):
    sweep = load({"model": {"name": "ewa"}, "task": {"name": name, "repeats": 2}})
    plan = ResponsePlan(Candidates(Simulator(sweep, Workspace())))
    (table,) = plan.build_trial_lists(0, [1])
    choices = table.filter(like="offered").min(axis=1).fillna(1).to_numpy(int)
    rewards = table.filter(like="reward").to_numpy()[np.arange(len(table)), choices - 1]
    task = plan.build_table_task(0) | {"file": table.assign(choice=choices, reward=rewards)}
    trials = load({"model": {"name": "ewa"}, "task": task}).conditions[0].task.make(None, 0)
    if name == "selection":
        assert (trials.offered.sum(1) == 2).all()
        assert trials.payoffs.sum(1).tolist() == trials.learn.tolist() == [1] * 6 + [0] * 60
    else:
        games = trials.restarts.cumsum()
        assert (np.bincount(games)[games] == 2 * trials.shown["set_size"]).all()


def test_continuous_responses_give_the_known_power_and_a_study_that_can_be_scored(tmp_path):
    # Neither model learns, so 4 trials of 9 participants put their means 3 standard errors apart.
    task, model = {"name": "changepoint", "trials": 4}, {"name": "delta-rule", "learning_rate": 0}
    specs = {
        name: {
            "model": model | {"first_value": mean},
            "task": task,
            "observation": {"distribution": "normal", "sd": sd},
        }
        for name, mean, sd in [("low", 100, 10), ("high", 105, [10, 10.001])]
    }
    result = ps.design(specs, people=9, precision=0.3, progress=False)
    best = result.designs.iloc[0]
    for outcome, expected in zip(OUTCOME_NAMES, compute_normal_probabilities(3)):
        assert abs(best[outcome] - expected) < 3 * best[f"{outcome}_error"] < 0.25
    assert np.diff(result._predictions.draws.mean((1, 2))) == pytest.approx(-1, abs=0.3)

    result.write_trials(tmp_path, people=1)
    table = pd.read_csv(tmp_path / "lists/p001.csv")
    assert list(table) == ["trial_number", "game", "outcome"]
    (tmp_path / "data").mkdir()
    responses = [91.5, 104.0, 99.0, 120.0]
    table.assign(response=responses).to_csv(tmp_path / "data/p001.csv", index=False)
    expected = stats.norm.logpdf(responses, 100, 10).sum()
    assert float(ps.log_likelihood(tmp_path / "low.toml")().sum()) == pytest.approx(expected, 1e-5)
    assert tomllib.loads((tmp_path / "high.toml").read_text())["observation"]["sd"] == [10, 10.001]

    replayed = ps.replay(ps.run(specs["low"], progress=False))
    np.testing.assert_allclose(replayed["expected"], 100)
    assert replayed["outcome"].dims == replayed["observation"].dims == ("trial",)
