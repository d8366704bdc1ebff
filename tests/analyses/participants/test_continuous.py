"""Continuous responses, outcomes, and choices with no reward, from a table to each analysis."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from fixtures import Delta, run
from refusals import expect_refusal
from scipy import special, stats

import paramspace as ps
from paramspace.analyses.participants.chance_model import estimate_chance_evidence
from paramspace.analyses.participants.likelihood import open_likelihoods
from paramspace.analyses.participants.predictive_check import PredictiveCheck
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

PARTICIPANT_COUNT, TRIAL_COUNT = 4, 60
NORMAL = {"distribution": "normal", "sd": 5.0}


class Tracker(ps.Agent):
    """The delta rule, with an estimate for each state."""

    rate: float = 0.4

    def init(self, key, size):
        return jnp.full(size.states, 50.0), ()

    def predict(self, estimates, memory, trial):
        return estimates[trial.state]

    def choose(self, estimates, memory, trial):
        return jax.nn.log_softmax(jnp.array([0, 4 * (estimates[0] % 50) - 2]))

    def learn(self, estimates, memory, trial, response, outcome):
        return estimates.at[trial.state].add(self.rate * (outcome - estimates[trial.state])), ()


class Valuer(ps.Agent):
    weight: float = 2.0

    def init(self, key, size):
        return (), ()

    def choose(self, weights, memory, trial):
        return jax.nn.log_softmax(jnp.array([0, self.weight * trial.shown["offer"]]))


class Constant(ps.Environment):
    def layout(self):
        return ps.Layout(symbols=1, trials=8, continuous=True, learns_from="outcome")

    def answer(self, world, trial, response):
        return world, 90.0, {}


def track_outcomes(outcomes, states, rate, wrap=lambda error: error):
    """Return one participant's predictions, by a loop in float64."""
    estimates, predictions = dict.fromkeys(states, 50.0), []
    for outcome, state in zip(outcomes, states):
        predictions.append(estimates[state])
        if not np.isnan(outcome):
            estimates[state] += rate * wrap(outcome - estimates[state])
    return np.array(predictions)


@pytest.fixture(scope="module")
def rows():
    """Predictions of `Tracker` with noise, some missed, and some trials without an outcome."""
    rng, tables = np.random.default_rng(0), []
    for participant in range(PARTICIPANT_COUNT):
        outcomes = np.repeat(rng.uniform(0, 100, 6), 10) + rng.normal(0, 8, TRIAL_COUNT)
        outcomes[rng.choice(TRIAL_COUNT, 3)] = np.nan
        cues = rng.choice(["a", "b"], TRIAL_COUNT)
        predictions = track_outcomes(outcomes, cues, 0.4)
        responses = predictions + rng.normal(0, 5, TRIAL_COUNT)
        responses[rng.choice(TRIAL_COUNT, 4)] = np.nan
        columns = {"cue": cues, "outcome": outcomes, "estimate": responses, "truth": predictions}
        tables.append(pd.DataFrame({"subject": participant, **columns}))
    return pd.concat(tables, ignore_index=True)


def build_spec(rows, observation=NORMAL, model=None, **task):
    task = {"response": "estimate", "outcome": "outcome", "state": "cue"} | task
    task = {"name": "table", "file": rows, "participant": "subject"} | task
    spec = {"model": model or {"name": Tracker}, "task": task, "observation": observation}
    return {name: table for name, table in spec.items() if table}


def sum_by_participant(log_probs):
    return np.nansum(np.reshape(log_probs, (PARTICIPANT_COUNT, TRIAL_COUNT)), 1)


def get_refusal(spec):
    """Return the codes of the refusals, or the message of an error that has none."""
    with pytest.raises(ps.SpecError) as caught:
        run(spec | {"runs": 1})
    return getattr(caught.value, "codes", None) or str(caught.value)


def test_censored_likelihood_matches_a_loop_and_missed_trials_teach(rows):
    rows = rows.assign(estimate=rows["estimate"].clip(30, 70))
    observation = NORMAL | {"intercept": 3.0, "slope": 0.9, "bounds": [30, 70]}
    family = stats.norm(3 + 0.9 * rows["truth"], 5)
    log_probs = np.select(
        [rows["estimate"] == 30, rows["estimate"] == 70],
        [family.logcdf(30), family.logsf(70)],
        family.logpdf(rows["estimate"]),
    )
    function = ps.log_likelihood(build_spec(rows, observation))
    np.testing.assert_allclose(function({"sd": 5.0}), sum_by_participant(log_probs), atol=1e-3)
    gradients = jax.grad(lambda values: function(values).sum())({"sd": 5.0, "rate": 0.4})
    assert np.isfinite(list(gradients.values())).all()


def test_sweep_of_sd_gives_the_likelihood_under_a_prefixed_name(rows):
    result = run(build_spec(rows, NORMAL | {"sd": [5, 10]}) | {"runs": 1})
    expected = sum_by_participant(stats.norm.logpdf(rows["estimate"], rows["truth"], 10))
    actual = result["log_likelihood"].sel(normal_sd=10).squeeze()
    np.testing.assert_allclose(actual, expected, atol=1e-3)


