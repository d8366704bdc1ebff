"""`compare` and `fit` on choices, against quadrature and another optimiser."""

import json
from pathlib import Path

import choice_loops as loops
import jax
import numpy as np
import pandas as pd
import pytest
from choice_loops import ONE_STAGE, STUDY, games_of
from markupsafe import escape
from refusals import get_values
from scipy.optimize import differential_evolution
from scipy.special import betaln, logsumexp
from tutorials import assert_group_verdict_matches_page, run_tutorial

import paramspace as ps
from paramspace.analyses.fit import maximum_likelihood
from paramspace.analyses.participants import checks as choice_checks
from paramspace.analyses.participants import predictive_check
from paramspace.engine import tiles
from paramspace.inference import joint_search
from paramspace.runtime.rebuilt_task import NEIGHBOUR_COUNT, rebuild_task
from paramspace.spec.loading import load

PARTICIPANTS = ["ann", "bo", "cy"]
QUIET = {"workers": 1, "progress": False}
RANGES = {"learning_rate": {"from": 0, "to": 1}, "decisiveness": {"from": 0, "to": 10}}
Q = {"model": {"name": "q-learning", "negative_rate": 0.2, **RANGES}, "task": ONE_STAGE}
SHIFT = {"model": {"name": "win-stay-lose-shift", "lapse": [0.2, 0.5, 1]}, "task": ONE_STAGE}


