"""Symbols are matched by name across pretraining and the task."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from fixtures import run

import paramspace as ps
from paramspace.core.diagnostics import DiagnosticError
from paramspace.spec.loading import load

NGRAM = {"name": "ngram", "smoothing": 0.1}
NUMBERS = [3, 10, 1, 7, 12, 5, 2, 9, 11, 4, 8, 6]


def build_sequence(pattern, trial_count=24):
    return {"name": "sequence", "pattern": pattern, "blocks": 1, "block_trials": trial_count}


def compute_bigram_error(pretraining, events, unit_count):
    """Return the mean error of a bigram counter that knows events only by name."""
    counts, errors = Counter(pairwise([None, *pretraining])), []
    for previous, event in pairwise([None, *events]):
        total = sum(count for (context, _), count in counts.items() if context == previous)
        errors.append(1 - (counts[previous, event] + 0.1) / (total + 0.1 * unit_count))
        counts[previous, event] += 1
    return np.mean(errors)


def test_only_shared_symbols_transfer_and_a_replay_has_the_same_network():
    patterns = ["bdca", "wxyz", "xcdb"]
    spec = {"runs": 1, "model": NGRAM, "pretrain": [build_sequence("bdcx")]}
    result = run(spec | {"task": build_sequence(patterns, 8)})
    for pattern in patterns:
        expected = compute_bigram_error("bdcx" * 6, pattern * 2, unit_count=8)
        assert result["response"].sel(pattern=pattern).item() == pytest.approx(expected, abs=1e-5)
    replayed = ps.replay(result, {"pattern": "xcdb"})
    assert sorted(replayed["symbol"].values) == list("abcdwxyz")
    assert replayed["response"].mean().item() == pytest.approx(expected, abs=1e-5)


def test_numbers_match_whether_they_were_read_as_text_or_as_numbers():
    table = {"name": "table", "file": pd.DataFrame({"stimulus": NUMBERS}), "stimulus": "stimulus"}
    pretraining = build_sequence(" ".join(f"{number:02}" for number in NUMBERS[:-1]), 22)
    result = run({"runs": 1, "model": NGRAM, "task": table, "pretrain": [pretraining]})
    expected = compute_bigram_error(NUMBERS[:-1] * 2, NUMBERS, unit_count=12)
    assert result["response"].mean().item() == pytest.approx(expected, abs=1e-5)


def test_strings_keep_their_markers_and_their_active_and_inactive_values(tmp_path):
    tasks = []
    for name, strings in [("first", ["xy", "yxz"]), ("second", ["ax", "xa"])]:
        table = pd.DataFrame({"string": strings, "phase": "training", "kind": ""})
        for string in strings:
            table.loc[len(table)] = [string, "test", "grammatical"]
            table.loc[len(table)] = [string * 2, "test", "ungrammatical"]
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        tasks.append({"name": "strings", "file": str(tmp_path / f"{name}.csv")})
    sweep = load({"model": NGRAM, "pretrain": tasks[:1], "task": tasks[1]})
    assert sweep.symbols == ("a", "x", "<begin>", "<end>", "y", "z")
    for stage in (*sweep.pretraining, *sweep.conditions):
        is_own_unit = np.equal.outer(np.array(stage.layout.names), sweep.symbols)
        np.testing.assert_array_equal(stage.layout.codes, np.where(is_own_unit, 0.9, 0.1))


def test_a_control_without_pretraining_can_have_the_same_units():
    spec = {"model": NGRAM, "task": build_sequence("abcd")}
    pretrained = load(spec | {"pretrain": [build_sequence("wxyz")]})
    control = load(spec | {"symbols": list("abcdwxyz")})
    assert control.symbols == pretrained.symbols
    assert control.fingerprint != load(spec).fingerprint


def test_stages_with_the_same_symbols_are_left_unchanged():
    spec = {"model": NGRAM, "task": build_sequence("abcd"), "pretrain": [build_sequence("dcab")]}
    sweep = load(spec)
    assert sweep.symbols == ()
    assert sweep.pretraining[0].layout.codes is sweep.conditions[0].layout.codes is None


def build_inversion(coding):
    return {"name": "inversion", "test_set": "none", "coding": coding}


def build_table(outcomes, inputs, **keys):
    trials = pd.DataFrame({"size": [0, 1] * 3, "shade": [1, 1, 0] * 2, "outcome": list(outcomes)})
    trials["answer"] = list("ABBAAB")
    return {"name": "table", "file": trials, "inputs": inputs, "outcome": "outcome", **keys}


@pytest.mark.parametrize(
    ("pretraining", "task", "code"),
    [
        (build_inversion("local"), build_inversion("pitch"), "unmatched-units"),
        ({"name": "lag"}, build_sequence("abcd"), "unmatched-units"),
        (
            build_table("ABABAB", ["shade", "size"]),
            build_table("ABABAB", ["size", "shade"]),
            "unmatched-features",
        ),
        (
            build_table("CDCDCD", ["size"]),
            build_table("ABABAB", ["size"], choice="answer"),
            "unoffered-symbols",
        ),
    ],
)
def test_units_that_cannot_be_matched_are_refused(pretraining, task, code):
    model = {"name": "rescorla-wagner", "learning_rate": 0.1}
    with pytest.raises(DiagnosticError) as raised:
        load({"model": model, "task": task, "pretrain": [pretraining]})
    assert raised.value.codes == [code]
