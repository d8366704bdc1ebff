"""The chance of endorsing a string, or of choosing one of two; for a group, and for each person."""

from collections import Counter

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from fixtures import ROOT, run
from scipy.special import expit, log_expit
from scipy.stats import zscore

import paramspace as ps
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

FILE = ROOT / "sweeps/examples/strings.csv"
ROWS = pd.read_csv(FILE)
TRAINING, TEST = (ROWS["string"][ROWS["phase"] == value].tolist() for value in ("training", "test"))
STRINGS, CHUNKS = {"name": "strings", "file": FILE}, {"name": "chunk-strength"}
ENDORSE = {"score": "endorse", "by": ["string"], "sharpness": 1.5, "criterion": 0.4}


def compute_strength(strings):
    def chunks(text):
        return [text[i : i + n] for n in (2, 3) for i in range(len(text) - n + 1)]

    counts = Counter(chunk for text in TRAINING for chunk in chunks(text))
    return np.array([np.mean([counts[chunk] for chunk in chunks(text)]) for text in strings])


def compute_responses(model, task=STRINGS, **measure):
    ds = run({"model": model, "task": task, "measure": measure, "runs": 4})
    return ds.response.sel(string=TEST).transpose(..., "run", "string").values


def test_chunk_strength_is_the_mean_count_of_bigrams_and_trigrams_in_training():
    assert np.allclose(-compute_responses(CHUNKS, by=["string"]), compute_strength(TEST), atol=1e-4)


def test_endorsement_is_a_logistic_of_familiarity_in_z_and_its_parameters_are_swept():
    actual = compute_responses(CHUNKS, **ENDORSE | {"sharpness": [0, 1.5]})
    assert np.allclose(actual[0], expit(-0.4))
    assert np.allclose(actual[1], expit(1.5 * zscore(compute_strength(TEST)) - 0.4), atol=1e-5)


def test_a_predicting_models_familiarity_is_its_cosine():
    task = STRINGS | {"test_learning": "off"}
    cosine = 1 - compute_responses({"name": "ngram"}, task, by=["string"])
    actual = compute_responses({"name": "ngram"}, task, **ENDORSE)
    assert np.allclose(actual, expit(1.5 * zscore(cosine, axis=1) - 0.4), atol=1e-4)


def test_of_two_strings_the_more_familiar_is_chosen(tmp_path):
    paired = ROWS.assign(pair=[None] * len(TRAINING) + [*range(10)] * 2)
    paired.to_csv(file := tmp_path / "pairs.csv", index=False)
    actual = compute_responses(
        CHUNKS, STRINGS | {"file": file, "pairs": "pair"}, **ENDORSE | {"criterion": 0}
    )
    z = zscore(compute_strength(TEST))
    assert np.allclose(actual, expit(1.5 * (z - np.roll(z, 10))), atol=1e-5)


class Counting(ps.Model):
    """Its error grows with each V."""

    def init(self, key, size):
        return (), 0.0

    def step(self, weights, memory, trial):
        memory = memory + (trial.target[3] > 0.5)
        return weights, memory, memory if self.MEASURES else jnp.full(trial.target.shape, memory)


def test_a_model_may_measure_the_item_only_if_it_says_so():
    class Declared(Counting):
        MEASURES = "error"

    with pytest.raises(ps.SpecError, match='sees the answer.*MEASURES = "error"'):
        compute_responses({"name": Counting}, by=["string"])
    errors = zscore([text.count("V") for text in TEST])
    assert np.allclose(
        compute_responses({"name": Declared}, **ENDORSE), expit(-1.5 * errors - 0.4), 1e-4
    )


def build_judgments_spec(rows, **keys):
    task = {"name": "judgments", "file": FILE, "answers": pd.DataFrame(rows), "participant": "who"}
    return {"model": CHUNKS, "task": task | keys, "measure": {"sharpness": 1.5, "criterion": 0.4}}


