"""The whole trial through the workflows: users' agents, players, and held-out choices."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import trial_loops as loops
from scipy.special import logsumexp
from trial_loops import AT, OFFERS, STUDY, SUMS

import paramspace as ps
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.runtime.rebuilt_task import rebuild_task
from paramspace.runtime.simulated_spec import attach_dataset
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

WHOLE = OFFERS | {"shown": ["set_size"], "feedback": ["gain", "loss"], "holdout": {"game": 1}}


class Reader(ps.Agent):
    """Knows nothing of offers, and reads all else."""

    peeks: str = ""

    def init(self, key, size):
        return jnp.zeros(size.units), ()

    def choose(self, weights, memory, trial):
        if self.peeks:
            weights += trial.payoffs if self.peeks == "payoffs" else trial.feedback["gain"]
        return jax.nn.log_softmax(weights / trial.shown["set_size"])

    def learn(self, weights, memory, trial, choice, reward):
        return trial.payoffs.at[choice].add(trial.feedback["loss"] / 200), memory


def create_reference_reader():
    weights = np.zeros(4)

    def learn(t):
        weights[:] = [t.payoffs.get(option, 0) for option in range(4)]
        weights[t.c] += (t.r - 1) / 2

    return lambda t: t.softmax(weights / t.set_size), learn


def test_any_agent_is_renormalised_over_the_offer_and_held_out_trials_do_not_count():
    result = ps.run({"runs": 1, "model": {"name": Reader}, "task": WHOLE}, progress=False)
    expected = (
        loops.log_chances(create_reference_reader, WHOLE)[STUDY["game"] == 0]
        .groupby(STUDY["who"])
        .sum()
    )
    np.testing.assert_allclose(result["log_likelihood"].values.ravel(), expected, atol=1e-4)
    with pytest.warns(UserWarning, match="prediction_error is left empty"):
        run = ps.replay(result, {"participant": "bo"}, model=Reader, task={"file": STUDY})
    assert ((run["output"] > 0) == run["offered"]).all()
    assert not {"counted", "tested"} & set(run)


@pytest.mark.parametrize(
    ("peeks", "task", "message"),
    [
        ("payoffs", WHOLE, "trial.payoffs is known only after the choice"),
        ("feedback", WHOLE, "trial.feedback is known only after the choice"),
        ("", OFFERS, r'add shown = \["set_size"\]'),
        ("", SUMS | {"shown": "set_size"}, "name those columns with payoffs"),
    ],
)
def test_an_agent_is_told_what_it_cannot_read(peeks, task, message):
    with pytest.raises(ps.SpecError, match=message):
        ps.check_model(Reader, task, peeks=peeks)


def play_and_follow(model, task, indices=0):
    """Players, whose likelihood gives their choices the probabilities that they were drawn with."""
    sweep = load({"model": model, "task": task, "measure": {"by": [], "score": "reward"}})
    simulator, cells = (
        Simulator(sweep, Workspace(progress=False)),
        sweep.model.space.at_points({}, 2),
    )
    dataset = simulator.simulate_dataset(cells, indices)
    recording = simulator.record_trials(cells, indices, draw=True)
    drawn = np.take_along_axis(
        recording["output"].values, recording["choice"].values[..., None], -1
    )[..., 0, 0]
    likelihood = LikelihoodFunction(attach_dataset(sweep, dataset), simulator.workspace)
    followed = likelihood.evaluate_cells(cells, [0, 1])
    np.testing.assert_allclose(
        followed, np.log(np.where(recording["counted"], drawn, 1)).sum(1), 1e-5
    )
    return dataset.trials


def test_with_payoffs_the_rebuilt_task_is_the_participants_own():
    (stage,) = load({"model": {"name": Reader}, "task": WHOLE}).conditions
    participants = [stage.task.make(None, index)._replace(labels={}) for index in (0, 1)]
    task = {"name": rebuild_task(stage.layout, participants)}
    for player, observed in zip(play_and_follow({"name": Reader}, task, [0, 1]), participants):
        is_answered, trial = observed.choices[:, 0] >= 0, np.arange(len(player.events))
        for field in ("offered", "payoffs", "learn", "scored", "states"):
            assert np.array_equal(getattr(player, field), getattr(observed, field)[is_answered])
        assert np.array_equal(player.shown["set_size"], observed.shown["set_size"][is_answered])
        assert player.offered[trial, player.choices[:, 0]].all()
        rewards = np.where(player.learn, player.payoffs[trial, player.choices[:, 0]], np.nan)
        np.testing.assert_array_equal(player.rewards, rewards)


def test_players_of_the_selection_task_meet_its_pairs_and_its_probabilities():
    task = {"name": "selection", "repeats": 200, "test_repeats": 1}
    trials, _ = play_and_follow({"name": "q-learning", "unchosen": "shown", "lapse": 0.1}, task)
    assert (trials.offered.sum(1) == 2).all()
    assert len(np.unique(trials.offered[~trials.learn], axis=0)) == 15
    probabilities = trials.payoffs[trials.learn].sum(0) / 200
    assert probabilities == pytest.approx([0.8, 0.2, 0.7, 0.3, 0.6, 0.4], abs=0.1)


@pytest.mark.parametrize(
    ("task", "model", "keys", "means"),
    [
        ("iowa", "pvl", {"trials": 4000}, [[-0.25, -0.25, 0.25, 0.25]]),
        ("go-no-go", "go-no-go", {}, [[0.2, 0.8], [-0.8, -0.2], [0.8, 0.2], [-0.2, -0.8]]),
    ],
)
def test_each_option_pays_what_the_paper_says(task, model, keys, means):
    model = {"name": model, "learning_rate": 0}
    sweep = load({"model": model, "task": {"name": task, **keys}})
    recording = Simulator(sweep, Workspace(progress=False)).record_trials(
        sweep.model.space.at_points({}, 64)
    )
    rewards = (
        recording[["state", "choice", "reward"]]
        .to_dataframe()
        .groupby(["state", "choice"])["reward"]
    )
    assert (abs(rewards.mean() - np.ravel(means)) < 4 * rewards.sem()).all()


def test_a_game_of_the_set_size_task_shows_its_size_and_has_one_right_key_a_stimulus():
    task = {"name": "set-size", "rounds": 1}
    trials, _ = play_and_follow({"name": "working-memory"}, task)
    for game in range(1, 6):
        is_in_game = trials.restarts.cumsum() == game
        stimulus, choice, won = (
            trials.states[is_in_game, 0],
            trials.choices[is_in_game, 0],
            trials.rewards[is_in_game] == 1,
        )
        assert np.bincount(stimulus).tolist() == [12] * int(trials.shown["set_size"][is_in_game][0])
        right, wrong = (set(zip(stimulus[part], choice[part])) for part in (won, ~won))
        assert len(right) == len(set(stimulus[won]))
        assert not right & wrong


class Faulty(ps.Environment):
    fault: str = ""

    def layout(self):
        return ps.Layout(symbols=2, trials=9, shown=["size"], offered=True, payoffs=True)

    def shown(self, world, trial):
        return {"other" if self.fault == "name" else "size": 1}

    def offered(self, world, trial):
        return jnp.arange(2) if self.fault == "indices" else jnp.full(2, self.fault != "none")

    def payoffs(self, world, trial):
        return jax.random.normal(trial.key, (2,))

    def answer(self, world, trial, choice):
        return world, self.payoffs(world, trial)[1 - choice], {}


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("name", "a dict of size"),
        ("indices", "no indices"),
        ("none", "some option"),
        ("", "is not"),
    ],
)
def test_an_environments_mistakes_are_named(fault, message):
    with pytest.raises(ps.SpecError, match=message):
        ps.check_model("ewa", {"name": Faulty, "fault": fault})


def test_held_out_choices_chance_and_bic_are_those_of_the_loop():
    rates = [0.1, 0.4, 0.9]
    rest = {"negative_rate": 0.2, "forgetting": 0, "stickiness": 0, "lapse": 0, "unchosen": "shown"}
    spec = {"model": {"name": "q-learning", "learning_rate": rates, **rest}, "task": WHOLE}
    by_rate = [loops.log_chances(loops.q_learning, WHOLE, learning_rate=r, **rest) for r in rates]
    sums = np.array([values.groupby([STUDY["game"], STUDY["who"]]).sum() for values in by_rate])
    fitted, held = sums[:, :2], sums[:, 2:]
    answered = STUDY[(STUDY["game"] == 0) & STUDY["took"].notna()]
    options = answered[AT].notna().sum(axis=1).groupby(answered["who"])

    participants = ps.compare([spec], progress=False).people
    predicted = logsumexp(fitted + held, 0) - logsumexp(fitted, 0)
    np.testing.assert_allclose(participants["held_out"], predicted, atol=1e-3)
    chance = options.agg(lambda counts: -np.log(counts).sum())
    np.testing.assert_allclose(
        participants["log_evidence"] - participants["over_chance"], chance, atol=1e-4
    )

    participants = ps.fit([spec], progress=False).people
    np.testing.assert_allclose(participants["held_out"], held[fitted.argmax(0), [0, 1]], atol=1e-3)
    assert (
        participants["choices"].tolist() == options.agg(lambda counts: (counts > 1).sum()).tolist()
    )
