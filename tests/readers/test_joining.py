"""Joining files whose columns differ."""

import pytest
from labfiles import READ, TRIALS, get_codes, read, read_raw_table
from refusals import expect_refusal

import paramspace as ps


def write_files(tmp_path, *frames):
    files = [tmp_path / f"p{number}.csv" for number in range(1, len(frames) + 1)]
    for frame, file in zip(frames, files):
        frame.to_csv(file, index=False)
    return files


def rename_columns(rows, **names):
    return TRIALS[rows].rename(columns=names)


def test_every_faulty_file_is_named_at_once(tmp_path):
    other = TRIALS.rename(columns={"stim": "target"})
    files = write_files(tmp_path, other, TRIALS, other, TRIALS.drop(columns=["rt", "subj"]), TRIALS)
    files[4].write_bytes(TRIALS.to_csv().encode("cp1252"))
    with pytest.raises(ps.SpecError) as refusal:
        read(*files)
    unreadable, *absent = refusal.value.refusals
    assert refusal.value.codes == ["unreadable-file", *["column-not-found"] * 3]
    assert unreadable.values["reason"].startswith(str(files[4]))
    assert [(item.values["column"], item.values["files"]) for item in absent] == [
        ("stim", [str(files[0]), str(files[2])]),
        ("subj", [str(files[3])]),
        ("rt", [str(files[3])]),
    ]
    assert refusal.match("add rename = .*add exclude = ")


def test_every_file_with_a_bad_time_is_named_at_once(tmp_path):
    files = write_files(tmp_path, TRIALS.assign(rt="slow"), TRIALS, TRIALS.assign(rt="late"))
    with expect_refusal("not-a-number", "(?s)p1.csv, line 2.*'slow'.*p3.csv, line 2.*'late'"):
        read(*files)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("prepare", [None, lambda rows: rows])
def test_rename_gives_a_column_s_other_spellings_in_the_files_that_have_them(tmp_path, prepare):
    files = write_files(
        tmp_path,
        rename_columns(slice(0, 2), stim="STIM"),
        rename_columns(slice(2, 6), stim="Target", group="age"),
        rename_columns(slice(6, 8), stim="cue"),
    )
    rename = {"target": "stim", "cue": "stim", "age": "group"}
    assert read(*files, rename=rename, prepare=prepare) == READ


def test_rename_still_swaps_and_outranks_another_letter_case(tmp_path):
    (file,) = write_files(tmp_path, rename_columns(slice(8), stim="block", block="stim"))
    assert read(file, rename={"block": "stim", "stim": "block"}) == READ
    (file,) = write_files(tmp_path, rename_columns(slice(8), stim="target", block="Stim"))
    assert read(file, rename={"target": "stim"}) == READ


def test_a_file_with_both_spellings_is_refused(tmp_path):
    files = write_files(tmp_path, TRIALS, rename_columns(slice(8), block="target"))
    with expect_refusal("duplicate-column", "p2.csv: 'stim' .* target, stim"):
        read(*files, rename={"target": "stim"})


def test_a_spelling_that_no_file_has_is_noted_or_refused(tmp_path):
    files = write_files(tmp_path, TRIALS)
    assert get_codes(read_raw_table(files, rename={"target": "stim"})) == ["unused-rename"]
    with pytest.raises(ps.SpecError, match="rename: there is no column 'blok'. Did you mean"):
        read(*files, rename={"blok": "part"})


def test_a_selection_finds_an_accent_however_it_is_encoded():
    assert read(TRIALS, where={"group": "a\u0308lter"})["participants"] == [2]
