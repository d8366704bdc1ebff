"""The task `stream`, and a two-alternative test in a user's own task."""

import tomllib
from collections import Counter
from itertools import pairwise, permutations, product

import numpy as np
import pytest
from fixtures import ROOT, run
from scipy.stats import chisquare

import paramspace as ps
from paramspace.core.task_checks import validate_layout, validate_trials
from paramspace.spec.loading import load
from paramspace.tasks.parts.word_order import draw_word_order

WORDS = ["tu pi ro", "go la bu", "bi da ku", "pa do ti"]


def load_conditions(**keys):
    return load(
        {"model": {"name": "ngram"}, "task": {"name": "stream", "words": WORDS} | keys}
    ).conditions


def draw_texts(condition, seed=0):
    """Return the stream, and each test item with its kind."""
    layout = condition.layout
    trials = condition.task.make(np.random.default_rng(seed))
    trials = validate_trials(condition.task, layout, trials, layout.levels)
    starts = np.flatnonzero(trials.starts)[1:]
    stream, *items = map(" ".join, np.split(np.array(layout.names)[trials.events], starts))
    assert layout.frozen == range(starts[0], len(trials.events))
    assert items == [layout.levels["string"][index] for index in trials.labels["string"][starts]]
    kinds = [layout.levels["kind"][index] for index in trials.labels["kind"][starts]]
    return stream, list(zip(items, kinds))


@pytest.mark.parametrize("counts", [(2, 2, 2), (3, 2, 1), (2, 2, 1, 1), (3, 3), (4, 2, 1)])
def test_every_order_without_a_repeat_is_equally_likely(counts):
    orders = set(permutations(np.repeat(range(len(counts)), counts).tolist()))
    valid = {order for order in orders if all(a != b for a, b in pairwise(order))}
    rng = np.random.default_rng(0)
    draws = Counter(tuple(draw_word_order(rng, np.array(counts)).tolist()) for _ in range(2000))
    assert draws.keys() == valid
    assert chisquare(list(draws.values())).pvalue > 0.001


def test_each_word_is_paired_with_each_part_word_after_a_fresh_stream():
    (condition,) = load_conditions()
    stream, items = draw_texts(condition)
    assert [stream.count(word) for word in WORDS] == [45] * 4
    assert not any(f"{word} {word}" in stream for word in WORDS)
    assert stream != draw_texts(condition, seed=1)[0]
    pairs = [{kind: text for text, kind in pair} for pair in zip(items[::2], items[1::2])]
    foils = ["ro go la", "bu bi da", "ku pa do", "ti tu pi"]
    assert sorted((pair["word"], pair["foil"]) for pair in pairs) == sorted(product(WORDS, foils))
    assert {kind for _, kind in items[::2]} == {"word", "foil"}


@pytest.mark.parametrize("words", [WORDS, ["a b", "c d e", "f g h i"], ["abc", "def", "ghi"]])
def test_no_two_syllables_of_a_nonword_were_heard_in_a_row(words):
    stream, items = draw_texts(*load_conditions(words=words, foils="nonwords", tokens=100))
    foils = {text for text, kind in items if kind == "foil"}
    assert len(foils) == len(words)
    assert not {pair for foil in foils for pair in pairwise(foil.split())} & set(
        pairwise(stream.split())
    )


def test_the_study_matches_the_frequencies_of_words_and_part_words():
    task = tomllib.loads((ROOT / "sweeps/networks/segmentation.toml").read_text())["task"]
    expected = {"unmatched": (68, 68 / 3), "matched": (48, 48)}
    for condition in load_conditions(**task):
        counts = {"word": [], "foil": []}
        for stream, items in (draw_texts(condition, seed) for seed in range(60)):
            for text, kind in set(items):
                counts[kind].append(stream.count(text))
        means = np.mean(counts["word"]), np.mean(counts["foil"])
        assert means == pytest.approx(expected.pop(condition.task.group), abs=1)
    assert not expected


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"words": WORDS[:1]}, "two or more"),
        ({"words": [*WORDS, "ba"]}, "no spaces"),
        ({"words": [*WORDS, WORDS[0]]}, "twice"),
        ({"frequencies": [1, 2]}, "2 for 4 words"),
        ({"frequencies": [4, 1, 1, 1]}, "follow itself"),
        ({"tokens": 3}, "leaves out"),
        ({"test_foils": WORDS[:1]}, "is a word"),
        ({"test_foils": ["tu pi xx"]}, "in no word"),
        ({"words": ["a b", "b a", "a c"], "foils": "nonwords"}, "can occur"),
    ],
)
def test_an_impossible_design_is_refused(keys, message):
    with pytest.raises(ps.SpecError, match=message):
        load_conditions(**keys)


class PairedTask(ps.Task):
    """Training on 0 1 2, and then the pairs (0 1, 1 0) and (0 2, 1 2)."""

    test_start: int = 6

    def layout(self):
        test = ps.StringTest(self.test_start, is_paired=True)
        return ps.Layout(symbols=3, trials=14, items=True, test=test, score="endorse")

    def make(self, rng):
        starts = np.isin(range(14), [0, 6, 8, 10, 12])
        return ps.Trials([0, 1, 2, 0, 1, 2, 0, 1, 1, 0, 0, 2, 1, 2], starts=starts)


def test_a_users_task_has_a_two_alternative_test():
    spec = {"runs": 1, "model": {"name": "chunk-strength"}, "task": {"name": PairedTask}}
    result = run(spec | {"measure": {"by": ["trial"], "sharpness": 1}})
    # The chunk strengths are 2, 0, 0 and 2, so that each z is 1 or -1.
    expected = 1 / (1 + np.exp([-2, 2, 2, -2]))
    np.testing.assert_allclose(result.response.values.ravel()[7::2], expected, atol=1e-6)


@pytest.mark.parametrize(("start", "message"), [(7, "no item"), (8, "even"), (14, "no trial")])
def test_a_test_that_does_not_fit_its_trials_is_refused(start, message):
    task = PairedTask(test_start=start)
    with pytest.raises(ps.SpecError, match=message):
        validate_trials(task, validate_layout(task), task.make(None), [])
