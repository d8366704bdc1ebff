"""Likelihoods that bypass the store, and whether a run is random."""

import time

import choice_loops as loops
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from choice_loops import ONE_STAGE, TWO_STAGES, games_of
from fixtures import ROOT, Cycle, Delta, Recency
from scipy.special import expit
from scipy.stats import norm
from trial_loops import TASKS
from tutorials import read_code_blocks
from volatility_loops import SETTINGS, build_spec

import paramspace as ps
from paramspace.core.errors import DeadlineExceededError
from paramspace.core.parameters import get_parameters
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec import catalog
from paramspace.spec.loading import load

PEOPLE = ["ann", "bo", "cy"]
GUESSES = {key: ONE_STAGE[key] for key in ("name", "file", "participant", "choice", "missed")}
GUESSES["stimulus"] = "second"
Q = {"model": {"name": "q-learning"}, "task": ONE_STAGE}


def simulator_of(model, task=ONE_STAGE, folder=None, more=(), **options):
    sweep = load({"model": model, "task": task, **dict(more)})
    return Simulator(sweep, Workspace(folder, progress=False, **options))


def build_likelihood(simulator):
    return LikelihoodFunction(simulator.sweep, simulator.workspace)


def test_many_cells_of_two_forms_are_the_loops_and_nothing_is_stored(tmp_path):
    simulator = simulator_of({"name": "q-learning"}, folder=tmp_path, workers=2)
    rng, count = np.random.default_rng(0), 9000
    rates, who, is_two = rng.random(count), rng.integers(3, size=count), rng.random(count) < 0.1
    values = {"learning_rate": rates, "rates": np.where(is_two, "two", "one")}
    cells = simulator.sweep.model.space.at_points(values)
    negative = np.where(is_two, 0.1, rates)
    exact = np.array([loops.q_learning(games_of(one), rates, 3, negative) for one in PEOPLE])
    likelihood = build_likelihood(simulator)
    for _ in range(2):  # the second time, in jobs that are sized by the first
        found = likelihood.evaluate_cells(cells, who)
        np.testing.assert_allclose(found, exact[who, np.arange(count)], atol=1e-4)
    assert (
        simulator.workspace.requested_run_count
        == simulator.workspace.computed_run_count
        == 2 * count
    )
    assert not list(tmp_path.iterdir())
    simulator.workspace.deadline = time.monotonic()
    with pytest.raises(DeadlineExceededError):
        build_likelihood(simulator).evaluate_cells(cells, who)


@pytest.mark.parametrize(
    ("model", "task", "more"),
    [
        ({"name": Delta, "source": ["first", "trial"], "rate": [0.3, 1e30]}, ONE_STAGE, {}),
        ({"name": "win-stay-lose-shift", "lapse": [0, 0.2]}, TWO_STAGES, {}),
        ({"name": "lasr", "learning_rate": 0.1, "forgetting": 2}, GUESSES, {}),
        ({"name": Recency}, GUESSES, {"pretrain": GUESSES | {"choice": None, "missed": None}}),
    ],
    ids=["random or diverging", "ruled out", "a model", "pretrained"],
)
def test_it_is_that_of_the_stored_run(model, task, more, tmp_path):
    more = {role: {k: v for k, v in own.items() if v is not None} for role, own in more.items()}
    simulator = simulator_of(model, task, tmp_path, more)
    cells = simulator.sweep.model.space
    who = np.arange(cells.size) % 3
    stored = simulator.compute_runs(cells, 1, 5, participants=who).values["log_likelihood"]
    np.testing.assert_allclose(
        build_likelihood(simulator).evaluate_cells(cells, who, 5), stored, rtol=1e-5
    )
    assert np.isfinite(stored).any()


class Fixed(Cycle):
    def make(self, rng):
        return super().make(np.random.default_rng(0))


@pytest.mark.parametrize(
    ("model", "task", "is_random"),
    [
        *(({"name": Delta, "source": noise}, ONE_STAGE, False) for noise in ("none", "fixed")),
        *(({"name": Delta, "source": n}, ONE_STAGE, True) for n in ("first", "trial", "python")),
        ({"name": Delta}, {"name": "bandit"}, True),
        ({"name": "ngram"}, {"name": Cycle}, True),
        ({"name": "ngram"}, {"name": Cycle, "sequences": 1}, False),
        ({"name": "ngram"}, {"name": Fixed}, False),
        ({"name": "lasr", "learning_rate": 0.1, "forgetting": 2}, {"name": Fixed}, True),
    ],
)
def test_whether_runs_can_differ(model, task, is_random):
    simulator = simulator_of(model, task)
    assert simulator.is_random(simulator.sweep.model.space) == is_random


