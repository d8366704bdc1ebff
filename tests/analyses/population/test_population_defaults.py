"""What a hierarchical fit does by default about unequal spreads, modes, holdout and convergence."""

import json
import tomllib
from pathlib import Path
from typing import Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, log_expit, logsumexp, ndtr, ndtri, softmax
from scipy.stats import norm
from typer.testing import CliRunner

import paramspace as ps
from paramspace.analyses.participants.likelihood import open_likelihoods
from paramspace.analyses.population import model as population_model
from paramspace.cli.app import app
from paramspace.runtime.workspace import Workspace

pytestmark = pytest.mark.usefixtures("optimised", "no_leave_one_out")
QUIET = {"progress": False, "seed": 0}
CASES = Path(__file__).parents[4] / "shared/cases/results"
EDGES = np.linspace(0, 1, 201)
LEANS = -3 + 6 * (EDGES[1:] + EDGES[:-1]) / 2


class Biased(ps.Agent):
    """The log odds of the second option are `lean`, plus `spike` where `lean` is near 2.4."""

    lean: float = 0.0
    spike: float = 0.0

    def init(self, key: Any, size: Any) -> Any:
        return jnp.zeros(()), None

    def choose(self, weights: Any, memory: Any, trial: Any) -> Any:
        return jax.nn.log_softmax(jnp.array([0, 1]) * compute_odds(self.lean, self.spike, jnp))

    def learn(self, weights: Any, memory: Any, trial: Any, choice: Any, reward: Any) -> Any:
        return weights, memory


def compute_odds(lean, spike, xp=np):
    if xp is np and not spike:
        return lean
    return xp.where(spike == 0, lean, xp.tanh(lean) + spike * xp.exp(-((lean - 2.4) ** 2) / 0.02))


def build_spec(choices, population, spike=0.0, **columns):
    """`choices` is [participant, trial], and each of `columns` broadcasts to it."""
    columns |= {"who": np.arange(len(choices))[:, None], "choice": 1 * choices, "reward": 1}
    table = pd.DataFrame({n: np.broadcast_to(v, choices.shape).ravel() for n, v in columns.items()})
    task = {"name": "table", "file": table, "participant": "who", "choice": "choice"}
    model = {"name": Biased, "lean": {"from": -3, "to": 3}, "spike": spike}
    return {
        "model": model,
        "task": task | {"reward": "reward", "accept": "sorted-by-response"},
        "population": population,
    }


def compute_log_marginals(choices, means, sds, spike=0.0):
    """Return each participant's log evidence [..., participant] in Normal(means, sds)."""
    odds, counts = compute_odds(LEANS, spike), choices.sum(1)[:, None]
    likelihoods = np.exp(counts * log_expit(odds) + (choices.shape[1] - counts) * log_expit(-odds))
    edges = (ndtri(EDGES) - means[..., None]) / sds[..., None]
    masses = np.maximum(np.diff(ndtr(edges)), -np.diff(ndtr(-edges)))  # precise in both tails
    return np.log(masses @ likelihoods.T + 1e-300)


def compute_grid_posterior(choices, spike=0.0):
    """Return a grid of intercepts and SDs, and the log of each cell's mass before normalising."""
    means, sds = np.meshgrid(np.arange(-1.5, 1.5, 0.02), np.arange(0.005, 1.8, 0.01))
    log_prior = norm.logpdf(means) + norm.logpdf(sds, 0, 0.5) + np.log(2 * 0.02 * 0.01)
    return means, sds, log_prior + compute_log_marginals(choices, means, sds, spike).sum(-1)