def test_each_persons_answers_have_the_likelihood_of_their_own_test():
    shown, answers = TEST[::-1] + TEST[4:13], np.resize(["g", "u", "g", "u", "late"], 29)
    who = np.array([1] * 20 + [2] * 9)
    spec = build_judgments_spec(
        {"who": who, "string": shown, "choice": answers}, yes="g", missed="late"
    )

    def exact(sharpness):
        z = np.concatenate(
            [zscore(compute_strength(np.array(shown)[who == value])) for value in (1, 2)]
        )
        log_probs = log_expit(np.where(answers == "g", 1, -1) * (sharpness * z - 0.4))
        return np.bincount(who, log_probs * (answers != "late"))[1:]

    f = ps.log_likelihood(spec)
    assert np.allclose(f({}), exact(1.5), atol=1e-4)
    slope = jax.grad(lambda sharpness: f({"sharpness": sharpness}).sum())(1.5)
    assert np.isclose(slope, (exact(1.501) - exact(1.499)).sum() / 0.002, rtol=1e-3)


def test_choices_between_two_have_a_likelihood_and_players_can_take_peoples_place():
    left, right = TEST[:10], TEST[10:]
    took_left = np.arange(10) % 3 > 0
    rows = {"who": 1, "left": left, "right": right, "choice": np.where(took_left, left, right)}
    spec = build_judgments_spec(rows, stimulus=["left", "right"]) | {"runs": 1}
    z = zscore(compute_strength(TEST))
    odds = 1.5 * (z[:10] - z[10:]) - 0.4
    exact = log_expit(np.where(took_left, odds, -odds)).sum()
    assert np.isclose(run(spec).log_likelihood.item(), exact, atol=1e-4)

    sweep = load(spec)
    likelihood = LikelihoodFunction(sweep, Workspace(progress=False))
    cells = sweep.model.space.at_points({}, 64)
    dataset = likelihood.simulate_dataset(cells, np.zeros(64, int))
    answers = np.array([trials.choices[trials.scored, 0] for trials in dataset.trials])
    assert (abs(answers.mean(0) - expit(odds)) < 4 * 0.5 / 8).all()
    np.testing.assert_allclose(
        likelihood.with_dataset(dataset).evaluate_cells(cells, np.arange(64)),
        log_expit(np.where(answers, odds, -odds)).sum(1),
        atol=1e-4,
    )


@pytest.mark.parametrize(
    ("rows", "keys", "message"),
    [
        ({"choice": ["g", "u", "g"]}, {}, "yes: the answers are 'g', 'u'"),
        ({"choice": ["g", "u", "x"]}, {"yes": "g"}, "any third as missed"),
        ({"string": [*TEST[:2], "MMM"]}, {"yes": "g"}, "'MMM' is none of the test strings"),
        ({"other": TEST[3:6]}, {"stimulus": ["string", "other"]}, "'g' names neither"),
    ],
)
def test_faulty_answers_are_refused(rows, keys, message):
    rows = {"who": 1, "string": TEST[:3], "choice": ["g", "u", "g"]} | rows
    with pytest.raises(ps.SpecError, match=message):
        run(build_judgments_spec(rows, **keys))


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"measure": {"sharpness": 2}}, 'needs score = "endorse"'),
        ({"measure": ENDORSE | {"sharpness": -1}}, "measure.sharpness: -1 is not allowed"),
        ({"measure": {"score": "endorse"}, "task": {"name": "lag"}}, "needs a task with test str"),
        ({"measure": {"score": "probability"}}, "gives no outcome a chance"),
        ({"task": STRINGS | {"pairs": "pair"}}, "no column 'pair'"),
    ],
)
def test_what_cannot_be_endorsed_is_refused(changes, message):
    with pytest.raises(ps.SpecError, match=message):
        run({"model": CHUNKS, "task": STRINGS} | changes)
