"""Tables whose trials show features."""

import category_loops as loops
import numpy as np
import pandas as pd
import pytest
from refusals import expect_refusal

import paramspace as ps
from paramspace.spec.loading import load

ALCOVE = {"name": "alcove", "specificity": 2, "learning_rate": 0.2, "attention_rate": 0.1}
KEYS = {"name": "table", "participant": "who", "inputs": ["size", "dark"], "outcome": "kind"}


def test_a_model_follows_each_participants_features_and_outcomes(tmp_path):
    rng = np.random.default_rng(0)
    stimuli = np.array([[0.5, 0], [0.25, 1], [-1, 1], [2, 0]])
    xs, ks = stimuli[rng.integers(4, size=70)], rng.integers(3, size=70)
    rows = pd.DataFrame({"who": np.arange(70) // 40, "size": xs[:, 0], "dark": xs[:, 1] > 0})
    rows.assign(kind=np.array(list("abc"))[ks]).to_csv(tmp_path / "t.csv", sep=";", decimal=",")
    task = KEYS | {"file": tmp_path / "t.csv"}
    ds = ps.run({"runs": 1, "model": ALCOVE, "task": task}, progress=False)
    for who, own in enumerate([slice(40), slice(40, 70)]):
        p = np.array(list(loops.alcove(xs[own], ks[own], 3, 2, 2, 0.2, 0.1)))
        ours = ds.response.isel(participant=who, run=0)[: len(p)]
        np.testing.assert_allclose(ours, 1 - p[range(len(p)), ks[own]], atol=1e-5)


def table(tmp_path, second="0,1", **keys):
    (tmp_path / "t.csv").write_text(f"who,size,dark,kind\n1,1,0,a\n1,{second},b\n2,1,0,a\n")
    return load({"model": ALCOVE, "task": KEYS | {"file": tmp_path / "t.csv"} | keys})


def list_codes(sweep):
    return [diagnostic.code for diagnostic in sweep.conditions[0].layout.origin.diagnostics(())]


def test_it_is_said_when_participants_saw_different_stimuli(tmp_path):
    assert "different-stimuli" in list_codes(table(tmp_path))
    assert "different-stimuli" not in list_codes(table(tmp_path, "1,0"))


@pytest.mark.parametrize(
    ("keys", "code", "message"),
    [
        ({"second": "big,1"}, "invalid-feature", "'size' has 'big' .*t.csv, line 3"),
        ({"second": "0,"}, "invalid-feature", "'dark' .*t.csv, line 3"),
        ({"inputs": ["size", "Kind"]}, None, "would see the answer"),
        ({"inputs": ["size", "drak"]}, "column-not-found", "'drak'.*'dark'"),
        ({"stimulus": "kind"}, None, "either stimulus, or both"),
        ({"outcome": None}, None, "either stimulus, or both"),
        ({"outcome": None, "inputs": None}, None, "stimulus: this is missing"),
    ],
)
def test_invalid_features_are_refused(tmp_path, keys, code, message):
    with expect_refusal(code, message):
        table(tmp_path, **keys)
