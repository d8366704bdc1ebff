"""`fit` on choices whose maxima are known, and the checks' simulated participants."""

import itertools
from contextlib import nullcontext

import choice_loops as loops
import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from choice_loops import ONE_STAGE
from scipy.special import xlogy

import paramspace as ps
from paramspace.analyses.participants import checks, predictive_check
from paramspace.core.diagnostics import DiagnosticError
from paramspace.inference import joint_search, multistart
from paramspace.runtime.rebuilt_task import NEIGHBOUR_COUNT, rebuild_task
from paramspace.spec.loading import load

QUIET = {"workers": 1, "progress": False}
UNIT_RANGE = {"from": 0, "to": 1}
Q = {"name": "q-learning", "learning_rate": UNIT_RANGE, "decisiveness": {"from": 0, "to": 10}}
TABLE = {"name": "table", "participant": "who", "choice": "key", "reward": "paid"}


class Biased(ps.Agent):
    """Chooses the second option with a probability that depends only on the state."""

    a: float = 0.8
    b: float = 0.7
    unused: float = 0.0

    def init(self, key, size):
        return jnp.zeros(size.units), ()

    def choose(self, weights, memory, trial):
        probability = self.transform(jnp.where(trial.state == 0, self.a, self.b))
        return jnp.log(jnp.stack([1 - probability, probability]))

    def learn(self, weights, memory, trial, choice, reward):
        return weights, memory


class Constrained(Biased):
    def transform(self, probability):
        return jnp.where((abs(self.a - 0.8) < 0.02) & (abs(self.b - 0.7) < 0.06), probability, 0)


class Stepped(Biased):
    def transform(self, probability):
        return jnp.round(10 * probability) / 10


class Looped(Biased):
    """JAX has no gradient of such a loop."""

    def transform(self, probability):
        return jax.lax.while_loop(lambda x: x > 0.75, lambda x: x / 2, probability)


class Discrete(Biased):
    """`b` matters under only one of its numbers, and then only near one value of `a`."""

    count: int = 1

    def transform(self, probability):
        return jnp.where((abs(self.a - 0.8) < 0.02) & (self.count == 2), probability, 0.5)


SECOND_OPTION_COUNTS = np.array(
    [[80, 70], [79, 74], [90, 60]]
)  # of 100 choices, [participant, state]
BIASED = pd.DataFrame(
    {"who": participant, "shown": state, "key": int(trial < count), "paid": 0}
    for (participant, state), count in np.ndenumerate(SECOND_OPTION_COUNTS)
    for trial in range(100)
)


@pytest.mark.parametrize(
    ("model", "best"),
    [
        ({"name": Constrained}, [[0.8, 0.7], [0.79, 0.74], [0.82, 0.64]]),
        ({"name": Stepped}, [[0.8, 0.7], [0.8, 0.7], [0.9, 0.6]]),
        ({"name": Looped}, [[0.75, 0.7], [0.75, 0.74], [0.75, 0.6]]),
        ({"name": Discrete, "count": [1, 2]}, [[0.8, 0.7], [0.79, 0.74], [0.82, 0.6]]),
    ],
    ids=["barred", "stepped", "looped", "whole"],
)
def test_each_maximum_is_found_and_each_real_parameter_counted(model, best, optimised):
    task = TABLE | {"file": BIASED, "state": "shown"}
    result = ps.fit(
        {"model": model | dict.fromkeys(["a", "b", "unused"], UNIT_RANGE), "task": task}, **QUIET
    )
    exact = (
        xlogy(SECOND_OPTION_COUNTS, best) + xlogy(100 - SECOND_OPTION_COUNTS, 1 - np.array(best))
    ).sum(1)
    assert result.people["log_likelihood"].tolist() == pytest.approx(exact, abs=0.005)
    assert (result.people["parameters"] == 1 + len(model)).all()
    assert [note.split()[0] for note in result.notes if "not counted" in note] == ["unused"]


