"""Effects where the pooled SD is 0, and where the score falls with difficulty."""

import re

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from fixtures import run

import paramspace as ps
from paramspace.core.diagnostics import DiagnosticError
from paramspace.spec.loading import load

WORDS, FOILS = ["abc", "def", "ghi"], ["adg", "beh", "cfi"]


@pytest.fixture
def task(tmp_path):
    rows = [(word, "training", "", "") for word in WORDS * 4]
    for kind, strings in [("grammatical", WORDS), ("ungrammatical", FOILS)]:
        rows += [(string, "test", kind, pair) for pair, string in enumerate(strings)]
    path = tmp_path / "strings.csv"
    pd.DataFrame(rows, columns=["string", "phase", "kind", "pair"]).to_csv(path, index=False)
    return {"name": "strings", "file": str(path), "test_learning": "off"}


class AllOrNone(ps.Model):
    """Stores each trigram with `probability`; `noise` is added to its familiarity."""

    MEASURES = "familiarity"
    probability: float = 0.05
    strength: float = 1.0
    baseline: float = 0.0
    noise: float = 0.0

    def init(self, key, size):
        return jnp.zeros((size.units,) * 3), jnp.zeros(3, int)

    def step(self, weights, memory, trial):
        storage_draw, noise_draw = jax.random.uniform(trial.key, (2,))
        familiarity = self.strength * weights[tuple(memory)] + self.noise * noise_draw
        memory = jnp.append(memory[1:], trial.target.argmax())
        weights = weights.at[tuple(memory)].max((storage_draw < self.probability) * 1.0)
        return weights, memory, self.baseline + familiarity


def test_runs_with_no_variance_count_and_the_effect_grows_with_learning(task):
    model = {"name": AllOrNone, "probability": [0.2, 0.5, 1.0], "noise": [0, 1e-5]}
    model |= {"baseline": [0, 30.1], "strength": [0, 1, -1]}
    result = run({"runs": 20, "model": model, "task": task})
    cells = ps.cells(result)
    assert (cells["runs"] == 20).all()
    assert (cells.query("strength == 1")["verdict"] == "for").all()
    assert (cells.query("strength == -1")["verdict"] == "against").all()
    assert (cells.query("strength == 0 and noise == 0")["effect"] == 0).all()

    # With k of 3 words stored, the pooled SD is 0 or sqrt(1/6), and the difference is k/3.
    exact = result.sel(noise=0, strength=1).squeeze("contrast")
    stored_count = np.rint(3 * (exact["harder"] - exact["easier"]).values).astype(int)
    assert set(stored_count.ravel()) == {0, 1, 2, 3}
    expected = np.array([0, 6**0.5 / 3, 2 * 6**0.5 / 3, 10])[stored_count]
    np.testing.assert_allclose(exact["effect"], expected, atol=1e-4)
    mean_response = exact["response"].sel(kind="grammatical", baseline=0).mean("run")
    selected = cells.query("strength == 1 and noise == 0 and baseline == 0")
    np.testing.assert_allclose(selected["easier"], mean_response, atol=1e-6)


def test_one_item_against_one_is_refused(task):
    spec = {"model": {"name": "ngram"}, "task": task, "measure": {"within": ["pair"]}}
    with pytest.raises(DiagnosticError) as raised:
        run(spec)
    assert raised.value.codes == ["no-pooled-sd"]


def test_endorsing_grammatical_strings_is_peoples_direction(task):
    model = {"name": "ngram", "smoothing": [0.1, 100000]}
    measure = {"score": "endorse", "familiarity_sd": [0, 0.1]}
    result = run({"runs": 2, "model": model, "task": task | {"pairs": "pair"}, "measure": measure})
    assert (result["effect"] < 0).all()
    accuracy = result["response"].sel(kind="grammatical", smoothing=100000).mean("run")
    assert accuracy.sel(familiarity_sd=0) > 0.85
    assert accuracy.sel(familiarity_sd=0.1) == pytest.approx(0.5, abs=0.005)
    assert ps.summary(result)[["share", "for"]].to_numpy().tolist() == [[1, 1]]

    released_spec = re.sub(r"expect_negative = \[[^\]]*\]", "", result.attrs["spec"])
    assert ps.summary(result.assign_attrs(spec=released_spec))["share"].item() == 1

    axes = ps.plot.scatter(result)
    shaded = axes.patches[0].get_path()
    assert shaded.contains_points(np.asarray(axes.collections[0].get_offsets())).all()
    assert "People's side" in [label.get_text() for label in axes.texts]


