"""Every model's and task's own numbers, pinned, so that stored runs are never mixed with others.

If you mean to change them, raise the class's REVISION (or the engine's, in version.py), and
run `python tests/test_golden.py`. It rewrites only what is new or has a higher revision.
"""

import hashlib
import json
from pathlib import Path

import jax
import numpy as np
import pandas as pd
import pytest
from choice_loops import ONE_STAGE, REVERSING
from trial_loops import TASKS
from volatility_loops import NORMAL, SETTINGS, build_spec

import paramspace as ps
from paramspace.spec import catalog
from paramspace.spec.loading import load
from paramspace.version import REVISION

pytestmark = pytest.mark.usefixtures("optimised")
GOLDEN = Path(__file__).parent / "data/golden.json"
EXAMPLES = Path(__file__).parents[1] / "sweeps/examples"
RATE = {"learning_rate": 0.05}
NETWORK = RATE | {"momentum": 0.5, "hidden": 4}
STREAM = {"words": ["tu pi ro", "go la bu", "bi da ku", "pa do ti"], "tokens": 90}
WALK = [
    {"from": "a", "to": "b", "emit": "x y", "weight": 2, "label": "long"},
    {"from": "a", "to": "a", "emit": "z"},
    {"from": "b", "to": "a", "emit": "w"},
]
ROWS = pd.DataFrame(
    {"who": np.arange(40) % 2, "stim": np.arange(40) ** 2 % 7, "rt": range(300, 340)}
)

TESTED = pd.read_csv(EXAMPLES / "strings.csv").query("phase == 'test'")
ANSWERS = TESTED.assign(choice=np.resize(["g", "u", "u"], len(TESTED)))