def test_angles_are_tracked_by_the_shorter_way_round(rows):
    rows = rows.assign(outcome=(rows["outcome"] - 40) % 360, estimate=(rows["estimate"] - 40) % 360)
    predictions = [
        track_outcomes(table["outcome"], table["cue"], 0.4, lambda error: (error + 180) % 360 - 180)
        for _, table in rows.groupby("subject")
    ]
    angles = np.radians(rows["estimate"] - np.concatenate(predictions))
    expected = sum_by_participant(stats.vonmises.logpdf(angles, 30) + np.log(np.pi / 180))
    observation = {"distribution": "von-mises", "period": 360, "concentration": 30.0}
    function = ps.log_likelihood(build_spec(rows, observation))
    np.testing.assert_allclose(function({"rate": 0.4}), expected, atol=1e-3)
    assert "circular-slope" in get_refusal(build_spec(rows, observation | {"slope": 2.0}))


def test_simulated_choices_keep_the_outcomes_of_missed_trials(rows):
    choices = (rows["estimate"] > 50).astype(float).where(rows["estimate"].notna())
    table = rows.assign(outcome=(rows["outcome"] > 50) * 1, side=choices)
    spec = build_spec(table, None, response=None, state=None, choice="side")
    with Workspace(progress=False) as workspace:
        (likelihood,) = open_likelihoods(spec, {}, workspace)
        (trials,) = likelihood.simulate_dataset(likelihood.build_cells({}, 1), [0]).trials
    np.testing.assert_array_equal(trials.rewards, table["outcome"][:TRIAL_COUNT])
    np.testing.assert_array_equal(trials.choices[:, 0] < 0, choices[:TRIAL_COUNT].isna())