@pytest.mark.usefixtures("short_chains")
def test_each_group_has_its_own_sd(tmp_path):
    is_patient = np.arange(24) >= 18
    z = np.append(0.1 * ndtri((np.arange(18) + 0.5) / 18), [-0.8, -0.3, 0.2, 0.6, 0.9, 1.3])
    choices = np.random.default_rng(0).random((24, 80)) < expit(6 * ndtr(z) - 3)[:, None]
    group = np.where(is_patient, "patient", "control")[:, None]
    fit = ps.compare({"a": build_spec(choices, {"predictors": ["group"]}, group=group)}, **QUIET)

    # The grid is over both groups' means and log SDs, which map linearly to the model's terms.
    means, log_sds = np.meshgrid(np.arange(-1.5, 2, 0.025), np.arange(-6, 1.5, 0.25))
    control, patient = (
        compute_log_marginals(choices[rows], means, np.exp(log_sds)).sum(-1).ravel()
        for rows in (~is_patient, is_patient)
    )
    is_kept = control > control.max() - 15, patient > patient.max() - 15
    (mean_0, log_sd_0), (mean_1, log_sd_1) = (
        (means.ravel()[k], log_sds.ravel()[k]) for k in is_kept
    )
    slope, log_ratio = mean_1 - mean_0[:, None], log_sd_1 - log_sd_0[:, None]
    intercept, sd = mean_0[:, None] + slope / 4, np.exp(log_sd_0[:, None] + log_ratio / 4)
    log_joint = control[is_kept[0], None] + patient[is_kept[1]] + norm.logpdf(intercept)
    log_joint += norm.logpdf(slope, 0, 0.5) + norm.logpdf(log_ratio) + norm.logpdf(sd, 0, 0.5)
    log_joint += np.log(2 * sd * 0.025**2 * 0.25**2)
    weights = softmax(log_joint)

    terms = {"intercept": intercept, "group[patient]": slope, "sd": sd}
    terms["log_sd_ratio(group[patient])"] = log_ratio
    assert list(fit.population["term"]) == list(terms)
    for row in fit.population.itertuples():
        assert row.mean == pytest.approx((weights * terms[row.term]).sum(), abs=4 * row.error)
    expected_sds = [weights.sum(1) @ np.exp(log_sd_0), weights.sum(0) @ np.exp(log_sd_1)]
    assert (abs(fit.group_sds["mean"] - np.array(expected_sds)) < 4 * fit.group_sds["error"]).all()
    (effect,) = fit.effects.query("quantity == 'difference'").itertuples()
    expected = norm.logpdf(0, 0, 0.5) - np.log(weights[abs(slope) < 0.01].sum() / 0.025)
    assert effect.log_bayes_factor == pytest.approx(expected, abs=4 * effect.factor_error)
    (row,) = fit.models.itertuples()
    assert row.log_evidence == pytest.approx(logsumexp(log_joint), abs=4 * row.error)
    fit.save(tmp_path / "fit.nc")
    assert repr(ps.load(tmp_path / "fit.nc")) == repr(fit)


@pytest.mark.parametrize("platform", ["cpu", "gpu"])
def test_a_narrow_distant_mode_of_one_participant_is_found(platform, monkeypatch):
    """Only the spike explains the first participant, who chooses one option on every trial."""
    monkeypatch.setattr(population_model, "ACCELERATOR_CALL_SIZE", 32 * 12)
    schedule = population_model.choose_schedule(platform, 12)
    monkeypatch.setattr(population_model, "choose_schedule", lambda *_: schedule)
    choices = np.arange(60) < np.array([60, *range(22, 33)])[:, None]
    fit = ps.compare({"a": build_spec(choices, {}, spike=6.0)}, **QUIET)
    assert fit.to_arviz()["posterior"].sizes["chain"] == schedule.chain_count

    means, sds, log_joint = compute_grid_posterior(choices, spike=6.0)
    for row, values in zip(fit.population.itertuples(), (means, sds), strict=True):
        assert row.mean == pytest.approx((softmax(log_joint) * values).sum(), abs=4 * row.error)
    (row,) = fit.models.itertuples()
    assert row.converged
    assert row.log_evidence == pytest.approx(logsumexp(log_joint), abs=4 * row.error)
    assert fit.posterior["median"][0] == pytest.approx(2.4, abs=0.1)