@pytest.fixture(scope="module", autouse=True)
def small_calls():
    """A call is padded to its full size, which these few runs would mostly pay for."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tiles, "CPU_CALL_TRIAL_COUNT", 2**14)
        yield


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


@pytest.fixture(scope="module")
def result(store):
    return ps.compare({"Q": Q, "Shift": SHIFT}, out=store, **QUIET)


def test_each_evidence_and_posterior_is_that_of_quadrature(result):
    midpoints = (np.arange(100) + 0.5) / 100
    table = result.people.set_index(["participant", "model"])
    posterior = result.posterior.set_index(["participant", "model", "parameter"])
    for participant in PARTICIPANTS:
        log_likelihoods = loops.q_learning(
            games_of(participant), midpoints[:, None], 10 * midpoints, negative_rate=0.2
        )
        estimate = table.loc[participant, "Q"]
        assert estimate["error"] < 0.025
        assert estimate["log_evidence"] == pytest.approx(
            logsumexp(log_likelihoods) - np.log(1e4), abs=0.08
        )
        cdf = np.exp(log_likelihoods - logsumexp(log_likelihoods)).sum(0).cumsum()
        ends = posterior.loc[(participant, "Q", "decisiveness"), ["low", "median", "high"]].astype(
            float
        )
        levels = np.interp(ends, np.linspace(0, 10, 101), [0, *cdf])
        assert levels == pytest.approx([0.025, 0.5, 0.975], abs=0.03)

        log_likelihoods = [
            loops.win_stay_lose_shift(games_of(participant), lapse) for lapse in (0.2, 0.5, 1)
        ]
        exact = table.loc[participant, "Shift"]
        assert exact["log_evidence"] == pytest.approx(
            logsumexp(log_likelihoods) - np.log(3), abs=1e-4
        )
        assert exact["over_chance"] == pytest.approx(
            exact["log_evidence"] - log_likelihoods[2], abs=1e-4
        )
    sums = result.people.groupby("model")["log_evidence"].sum()
    assert result.models.set_index("name")["log_evidence"].to_dict() == pytest.approx(
        sums.to_dict()
    )
    assert json.loads(json.dumps(result.to_dict(), allow_nan=False))["verdict"] == result.verdict
    assert result.to_arviz("Q").posterior["learning_rate"].shape == (1, 2000, 3)


def test_a_participant_gets_the_same_answer_alone_and_from_the_store(result, store, capsys):
    together = result.people.query("participant == 'bo' and model == 'Q'")["log_evidence"].item()
    for out in (None, store):
        alone = ps.compare({"Q": Q}, at={"participant": "bo"}, out=out, workers=1)
        assert alone.people["log_evidence"].item() == pytest.approx(together, abs=1e-5)
        assert (", 0 of them new" in capsys.readouterr().err) == (out is store)
    assert ps.compare({"Q": Q, "Shift": SHIFT}, out=store, **QUIET).to_dict() == result.to_dict()


def build_biased_spec(power, low=0):
    class Biased(ps.Agent):
        bias: float = 0.5

        def init(self, key, size):
            return (), ()

        def choose(self, weights, memory, trial):
            return jax.nn.log_softmax(jax.numpy.array([0, power * self.bias]))

        def learn(self, weights, memory, trial, choice, reward):
            return weights, memory

    return {"model": {"name": Biased, "bias": {"from": low, "to": 4}}, "task": ONE_STAGE}


def test_a_checkpoint_serves_only_its_own_code_and_prior_and_may_be_damaged(tmp_path):
    def compute_evidence(spec, out=tmp_path):
        return ps.compare(spec, out=out, **QUIET).models["log_evidence"].item()

    first = compute_evidence(build_biased_spec(1))
    (checkpoint,) = tmp_path.glob("*.runs/*/*.nc")
    for other in (build_biased_spec(3), build_biased_spec(1, low=1)):
        assert compute_evidence(other) == compute_evidence(other, None) != first
    checkpoint.write_bytes(checkpoint.read_bytes()[:2000])
    repeated = ps.compare(build_biased_spec(1), out=tmp_path, **QUIET)
    assert repeated.models["log_evidence"].item() == first
    assert "corrupt-checkpoint" in [item.code for item in repeated.diagnostics]


def test_a_range_that_ends_at_zero_is_said_to_cut_off_a_posterior():
    comparison = ps.compare(build_biased_spec(3), **QUIET)
    (values,) = get_values(comparison.diagnostics, "prior-truncates-posterior")
    assert (values["side"], values["parameter"], len(comparison.notes)) == ("lower", "bias", 1)


def test_a_posterior_on_a_few_listed_numbers_is_said_to_be_too_narrow(result):
    (values,) = get_values(result.diagnostics, "few-effective-settings")
    assert (values["model"], values["count"]) == ("Shift", "under 10")


def test_a_model_that_allows_no_one_at_any_point_tried_gets_no_error_of_zero():
    never = build_biased_spec(-float("inf"), low=1)
    result = ps.compare({"never": never, "Shift": SHIFT}, **QUIET)
    assert result.people.query("model == 'never'")["error"].tolist() == [np.inf] * 3
    assert "This supposes that no setting of 'never' allows" in result.verdict
    assert "If everyone uses the same model, it is Shift" in result.verdict


class Coin(ps.Agent):
    """It has no parameter, and draws its bias anew in each run."""

    def init(self, key, size):
        return jax.random.uniform(key), ()

    def choose(self, bias, memory, trial):
        return jax.numpy.log(jax.numpy.array([bias, 1 - bias]))

    def learn(self, bias, memory, trial, choice, reward):
        return bias, memory


def test_a_model_that_draws_random_numbers_is_averaged_over_them():
    table = ps.compare({"model": {"name": Coin}, "task": ONE_STAGE}, **QUIET).people
    exact = [
        betaln(*(1 + np.bincount(np.vstack(games_of(participant))[:, 0])))
        for participant in PARTICIPANTS
    ]
    assert (abs(table["log_evidence"] - exact) < 4 * table["error"]).all()
    assert table["error"].max() < 0.1


def test_when_time_is_up_there_is_no_verdict_from_too_few_points():
    wide = Q | {"model": Q["model"] | {"decisiveness": {"from": 0, "to": 5000}}}
    late = ps.compare(wide, minutes=1e-6, **QUIET)
    assert late.verdict.startswith("No answer, because")
    (stop,) = (item for item in late.diagnostics if item.code == "time-limit")
    assert late.notes[0] == stop.message


def test_fit_finds_each_maximum_and_counts_only_parameters_that_matter():
    ranges = {"value_weight": {"from": -50, "to": 50}, "uncertainty_weight": {"from": -3, "to": 3}}
    inert = {"first_value": {"from": 0, "to": 1e-30}}
    result = ps.fit({"model": {"name": "kalman", **ranges, **inert}, "task": ONE_STAGE}, **QUIET)
    assert result.notes == ["first_value changes nothing in the Kalman filter, and is not counted."]
    for row in result.people.itertuples():
        games = games_of(row.participant)
        best = differential_evolution(
            lambda x, games=games: -loops.kalman(games, "hybrid", *x),
            [(-50, 50), (-3, 3)],
            rng=0,
            vectorized=True,
            updating="deferred",
        )
        assert row.log_likelihood == pytest.approx(-best.fun, abs=1e-3)
        assert row.bic == pytest.approx(2 * best.fun + 2 * np.log(sum(map(len, games))), abs=2e-3)
        assert row.aic == pytest.approx(2 * best.fun + 4, abs=2e-3)


def test_a_rebuilt_task_pays_what_that_option_paid_that_participant_in_that_game():
    rows = STUDY.assign(paid=100 * STUDY["first"] + 10 * STUDY["block"] + (STUDY["who"] == "bo"))
    (stage,) = load(
        {"model": {"name": "q-learning"}, "task": ONE_STAGE | {"file": rows}}
    ).conditions
    task = rebuild_task(stage.layout, [stage.task.make(None, index) for index in range(3)])()
    trials = task.make(np.random.default_rng(0), 1)
    rewards = trials.hidden[:, 1:].reshape(-1, 2, NEIGHBOUR_COUNT)
    assert len(rewards) == sum(map(len, games_of("bo")))
    game = trials.restarts.cumsum() - 1
    assert (rewards == 10 * game[:, None, None] + [[101], [201]]).all()


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ps.compare([Q], {"unit": "z"}), "leave out human"),
        (lambda: ps.compare([SHIFT], play={"name": "bandit", "arms": 3}, **QUIET), "has 3 options"),
        (lambda: ps.compare([ps.run(SHIFT | {"runs": 1}, **QUIET)]), "Give compare the specs"),
    ],
)
def test_what_does_not_apply_to_choices_is_refused(call, message):
    with pytest.raises(ps.SpecError, match=message):
        call()


def test_the_tutorial_assigns_each_participant_their_model(cli, optimised, monkeypatch):
    monkeypatch.setattr(choice_checks, "RECOVERY_COUNT", 12)
    monkeypatch.setattr(predictive_check, "SIMULATED_TRIAL_COUNT", 1)
    monkeypatch.setattr(joint_search, "CHEAP_EVALUATION_COUNT", 1)
    monkeypatch.setattr(joint_search, "MIN_TOTAL_PRIOR_COUNT", 0)
    monkeypatch.setattr(maximum_likelihood, "POSTERIOR_START_COUNT", 1)
    monkeypatch.setattr(maximum_likelihood, "RANDOM_START_COUNT", 0)
    result = run_tutorial("your-choices.md", cli)

    assert result.models["name"][0] == "q-learning"
    assert escape(result.verdict.splitlines()[1]) in Path("report.html").read_text(encoding="utf-8")
    shifts = result.people.query("model != 'q-learning' and probability > 0.5")["participant"]
    assert set(shifts) - {20} == {16, 17, 18, 19}
    assert result.at_chance == [20]
    assert_group_verdict_matches_page(result, "your-choices.md")
    assert result.checks.models.query("played_by == won_by")["share"].min() > 0.7
    assert result.checks.parameters["covered"].mean() > 0.8
    # This one stays after a reward but for half its lapses, whatever the task.
    lapse = result.posterior.query("parameter == 'lapse'")["median"].mean()
    stays = result.checks.curves.query("model == 'win-stay-lose-shift' and level == 'rewarded'")
    assert stays["mean"].item() == pytest.approx(1 - lapse / 2, abs=0.04)

    best = pd.read_csv("fits.csv").iloc[0]
    rows = pd.read_csv("choices.csv").query("subject == 1").eval("key = key == 'right'")
    games = [game[["key", "points"]].to_numpy(int) for _, game in rows.groupby("game")]
    loops.q_learning(games, best["learning_rate"], best["decisiveness"], errors=(errors := []))
    trials = pd.read_csv("trials.csv").query("participant == 1")
    assert trials["prediction_error"].tolist() == pytest.approx(errors, abs=1e-5)


BANDIT = Path(__file__).parents[4] / "shared/data/bandit/data2.csv"


@pytest.mark.skipif(not BANDIT.exists(), reason="the public study is not at hand")
def test_a_public_study_has_the_known_evidences():
    task = {"name": "table", "file": BANDIT, "participant": "subject", "restart": "block"}
    task |= {"choice": "choice", "reward": "reward", "where": {"subject": [1, 2, 3]}}
    model = {"name": "q-learning", **RANGES, "decisiveness": {"from": 0, "to": 2}}
    table = ps.compare({"model": model, "task": task}, **QUIET).people
    assert table["log_evidence"].tolist() == pytest.approx([-96.645, -58.083, -66.287], abs=0.1)