SEQUENCE = {"name": "sequence", "pattern": "1234", "blocks": 3, "transfer_blocks": [2]}
LATE_LAG = {"harder": {"lag": 1, "block": 2}, "easier": {"lag": 10, "block": 2}}
SWAPPED_LAG = {"harder": {"lag": 10}, "easier": {"lag": 1}}


@pytest.mark.parametrize(
    ("model", "task", "score", "contrast", "expected"),
    [
        ("ngram", SEQUENCE, "trial", None, []),
        ("ngram", SEQUENCE, "probability", None, ["transfer"]),
        ("ngram", SEQUENCE, "output", None, ["transfer"]),
        ("ngram", {"name": "lag"}, "probability", {"late": LATE_LAG}, ["late"]),
        ("ngram", {"name": "lag"}, "probability", {"swapped": SWAPPED_LAG}, []),
        ("ngram", {"name": "inversion", "test_set": "abstract"}, "trial", None, []),
        ("go-no-go", {"name": "go-no-go"}, "reward", None, []),
    ],
)
def test_a_tasks_contrast_is_negative_under_an_opposed_score(
    model, task, score, contrast, expected
):
    parameters = {"learning_rate": 0.1} if model == "go-no-go" else {}
    spec = {"model": {"name": model, **parameters}, "task": task, "measure": {"score": score}}
    assert load(spec | {"contrast": contrast}).measures.expect_negative == expected


def test_a_probability_is_lower_where_people_are_slower():
    is_deviant = np.arange(60) % 10 == 9
    participants = [
        pd.DataFrame({"stimulus": (np.arange(60) + is_deviant) % 3, "deviant": is_deviant * 1})
        .assign(rt=400 + slowing * is_deviant + np.arange(60) * 7 % 11, subject=slowing)
        for slowing in (40, 50, 70)
    ]  # fmt: skip
    task = {"name": "table", "file": pd.concat(participants), "participant": "subject"}
    spec = {
        "runs": 1,
        "model": {"name": "ngram"},
        "task": task | {"stimulus": "stimulus", "rt": "rt"},
        "measure": {"score": "probability", "by": ["deviant"]},
        "contrast": {"deviant": {"harder": {"deviant": 1}, "easier": {"deviant": 0}}},
    }
    result = run(spec)
    (row,) = ps.summary(result).itertuples()
    assert (row.share, row.reversed) == (1, False)
    assert row.mean < 0 < row.human_mean
    with pytest.raises(DiagnosticError) as raised:
        ps.compare(result)
    assert raised.value.codes == ["score-opposes-times"]


class ThreeEvents(ps.Task):
    coding: str = "local"

    def layout(self):
        codes = np.eye(3) if self.coding == "local" else 1 - np.eye(3)
        return ps.Layout(symbols=3, trials=300, codes=codes, levels={"event": [0, 1, 2]})

    def make(self, rng):
        events = rng.integers(3, size=300)
        return ps.Trials(events, {"event": events})


@pytest.mark.parametrize(("coding", "total"), [("local", 1), ("distributed", 2)])
def test_only_what_sums_to_one_is_called_a_probability(coding, total):
    spec = {"runs": 1, "model": {"name": "ngram", "order": 0}, "measure": {"score": "probability"}}
    response = run(spec | {"task": {"name": ThreeEvents, "coding": coding}})["response"]
    assert response.sum().item() == pytest.approx(total, abs=0.05)
    assert ("probability" in response.attrs["long_name"]) == (total == 1)
