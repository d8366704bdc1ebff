"""A parameter `by` a label has one value for each level."""

import jax
import numpy as np
import pandas as pd
import pytest
from fixtures import Recency, run
from refusals import expect_refusal
from scipy.special import log_softmax

import paramspace as ps
from paramspace.spec.loading import load

RNG = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "who": np.repeat(["a", "b"], 24),
        "game": np.arange(48) // 12,
        "pace": np.tile(np.repeat(["stable", "very fast", "stable"], 4), 4),
        "odds": np.repeat([0.7, 0.9, 0.9, 0.7], 12),
        "key": RNG.integers(2, size=48),
        "paid": RNG.integers(2, size=48),
    }
)
TASK = {"name": "table", "file": ROWS, "participant": "who", "choice": "key", "reward": "paid"}
TASK["restart"] = "game"
RATES = {"learning_rate[stable]": 0.1, "learning_rate[very_fast]": 0.6}
FIRSTS = {"first_value[0.7]": 0.2, "first_value[0.9]": 0.8}
BY = {"learning_rate": {"by": "pace"}, "first_value": {"by": "odds"}}


def spec(task=TASK, **parameters):
    return {"runs": 1, "model": {"name": "q-learning", **parameters}, "task": task}


def by_hand(rows, stable=0.1, fast=0.6):
    total, errors = 0, []
    for _, game in rows.groupby("game"):
        values = np.full((2, *np.shape(stable)), {0.7: 0.2, 0.9: 0.8}[game["odds"].iloc[0]])
        for row in game.itertuples():
            total += log_softmax(3 * values, 0)[row.key]
            errors.append(row.paid - values[row.key])
            values[row.key] += (stable if row.pace == "stable" else fast) * errors[-1]
    return total, errors


def test_each_trial_and_each_game_has_its_levels_value(tmp_path):
    expected = [by_hand(own)[0] for _, own in ROWS.groupby("who")]
    swept = spec(**BY, **RATES | {"learning_rate[stable]": [0.1, 0.3]}, **FIRSTS)
    ds = run(swept, out=tmp_path / "r.nc")
    cell = {"learning_rate[stable]": 0.1}
    np.testing.assert_allclose(ds["log_likelihood"].sel(cell).squeeze(), expected, atol=1e-4)
    played = ps.replay(tmp_path / "r.nc", cell | {"participant": "b"}, task={"file": ROWS})
    np.testing.assert_allclose(played["prediction_error"], by_hand(ROWS[24:])[1], atol=1e-5)

    f = ps.log_likelihood(spec(**BY))
    np.testing.assert_allclose(f(RATES | FIRSTS), expected, atol=1e-4)
    slope = jax.grad(lambda x: f(RATES | FIRSTS | {"learning_rate[stable]": x})[0])(0.1)
    rise = by_hand(ROWS[:24], 0.1001)[0] - by_hand(ROWS[:24], 0.0999)[0]
    assert slope == pytest.approx(rise / 2e-4, rel=1e-3)
    with pytest.raises(ps.SpecError, match=r"Did you mean 'learning_rate\[stable\]'"):
        f({"learning_rate": 0.1})


def test_a_game_whose_first_trial_is_missed_keeps_its_level_and_its_gradient():
    rows = ROWS.astype({"key": float})
    rows.loc[12, ["key", "paid", "odds"]] = np.nan
    f = ps.log_likelihood(spec(TASK | {"file": rows}, **BY))

    def first_person(x):
        return f(RATES | FIRSTS | {"first_value[0.9]": x})[0]

    assert first_person(0.8) == pytest.approx(by_hand(ROWS[:24].drop(12))[0], abs=1e-4)
    rise = (first_person(0.81) - first_person(0.79)) / 0.02
    assert jax.grad(first_person)(0.8) == pytest.approx(float(rise), rel=0.01)


