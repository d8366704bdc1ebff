"""Files on which an earlier release gave a confident wrong answer."""

import numpy as np
import pytest
from fixtures import SHARED

import paramspace as ps
from paramspace.core.diagnostics import DiagnosticError
from paramspace.spec.loading import load

CASES = SHARED / "cases"
pytestmark = pytest.mark.skipif(not CASES.exists(), reason="the reported files are not at hand")

PARAMETERS = {"learning_rate": 0.3, "decisiveness": 3}
TIME_PARAMETERS = {"times.boundary": 1.6, "times.non_decision": 0.3}


def load_case(case, **task):
    return load(
        CASES / f"{case}.toml", {f"task.{key}": value for key, value in task.items()}, at={}
    )


@pytest.mark.parametrize(
    ("case", "code", "texts"),
    [
        ("data/age-sentinel/spec", "predictor-outlier", ["999", "sub-07"]),
        ("data/clock-times/spec", "clock-times", ["'rt' always increases"]),
        ("data/deadline/spec", "censored-times", ["133 trials"]),
        ("data/duplicate-id/spec", "repeated-rows", ["participant 1", "'block' and 'trial'"]),
        ("data/group-na/spec", "missing-predictor", ["sub-07, sub-10"]),
        *((f"data/missed-code/missed_{n}", "doubtful-option", [f"has {n}"]) for n in (0, 2, 3)),
        ("data/mixed-units/spec", "mixed-time-units", ["90 of 270"]),
        ("data/ratings-as-choices/spec", "numeric-responses", ["59 numbers"]),
        ("data/reversed-rows/reversed", "row-order", ['order = ["game", "trial"]']),
        ("data/session-order/spec", "file-order", ["post.csv and then"]),
        ("data/signed-times/spec", "signed-times", ["76 times"]),
        ("data/signed-times/advised", "signed-times", ["76 times"]),
        ("results/boundary-changes-drift/spec", "boundary-scales-drift", ["instruction"]),
    ],
)
def test_an_ambiguous_case_is_refused_for_its_cause(case, code, texts):
    with pytest.raises(DiagnosticError) as refusal:
        load_case(case)
    assert refusal.value.codes == [code]
    assert all(text in str(refusal.value) for text in texts)


@pytest.mark.parametrize(
    "spec", sorted(CASES.glob("data/*/clean.toml")), ids=lambda p: p.parent.name
)
def test_the_clean_form_of_each_case_is_read(spec):
    if spec.parent.name != "group-na":  # whose clean form lacks two groups too
        assert load(spec, at={}).participants


@pytest.mark.parametrize(
    ("case", "changes", "expected"),
    [
        ("bids-files/spec", {}, [-22.519, -19.911, -9.089]),
        ("missed-trial-time/spec", TIME_PARAMETERS, [-52.977, -25.057, -27.678]),
        (
            "session-order/spec",
            {"task.order": [{"file": ["*pre", "*post"]}]},
            [-26.665, -26.958, -35.298],
        ),
    ],
)
def test_a_corrected_case_has_the_clean_likelihood(tmp_path, case, changes, expected):
    changes = changes | {f"model.{name}": value for name, value in PARAMETERS.items()}
    spec, out = CASES / f"data/{case}.toml", tmp_path / "result.nc"
    result = ps.run(spec, out=out, changes=changes | {"runs": 1}, progress=False)
    np.testing.assert_allclose(result["log_likelihood"].values.ravel(), expected, atol=2e-3)


def test_groups_spelled_in_two_cases_are_the_clean_groups():
    layouts = [
        load_case(f"data/group-case/{name}").conditions[0].layout for name in ("spec", "clean")
    ]
    assert layouts[0].traits["group"] == layouts[1].traits["group"]


def test_a_pause_leaves_the_outlier_window_as_it_was():
    paused, clean = (load_case(f"data/outlier-window/{name}") for name in ("pause", "clean"))
    assert paused.conditions[0].layout.times.window == clean.conditions[0].layout.times.window


@pytest.mark.parametrize("code", [0, 2, 3])
def test_a_named_missed_code_reads_as_an_empty_cell(code):
    named = load_case(f"data/missed-code/missed_{code}", missed=code).conditions[0].task
    empty = load_case("data/missed-code/missed_empty").conditions[0].task
    np.testing.assert_array_equal(named.dataset.arrays.choices, empty.dataset.arrays.choices)


def test_order_restores_reversed_rows():
    dataset = (
        load_case("data/reversed-rows/reversed", order=["game", "trial"]).conditions[0].task.dataset
    )
    assert dataset.table["trial"].to_values().tolist() == [*range(1, 76)] * 24