def test_cue_models_output_is_the_prediction(rows):
    is_first = rows["cue"] == "a"
    rows = rows.assign(a=1 * is_first, b=1 * ~is_first, outcome=rows["outcome"] // 50 % 2)
    predictions = [
        track_outcomes(table["outcome"] + 50, table["cue"], 0.3) - 50
        for _, table in rows.groupby("subject")
    ]
    expected = stats.norm.logpdf(rows["estimate"], 100 * np.concatenate(predictions), 20)
    observation, task = NORMAL | {"sd": 20.0, "slope": 100.0}, {"state": None, "inputs": ["a", "b"]}
    model = {"name": "rescorla-wagner", "learning_rate": 0.3}
    function = ps.log_likelihood(build_spec(rows, observation, model, **task))
    np.testing.assert_allclose(function({"sd": 20.0}), sum_by_participant(expected), atol=1e-3)
    network = {"name": "lasr", "learning_rate": 0.1, "forgetting": 1.0}
    assert "log-prediction" in get_refusal(build_spec(rows, observation, network, **task))


def test_outcome_coded_like_the_choices_is_an_options_index(rows):
    sides = np.array(["left", "right"])
    indices = (rows["outcome"].fillna(0) > 50) * 1
    choices = (rows["truth"] > 50) * 1
    table = rows.assign(outcome=sides[indices], side=sides[choices])
    function = ps.log_likelihood(build_spec(table, None, response=None, state=None, choice="side"))
    estimates = [track_outcomes(row, 0 * row, 1.0) for row in indices.values.reshape(4, -1)]
    log_odds = 4 * (np.concatenate(estimates) % 50) - 2
    expected = sum_by_participant(special.log_expit(log_odds * (2 * choices - 1)))
    np.testing.assert_allclose(function({"rate": 1.0}), expected, atol=1e-3)


def test_choices_without_reward_are_scored_and_simulated_on_the_same_offers(rows):
    offers = np.random.default_rng(0).normal(size=len(rows))
    table = rows.assign(offer=offers, accept=(rows["cue"] == "a") * 1)
    task = {"response": None, "outcome": None, "state": None, "choice": "accept", "shown": "offer"}
    spec = build_spec(table, None, {"name": Valuer, "weight": {"from": 0, "to": 100}}, **task)
    with Workspace(progress=False) as workspace:
        (likelihood,) = open_likelihoods(spec, {}, workspace)
        expected = sum_by_participant(special.log_expit(2 * offers * (2 * table["accept"] - 1)))
        actual = likelihood.evaluate(np.full((4, 1), 0.02), np.arange(4))
        np.testing.assert_allclose(actual, expected, atol=1e-3)
        cells = likelihood.build_cells({"weight": [1e6]}, 1)
        (trials,) = likelihood.simulate_dataset(cells, [1]).trials
    np.testing.assert_allclose(trials.shown["offer"], offers[60:120], rtol=1e-6)
    np.testing.assert_array_equal(trials.choices[:, 0], offers[60:120] > 0)
    assert "missing-reward" in get_refusal(build_spec(table, None, {"name": Delta}, **task))


def test_simulated_responses_have_the_models_curves_and_can_be_scored(rows):
    spec = build_spec(rows, NORMAL | {"sd": {"from": 1, "to": 9}})
    with Workspace(progress=False) as workspace:
        (likelihood,) = open_likelihoods(spec, {}, workspace)
        check, participants = PredictiveCheck([likelihood], None), np.arange(64) % 4
        cells = likelihood.map_points(np.full((64, 1), 0.5))
        dataset = check.simulate(likelihood, cells, participants)
        scores = likelihood.with_dataset(dataset).evaluate(np.full((4, 1), 0.5), np.arange(4))
        chance, error = estimate_chance_evidence([likelihood], 0.3)
    responses = np.array([trials.responses for trials in dataset.trials]).reshape(16, -1)
    np.testing.assert_array_equal(np.isnan(responses[0]), rows["estimate"].isna())
    residuals = responses - rows["truth"].values
    assert stats.kstest(residuals[~np.isnan(residuals)] / 5, "norm").pvalue > 0.001
    expected = sum_by_participant(stats.norm.logpdf(residuals[0], 0, 5))
    np.testing.assert_allclose(scores, expected, atol=1e-3)

    updates = check.curves.query("measure == 'update'")
    for _, curve in updates.groupby("model", dropna=False):
        assert np.polyfit(curve["level"].astype(float), curve["mean"], 1)[0] == pytest.approx(
            0.4, abs=0.1
        )
    assert updates["model"].nunique(dropna=False) == 2

    # Chance is a constant mean and SD, with a uniform and a log-uniform prior.
    low, high = rows["estimate"].min(), rows["estimate"].max()
    means, sds = np.linspace(low, high, 300), (high - low) * np.geomspace(1e-3, 1, 300)
    first = rows["estimate"].values[:TRIAL_COUNT, None, None]
    grid = np.nansum(stats.norm.logpdf(first, means[:, None], sds), 0)
    assert chance[0] == pytest.approx(special.logsumexp(grid) - np.log(grid.size), abs=4 * error[0])


def test_agent_with_predict_plays_an_environment():
    ps.check_model(Tracker, Constant)
    spec = {"model": {"name": Tracker}, "task": {"name": Constant}, "runs": 2}
    result = run(spec | {"observation": NORMAL | {"sd": 1e-4}})
    errors = result["response"].mean("run")
    np.testing.assert_allclose(errors, 40 * 0.6 ** np.arange(8), atol=1e-3)


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"observation": NORMAL | {"bounds": [30, 70]}}, "response-out-of-bounds"),
        ({"observation": NORMAL | {"bounds": [70, 30]}}, "observation.bounds"),
        ({"observation": NORMAL | {"sd": 0}}, "observation.sd"),
        ({"observation": NORMAL | {"sd": {"from": -1, "to": 5, "steps": 3}}}, "sd"),
        ({"observation": NORMAL | {"period": 360}}, "observation.period"),
        ({"observation": {"distribution": "normal"}}, "observation.sd"),
        ({"observation": {"distribution": "von-mises", "concentration": 1}}, "observation.period"),
        (
            {"observation": {"distribution": "von-mises", "concentration": 1, "period": 6.28}},
            "wrong-period",
        ),
        ({"observation": None}, "missing-observation"),
        (
            {
                "response": None,
                "choice": "cue",
                "state": None,
                "observation": None,
                "model": {"name": Valuer},
            },
            "missing-learn",
        ),
        ({"model": {"name": Delta}}, "missing-predict"),
        ({"model": {"name": "ngram"}}, "missing-predict"),
        ({"response": None, "state": None, "choice": "cue"}, "observation-without-response"),
        ({"outcome": None, "reward": "outcome"}, "reward: "),
        ({"outcome": "estimate"}, "named twice"),
        ({"shown": "outcome"}, "shown: "),
    ],
)
def test_wrong_spec_is_refused_by_name(rows, changes, expected):
    assert expected in get_refusal(build_spec(rows, **changes))


def test_built_in_agent_refuses_an_outcome_in_place_of_its_reward(rows):
    task = {"response": None, "state": None, "choice": "cue"}
    spec = build_spec(rows, None, {"name": "q-learning"}, **task)
    assert "wrong-teaching-signal" in get_refusal(spec)


@pytest.mark.parametrize(
    ("code", "refusal_code"),
    [(-999, "doubtful-response"), (-1, "doubtful-response"), ("timeout", "not-a-number")],
)
def test_code_of_a_missed_response_is_refused_until_it_is_named(rows, code, refusal_code):
    rows = rows.assign(estimate=rows["estimate"].abs())
    coded = rows.assign(estimate=rows["estimate"].astype(object).fillna(code))
    with expect_refusal(refusal_code, str(code)):
        load(build_spec(coded))
    named, clean = (
        load(spec).conditions[0].task.dataset.arrays.responses
        for spec in (build_spec(coded, missed=code), build_spec(rows))
    )
    np.testing.assert_array_equal(named, clean)


def test_responses_piled_at_the_ends_of_a_scale_need_bounds(rows):
    clipped = rows.assign(estimate=rows["estimate"].clip(30, 70))
    assert "piled-responses" in get_refusal(build_spec(clipped))


def test_placeholder_outcome_of_missed_trials_is_refused(rows):
    padded = rows.assign(outcome=rows["outcome"].where(rows["estimate"].notna(), 0))
    assert get_refusal(build_spec(padded)) == ["placeholder-outcome"]