def test_the_public_function_goes_through_jit_and_vmap():
    f = ps.log_likelihood(Q | {"model": {"name": "q-learning", "lapse": {"from": 0, "to": 1}}})
    rates, given = np.array([0.2, 0.5, 0.9]), {"lapse": 0.1, "negative_rate": 0.05}
    exact = [loops.q_learning(games_of(who), rate, **given) for who, rate in zip(PEOPLE, rates)]
    assert f.participants == PEOPLE
    np.testing.assert_allclose(jax.jit(f)({"learning_rate": rates, **given}), exact, atol=1e-4)
    each = jax.vmap(lambda rate: f({"learning_rate": rate, **given}))(rates)
    np.testing.assert_allclose(np.diag(each), exact, atol=1e-4)
    with jax.enable_x64(True):
        np.testing.assert_allclose(f({"learning_rate": list(rates), **given}), exact, atol=1e-11)


AGENTS = {n: cls for n, cls in catalog.built_ins("model").items() if issubclass(cls, ps.Agent)}
WORDS = {"q-learning": {"rates": "two"}}
SEPARATE = ("model_based_weight", "model_free_weight")  # which take others' place


def ends_of(parameter):
    """The ends that are allowed; a far value where there is none; and 0."""
    for value in (-3.0, 0.0, 1.0, 200.0):
        try:
            yield parameter.check(value)
        except ps.SpecError:
            continue


@pytest.mark.parametrize("name", AGENTS)
def test_gradients_match_finite_differences_at_the_ends_of_the_ranges_too(name):
    task = TASKS.get(name, ONE_STAGE)
    spec = {"model": {"name": name, **WORDS.get(name, {})}, "task": task}
    f = ps.log_likelihood(build_spec(name) if name in SETTINGS else spec)
    floats = {n: own for n, own in get_parameters(AGENTS[name]).items() if own.kind is float}
    floats = {n: own for n, own in floats.items() if n not in SEPARATE}
    usual = {n: own.default or 0.13 for n, own in floats.items()} | SETTINGS.get(name, {})
    points = [usual | {n: end} for n, own in floats.items() for end in ends_of(own)]
    points = np.array([list(point.values()) for point in [usual, *points]], float)

    def total(point):
        return f(dict(zip(floats, point))).sum()

    single = jax.jit(jax.vmap(jax.value_and_grad(total)))(points)
    with jax.enable_x64(True):
        both, step = jax.jit(jax.vmap(jax.value_and_grad(total))), 1e-8
        at, slopes = map(np.array, both(points))
        moves = step * np.eye(len(floats))
        up, down = (np.array([both(points + s * one)[0] for one in moves]).T for s in (1, -1))
    with np.errstate(invalid="ignore"):
        above, below = (up - at[:, None]) / step, (at[:, None] - down) / step
    # A kink or an end has a slope on each side, and a step has none.
    is_near = [np.isclose(slopes, own, 2e-4, 2e-3) for own in (above, below, (above + below) / 2)]
    possible = ~np.isneginf(single[0])
    assert (~possible).sum() <= (5 if name == "hgf" else 1)  # negative or infinite variances
    assert np.any(is_near, 0)[possible].all()
    np.testing.assert_allclose(single[1][possible], slopes[possible], rtol=2e-3, atol=2e-2)


def test_q_learning_has_a_finite_gradient_when_it_is_all_but_certain():
    f = ps.log_likelihood(Q)
    slopes = jax.grad(lambda p: f(p).sum())({"decisiveness": 200.0, "learning_rate": 0.9})
    ends = [sum(loops.q_learning(games_of(who), 0.9, b) for who in PEOPLE) for b in (199.9, 200.1)]
    assert slopes["decisiveness"] == pytest.approx((ends[1] - ends[0]) / 0.2, rel=1e-3)
    assert np.isfinite(slopes["learning_rate"])


class Logarithmic(Delta):
    """It has no derivative at the reward of 0 that fills a missed trial."""

    def init(self, key, size):
        return jnp.zeros(2, jnp.float32), ()

    def learn(self, values, memory, trial, choice, reward):
        return super().learn(values, memory, trial, choice, jnp.log(reward))