def test_trials_has_every_row_of_the_file_and_a_maximum_at_a_bound_is_noted(tmp_path):
    lines = ["who,kind,key,paid,trial,model,note"]
    for participant, number in itertools.product(["ann", "bo"], range(12)):
        row = "," if number == 4 else "left,1" if number else "right,0"
        lines += [f"{participant},choice,{row},{number + 10},m,007"]
    lines.insert(3, "ann,rest,,,0,m,x")
    (path := tmp_path / "rows.csv").write_text("\n".join(lines))
    task = TABLE | {"file": path, "where": {"kind": "choice"}, "options": ["left", "right"]}
    result = ps.fit({"model": Q | {"decisiveness": {"from": 0, "to": 2}}, "task": task}, **QUIET)
    assert result.people["decisiveness"].tolist() == [2, 2]
    assert (
        "decisiveness of Q-learning is at an end of its range for participants ann, bo"
        in result.notes[0]
    )

    trials, file_rows = result.trials, pd.read_csv(path, dtype={"note": str})
    assert trials.columns.is_unique
    for column, file_column in {
        "participant": "who",
        "trial_file": "trial",
        "note": "note",
    }.items():
        assert trials[column].tolist() == file_rows[file_column].tolist()
    assert (trials["trial"] + 9).fillna(0).tolist() == file_rows["trial"].tolist()
    assert trials["prediction_error"].isna().tolist() == file_rows["key"].isna().tolist()
    best, errors = result.people.iloc[0], []
    game = np.array([[1, 0], *[[0, 1]] * 10])
    loops.q_learning([game], best["learning_rate"], 2.0, errors=errors)
    scored = trials.query("participant == 'ann' and scored")
    assert scored["prediction_error"].tolist() == pytest.approx(errors, abs=1e-5)


def test_when_time_is_up_each_model_has_its_best_so_far():
    models = {
        name: {"model": Q | {"lapse": n / 9}, "task": ONE_STAGE} for n, name in enumerate("AB")
    }
    result = ps.fit(models, minutes=1e-6, **QUIET)
    assert np.isfinite(result.people["log_likelihood"]).all()
    stages = [item.values["stage"] for item in result.diagnostics if item.code == "time-limit"]
    assert {f"before the search of {name} was done" for name in models} <= set(stages)
    with pytest.raises(ps.SpecError, match="no option 'minute'.*minutes"):
        ps.fit(models, minute=1)


def test_a_curve_is_fitted_to_the_cells_that_there_was_time_for(tmp_path):
    model = {"name": "lasr", "learning_rate": 0.1, "forgetting": UNIT_RANGE | {"steps": 9}}
    spec = {"runs": 4, "model": model, "task": {"name": "lag", "blocks": 1}}
    human, out = {1: 4, 2: 3, 3: 2.5, 4: 2.4}, tmp_path / "grid.nc"
    early = ps.fit(spec, human, minutes=1e-6, out=out, **QUIET)
    complete = ps.fit(spec, human, minutes=10, rounds=1, out=out, **QUIET)
    assert [item.code for item in early.diagnostics] == ["time-limit"]
    assert len(early.cells.merge(complete.cells, on=["forgetting", "rmse"])) == 4
    assert set(complete.cells["round"]) == {0, 1}
    assert out.exists()


@pytest.mark.parametrize("noise", [0, 0.05], ids=["recurring", "never the same"])
def test_a_rebuilt_task_pays_by_the_inputs(noise):
    rng = np.random.default_rng(0)
    shown, key = rng.integers(2, size=(2, 200))
    rows = {"who": 1, "x": shown + noise * rng.normal(size=200), "key": key}
    task = TABLE | {"file": pd.DataFrame(rows).assign(paid=1 * (key == shown)), "inputs": ["x"]}
    (stage,) = load({"model": {"name": Stepped}, "task": task}).conditions
    trials = rebuild_task(stage.layout, [stage.task.make(None, 0)])().make(rng, 0)
    assert (trials.hidden[:, 1:].reshape(-1, 2, NEIGHBOUR_COUNT) == np.eye(2)[shown, :, None]).all()


def test_the_checks_refuse_a_task_that_pays_on_another_scale(monkeypatch):
    monkeypatch.setattr(checks, "RECOVERY_COUNT", 3)
    monkeypatch.setattr(predictive_check, "SIMULATED_TRIAL_COUNT", 1)
    rows = BIASED.assign(paid=2 * BIASED["key"] - 1)
    spec = {
        "model": {"name": "win-stay-lose-shift", "lapse": [0.2, 1]},
        "task": TABLE | {"file": rows},
    }
    result = ps.compare(spec, play={"name": "bandit"}, **QUIET)
    with pytest.raises(DiagnosticError) as raised:
        _ = result.checks
    assert raised.value.codes == ["mismatched-rewards"]


