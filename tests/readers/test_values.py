"""Parsing cells into levels and numbers."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labfiles import TRIALS, read_raw_table, save

from paramspace.core.diagnostics import DiagnosticError
from paramspace.data.readers import joining
from paramspace.data.readers.numbers import DecimalMarks, parse_numbers
from paramspace.data.readers.values import parse_column
from paramspace.spec.loading import load
from paramspace.tasks.parts.item_file import ItemRows

DTYPES = st.sampled_from(["str", "category", "object"])


def parse_texts(texts, declared="", default=".", dtype="str"):
    marks = DecimalMarks(np.array([declared]), np.array([default]))
    file_indices = np.zeros(len(texts), int)
    return parse_numbers(pd.Series(texts, dtype=dtype), ["NA"], file_indices, marks, str, "time")


@given(
    st.lists(
        st.sampled_from(
            ["1", "01", "001", "1.1", "1.10", "1_1", "11", "inf", "a", "A", "1e3", "1E3"]
        ),
        min_size=1,
    ),
    DTYPES,
)
def test_different_names_are_never_merged(names, dtype):
    assert len(parse_column(pd.Series(names, dtype=dtype)).levels) == len(set(names))


@given(st.lists(st.none() | st.integers(-99, 99) | st.floats(-1e9, 1e9, width=32)), DTYPES)
def test_text_and_stored_numbers_give_the_same_column(values, dtype):
    values = [value if value is None else value + 0.0 for value in values]  # no negative zero
    texts = pd.Series(["NA" if value is None else f" {value!r}" for value in values], dtype=dtype)
    from_text, stored = parse_column(texts), parse_column(pd.Series(values, dtype=float))
    assert from_text.levels == stored.levels == sorted(set(values) - {None})
    assert from_text.codes.tolist() == stored.codes.tolist()


@pytest.mark.parametrize(
    ("texts", "levels"),
    [
        (["1", "1.0", "1,00", " 1", "TRUE", "false", "null"], [0, 1]),
        (["n\u00e9", "ne\u0301"], ["n\u00e9"]),
        (["a", "n/a", "NA", "none"], ["a", "none"]),
        (["+1", "2.", ".5", "1e3"], [0.5, 1, 2, 1000]),
    ],
)
def test_spellings_of_one_value_are_one_level(texts, levels):
    assert parse_column(pd.Series(texts)).levels == levels


@given(
    st.lists(st.integers(1, 9_999_999_999_99), min_size=1),
    st.sampled_from([".,", ",.", ". ", ".'", ".", ","]),
    st.sampled_from(".,"),
    DTYPES,
)
def test_numbers_are_read_under_any_marks(hundredths, marks, default, dtype):
    translation = str.maketrans({".": marks[0], ",": marks[1:]})
    texts = [f"{number / 100:,.2f}".translate(translation) for number in hundredths]
    assert parse_texts(texts, "", default, dtype).tolist() == [n / 100 for n in hundredths]


@pytest.mark.parametrize(
    ("texts", "declared", "expected"),
    [
        (["512", "1.234"], "", "ambiguous-decimal-mark"),
        (["512", "1.234"], ",", [512, 1234]),
        (["2", "1.234"], "", [2, 1.234]),
        (["2", "1,234"], "", "ambiguous-decimal-mark"),
        (["0,512", "1,234"], ".", "conflicting-decimal-mark"),
        (["0,5", "0.5", "1.234"], "", "ambiguous-decimal-mark"),
        (["[0.5]", "\u22121.25"], "", [0.5, -1.25]),
        (["\uff12\uff0e\uff15", "3"], "", [2.5, 3]),
        (["[0.5, 0.7]"], "", "not-a-number"),
    ],
)
def test_an_ambiguous_number_is_read_only_if_the_file_or_spec_settles_it(texts, declared, expected):
    if isinstance(expected, str):
        with pytest.raises(DiagnosticError) as refusal:
            parse_texts(texts, declared)
        assert refusal.value.codes == [expected]
    else:
        assert parse_texts(texts, declared).tolist() == expected


def test_a_column_of_mostly_distinct_texts_is_parsed_like_a_categorical(tmp_path, monkeypatch):
    path = save(TRIALS, tmp_path, "csv")
    categorical = read_raw_table([path])
    monkeypatch.setattr(joining, "CARDINALITY_SAMPLE_SIZE", 4)
    plain = read_raw_table([path])
    assert (categorical.get_cells("rt").dtype, plain.get_cells("rt").dtype) == ("category", "str")
    np.testing.assert_array_equal(plain.parse_numbers("rt"), TRIALS["rt"])
    np.testing.assert_array_equal(plain["rt"].to_values(), TRIALS["rt"])
    np.testing.assert_array_equal(plain.is_filled("rt"), TRIALS["rt"].notna())
    pd.testing.assert_frame_equal(plain.to_source_frame(), categorical.to_source_frame())


@pytest.mark.parametrize(
    ("column", "changes_keys"), [("group", True), ("stim", True), ("rt", False), ("block", False)]
)
def test_lowercase_na_changes_run_keys_only_where_it_was_a_value(tmp_path, column, changes_keys):
    trials, corrections = TRIALS.astype(object), []
    trials.loc[0, column] = "n/a"
    table = read_raw_table([save(trials, tmp_path, "csv")], ["stim", "rt"], corrections, rt="rt")
    assert table[column].codes[0] == -1
    assert bool(corrections) == changes_keys


def test_an_item_whose_outcome_is_lowercase_na_is_untrained_under_new_run_keys(
    tmp_path, monkeypatch
):
    (path := tmp_path / "items.csv").write_text("x,category\n0,a\n1,b\n2,n/a\n")
    task = {"name": "items", "file": path, "inputs": ["x"], "outcome": "category"}
    sweep = load(spec := {"model": {"name": "gcm", "specificity": 1}, "task": task})
    assert sweep.conditions[0].layout.names == ["a", "b"]
    monkeypatch.setattr(ItemRows, "list_corrections", lambda rows: [])
    assert load(spec).fingerprint != sweep.fingerprint
