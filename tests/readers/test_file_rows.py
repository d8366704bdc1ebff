"""Every row of the files, and the trial that it became."""

import pandas as pd
import pytest

from paramspace.presentation.csv_file import write_csv
from paramspace.spec.loading import load

TEXT = """\
who,part,choice,paid,onset,note
bo,practice,f,1,0.50,
al,main,j,-1,1.25,007
bo,main,f,-1,-2.50,NA
,,,,,Thank you
bo,main,,1,3.00,
al,main,f,1,4.5,-3
"""
TASK = {"name": "table", "participant": "who", "choice": "choice", "reward": "paid"}
TASK |= {"where": {"part": "main"}, "options": ["f", "j"]}


def rows_of(file, **keys):
    spec = {"model": {"name": "q-learning"}, "task": TASK | {"file": file} | keys}
    return load(spec).conditions[0].layout.origin.rows()


@pytest.fixture
def file(tmp_path):
    (tmp_path / "t.csv").write_text(TEXT)
    return tmp_path / "t.csv"


def test_every_row_is_given_as_the_file_spells_it(file):
    columns, participant, trial = rows_of(file)
    assert participant.tolist() == [1, 0, 1, -1, 1, 0]
    assert trial.tolist() == [-1, 0, 0, -1, 1, 1]
    assert columns["paid"].sum() == 1
    write_csv(columns.drop(columns="file"), file.with_name("back.csv"))
    assert file.with_name("back.csv").read_text() == TEXT


def test_rows_that_prepare_drops_or_moves_keep_their_places(file):
    columns, participant, trial = rows_of(file, prepare=lambda rows: rows.iloc[:1:-1])
    assert (participant.tolist(), trial.tolist()) == ([1, 0, 1, -1, 1, 0], [-1, -1, 1, -1, 0, 0])
    assert columns["onset"].tolist()[:2] == ["0.50", "1.25"]


def test_the_rows_that_prepare_makes_are_given_if_lines_do_not_tell_them_apart(file):
    trial = rows_of(file, prepare=lambda rows: pd.concat([rows, rows])).trial
    assert trial.tolist() == [-1, 0, 0, -1, 1, 1, -1, 2, 2, -1, 3, 3]


def test_a_data_frames_rows_are_found_whatever_its_index(file):
    found = rows_of(pd.read_csv(file).set_axis([5] * 6))
    assert found.trial.tolist() == [-1, 0, 0, -1, 1, 1]
