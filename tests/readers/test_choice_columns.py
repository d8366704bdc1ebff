"""Reading choices, rewards, states and games."""

from pathlib import Path

import numpy as np
import pytest
from choice_loops import ONE_STAGE, STUDY, TWO_STAGES
from refusals import expect_refusal

import paramspace as ps
from paramspace.analyses.participants.behaviour_curves import (
    build_curve_table,
    compute_bin_edges,
    compute_curves,
)
from paramspace.spec.loading import load

TWO_STEP = Path(__file__).parents[3] / "shared/data/two-step/online_data_for_matlab.txt"


def load_trials(task):
    (stage,) = load({"model": {"name": "q-learning"}, "task": task}).conditions
    return [stage.task.make(None, number) for number in range(len(stage.layout.participants))]


def write_edited_study(tmp_path, **cells):
    """Write a file whose line 5 has these cells."""
    rows = STUDY.astype(str)
    for column, value in cells.items():
        rows.loc[3, column] = value
    rows.to_csv(tmp_path / "study.csv", index=False)
    return tmp_path / "study.csv"


@pytest.mark.parametrize(
    ("cells", "keys", "code", "message"),
    [
        ({"first": "3"}, {}, "doubtful-option", "'first' has 3.* 1, 2"),
        ({"first": "left"}, {"options": [1, 2]}, "unknown-option", "'first' has 'left'"),
        ({"paid": "lots"}, {}, "not-a-number", "'lots'"),
        ({"paid": ""}, {}, "missing-number", "'paid'"),
        ({"block": ""}, {}, "missing-game", "'block'"),
        ({"place": "C"}, TWO_STAGES, "doubtful-state", "'place' has 'C'"),
        ({"place": ""}, TWO_STAGES, "missing-state", "'place'"),
    ],
)
def test_an_invalid_cell_is_refused_with_its_file_and_line(tmp_path, cells, keys, code, message):
    with expect_refusal(code, f"study.csv, line 5: .*{message}"):
        load_trials(ONE_STAGE | keys | {"file": write_edited_study(tmp_path, **cells)})


@pytest.mark.parametrize(
    ("keys", "code", "message"),
    [
        ({"reward": None}, "wrong-teaching-signal", ""),
        ({"choice": None}, None, "reward: it needs choice"),
        ({"choice": ["first", "second"]}, None, "with the second one's state"),
        ({"reward": "first"}, None, "named twice"),
        ({"options": [0, 1, 2]}, None, "also one of the options"),
        (
            {"restart": "n", "file": STUDY.assign(n=range(len(STUDY)))},
            None,
            "changes on most trials",
        ),
        (
            TWO_STAGES | {"file": STUDY.eval("second = second + 2 * (place == 'B')")},
            None,
            "as many",
        ),
        (
            {"state": "side", "file": STUDY.query("first > 0").eval("side = first * 0")}
            | {"choice": "second", "options": [1]},
            None,
            "two or more",
        ),
        (
            {"state": "side", "file": STUDY.eval("side = first")},
            "unchosen-in-state",
            "2 .*'side' is 1",
        ),
    ],
)
def test_keys_that_would_give_a_wrong_likelihood_are_refused(keys, code, message):
    with expect_refusal(code, message):
        load_trials(ONE_STAGE | keys)


def test_an_unnamed_code_for_a_missed_trial_is_refused():
    with pytest.raises(ps.SpecError, match="has 0.*doubtful-option"):
        load_trials(ONE_STAGE | {"missed": None})


def test_an_empty_choice_is_missed_and_needs_no_reward(tmp_path):
    ann = load_trials(ONE_STAGE | {"file": write_edited_study(tmp_path, first="", paid="timeout")})[
        0
    ]
    assert np.flatnonzero(~ann.learn).tolist() == [3, 5, 16, 27, 38]
    assert (ann.scored == ann.learn).all()
    assert np.flatnonzero(ann.restarts).tolist() == [0, 24]
    assert np.flatnonzero(ann.labels["stayed"] < 0).tolist()[:6] == [0, 3, 4, 5, 6, 16]


def test_states_are_numbered_by_where_each_persons_choices_lead():
    swapped = STUDY["place"].map({"A": "B", "B": "A"})
    rows = STUDY.assign(place=swapped.where(STUDY["who"] != "cy", STUDY["place"]))
    for plain, other in zip(load_trials(TWO_STAGES), load_trials(TWO_STAGES | {"file": rows})):
        assert (plain.states == other.states).all()
        assert 0.1 < other.labels["transition"][other.learn].mean() < 0.4


@pytest.mark.skipif(not TWO_STEP.exists(), reason="the public study is not at hand")
def test_peoples_staying_in_a_public_study_is_the_known_one():
    task = {"name": "table", "file": TWO_STEP, "participant": "subject_id", "missed": 0}
    task |= {"choice": ["choice_1", "choice_2"], "state": "state", "reward": "reward"}
    people = load_trials(task)
    layout = load({"model": {"name": "q-learning"}, "task": task}).layout
    curves = (compute_curves(trials, layout, compute_bin_edges(people)) for trials in people)
    stays = build_curve_table(curves).query("over == 'trial before'")
    assert stays["mean"].tolist() == pytest.approx([0.8112, 0.7532, 0.6313, 0.7477], abs=5e-5)
    assert stays["se"].tolist() == pytest.approx([0.0157, 0.0134, 0.0139, 0.0158], abs=5e-5)
