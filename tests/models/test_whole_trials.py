"""Agents that see the whole trial: against float64 loops, and on public files as they are."""

import numpy as np
import pandas as pd
import pytest
import trial_loops as loops
from fixtures import SHARED
from trial_loops import AT, OFFERS, STUDY, SUMS, TASKS

import paramspace as ps
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

DATA = SHARED / "data"
needs_data = pytest.mark.skipif(not (DATA / "pairs").exists(), reason="the public data are absent")


def named(names, *values):
    return dict(zip(names.split(), values, strict=True))


Q = named("learning_rate negative_rate forgetting stickiness lapse", 0.4, 0.15, 0.1, -0.7, 0.1)
EWA = named("payoff_decay experience_decay decisiveness", 0.6, 0.3, 2)
PVL = named("learning_rate curvature loss_aversion consistency", 0.2, 0.5, 1.5, 1)
ORL = named("learning_rate negative_rate frequency_weight stickiness decay", 0.3, 0.1, 1, 0.5, 0.5)
GO = named("learning_rate go_bias pavlovian reward_sensitivity", 0.2, 0.5, 0.3, 4)
GO |= {"punishment_sensitivity": 3, "lapse": 0.05}
MEMORY = named("learning_rate stickiness reliance forgetting lapse", 0.1, 0.05, 0.8, 0.2, 0.03)
MEMORY |= {"negative_share": 0.4, "capacity": 3}


@pytest.mark.parametrize(
    ("name", "setting", "task"),
    [
        ("q-learning", Q | {"unchosen": "shown"}, OFFERS),
        ("q-learning", Q | {"unchosen": "opposite"}, SUMS | {"offered": AT}),
        ("win-stay-lose-shift", {"lapse": 0.2}, OFFERS),
        ("ewa", EWA, OFFERS),
        ("pvl", PVL, SUMS),
        ("orl", ORL, OFFERS),
        ("go-no-go", GO, TASKS["go-no-go"]),
        ("working-memory", MEMORY | {"slow": "reward"}, TASKS["working-memory"]),
        ("working-memory", MEMORY | {"slow": "habit"}, TASKS["working-memory"] | {"offered": AT}),
    ],
)
def test_every_trial_is_the_loops_and_the_error_is_what_is_learned_from(name, setting, task):
    sweep = load({"model": {"name": name, **setting}, "task": task})
    cells = sweep.model.space.at_points({}, 2)
    ds = Simulator(sweep, Workspace(progress=False)).record_trials(cells, [0, 1], signals=True)
    played = ds["played"].values
    expected = loops.log_chances(getattr(loops, name.replace("-", "_")), task, **setting)
    found = ds["response"].where(ds["scored"]).values[played]
    np.testing.assert_allclose(found, expected, atol=2e-5)
    error = ds["prediction_error"].values[played, 0]
    assert (np.isfinite(error) == STUDY["gain"].notna()).all()
    if name in ("ewa", "pvl", "orl", "go-no-go") or setting.get("slow"):
        value, choice = ds["value"].values[played, 0], ds["choice"].values[played, 0]
        then = STUDY.reset_index().groupby(["who", "game", "cue"])["index"].shift(-1)
        rows = np.flatnonzero(
            np.isfinite(error) & STUDY["took"].notna().reindex(then).eq(True).array
        )
        change = value[then[rows].astype(int), choice[rows]] - value[rows, choice[rows]]
        reward = ds["reward"].values[played][rows]
        rate = {"orl": np.where(reward < 0, 0.1, 0.3), "working-memory": 0.04 + 0.06 * reward}
        rate = ds["rate"].values[played, 0][rows] if name == "ewa" else rate.get(name, 0.2)
        assert len(rows) > 30
        np.testing.assert_allclose(change, rate * error[rows], atol=1e-6)


def example(name, **task):
    file = DATA / f"hbayesdm/{name}_exampleData.txt"
    return {"name": "table", "file": file, "participant": "subjID", "choice": "choice"} | task


PRL = example("prl", reward="outcome")
IGT = example("igt", reward=["gain", "loss"], reward_scale=0.01)
GNG = example("gng", choice="keyPressed", reward="outcome", state="cue")
PAIRS = {"name": "table", "file": DATA / "pairs/data_experiment.csv", "participant": "participant"}
PAIRS |= {"restart": "block_label", "choice": "accuracy", "payoffs": {"1": "f_cor", "0": "f_inc"}}
PAIRS |= {"offered": {0: "inc_option", 1: "cor_option"}}
PLAIN = named("learning_rate decisiveness first_value", 0.1, 0.2, 27.5)
OPPOSITE = named("learning_rate decisiveness unchosen", 0.3, 2, "opposite")


@needs_data
@pytest.mark.parametrize(
    ("name", "setting", "task", "three", "total"),
    [
        ("ewa", EWA, PRL, [52.553, 71.665, 72.560], 1406.14),
        ("q-learning", OPPOSITE, PRL, [48.961, 70.045, 61.307], 1181.40),
        ("pvl", PVL, IGT, [104.939, 113.807, 119.949], 452.17),
        ("orl", ORL, IGT, [98.371, 85.857, 119.921], 422.69),
        ("go-no-go", GO, GNG, [81.032, 90.233, 102.091], 867.70),
        ("q-learning", PLAIN, PAIRS, [93.157, 125.996, 118.260], 2808.18),
        ("q-learning", PLAIN | {"unchosen": "shown"}, PAIRS, [93.466, 130.619, 119.778], 2932.09),
    ],
)
def test_public_files_give_the_reference_likelihoods(name, setting, task, three, total):
    found = -np.array(
        ps.log_likelihood({"model": {"name": name, **setting}, "task": task})(), float
    )
    assert found[:3] == pytest.approx(three, abs=0.001)
    assert found.sum() == pytest.approx(total, abs=0.01)


@needs_data
@pytest.mark.parametrize("slow", ["reward", "habit"])
def test_collins_parameters_give_her_likelihoods(slow):
    fits = pd.read_csv(SHARED / "references/working_memory_fits.csv").query("slow == @slow")
    task = {"name": "table", "file": DATA / "working-memory/trials.csv", "participant": "subject"}
    task |= {"choice": "choice", "reward": "reward", "state": "stimulus", "restart": "block"}
    task |= {"shown": ["set_size"], "where": {"rt": {"from": 0.150001}}}
    f = ps.log_likelihood({"model": {"name": "working-memory", "slow": slow}, "task": task})
    assert f.participants == fits["subject"].tolist()
    found = f({name: fits[name].to_numpy() for name in MEMORY})
    np.testing.assert_allclose(found, fits["log_likelihood"], atol=0.01)
