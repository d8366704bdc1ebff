"""Epochs, and the triplets of each participant's own pattern."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labfiles import notes, table
from refusals import expect_refusal, get_values

from paramspace.tasks.alternating import Alternating

KEYS = {"rt": None, "block": "block", "pattern_trials": {"kind": "pattern"}}


def played(pattern, subj=1, seed=0, **design):
    """What the built-in task plays, with its labels as `its_...`."""
    task = Alternating(pattern=pattern, **{"blocks": 3, "cycles": 3, "epoch_blocks": 2} | design)
    made, layout = task.make(np.random.default_rng(seed)), task.layout()
    rows = {
        name: np.array([*layout.levels[name], ""], object)[made.labels[name]]
        for name in made.labels
    }
    frame = pd.DataFrame(rows).assign(subj=subj, stim=np.array(layout.names)[made.events])
    return frame.rename(columns={"triplet": "its_triplet", "epoch": "its_epoch"})


def labels(task, name):
    layout = task.layout()
    levels = np.array([*layout.levels[name], ""], object)
    people = range(len(layout.participants))
    return [level for p in people for level in levels[task.make(None, p).labels[name]]]


def test_the_labels_of_a_block_worked_out_by_hand():
    # After a warm-up of two, the pattern is a, b, c. Capitals are pattern trials.
    keys = "cbAaBbCbAbBaCaAaBc"
    frame = pd.DataFrame({"stim": list(keys.lower()), "kind": [k.isupper() for k in keys]})
    task = table(frame.assign(subj=1, block=1), **KEYS | {"pattern_trials": {"kind": True}})
    found = labels(task, "triplet")
    assert found[:4] == [""] * 4
    assert found[4::2] == ["high"] * 7
    # abb, bcb, bab, bba, aca, aaa, abc
    assert found[5::2] == ["high", "trill", "trill", "low", "trill", "repetition", "low"]


@given(st.lists(st.permutations("1234"), min_size=1, max_size=3), st.integers(0, 5))
def test_each_participant_gets_the_built_in_task_s_labels(patterns, warmup):
    people = [played("".join(own), n, n, warmup=warmup) for n, own in enumerate(patterns)]
    frame = pd.concat(people)
    task = table(frame.sort_index(kind="stable"), epoch_blocks=2, **KEYS)  # interleaved
    assert labels(task, "triplet") == frame.its_triplet.tolist()
    assert labels(task, "epoch") == frame.its_epoch.tolist()


def test_a_pattern_may_change_between_blocks_and_practice_has_none():
    practice = played("1234", blocks=1).assign(block=0, kind="random", its_triplet="")
    later = played("1432", seed=1).assign(block=lambda f: f.block + 3)
    frame = pd.concat([practice, played("1234"), later, played("1324", subj=2)])
    task = table(frame, **KEYS)
    assert labels(task, "triplet") == frame.its_triplet.tolist()
    assert get_values(task.dataset.list_diagnostics(), "changing-pattern") == [
        {"participants": [1]}
    ]


def test_a_block_that_is_cut_short_has_the_participant_s_pattern():
    frame = played("1324")[: 2 * 29 + 10]
    assert labels(table(frame, **KEYS), "triplet") == frame.its_triplet.tolist()


def test_an_epoch_is_the_same_blocks_for_everyone():
    def epochs(rows, **keys):
        frame = pd.DataFrame(rows).assign(stim=[1, 2] * 3)
        task = table(frame, **{"rt": None, "block": "block", "epoch_blocks": 2} | keys)
        return labels(task, "epoch"), notes(task)

    epoch_labels, note_text = epochs({"subj": [1, 1, 1, 1, 2, 2], "block": [None, 0, 1, 2, 0, 2]})
    assert epoch_labels == ["", 1, 1, 2, 1, 2]
    assert "the blocks 0 to 1, 2\n" in note_text + "\n"
    sessions = {"subj": 1, "day": [1, 1, 1, 2, 2, 2], "block": [1, 2, 10] * 2}
    assert epochs(sessions, block=("day", "block"))[0] == [1, 1, 2, 2, 3, 3]
    with expect_refusal("block-order", "row 3: block 1 .* block 10"):
        epochs(sessions)


@pytest.mark.parametrize(
    ("change", "keys", "code", "message"),
    [
        (lambda f: f.drop(index=10), {}, "broken-pattern", "row 11: .*alternate"),
        (lambda f: f.drop(index=[15, 16]), {}, "broken-pattern", "row 17: .*breaks"),
        (lambda f: f, {"pattern_trials": {"kind": "random"}}, "broken-pattern", "breaks"),
        (lambda f: f, {"block": "its_epoch"}, "broken-pattern", "alternate"),
        (lambda f: f[:7], {}, None, "no block has two pattern trials"),
        (lambda f: f, {"block": None}, None, "name the column of blocks"),
        (
            lambda f: f,
            {"pattern_trials": None},
            None,
            "together with epoch_blocks or pattern_trials",
        ),
        (lambda f: f.assign(Triplet=1), {}, None, 'rename = { triplet = "my_triplet" }'),
    ],
)
def test_triplets_that_could_be_wrong_are_refused(change, keys, code, message):
    with expect_refusal(code, message):
        table(change(played("1234")), **KEYS | keys).layout()
