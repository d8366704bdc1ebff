"""Leaving files out, and which runs are still good when files are read otherwise."""

import tomllib

import pytest
from labfiles import TRIALS
from refusals import get_values, read_diagnostics

import paramspace as ps
from paramspace.core.diagnostics import DiagnosticError
from paramspace.core.digest import compute_digest
from paramspace.spec.loading import load

TASK = {"name": "table", "stimulus": "stim", "rt": "rt"}


def sweep(**task):
    return load({"model": {"name": "ngram"}, "task": TASK | task})


@pytest.fixture
def data(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "data/pilot").mkdir(parents=True)
    for name in ("p1", "p2"):
        TRIALS.assign(subj=name).to_csv(f"data/{name}.csv", index=False)
    return tmp_path / "data"


@pytest.mark.parametrize(
    "exclude",
    ["p_notes[1].csv", "*notes*", ["pilot/*"], "data/**/p_*", ["data/../data/pilot/p_*", "p_*"]],
)
def test_an_excluded_file_is_named_and_is_as_if_it_were_not_there(data, exclude):
    before = sweep(file="data/**/*.csv")
    (data / "pilot/p_notes[1].csv").write_text("who,note\n1,sneezed\n")
    after = sweep(file="data/**/*.csv", exclude=exclude)
    assert after.participants == ["p1", "p2"]
    assert after.fingerprint == before.fingerprint
    diagnostics = read_diagnostics(after.data_attributes)
    assert get_values(diagnostics, "excluded-files") == [{"files": ["p_notes[1].csv"]}]
    assert load(tomllib.loads(after.text)).fingerprint == before.fingerprint


def test_excluding_a_participant_is_other_data(data):
    fewer = sweep(file="data/*.csv", exclude=data / "p2.csv")
    assert fewer.participants == ["p1"]
    assert fewer.fingerprint != sweep(file="data/*.csv").fingerprint
    assert tomllib.loads(fewer.text)["task"]["exclude"] == ["data/p2.csv"]


def test_an_exclusion_may_use_backslashes_or_name_a_file_that_is_not_read(data):
    assert sweep(file="data/*.csv", exclude="data\\p2.csv").participants == ["p1"]
    assert sweep(file="data/p1.csv", exclude="data/p2.csv").participants == ["p1"]


def test_an_exclusion_that_cannot_be_meant(data):
    with pytest.raises(DiagnosticError) as error:
        sweep(file="data/*.csv", exclude="p3.csv")
    assert error.value.codes == ["unmatched-exclusion"]
    accepted = sweep(file="data/*.csv", exclude="p3.csv", accept=error.value.codes)
    assert accepted.participants == ["p1", "p2"]
    for task, message in [
        ({"exclude": "*"}, "task.exclude: it leaves out every file"),
        ({"exclude": 3}, "3 is not a path"),
        ({"exclude": "p1.csv", "file": TRIALS}, "a DataFrame has none"),
    ]:
        with pytest.raises(ps.SpecError, match=message):
            sweep(**{"file": "data/*.csv"} | task)


@pytest.mark.parametrize(
    ("second", "task", "same"),
    [
        ("block,stim,rt\n1,2,300\n", {}, True),
        ("block,stim,rt\n1,2,300\nTotal,,300\n", {}, True),  # was skipped as well
        ("block,stim,rt\n1,2,300\nTotal,2,300\n", {}, False),
        ("part,stim,rt\n1,2,300\n", {"rename": {"part": "Block"}}, False),
    ],
)
def test_only_files_that_were_misread_lose_their_stored_runs(data, second, task, same):
    (data / "p2.csv").write_text(second)
    as_first_released = compute_digest([("file", (data / "p1.csv", data / "p2.csv"))])
    assert (sweep(file="data/*.csv", **task).fingerprint.task.data == as_first_released) == same