# Between them, a class's cases take every branch that draws a random number.
CASES = {
    "model": {
        "aarn": [NETWORK | {"rule": "adam"}],
        "alcove": [RATE | {"specificity": 4, "attention_rate": 0.2}],
        "buffer": [NETWORK | {"init_scheme": "nguyen-widrow", "loss": "mean-squared-error"}],
        "chunk-strength": [{"longest": 3}],
        "configural": [RATE | {"forgetting": 2, "rule": "damped-momentum"}],
        "encoding-srn": [NETWORK | {"encoding": 3}],
        "ewa": [{}],
        "exit": [
            RATE
            | dict.fromkeys(["specificity", "capacity", "decisiveness", "shift_rate"], 2)
            | {"exemplar_rate": 0.5, "bias": 0.4}
        ],
        "gcm": [{"specificity": 3, "attention": [3, 1, 2], "background": 0.1}],
        "go-no-go": [{"go_bias": 0.5, "pavlovian": 0.3, "lapse": 0.1}],
        "gru": [NETWORK | {"window": 2}],
        "jordan": [NETWORK | {"loss": "squared-error"}],
        "kalman": [{"uncertainty_weight": 0.3, "drift_variance": 0.1, "first_variance": 2}],
        "lasr": [RATE | {"forgetting": f, "momentum": 0.5} for f in (2, 0.01)],
        "lstm": [NETWORK | {"window": 2}],
        "mackintosh": [RATE | {"attention_rate": 0.2}],
        "ngram": [{"order": 2, "decay": 0.9}],
        "prototype": [{"specificity": 3, "attention": [3, 1, 2]}],
        "orl": [{"stickiness": 0.5}],
        "parser": [{}],
        "pvl": [{}],
        "q-learning": [{"negative_rate": 0.4, "forgetting": 0.1, "stickiness": 1, "lapse": 0.1}],
        "rescorla-wagner": [RATE],
        "srn": [NETWORK],
        "sustain": [RATE | {"focus": 5, "competition": 2, "decisiveness": 9}],
        "tracx": [{"criterion": 0.8}],
        "transformer": [NETWORK | {"window": 2, "heads": 2}],
        "two-step-hybrid": [{"eligibility": 0.6, "stickiness": 0.2}],
        "win-stay-lose-shift": [{}],
        "working-memory": [{"stickiness": 0.05}],
        **{name: [setting] for name, setting in SETTINGS.items()},
        "discounting": [{"form": form} for form in ("hyperbolic", "exponential")],
    },
    "task": {
        "alternating": [{"blocks": 6, "cycles": 3, "pattern": "1324"}],
        "bandit": [
            {"arms": 3, "trials": 10, "games": 2, "drift": 0.1, "reverse_every": 4},
            {"trials": 10, "games": 2, "rewards": "normal", "spread": 2},
        ],
        "changepoint": [{"change_rate": 0.3, "highest": 10, "outcome_sd": 1}],
        "cues": [
            {"phases": ["4 A+", "4 AB+, 2 C-"], "test": "B, AC"},
            {"phases": "6 I.PC -> C, 2 I.PR -> R", "test": "PC.PR", "shuffle": "phase"},
        ],
        "go-no-go": [{}],
        "grammar": [{"transitions": WALK, "deviants": d} for d in (0, 0.2)],
        "inversion": [
            {"test_set": test_set, "coding": coding}
            for test_set, coding in zip(
                ["exemplar", "fragment", "abstract"], ["local", "pitch", "fifths"]
            )
        ],
        "items": [
            {"file": EXAMPLES.parent / "five-four/items.csv", "outcome": "category", "blocks": 2}
            | {"inputs": ["d1", "d2", "d3", "d4"]}
        ],
        "iowa": [{}],
        "judgments": [{"file": EXAMPLES / "strings.csv", "answers": ANSWERS, "yes": "g"}],
        "lag": [{}, {"blocks": 30, "noise": 0.2}],
        "restless-bandit": [{"average": 1, "spread": 1, "drift_sd": 0.3, "reward_sd": 0.4}],
        "selection": [{"repeats": 2}],
        "sequence": [
            {"pattern": "4231324321", "transfer_blocks": [1, 5], "deviants": 0.1} | more
            for more in ({}, {"repeats": "yes"}, {"transfer": "1234"}, {"match": "yes"})
        ],
        "set-size": [{"repeats": 2}],
        "six-types": [{"type": kind, "blocks": 2} for kind in (3, 5)],
        "stream": [STREAM | {"frequencies": [2, 2, 1, 1]}, STREAM | {"foils": "nonwords"}],
        "strings": [{"file": EXAMPLES / "strings.csv", "epochs": 2}],
        "table": [
            {
                "file": ROWS,
                "stimulus": "stim",
                "participant": "who",
                "rt": "rt",
                "accept": "clock-times",
            }
        ],
        "triplets": [{"condition": condition} for condition in ("2C-SO", "6C-SO", "6C-FO")],
        "two-step": [{"trials": 20}],
        "volatility": [{"phase_trials": 10, "reverse_every": 3}],
    },
}
PLAYERS = {  # of the environments that give no reward
    "changepoint": {"model": {"name": "delta-rule", "first_value": 0}, "observation": NORMAL},
    "volatility": {"model": {"name": "hgf"}},
}
NEED_FEATURES = ("alcove", "exit", "gcm", "mackintosh", "prototype", "sustain")
NAMES = [f"{role} {name}" for role in CASES for name in catalog.built_ins(role)]


def measure_model(model):
    if model["name"] == "win-stay-lose-shift":  # it plays, and so pins the engine's draws
        ds = ps.run({"runs": 2, "model": model, "task": REVERSING}, progress=False)
        return [round(value, 7) for value in ds.response.values.ravel().tolist()]
    if model["name"] in SETTINGS:
        ds = ps.run(build_spec(**model) | {"runs": 1}, progress=False)
        return [round(value / 1000, 7) for value in ds.log_likelihood.values.ravel().tolist()]
    if issubclass(catalog.built_ins("model")[model["name"]], ps.Agent):
        task = TASKS.get(model["name"], ONE_STAGE)
        ds = ps.run({"runs": 1, "model": model, "task": task}, progress=False)
        return [round(value / 48, 7) for value in ds.log_likelihood.values.ravel().tolist()]
    if model["name"] in (*NEED_FEATURES, "parser", "tracx"):
        task = {"name": "six-types", "type": 4, "blocks": 2}
        task = task if model["name"] in NEED_FEATURES else {"name": "stream", **STREAM}
        ds = ps.run({"runs": 2, "model": model, "task": task}, progress=False)
        return [round(value, 7) for value in ds.response.values.ravel().tolist()]
    task = {"name": "lag", "blocks": 1, "sequences": 0}
    ds = ps.run({"runs": 2, "model": model, "task": task}, progress=False)
    return [round(value, 7) for value in ds.response.sel(lag=[1, 5, 8]).values.ravel().tolist()]


