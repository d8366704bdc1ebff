"""The columns of what is shown, on offer and paid, and the mistakes that they invite."""

import numpy as np
import pytest
from refusals import expect_refusal
from trial_loops import AT, OFFERS, PAY, STUDY, SUMS

import paramspace as ps
from paramspace.spec.loading import load


def load_trials(task, model="q-learning"):
    (stage,) = load({"model": {"name": model}, "task": task}).conditions
    return stage.task.make(None, 0)


def write_edited_study(tmp_path, row, **cells):
    changed = STUDY.astype(object)
    changed.loc[row, list(cells)] = list(cells.values())
    changed.to_csv(tmp_path / "trials.csv", index=False)
    return {"file": tmp_path / "trials.csv"}


BY_CODE = {"choice": "place", "offered": dict(enumerate(AT))}
BY_CODE["payoffs"] = {"2": PAY[2], "0": PAY[0], "1": PAY[1]}
PAIR = int(np.argmax(STUDY["at_2"].isna() & STUDY["pay_1"].notna()))  # a row with two on offer


def test_codes_for_columns_mean_what_the_options_names_do():
    named, coded, summed = map(load_trials, [OFFERS, OFFERS | BY_CODE, SUMS])
    for field in ("choices", "offered", "payoffs", "rewards", "learn", "tested"):
        assert np.array_equal(getattr(named, field), getattr(coded, field))
    assert named.rewards == pytest.approx(summed.rewards)
    ann_rows = STUDY[STUDY["who"] == "ann"]
    assert (named.offered.sum(1) == ann_rows[AT].notna().sum(axis=1)).all()
    assert (summed.feedback["loss"] == ann_rows["loss"].fillna(0))[summed.learn].all()
    assert (named.tested == ((ann_rows["phase"] == "test") & ann_rows["took"].notna())).all()
    assert (np.asarray(named.labels["rewarded"])[named.tested] == -1).all()


def test_payoffs_without_offers_go_by_option():
    task = SUMS | {"choice": "went", "reward": None}
    keyed = load_trials(task | {"payoffs": {1: "gain", 0: "loss"}})
    assert np.array_equal(keyed.payoffs, load_trials(task | {"payoffs": ["loss", "gain"]}).payoffs)
    assert (keyed.rewards[keyed.learn & (keyed.choices[:, 0] == 1)] == 1).all()


@pytest.mark.parametrize(
    ("task", "cells", "code", "message"),
    [
        ({}, {"at_0": "A", "at_1": "B", "took": "C"}, "choice-not-offered", "'took' has 'C'"),
        ({}, {"took": "Z"}, "choice-not-offered", "'took' has 'Z'"),
        (BY_CODE, {"place": 2}, "choice-not-offered", "'place' has 2.*'at_2'"),
        ({}, {"at_0": "A", "at_1": "A", "took": "A"}, "offered-twice", ""),
        ({}, {"pay_1": None}, "missing-number", "'pay_1'"),
        ({"reward": ["gain", "loss"]}, {"loss": 7}, "payoff-mismatch", ""),
        ({"shown": "set_size"}, {"set_size": None}, "missing-number", "'set_size'"),
    ],
)
def test_a_fault_is_refused_with_its_file_and_row(task, cells, code, message, tmp_path):
    with expect_refusal(code, f"trials.csv, line {PAIR + 2}: .*{message}"):
        load_trials(OFFERS | task | write_edited_study(tmp_path, PAIR, **cells))


@pytest.mark.parametrize(
    ("task", "code", "message"),
    [
        *((SUMS | {"shown": [name]}, None, "would see the answer") for name in ("Took", "loss")),
        (SUMS | {"shown": "won", "feedback": "won"}, None, "would see the answer"),
        (SUMS | {"shown": "won", "rt": "won"}, None, "would see the answer"),
        *(
            (OFFERS | {key: "pay_0"}, None, "would see the answer")
            for key in ("shown", "state", "inputs")
        ),
        (SUMS | {"shown": "phase"}, "not-a-number", "shown: .*'training'"),
        (SUMS | {"learn": None}, "missing-number", "learn"),
        (SUMS | {"reward_scale": 0}, None, "leaves no rewards"),
        (SUMS | {"holdout": {"game": 9}}, None, "holdout: game: no trial has the value 9"),
        (SUMS | {"holdout": {"game": "*"}}, "no-scored-trials", ""),
        (OFFERS | {"payoffs": PAY[:2]}, None, "give 3 columns"),
        (OFFERS | {"payoffs": BY_CODE["payoffs"]}, None, "in the form of offered"),
        (OFFERS | {"choice": "place"}, "choice-not-offered", "'place'.*offered"),
        (OFFERS | {"choice": ["took", "went"]}, None, "one stage"),
        (OFFERS | {"file": STUDY.fillna({"at_2": "none"})}, "unchosen-code", "'none'"),
        (OFFERS | {"file": STUDY.assign(at_2=STUDY["at_2"].str.lower())}, "spelling-variants", ""),
    ],
)
def test_contradictory_keys_are_refused(task, code, message):
    with expect_refusal(code, message):
        load_trials(task)


def test_a_loss_that_is_added_as_a_gain_is_pointed_out():
    with pytest.raises(ps.SpecError, match="unsigned-loss"):
        load_trials(SUMS | {"file": STUDY.assign(loss=-STUDY["loss"])})


def test_go_no_go_refuses_options_that_sort_the_wrong_way():
    task = SUMS | {"file": STUDY.assign(took=STUDY["went"].map({0: "nogo", 1: "go"}))}
    with pytest.raises(ps.SpecError, match=r'options = \["nogo", "go"\]'):
        load_trials(task, "go-no-go")
    assert load_trials(task | {"options": ["nogo", "go"]}, "go-no-go").choices.max() == 1
