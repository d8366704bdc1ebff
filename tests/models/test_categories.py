"""The models of cues and categories, against catlearn's own output and against float64 loops."""

import category_loops as loops
import numpy as np
import pandas as pd
import pytest
from fixtures import SHARED

import paramspace as ps

REFERENCES = SHARED / "references"
needs_references = pytest.mark.skipif(not REFERENCES.is_dir(), reason="catlearn's output is absent")
NAMES = {
    "alcove": ["specificity", "decisiveness", "learning_rate", "attention_rate"],
    "sustain": ["focus", "competition", "decisiveness", "learning_rate"],
    "exit": [
        *["specificity", "capacity", "decisiveness", "shift_rate"],
        *["learning_rate", "exemplar_rate", "bias"],
    ],
    "rescorla-wagner": ["learning_rate"],
    "mackintosh": ["learning_rate", "attention_rate", "first_attention"],
}
RATIO = {"choice": "ratio", "attention": "normalized"}


def model(name, *values, **more):
    return {"name": name, **dict(zip(NAMES[name], values)), **more}


def played(model, lists, units):
    """The engine's response on each trial of each list of (inputs, categories).

    With one unit it is the output. Otherwise it is the probability of the category that came;
    a test trial asks for its `-1 - category`.
    """

    class Listed(ps.Task):
        which: int

        def layout(self):
            trials, features = np.max([xs.shape for xs, _ in lists], axis=0)
            lone = {"codes": [[0], [1]], "score": "output"} if units == 1 else {}
            sizes = {"symbols": max(units, 2), "trials": trials, "inputs": features}
            return ps.Layout(**sizes, frozen=True, **{"score": "probability"} | lone)

        def make(self, rng):
            xs, ks = lists[self.which]
            return ps.Trials(np.where(ks < 0, -1 - ks, ks), inputs=xs, learn=ks >= 0)

    task = {"name": Listed, "which": list(range(len(lists)))}
    ds = ps.run({"runs": 1, "model": model, "task": task}, progress=False)
    return np.concatenate([row[: len(xs)] for row, (xs, _) in zip(ds.response[:, 0].values, lists)])


def of_six_types(file, chosen, model):
    rows = pd.read_csv(REFERENCES / file).query("set == @chosen")
    each = [own for _, own in rows.groupby("type")]
    ours = played(model, [(r[["x1", "x2", "x3"]].values, r.category.values) for r in each], 2)
    return ours, np.where(rows.category == 0, rows.p0, 1 - rows.p0)


def close(ours, theirs):
    np.testing.assert_allclose(ours, theirs, atol=1e-5, rtol=0, equal_nan=False)


@needs_references
@pytest.mark.parametrize(
    ("chosen", "setting"),
    {
        "best": model("alcove", 5.8219, 1.9539, 0.0754, 0.9856),
        "strict": model("alcove", 2, 1, 0.2, 0.1, teacher="strict"),
        "euclid": model("alcove", 2, 1, 0.2, 0.1, metric="euclidean"),
        "bn": model("alcove", 6.33, 0, 0.179, 0.409, background=0.011, first_attention=0.99)
        | RATIO,
    }.items(),
)
def test_alcove_is_catlearns(chosen, setting):
    close(*of_six_types("alcove_trials.csv", chosen, setting))


@needs_references
def test_sustain_is_catlearns():
    setting = model("sustain", 9.01245, 1.252233, 16.924073, 0.092327)
    close(*of_six_types("sustain_trials.csv", "best", setting))


@needs_references
def test_exit_is_catlearns():
    rows = pd.read_csv(REFERENCES / "exit_trials.csv")
    tests = rows[rows.category < 0]
    rows = pd.concat([rows, *(tests.assign(category=-1 - k) for k in (1, 2, 3))])
    xs, ks = rows.filter(regex="x[1-6]").values, rows.category.values
    ours = played(model("exit", 2.87, 2.48, 4.42, 4.42, 0.222, 1.13, 0.401), [(xs, ks)], 4)
    close(ours, rows.filter(regex="p[0-3]").values[range(len(ks)), np.where(ks < 0, -1 - ks, ks)])