@pytest.mark.parametrize("x64", [False, True])
def test_missed_trials_and_padding_leave_a_gradient_finite(x64):
    task = ONE_STAGE | {"file": loops.STUDY.assign(paid=loops.STUDY["paid"] + 1)}
    f = ps.log_likelihood({"model": {"name": Logarithmic}, "task": task})
    with jax.enable_x64(x64):
        slope = jax.grad(lambda rate: f({"rate": rate}).sum())(0.3)
        expected = (f({"rate": 0.31}) - f({"rate": 0.29})).sum() / 0.02
        assert float(slope) == pytest.approx(float(expected), rel=0.01)


@pytest.mark.parametrize(
    ("spec", "given", "message"),
    [
        ({}, {"learning_rat": 1}, "no parameter 'learning_rat'.*learning_rate"),
        ({}, {"lapse": np.zeros(2)}, "one for each of the 3 participants"),
        ({}, {"lapse": "high"}, "give one number"),
        ({}, {"rates": "two"}, "rates is no float"),
        ({}, [0.1], "as a dict"),
        ({"model": {"name": "q-learning", "lapse": [0, 0.1]}}, {}, "no single value of lapse"),
        ({"model": {"name": "kalman", "rule": ["ucb", "value"]}}, {}, "model.rule is no float"),
        ({"model": {"name": Delta, "source": "trial"}}, {}, "draws random numbers"),
        ({"task": {"name": "bandit"}}, {}, "of participants' choices"),
    ],
)
def test_what_has_no_likelihood_is_refused(spec, given, message):
    with pytest.raises(ps.SpecError, match=message):
        ps.log_likelihood(Q | spec)(given)


def test_the_manual_fits_an_agent_with_numpyro(monkeypatch):
    pytest.importorskip("numpyro")
    (program,) = [body for _, _, body in read_code_blocks("python.md") if "numpyro" in body]
    assert len([line for line in program.splitlines() if line]) <= 20
    monkeypatch.chdir(ROOT / "tests/data/format-2")
    exec(program, names := {})
    draws = np.asarray(names["mcmc"].get_samples()["decisiveness"])

    # The same posterior by quadrature, of the float64 loop.
    rows = pd.read_csv("choices.csv").dropna()
    rows = rows.assign(arm=rows["arm"] == "R")[["who", "game", "arm", "paid"]]
    logit, betas = np.linspace(-6, 6, 121), np.linspace(0.05, 19.95, 200)
    own = norm.pdf(logit, logit[:, None], 0.5)
    posterior = norm.pdf(logit)[:, None]
    for _, person in rows.groupby("who"):
        games = [game[["arm", "paid"]].to_numpy(int) for _, game in person.groupby("game")]
        posterior = posterior * (
            own @ np.exp(loops.q_learning(games, expit(logit)[:, None], betas))
        )
    mean = np.average(betas, weights=posterior.sum(0))
    sd = np.average((betas - mean) ** 2, weights=posterior.sum(0)) ** 0.5
    assert abs(draws.mean() - mean) < 4 * sd / np.sqrt(200)
    assert draws.std() == pytest.approx(sd, rel=0.25)


def test_one_long_person_is_played_apart_and_nobodys_likelihood_changes(tmp_path):
    rng, lengths = np.random.default_rng(0), [30] * 20 + [1200] + [25] * 19
    rows = pd.DataFrame({"who": np.repeat(np.arange(40), lengths)})
    rows["choice"], rows["reward"] = rng.integers(2, size=(2, len(rows)))
    rows.to_csv(file := tmp_path / "trials.csv", index=False)
    task = {"name": "table", "file": str(file), "participant": "who"}
    model = {"name": "q-learning", "learning_rate": 0.3}
    simulator = simulator_of(model, task | {"choice": "choice", "reward": "reward"})
    assert build_likelihood(simulator).padded_lengths.tolist() == [30] * 20 + [1200] + [30] * 19
    space, who = simulator.sweep.model.space, np.array([39, 20, 0, 21], np.int32)
    cells = space.numbered(0 * who)
    stored = simulator.compute_runs(space, 1).values["log_likelihood"][who]
    np.testing.assert_allclose(
        build_likelihood(simulator).evaluate_cells(cells, who), stored, rtol=1e-5
    )
    short = build_likelihood(simulator).build_jax_function(space.at(0), 30)
    np.testing.assert_allclose(short({}, who[who != 20]), stored[who != 20], rtol=1e-5)
