"""Tasks that answer a choice."""

import jax
import numpy as np
import pytest
from choice_loops import REVERSING
from tutorials import read_page_files

import paramspace as ps
from paramspace.runtime.context import ExecutionContext
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load
from paramspace.tasks.bandit import Bandit


def test_a_model_free_player_follows_reward_and_a_model_based_one_the_interaction():
    model = {"name": "two-step-hybrid", "model_based": [0, 1]}
    ds = ps.run({"runs": 200, "model": model, "task": {"name": "two-step"}}, progress=False)
    free, based = ds.effect.mean("run").transpose("model_based", "contrast").values
    assert ds.contrast.values.tolist() == ["reward", "interaction"]
    assert free[0] > 0.15 and abs(free[1]) < 0.03
    assert based[1] > 0.15 and abs(based[0]) < 0.03


def test_a_player_on_a_reversing_bandit_does_as_its_markov_chain_says():
    task = REVERSING | {"highest": [0.6, 0.9]}
    model = {"name": "win-stay-lose-shift", "lapse": 0.2}
    ds = ps.run({"runs": 500, "model": model, "task": task}, progress=False)
    for highest, found in zip([0.6, 0.9], ds.response.mean("run").values):
        best = [0.5]
        for step in range(1, 6):
            planned = best[-1] * highest + (1 - best[-1]) * (1 - 0.2)
            chance = 0.8 * planned + 0.1
            best.append(1 - chance if step == 3 else chance)
        assert found == pytest.approx(best, abs=4 * 0.5 / 5000**0.5)


def test_normal_rewards_scatter_around_means_that_drift_between_their_bounds():
    task = Bandit(arms=3, rewards="normal", lowest=-1.0, highest=3.0, drift=0.1, noise=2.0)

    def step(means, key):
        moved, reward, _ = task.answer(means, ps.Trial(None, None, key, 0), 1)
        return moved, (means, reward)

    keys = jax.random.split(jax.random.key(0), 4000)
    means, rewards = map(np.asarray, jax.lax.scan(step, np.float32([-1, 1, 3]), keys)[1])
    assert -1 <= means.min() < -0.9 and 2.9 < means.max() <= 3
    assert np.diff(means, axis=0).std() == pytest.approx(0.1, rel=0.05)
    assert (rewards - means[:, 1]).std() == pytest.approx(2, rel=0.05)


def lever(answer, **layout):
    class Lever(ps.Environment):
        def layout(self):
            return ps.Layout(symbols=2, trials=8, **layout)

        def answer(self, world, trial, choice):
            return world, *answer(choice)

    return Lever


@pytest.mark.parametrize(
    ("task", "message"),
    [
        (lever(lambda c: (c, {"side": 2 * c}), levels={"side": [0, 1]}), "runs from 0 to 2"),
        (lever(lambda c: (c, {}), levels={"side": [0, 1]}), "gives no label side"),
        (lever(lambda c: (c, {"side": c})), "'side' is not in the layout"),
        (lever(lambda c: (1 if c else 0, {})), "a Python `if`"),
        (lever(lambda c: (np.random.rand(), {})), "differs from one call to the next"),
        (lever(lambda c: (c, {}), stages=2), "comes with its last stage"),
        (lever(lambda c: (c, {}), games=3), "cannot be cut"),
    ],
)
def test_an_environments_usual_mistakes_are_named(task, message):
    with pytest.raises(ps.SpecError, match=message):
        ps.check_model("q-learning", task)


def test_stored_runs_are_kept_only_while_the_agent_and_the_task_compute_the_same(
    tmp_path,
):
    def run(**edits):
        for name, text in read_page_files("agents.md").items():
            for old, new in edits.get(name.removesuffix(".py"), {}).items():
                assert old in text
                text = text.replace(old, new)
            (tmp_path / name).write_text(text)
        return load(tmp_path / "patches.toml", {"runs": 2})

    def left(sweep):
        context = ExecutionContext(sweep, Workspace(tmp_path, workers=1, progress=False), "runs")
        return context.build_plan(sweep.model.space, 2).find_pending_runs(context.store).mean()

    sweep = run()
    simulator = Simulator(sweep, Workspace(tmp_path, workers=1, progress=False), "runs")
    assert not simulator.compute_runs(sweep.model.space, 2).values["status"].any()
    assert left(run(patches={"richness": "food"})) == 0
    assert left(run(patches={"1 - richness": "2 - richness"})) == 1
    assert left(run(delta={"reward - ": "reward + "})) == 1
