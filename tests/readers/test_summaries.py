"""A spreadsheet's totals are nobody's trials."""

import pandas as pd
import pytest
from labfiles import READ, TRIALS, read, table
from refusals import get_values

TEXT = TRIALS.to_csv(index=False, lineterminator="\n")


def write_file(tmp_path, text, name="t.csv"):
    (tmp_path / name).write_text(text, "utf-8")
    return tmp_path / name


@pytest.mark.parametrize(
    "foot",
    [
        "Total,12,39,2305.2,",
        "Total,,,2305.2,",
        "Grand Total,2,3,400,",
        "Yhteensä,2,3,400,",
        "Mean,1.5,4.9,329.3,\nSD,0.5,4.4,160.1,\nMin,1,2,1.2,",
        ",Total,39,2305.2,",
        ",Mean,3,329.3,",
        ",,Total,2305.2,",
        "10,,39,2305.2,Sum",
    ],
)
def test_a_summary_row_changes_nothing_and_is_named(tmp_path, foot):
    file = write_file(tmp_path, f"{TEXT}{foot}\n")
    assert read(file) == READ
    diagnostics = table(file).dataset.list_diagnostics()
    (size,) = get_values(diagnostics, "dataset-size")
    assert (size["participant_count"], size["trial_count"], size["symbol_count"]) == (2, 8, 3)
    (skipped,) = get_values(diagnostics, "summary-rows")
    for line in range(10, 10 + len(foot.splitlines())):
        assert f"t.csv, line {line})" in str(skipped["rows"])


def test_subtotals_frames_and_files_of_one_participant(tmp_path):
    lines = TEXT.splitlines()
    text = "\n".join([*lines[:5], "2 Total,6,19,923,", *lines[5:], "10 Total,6,20,1382,"])
    assert read(write_file(tmp_path, text)) == READ
    assert read(pd.read_csv(tmp_path / "t.csv")) == READ

    files = [
        write_file(tmp_path, "\n".join([lines[0], *own, "Total,6,19,923,"]), name)
        for name, own in [("a.csv", lines[1:5]), ("b.csv", lines[5:])]
    ]
    assert read(*files) == READ
    assert read(*files, participant=None) == READ | {"participants": ["a", "b"]}


def test_among_named_participants_an_unknown_word_needs_an_unknown_stimulus(tmp_path):
    text = TRIALS.assign(subj=["Ann"] * 4 + ["Bo"] * 4).to_csv(index=False)
    assert read(write_file(tmp_path, text + "Yhteensä,2,39,400,"))["participants"] == ["Ann", "Bo"]
    assert read(write_file(tmp_path, text + "Cy,2,3,400,"))["participants"] == ["Ann", "Bo", "Cy"]


@pytest.mark.parametrize(
    ("changes", "keys"),
    [
        ({"subj": ["Ann"] * 6 + ["Max"] * 2}, {}),
        ({"subj": ["Ann", "Ann", "SD", "Ann", "SD", "Ann", "SD", "Ann"]}, {}),
        ({"subj": [2] * 7 + [3], "stim": [1, 2, 1, 2, 1, 2, 1, 3]}, {}),
        ({"stim": ["kind", "nice", "good", "bad", "evil", "fair", "rude", "mean"]}, {}),
        ({"stim": ["min", "max"] * 4}, {}),
        ({"group": ["low"] * 7 + ["max"]}, {}),
        ({"block": [1] * 7 + ["max"]}, {}),
        ({"subj": ["a"] * 7 + ["total"]}, {"participant": None, "accept": "unnamed-participants"}),
    ],
)
def test_trials_that_only_sound_like_summaries_are_played(tmp_path, changes, keys):
    file = write_file(tmp_path, TRIALS.assign(**changes).to_csv(index=False))
    assert sum(map(len, read(file, **keys)["events"])) == 8
