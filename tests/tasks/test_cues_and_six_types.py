"""The tasks with features."""

from collections import Counter

import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

import paramspace as ps
from paramspace.spec.loading import load
from paramspace.tasks.cues import Cues
from paramspace.tasks.parts.notation import read_entries
from paramspace.tasks.parts.shuffling import shuffle_within_blocks
from paramspace.tasks.six_types import SixTypes

RW = {"name": "rescorla-wagner", "learning_rate": 0.2}


def varied(task):
    made = task.make(np.random.default_rng(0))
    return jax.tree.map(np.asarray, jax.jit(task.vary)(jax.random.key(3), made))


def test_the_six_types_are_the_six_ways_to_split_a_cube():
    """Each is known by how many neighbours of its own category each stimulus has."""
    kinds = {1: "2222", 2: "1111", 3: "1122", 4: "1113", 5: "0112", 6: "0000"}
    for kind, neighbours in kinds.items():
        made = SixTypes(type=kind, blocks=1).make(np.random.default_rng(0))
        xs = made.inputs[:8][made.events[:8] == 0]
        assert sorted((abs(xs[:, None] - xs).sum(-1) == 1).sum(1)) == list(map(int, neighbours))


def test_a_block_of_the_six_types_has_each_stimulus_twice_and_the_first_once_in_each_half():
    trials = varied(SixTypes(type=2, blocks=3))
    number = trials.inputs @ [4, 2, 1]
    assert (number == trials.labels["stimulus"]).all()
    assert (trials.events == trials.inputs[:, 0] ^ trials.inputs[:, 1]).all()
    assert (np.sort(number[:16].reshape(2, 8)) == np.arange(8)).all()
    assert (np.sort(number.reshape(3, 16)) == np.arange(16) // 2).all()
    assert len({*map(tuple, number.reshape(3, 16))}) == 3


def test_every_order_of_a_block_is_as_likely():
    order = np.asarray(
        jax.jit(lambda k: shuffle_within_blocks(k, [(4800, 4), (2, 70)]))(jax.random.key(0))
    )
    assert sorted(order) == list(range(len(order)))
    counts = Counter(map(tuple, order[:-140].reshape(-1, 4) % 4))
    assert len(counts) == 24
    assert chisquare(list(counts.values())).pvalue > 0.001
    assert order[-140:-70].max() < order[-70:].min()
    assert (np.diff(order[-70:]) < 0).any()


def test_a_phase_has_as_many_blocks_as_its_counts_allow_and_tests_put_each_outcome():
    task = Cues(
        phases=("6 I.PC -> common, 2 I.PR \u2192 rare", "", "1 I->rare"), test="PR.PC, PR.I"
    )
    layout, trials = task.layout(), varied(task)
    rows = [
        tuple(layout.levels[name][trials.labels[name][t]] for name in ("phase", "cues", "outcome"))
        for t in range(layout.trials)
    ]
    block = [("1", "I.PC", "common")] * 3 + [("1", "I.PR", "rare")]
    assert sorted(rows[:4]) == sorted(rows[4:8]) == block
    assert rows[8:] == [
        ("3", "I", "rare"),
        *(("test", cues, one) for cues in ("PR.PC", "I.PR") for one in ("common", "rare")),
    ]
    assert trials.labels["block"].tolist() == [0] * 4 + [1] * 4 + [2] + [-1] * 4
    assert layout.frozen == range(9, 13)
    for (_, cues, outcome), shown, event in zip(rows, trials.inputs, trials.events):
        assert shown.tolist() == [cue in cues.split(".") for cue in ("I", "PC", "PR")]
        assert layout.names[event] == outcome


def test_groups_are_conditions_and_strengths_are_as_the_delta_rule_gives():
    phases = {"blocking": ["10 A+", "10 AB+"], "control": ["10 C\u2212", "10 AB+"]}
    task = {"name": "cues", "phases": phases, "test": "B"}
    ds = ps.run({"runs": 1, "model": RW, "task": task}, progress=False)
    shared = (1 - 0.6**10) / 2  # of whatever is left to learn
    b = ds.response.sel(cues="B", phase="test", group=["blocking", "control"], run=0)
    np.testing.assert_allclose(b, [0.8**10 * shared, shared], atol=1e-6)


def test_a_test_item_gives_the_probability_of_each_outcome():
    task = {"name": "cues", "phases": "3 A -> x, 1 B -> y, 1 C -> z", "test": "AB"}
    ds = ps.run({"runs": 1, "model": RW, "task": task}, progress=False)
    odds = np.exp(3 * np.array([1 - 0.8**3, 0.2, 0]))
    np.testing.assert_allclose(ds.response.sel(cues="AB", phase="test")[0], odds / odds.sum(), 1e-5)


@pytest.mark.parametrize(
    ("marked", "complaint"),
    [
        ("10 A+, 10 AB^", "the outcome should stand here"),
        ("10 A+ ^10 B-", "a comma or the end"),
        ("10 A+, ^B-", "give a number of trials"),
        ("^0 A+", "give a number of trials"),
        ("10 ^+", "cues should stand here"),
        ("10 AB^A+", "the cue A is here twice"),
        ("10 A^b+", "a cue is a capital letter"),
        ("10 tone.^.light+", "starts with a letter"),
        ("10 A -> ^, 1 B -> x", "name should follow the arrow"),
        ("10 A+^B+", "a comma or the end"),
    ],
)
def test_a_mistyped_design_is_pointed_at(marked, complaint):
    text = marked.replace("^", "")
    with pytest.raises(ps.SpecError, match=f"task: phases.late: phase 2: .*{complaint}") as error:
        load({"model": RW, "task": {"name": "cues", "phases": {"late": ["1 A+", text]}}})
    line, pointer = str(error.value).splitlines()[-2:]
    assert (line, pointer.index("^")) == (f"    {text}", 4 + marked.index("^"))


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"task": {"phases": "1 A+, 1 B -> x"}}, "A\\+ has a sign"),
        ({"task": {"phases": "1 A -> x"}}, "x is the only outcome"),
        ({"task": {"phases": [""]}}, "give from 1 to 100 phases"),
        ({"task": {"phases": "1 A+", "test": "A+"}}, "test: .*has no outcome"),
        ({"task": {"phases": {"one": "1 A+"}, "group": "on"}}, "Did you mean 'one'"),
        ({"task": {"phases": "9999999 A+"}}, "9999999 trials; it takes from 1 to"),
        ({"task": {"phases": "1 A+"}, "measure": {"score": "trial"}}, "has only one"),
    ],
)
def test_a_design_that_makes_no_sense_is_refused(spec, complaint):
    with pytest.raises(ps.SpecError, match=complaint):
        ps.run(spec | {"model": RW, "task": {"name": "cues", **spec["task"]}}, progress=False)


@given(
    st.lists(
        st.tuples(
            st.integers(1, 999),
            st.lists(st.sampled_from(["A", "B", "X1", "X12"]), min_size=1, unique=True),
            st.sampled_from(["+", "-", "food"]),
        ),
        min_size=1,
    ),
    st.sampled_from(["", " ", "\n "]),
    st.sampled_from(["", "."]),
)
def test_what_is_written_is_read(entries, gap, dot):
    text = f"{gap},".join(
        f"{gap}{n}{gap}{dot.join(cues)}{gap}{'->' * (len(one) > 1)}{gap}{one}"
        for n, cues, one in entries
    )
    read = [(e.count, e.cues, e.outcome) for e in read_entries(text, dotted=bool(dot))]
    assert read == [(n, frozenset(cues), one) for n, cues, one in entries]


@given(st.text("10AB+-> ,.x_\u0663\0", max_size=12), st.booleans(), st.booleans())
def test_any_text_is_read_whole_or_pointed_at(text, dotted, is_test):
    try:
        entries = read_entries(text, dotted=dotted, is_test=is_test)
    except ps.SpecError as error:
        assert str(error).endswith("^")
    else:
        assert len(entries) == (text.count(",") + 1 if text.strip() else 0)