def measure_environment(table):
    """Return a weighted mean of the rewards and labels under fixed choices."""
    spec = PLAYERS.get(table["name"], {"model": {"name": "q-learning"}})
    (stage,) = load(spec | {"task": table}).conditions
    hidden = stage.task.make(np.random.default_rng(0)).hidden

    def trial(world, column):
        for number in range(stage.layout.stages):
            inputs = ps.Trial(
                None, None, column[0][number], column[1], stage=number, hidden=column[2]
            )
            world, reward, labels = stage.task.answer(world, inputs, column[1] // 3 % 2)
        return world, (column[1] + 1) * (reward + 2 * sum(labels.values()))

    def play():
        keys = jax.random.split(jax.random.key(0, impl="philox4x32"), (21, 2))
        world = jax.tree.map(jax.numpy.asarray, stage.task.init(keys[0, 0]))
        columns = keys[1:], np.arange(20), None if hidden is None else hidden[:20].astype(float)
        return jax.lax.scan(trial, world, columns)[1].mean() / 20

    return round(float(jax.jit(play)()), 6)


def measure_task(table):
    if issubclass(catalog.built_ins("task")[table["name"]], ps.Environment):
        return measure_environment(table)
    (stage,) = load({"model": {"name": "ngram"}, "task": table}).conditions
    task, layout = stage.task, stage.layout
    contents = [layout.codes, layout.begin, repr(layout.frozen), layout.score]
    for seed in range(3):
        participant = [seed % len(layout.participants)] if len(layout.participants) else []
        trials = task.make(np.random.default_rng(seed), *participant)
        trials = trials._replace(
            labels={name: np.asarray(trials.labels[name]) for name in layout.levels}
        )
        if type(task).vary is not ps.Task.vary:
            trials = jax.jit(task.vary)(jax.random.key(seed, impl="philox4x32"), trials)
        contents += [trials.events, trials.starts, trials.learn, trials.scored, trials.rt]
        contents += [trials.inputs, layout.stimuli] * bool(layout.inputs)
        for name in sorted(layout.levels):
            contents += [name, list(layout.levels[name]), np.asarray(trials.labels[name], int)]
    text = json.dumps([np.asarray(item).tolist() for item in contents])
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def measure_entry(key):
    role, name = key.split()
    measure = {"model": measure_model, "task": measure_task}[role]
    return {
        "revisions": [REVISION, getattr(catalog.built_ins(role)[name], "REVISION", 1)],
        "numbers": [measure({"name": name, **case}) for case in CASES[role][name]],
    }


@pytest.mark.parametrize("key", NAMES)
def test_golden_numbers_change_only_with_a_revision(key):
    current, stored = measure_entry(key), json.loads(GOLDEN.read_text())[key]
    assert current["revisions"] == stored["revisions"], "run `python tests/test_golden.py`"
    for actual, expected in zip(current["numbers"], stored["numbers"], strict=True):
        assert actual == pytest.approx(expected, abs=1e-5), "raise the class's REVISION"


if __name__ == "__main__":
    golden = json.loads(GOLDEN.read_text()) if GOLDEN.exists() else {}
    for key in NAMES:
        entry = measure_entry(key)
        if key not in golden or entry["revisions"] > golden[key]["revisions"]:
            golden[key] = entry
    lines = (f"  {json.dumps(key)}: {json.dumps(golden[key])}" for key in sorted(golden))
    GOLDEN.write_text("{\n" + ",\n".join(lines) + "\n}\n")