def test_models_of_sequences_and_players_take_it_too():
    task = {"name": "lag", "blocks": 2, "sequences": 1}

    def curve(**model):
        own = {"runs": 1, "model": {"name": Recency, **model}, "task": task}
        return run(own | {"measure": {"by": ["block"]}, "contrast": {}})["response"].values[0]

    rates = {"learning_rate": {"by": "block"}, "learning_rate[1]": 0, "learning_rate[2]": 0.5}
    late = curve(**rates)
    assert late[0] == curve(learning_rate=0)[0]
    assert late[1] != curve(learning_rate=0)[1]

    games = {"name": "bandit", "games": 2, "trials": 40}
    sharp = {"decisiveness": {"by": "game"}, "decisiveness[1]": 0, "decisiveness[2]": 30}
    own = spec(games, **sharp) | {"runs": 64, "measure": {"by": ["game"], "score": "stay"}}
    staying = run(own | {"contrast": {}})["response"].mean("run")
    assert abs(staying[0] - 0.5) < 0.05 < staying[1] - 0.75


def test_the_label_is_part_of_what_stored_runs_are_known_by():
    task = TASK | {"file": ROWS.assign(other=ROWS["pace"].to_numpy()[::-1])}
    first, second = (load(spec(task, learning_rate={"by": by})) for by in ("pace", "other"))
    assert first.model.space.keys == second.model.space.keys
    assert first.fingerprint != second.fingerprint


@pytest.mark.parametrize(
    ("model", "code", "message"),
    [
        ({"learning_rate": {"by": "pase"}}, None, "learning_rate.by: .*Did you mean 'pace'"),
        ({"decisiveness": {"by": "paid"}}, None, "'paid' depends on the response"),
        ({"decisiveness": {"by": "stayed"}}, None, "'stayed' depends on the response"),
        ({"rates": {"by": "pace"}}, None, "only a parameter that is any number"),
        ({"lapse": {"by": "pace"}, "lapse[stabel]": 0.1}, None, "no such level"),
        (
            {"lapse": {"by": "pace"}, "lapse[stable]": 2},
            None,
            r"model.lapse\[stable\]: 2 is not allowed",
        ),
        ({"lapse": {"by": "gaps"}}, "missing-level", "'gaps'.* trial 3 of participant b"),
    ],
)
def test_an_invalid_by_is_refused(model, code, message):
    task = TASK | {"file": ROWS.assign(gaps=ROWS["pace"].mask(ROWS.index == 26))}
    with expect_refusal(code, message):
        run(spec(task, **model))


@pytest.mark.parametrize("correct", ["acc", {"acc": 1}, [{"acc": [1]}]])
def test_accuracy_cannot_reach_the_choice_however_it_is_named(correct):
    task = TASK | {"file": ROWS.assign(acc=1 - ROWS["paid"]), "correct": correct}
    with pytest.raises(ps.SpecError, match="'acc' depends on the response"):
        load(spec(task, decisiveness={"by": "acc"}))
    with pytest.raises(ps.SpecError, match="'acc' is also named by correct"):
        load(spec(task | {"shown": "acc"}))


def test_what_decides_the_right_key_is_known_beforehand():
    correct = [{"pace": "stable", "key": 0}, {"pace": "very fast", "key": 1}]
    sweep = load(
        spec(
            TASK | {"correct": correct, "accept": "correct-with-choices"},
            decisiveness={"by": "pace"},
        )
    )
    assert [own.label for own in sweep.model.by] == ["pace"]


def test_the_difference_has_the_posterior_of_quadrature():
    rates = {"learning_rate": {"from": 0, "to": 1, "by": "pace"}, "first_value": BY["first_value"]}
    found = ps.compare(spec(**rates, **FIRSTS), at={"participant": "a"}, progress=False).posterior
    row = found.set_index("parameter").loc["learning_rate[very_fast] - learning_rate[stable]"]
    grid = (np.arange(100) + 0.5) / 100
    stable, fast = (own.ravel() for own in np.meshgrid(grid, grid))
    weights = np.exp(by_hand(ROWS[:24], stable, fast)[0])
    below = [weights[fast - stable <= row[end]].sum() for end in ("low", "median", "high")]
    assert below / weights.sum() == pytest.approx([0.025, 0.5, 0.975], abs=0.035)