@pytest.mark.parametrize(("shift", "factor"), [(0, 1), (3, 1), (0, 2), (0, 0.01), (-9, 1)])
def test_rewards_of_any_other_size_are_told_from_the_same_ones(shift, factor):
    observed, simulated = np.random.default_rng(0).normal(size=(2, 2000))
    with nullcontext() if (shift, factor) == (0, 1) else pytest.raises(DiagnosticError):
        predictive_check.check_reward_scale(observed, shift + factor * simulated)


def test_a_level_that_a_participant_never_meets_is_neither_fitted_nor_counted():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"who": np.repeat(["a", "b"], 20), "arm": np.repeat(["x", "y"], 20)})
    rows["key"], rows["paid"] = rng.integers(2, size=(2, 40))
    rows["phase"] = np.tile(np.repeat(["early", "late"], 10), 2)
    task = {"name": "table", "file": rows, "participant": "who", "choice": "key", "reward": "paid"}
    task["accept"] = ["between-participant-by"]
    by_label = {label: {"from": 0, "to": 1, "by": label} for label in ("arm", "phase")}
    model = {"name": "q-learning", "learning_rate": by_label["arm"]}
    result = ps.fit({"model": model, "task": task}, progress=False, workers=1)
    assert result.people["parameters"].tolist() == [1, 1]
    assert result.people["learning_rate[y]"].isna().tolist() == [True, False]
    assert any("learning_rate[y] changes nothing" in note for note in result.notes)

    model, task["holdout"] = (
        {"name": "q-learning", "decisiveness": by_label["phase"]},
        {"phase": "late"},
    )
    result = ps.fit({"model": model, "task": task}, progress=False, workers=1)
    assert result.people["held_out"].isna().all()
    assert any("no held-out score" in note for note in result.notes)


def test_weights_that_sum_to_one_count_one_less():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.integers(2, size=(16, 5)), columns=[*"abc", "kind", "said"])
    task = {"name": "table", "file": rows, "inputs": [*"abc"], "outcome": "kind", "choice": "said"}
    model = {"name": "gcm", "specificity": 2, "attention": "free", "background": 0.01}
    result = ps.fit({"model": model, "task": task}, progress=False, workers=1)
    assert result.people["parameters"].item() == 2


def test_a_checkpoint_is_not_used_after_prepare_changes_anyone(tmp_path):
    rows = pd.DataFrame({"who": np.repeat([1, 2], 8), "key": [0, 0, 0, 1] * 4, "paid": [1, 0] * 8})
    task = {"name": "table", "file": rows, "participant": "who", "choice": "key", "reward": "paid"}

    def compute_evidences(flipped, **options):
        def prepare(rows):
            return rows.assign(paid=rows["paid"].where(rows["who"] != flipped, 1 - rows["paid"]))

        model = {"name": "q-learning", "learning_rate": [0.2, 0.8]}
        spec = {"model": model, "task": task | {"prepare": prepare}}
        return (
            ps.compare(spec, progress=False, workers=1, **options).people["log_evidence"].tolist()
        )

    assert (
        compute_evidences(0, out=tmp_path)
        != compute_evidences(2, out=tmp_path)
        == compute_evidences(2)
    )


def test_the_number_of_threads_changes_no_maximum_and_no_interval(monkeypatch):
    monkeypatch.setattr(joint_search, "MIN_THREADED_AXIS_COUNT", 0)
    monkeypatch.setattr(multistart, "BATCH_SIZE", 8)
    rng = np.random.default_rng(0)
    rows = pd.DataFrame({"who": np.arange(120) // 30, "key": (rng.random(120) < 0.7) * 1})
    spec = {"model": Q, "task": TABLE | {"file": rows.assign(paid=rng.integers(2, size=120))}}
    serial, threaded = (ps.fit(spec, progress=False, workers=count) for count in (1, 3))
    assert serial.parameters[["best", "low", "high"]].notna().all(axis=None)
    pd.testing.assert_frame_equal(serial.parameters, threaded.parameters, check_exact=True)
