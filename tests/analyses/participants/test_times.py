"""[times] from a spec to an answer, against loops in float64."""

import re
from pathlib import Path
from unittest import mock

import jax
import numpy as np
import pandas as pd
import pytest
from refusals import expect_refusal
from scipy import stats
from tutorials import assert_group_verdict_matches_page, run_tutorial

import paramspace as ps
from paramspace.analyses.compare import choices_workflow as comparing
from paramspace.analyses.compare.result import ChoiceComparison
from paramspace.analyses.participants import checks
from paramspace.analyses.participants.likelihood import open_likelihoods
from paramspace.analyses.participants.time_curves import compute_time_curves
from paramspace.core.errors import SpecError
from paramspace.core.task import Trials
from paramspace.inference import joint_search
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

rng, N = np.random.default_rng(0), 110
ROWS = pd.DataFrame({"who": np.arange(N) // 60, "pace": np.where(np.arange(N) % 3, "fast", "slow")})
ROWS[["left", "right"]] = [rng.permutation(3)[:2] + 1 for _ in range(N)]
ROWS["took"] = np.where(rng.random(N) < 0.5, ROWS["left"], ROWS["right"])
ROWS = ROWS.assign(
    paid=rng.integers(2, size=N), light=rng.integers(1, 4, N), ok=np.arange(N) % 9 > 0
)
ROWS["ms"] = np.where(np.arange(N) == 7, np.nan, rng.uniform(350, 2100, N))
TABLE = {"name": "table", "file": ROWS, "participant": "who", "rt": "ms", "rt_range": [100, 2000]}
PAIRS = TABLE | {"choice": "took", "reward": "paid", "offered": ["left", "right"]}
LIGHTS = TABLE | {"stimulus": "light", "correct": "ok"}
AGENT = {"name": "q-learning", "learning_rate": 0.3, "decisiveness": 2}
DIFFUSION = {"rule": "diffusion", "boundary": 1.7, "non_decision": 0.38, "start": 0.3}
DIFFUSION |= {"drift": "matched", "deadline": False}  # the times are uniform
RACE = {"rule": "race", "boundary": 1.2, "non_decision": 0.38, "urgency": 0.5, "gain": 2}
RACE |= {"deadline": False}
COUNTS, REGRESSION = {"name": "ngram"}, {"rule": "regression"}


def spec(model=AGENT, task=PAIRS, times=DIFFUSION, **more):
    return {"runs": 1, "model": model, "task": task, "times": times, **more}


def diffusion(t, chances, is_right, boundary=1.7):
    drift, k = np.log(chances[1] / chances[0]) / boundary, np.arange(1, 400)
    drift, start = (-drift, 0.7) if is_right else (drift, 0.3)
    series = k * np.exp(-((k * np.pi / boundary) ** 2) * t / 2) * np.sin(k * np.pi * start)
    return np.pi / boundary**2 * np.exp(-drift * boundary * start - drift**2 * t / 2) * series.sum()


def race(t, chances, is_right):
    own, other = (
        stats.invgauss(1 / (0.5 + 2 * p) / 1.2, scale=1.2**2) for p in chances[:: 1 - 2 * is_right]
    )
    return own.pdf(t) * other.sf(t)


def integrate_density(density, *arguments):
    """Return the probability of a choice at any time, by the trapezoid rule in log time."""
    log_times = np.linspace(np.log(1e-3), np.log(200), 100)
    return np.trapezoid([t * density(t, *arguments) for t in np.exp(log_times)], log_times)


def compute_log_likelihoods(density, rate=0.3, decisiveness=2):
    """Return each participant's. A choice without a time is scored by its probability."""
    log_likelihoods, values = np.zeros(2), np.zeros((2, 4))
    for row in ROWS.itertuples():
        odds = np.exp(decisiveness * values[row.who, [row.left, row.right]])
        arguments = odds / odds.sum(), row.took == row.right, row
        if np.isnan(row.ms):
            probability = integrate_density(density, *arguments)
            log_likelihoods[row.who] += np.log(0.98 * probability + 0.02 / 2)
        elif 100 <= row.ms <= 2000:
            decision_time = row.ms / 1000 - 0.38
            time_density = density(decision_time, *arguments) if decision_time > 0 else 0
            log_likelihoods[row.who] += np.log(0.98 * time_density + 0.02 / (2 * 1.9))
        values[row.who, row.took] += rate * (row.paid - values[row.who, row.took])
    return log_likelihoods


def test_a_diffusion_with_a_boundary_for_each_level_is_run_replayed_and_differentiated():
    times = DIFFUSION | {
        "boundary": {"by": "pace"},
        "boundary[fast]": 1.1,
        "boundary[slow]": [1.7, 2],
    }
    result = ps.run(spec(times=times), progress=False)

    def expected(slow):
        return compute_log_likelihoods(
            lambda *own: diffusion(*own[:3], slow if own[3].pace == "slow" else 1.1)
        )

    assert np.allclose(result["log_likelihood"].squeeze(), [expected(1.7), expected(2)], atol=1e-3)
    replayed = ps.replay(result, {"boundary[slow]": 2, "participant": 1}, task={"file": ROWS})
    assert replayed["response"].sum() == pytest.approx(expected(2)[1], abs=1e-3)
    f = ps.log_likelihood(spec(times=times))
    slope = jax.jit(jax.grad(lambda slow: f({"boundary[slow]": slow}).sum()))(2.0)
    assert slope == pytest.approx((expected(2.001) - expected(1.999)).sum() / 0.002, rel=1e-3)


def test_chance_is_the_best_rules_without_a_preference_and_bic_counts_the_rules_parameters():
    study = {
        "task": PAIRS,
        "times": DIFFUSION,
        "models": {"a": AGENT, "b": AGENT | {"times": RACE}},
    }
    people = ps.compare(study, progress=False).people.set_index(["model", "participant"])
    rules = [lambda *own: diffusion(*own[:3]), lambda *own: race(*own[:3])]
    chance = np.max([compute_log_likelihoods(rule, decisiveness=0) for rule in rules], 0)
    for name, rule in zip("ab", rules):
        assert np.allclose(
            people.loc[name, "log_evidence"], compute_log_likelihoods(rule), atol=1e-3
        )
        assert np.allclose(
            people.loc[name, "over_chance"], compute_log_likelihoods(rule) - chance, atol=1e-3
        )
    found = ps.fit(spec(times=DIFFUSION | {"boundary": [1.7, 9]}), progress=False)
    counts = ROWS[ROWS["ms"].isna() | (ROWS["ms"] <= 2000)].groupby("who").size()
    assert np.allclose(
        found.people["bic"], np.log(counts) - 2 * compute_log_likelihoods(rules[0]), atol=2e-3
    )
    assert np.allclose(
        found.trials.groupby("who")["log_density"].sum(),
        compute_log_likelihoods(rules[0]),
        atol=1e-3,
    )


@pytest.mark.parametrize(
    "own",
    [
        spec(),
        spec(
            {"name": "lasr", "forgetting": 9, "slots": 1, "learning_rate": 1},
            TABLE | {"stimulus": "light", "choice": "took"},
            RACE,
        ),
    ],
    ids=["an agent", "a model"],
)
def test_players_times_are_drawn_by_the_rule_that_scores_them(own):
    """Then the likelihood's derivative has a mean of 0 at the truth (Bartlett's first identity)."""
    own = own | {"task": own["task"] | {"rt_range": [0, 20_000]}}
    if own["times"] is RACE:
        own["model"] = own["model"] | {"init_range": 0}
    with Workspace(progress=False) as workspace:
        (model,) = open_likelihoods([own], {}, workspace)
        dataset = model.simulate_dataset(model.build_cells({}, 64), np.arange(64) % 2)
    again, sweep = model.with_dataset(dataset), model.sweep
    for name in {"start", "boundary", "race_gain", "urgency"} & sweep.model.space.fixed.keys():
        values = sweep.model.space.fixed[name] * np.repeat([0.98, 1.02], 64)
        logs = again.evaluate_cells(
            sweep.model.space.at_points({name: values}), np.arange(128) % 64
        )
        assert stats.ttest_1samp(logs[64:] - logs[:64], 0).pvalue > 0.001


def test_the_mean_time_of_blind_players_is_the_known_one():
    times = DIFFUSION | {"outliers": 0}
    task, measure = {"name": "bandit", "games": 1, "trials": 50}, {"score": "time", "by": "game"}
    found = ps.run(
        spec(AGENT | {"decisiveness": 0}, task, times, measure=measure, runs=64), progress=False
    )
    each = found["response"].values.ravel()
    assert abs(each.mean() - 1000 * (0.38 + 0.3 * 0.7 * 1.7**2)) < 3.3 * stats.sem(each)


def test_a_regression_gives_the_closed_form_and_the_slope_in_ms_a_bit():
    names = ["practice", "stimulus", "repeat", "after_error", "pace", "paid"]
    expected = []
    for _, rows in ROWS.groupby("who"):
        counts, last, bits = np.ones((4, 4)), 0, []
        for light in rows["light"]:
            bits.append(-np.log2(counts[last, light] / counts[last, 1:].sum()))
            counts[last, light], last = counts[last, light] + 1, light
        trial, kept = np.arange(len(rows)) + 1, rows["ok"] & (rows["ms"] <= 2000)
        x = [trial, np.log(trial), pd.get_dummies(rows["light"]), rows["light"].diff() == 0]
        x += [~rows["ok"].shift(fill_value=True), rows["pace"] == "slow", rows["paid"]]
        x, logs = np.column_stack(x).astype(float)[kept], np.log(rows["ms"][kept])
        y, s = (own - x @ np.linalg.lstsq(x, own)[0] for own in (logs, np.array(bits)[kept]))
        m, rho = len(x) - np.linalg.matrix_rank(x), np.corrcoef(y, s)[0, 1]
        w = m / 16 / (1 + m / 16)
        t = rho * np.sqrt(w * m / (1 - w * rho**2))
        log = np.log(2 * stats.t.cdf(t, m)) - np.log1p(m / 16) / 2 - m / 2 * np.log1p(-w * rho**2)
        unit = w * (y @ s) / (s @ s) / t * np.exp(logs.mean())
        expected.append(
            [log, *unit * (t + stats.t.isf(stats.t.cdf(t, m) * np.array([0.5, 0.025]), m))]
        )
    logs, medians, highs = np.transpose(expected)
    own = spec(COUNTS, LIGHTS, REGRESSION | {"covariates": names})
    assert np.allclose(ps.run(own, progress=False)["log_likelihood"].squeeze(), logs, atol=1e-4)
    found = ps.compare([own], progress=False)
    assert np.allclose(found.people[["log_evidence", "over_chance"]].T, logs, atol=1e-4)
    assert np.allclose(found.posterior[["median", "high"]].T, [medians, highs], rtol=0.02)
    fitted = ps.fit(own, progress=False)
    assert np.allclose(fitted.people["ms_per_bit"], medians, rtol=0.02)
    assert np.allclose(fitted.trials["surprise"][60:], np.log(2) * np.array(bits), atol=1e-5)


def test_a_surprise_that_the_covariates_explain_wholly_gives_zero_and_a_gradient():
    still = {"name": "lasr", "slots": 1, "forgetting": 1, "learning_rate": 0, "init_range": 0}
    assert not ps.run(spec(still, LIGHTS, REGRESSION), progress=False)["log_likelihood"].any()
    assert not ps.log_likelihood(spec(still, LIGHTS, REGRESSION))().any()
    f = ps.log_likelihood(spec(COUNTS | {"order": 0}, LIGHTS, REGRESSION))
    logs, slopes = jax.jit(jax.vmap(jax.value_and_grad(lambda d: f({"decay": d}).sum())))(
        np.array([0, 0.5])
    )
    assert logs.all() and np.isfinite(slopes).all()


def with_times(times, **keys):
    return PAIRS | {"file": ROWS.assign(ms=times), "rt_range": None} | keys


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize(
    ("invalid_spec", "code", "message"),
    [
        (spec(task=with_times(ROWS["ms"] / 1000)), "time-unit", ""),
        (spec(task=with_times(ROWS["ms"] / 1000 ** ROWS["who"])), "mixed-time-units", ""),
        (spec(task=with_times(ROWS["ms"], rt_unit="s")), "time-unit", ""),
        (spec(task=PAIRS | {"rt_range": [0, 4]}), "no-scored-trials", "rt_range"),
        (spec(task=with_times(ROWS["ms"].mask(ROWS.index == 3, -1))), "unmodelled-times", ""),
        (spec(times=DIFFUSION | {"non_decision": [0.9, 1]}), None, "under its whole range"),
        (spec(times=DIFFUSION | {"outliers": 0}), None, "or allow some outliers"),
        (spec(times=DIFFUSION | {"non_decision": [0, 200, 400]}), None, "Is 200 in ms?"),
        (spec(task=PAIRS | {"rt": None, "rt_range": None}), None, "name the column of times"),
        (spec(task=PAIRS | {"offered": None}), None, "this task has 3"),
        (spec(task={"name": "two-step"}), None, "have two choices"),
        (spec(task={"name": "bandit"}), None, "add rt_range"),
        (spec(times=REGRESSION), None, "no `choice`"),
        (spec(COUNTS, LIGHTS), None, 'use rule = "regression"'),
        (spec(times={"rule": "difusion"}), None, "diffusion"),
        (spec(times={"rule": "race", "boundary": 1}), None, "times.non_decision: this is missing"),
        (
            spec(times=DIFFUSION | {"urgency": 1}),
            None,
            "times.urgency: the rule diffusion has no such",
        ),
        (spec(times=DIFFUSION | {"start": 1}), None, "times.start"),
        (spec(measure={"score": "stay"}), None, "[times] decides"),
        (spec(COUNTS, LIGHTS, REGRESSION | {"covariates": ["ms"]}), None, "column of times"),
        (spec(COUNTS, LIGHTS, REGRESSION | {"covariates": ["practise"]}), None, "practice"),
    ],
)
def test_an_invalid_times_spec_is_refused(invalid_spec, code, message):
    with expect_refusal(code, re.escape(message)):
        load(invalid_spec)


def test_models_that_are_scored_on_different_data_are_not_compared():
    plain = spec(COUNTS, LIGHTS, REGRESSION)
    for pair, said in [
        ([spec(), spec(times=None)], "choices with their times against no times"),
        (
            [spec(), spec(task=PAIRS | {"rt_range": [100, 2500]})],
            "the task's settings|different tasks",
        ),
        ([plain, plain | {"times": REGRESSION | {"covariates": []}}], r"stimulus\] against"),
    ]:
        for workflow, models in [(ps.compare, dict(zip("ab", pair))), (ps.fit, pair)]:
            with pytest.raises(SpecError, match=said):
                workflow(models, progress=False)


def test_each_rule_and_set_of_covariates_has_stored_runs_of_its_own():
    each = [spec(times=times) for times in (None, DIFFUSION, RACE)]
    each += [spec(COUNTS, LIGHTS, REGRESSION | {"covariates": own}) for own in ([], ["repeat"])]
    assert len({load(own).fingerprint.hex for own in each}) == len(each)


def test_times_are_parted_by_the_option_that_paid_most_in_each_game():
    choice, second_game = np.arange(24) % 2, np.arange(24) >= 12
    trials = Trials(choice, rt=np.arange(24) + 100.0 * (choice != second_game), scored=choice >= 0)
    trials = trials._replace(
        choices=choice[:, None], states=0 * choice[:, None], learn=trials.scored
    )
    trials = trials._replace(
        rewards=1.0 * (choice == second_game), restarts=np.arange(24) % 12 == 0
    )
    trials = trials._replace(timing={"time": trials.rt / 1000})
    _, better, worse = compute_time_curves(trials, ["all"], 0 * choice)
    assert (better[0], better[-1][2], worse[-1][2]) == ("time in ms of better choices", 11.5, 111.5)


@pytest.fixture
def reduced_search(monkeypatch):
    """Reduce the search and the recovery check, and evaluate only the first alternative prior."""
    monkeypatch.setattr(joint_search, "REFINEMENT_FACTOR", 1)
    monkeypatch.setattr(joint_search, "MIN_TOTAL_PRIOR_COUNT", 0)
    monkeypatch.setattr(checks, "RECOVERY_COUNT", 4)
    estimate = comparing.estimate_under_other_priors
    monkeypatch.setattr(
        comparing, "estimate_under_other_priors", lambda *arguments: [next(estimate(*arguments))]
    )


def test_the_tutorial_on_choices_finds_the_model_and_its_times(cli, optimised, reduced_search):
    with mock.patch.object(ChoiceComparison, "_write_report"):  # which would run the checks
        comparison = run_tutorial("your-times.md", cli)
    assert_group_verdict_matches_page(comparison, "your-times.md")
    assert comparison.models.set_index("name").loc["values", "best_for"] == 12
    non_decision = comparison.posterior.query("model == 'values' and parameter == 'non_decision'")
    fastest = pd.read_csv("timed.csv").groupby("subject")["seconds"].min().to_numpy()
    assert (non_decision["median"].between(0.18, 0.52) & (non_decision["high"] < fastest)).all()


def test_the_tutorial_on_sequences_finds_the_model_and_its_slope(cli, optimised, reduced_search):
    comparison = run_tutorial("your-sequence-times.md", cli)
    assert_group_verdict_matches_page(comparison, "your-sequence-times.md")
    assert comparison.models["name"][0] == "triplets" and comparison.models["best_for"][0] == 12
    slopes = ps.compare("lights.toml:triplets", at={"decay": 1}, progress=False).posterior["median"]
    typical = np.exp(np.log(pd.read_csv("lights.csv")["ms"]).mean())
    assert abs(slopes.mean() - 0.06 * typical) < 3 * slopes.sem()
    assert len(comparison.checks.covariates) == 4
    assert "With every set of covariates" in Path("report.html").read_text(encoding="utf-8")
    comparison.save("comparison.nc")
    assert len(ps.plot.surprise(ps.load("comparison.nc"))) == 2