@pytest.mark.usefixtures("short_chains")
def test_the_held_out_score_is_the_posterior_predictive_density():
    """The first participant's held-out choices contradict their fitted ones."""
    rng = np.random.default_rng(0)
    choices = rng.random((8, 60)) < expit(rng.normal(0, 1, (8, 1)))
    choices[0] = (np.arange(60) < 6) | (np.arange(60) >= 30)
    spec = build_spec(choices, {}, block=np.arange(60) // 30)
    spec["task"]["holdout"] = {"block": 1}
    independent = {name: spec[name] for name in ("model", "task")}
    fit = ps.compare({"population": spec, "independent": independent}, **QUIET)

    means, sds, log_joint = compute_grid_posterior(choices[:, :30])
    all_trials, fitted = (compute_log_marginals(c, means, sds) for c in (choices, choices[:, :30]))
    expected = {
        "population": logsumexp(log_joint[..., None] + all_trials - fitted, (0, 1))
        - logsumexp(log_joint)
    }
    prior = np.zeros(()), np.ones(())
    all_trials, fitted = (compute_log_marginals(c, *prior) for c in (choices, choices[:, :30]))
    expected["independent"] = all_trials - fitted
    for row in fit.models.itertuples():
        table = fit.held_out[fit.held_out["model"] == row.name]
        assert (abs(table["held_out"] - expected[row.name]) < 4 * table["held_out_error"]).all()
        assert abs(row.held_out - expected[row.name].sum()) < 4 * row.held_out_error < 1


def test_building_the_likelihood_puts_no_indices_on_the_default_device():
    spec = build_spec(np.eye(4, dtype=bool), {})
    models = open_likelihoods(spec, {}, Workspace(progress=False))
    (population,) = population_model.build_populations(models)
    with jax.transfer_guard("disallow_explicit"):
        function = population.likelihood.bind(np.arange(4))
    assert isinstance(function.args[-1], np.ndarray)


def test_an_unconverged_fit_is_marked_and_exits_with_an_error(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    choices = np.random.default_rng(0).random((6, 20)) < 0.5
    groups = np.repeat(["a", "b"], 3)[:, None]
    table = build_spec(choices, {}, group=groups)["task"]["file"]
    table.assign(reward=table.index % 3 == 0).astype({"reward": int}).to_csv("t.csv", index=False)
    Path("s.toml").write_text(
        '[task]\nname = "table"\nfile = "t.csv"\nparticipant = "who"\nchoice = "choice"\n'
        'reward = "reward"\n[model]\nname = "q-learning"\nlearning_rate = { from = 0, to = 1 }\n'
        '[population]\npredictors = ["group"]\n'
    )
    arguments = "fit s.toml --minutes 1e-6 --json --csv out.csv -o out.svg"
    outcome = CliRunner().invoke(app, arguments.split())
    assert outcome.exit_code == 3
    answer = json.loads(outcome.stdout)
    assert not answer["complete"]
    assert {(row["converged"], row["bayes_factor"]) for row in answer["effects"]} == {(False, None)}
    assert not pd.read_csv("out.csv")["converged"].any()
    assert "INCOMPLETE" in Path("out.svg").read_text()

    # Chains that started from an incomplete search are not resumed.
    models = open_likelihoods("s.toml", {}, Workspace("results", progress=False))
    assert population_model.build_populations(models)[0].state.call_count == 0


@pytest.mark.skipif(not CASES.exists(), reason="needs ../shared")
def test_the_missed_mode_case_matches_quadrature():
    """The reference has outliers spread from 0 to the longest time, a pause of 300 s."""
    spec = tomllib.loads((CASES / "missed-mode/pause.toml").read_text())
    spec["task"]["file"] = str(CASES / "missed-mode/pause.csv")
    spec["task"] |= {"rt_range": [0, 300_000], "accept": ["wide-rt-range"]}
    fit = ps.compare(spec, **QUIET)
    (sd,) = fit.population.query("parameter == 'non_decision' and term == 'sd'").itertuples()
    (seventh,) = fit.posterior.query(
        "participant == 7 and parameter == 'non_decision'"
    ).itertuples()
    assert sd.mean == pytest.approx(0.305, abs=4 * sd.error)
    assert seventh.mean == pytest.approx(0.113, abs=4 * seventh.error)
    assert fit.models["log_evidence"][0] == pytest.approx(-1893.56, abs=4 * fit.models["error"][0])


@pytest.mark.skipif(not CASES.exists(), reason="needs ../shared")
@pytest.mark.usefixtures("short_chains")
def test_the_unequal_variance_case_shows_no_effect():
    fit = ps.fit(CASES / "unequal-variance/null.toml", **QUIET)
    assert fit.converged
    assert fit.effects["bayes_factor"].max() < 10


def test_each_word_has_its_own_search():
    class Signed(Biased):
        direction: Literal["forward", "reversed"] = "forward"

        def choose(self, weights: Any, memory: Any, trial: Any) -> Any:
            sign = 1 if self.direction == "forward" else -1
            return jax.nn.log_softmax(jnp.array([0, sign]) * self.lean)

    spec = build_spec(np.arange(60) < np.array([[48], [50], [52]]), {})
    spec["model"] |= {"name": Signed, "direction": ["forward", "reversed"]}
    models = open_likelihoods(spec, {}, Workspace(progress=False))
    populations = population_model.build_populations(models)
    signs = [np.sign(population.state.chains.population[:, 0]) for population in populations]
    np.testing.assert_array_equal(signs, [[1] * 24, [-1] * 24])