@needs_references
@pytest.mark.parametrize(
    ("column", "setting"),
    [("rw", model("rescorla-wagner", 0.2)), ("mackintosh", model("mackintosh", 0.2, 0.1))],
)
def test_associative_strengths_are_catlearns(column, setting):
    rows = pd.read_csv(REFERENCES / "rw_mackintosh_trials.csv")
    lists = [
        (own[list("ABCD")].values, np.where(own.learn, own.outcome, -1))
        for _, own in rows.groupby("design", sort=False)
    ]
    close(played(setting, lists, 1), rows[column].values)


@pytest.mark.parametrize(
    ("loop", "setting", "options", "units"),
    [
        (loops.alcove, model("alcove", 3, 1.5, 0.1, 0.05), {}, 3),
        (
            loops.alcove,
            model("alcove", 4, 0.2, 0.15, 0.03, background=0.2, metric="euclidean") | RATIO,
            {"r": 2, "ratio": True, "normalized": True},
            3,
        ),
        (loops.sustain, model("sustain", 3, 2.5, 6, 0.2), {}, 3),
        (loops.sustain, model("sustain", 45, 30, 4, 0.05), {}, 2),  # powers past float32
        (loops.exit_, model("exit", 1.2, 1.6, 3, 0.4, 0.15, 0.3, 0.6), {}, 3),
        (loops.rescorla_wagner, model("rescorla-wagner", 0.13), {}, 1),
        (loops.mackintosh, model("mackintosh", 0.3, 0.25, 0.8), {}, 1),
    ],
)
def test_each_model_follows_its_equations(loop, setting, options, units):
    """On four features, with feedback that is wrong on some trials, and new stimuli at test."""
    rng = np.random.default_rng(1)
    every = np.array(list(np.ndindex(2, 2, 2, 2)), float)[1:]
    which = rng.integers(9, size=90)
    xs = np.concatenate([every[which], every])
    ks = np.append((which + (rng.random(90) < 0.1)) % max(units, 2), [-1] * len(every))
    values = [setting[name] for name in NAMES[setting["name"]]]
    expected = np.array(list(loop(xs, ks, units, *values, **options)))
    assert expected.std() > 0.1
    trials = np.arange(len(expected))
    assert len(trials) > 60
    ours = played(setting, [(xs, ks)], units)[trials]
    close(ours, expected[trials, ks[trials].clip(0) % units])


def test_a_sustain_that_runs_out_of_clusters_says_so_and_gives_no_number():
    setting = model("sustain", 9, 1.25, 17, 0.09, clusters=7)
    task = {"name": "six-types", "type": [1, 6], "blocks": 2}
    with pytest.raises(ps.SpecError, match="type = 6.*ran out of clusters; raise `clusters`") as e:
        ps.run({"runs": 3, "model": setting, "task": task}, progress=False)
    ds = e.value.result
    assert ds.status.values.tolist() == [[0] * 3, [3] * 3]  # type 6 takes a cluster a stimulus
    assert ds.response.sel(type=6).isnull().all()


class Noisy(ps.Task):
    listed: bool = False

    def layout(self):
        stimuli = [[0.5, 0], [0, 1], [0, 1]] if self.listed else None
        return ps.Layout(symbols=2, trials=5, inputs=2, stimuli=stimuli)

    def make(self, rng):
        return ps.Trials(np.arange(5) % 2, inputs=rng.random((5, 2)))


@pytest.mark.parametrize(
    ("setting", "task", "complaint"),
    [
        (model("alcove", 1, 1, 1, 1), {"name": "lag"}, "alcove: .*trials show features"),
        (model("mackintosh", 1, 1), {"name": "lag"}, "mackintosh: .*trials show features"),
        (model("alcove", 1, 1, 1, 1), {"name": Noisy}, "differ from run to run.*stimuli="),
        (model("exit", *[1] * 7), {"name": Noisy, "listed": True}, "0 or 1, and this task has 0.5"),
        (model("sustain", 1, 1, 1, 1), {"name": "cues", "phases": "1 A+"}, "only one; name two"),
    ],
)
def test_a_model_that_cannot_serve_a_task_says_why(setting, task, complaint):
    with pytest.raises(ps.SpecError, match=complaint):
        ps.run({"model": setting, "task": task}, progress=False)
