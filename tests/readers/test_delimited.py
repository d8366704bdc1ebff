"""Delimited text: any table round-trips, and a malformed row is refused with its line."""

import codecs
import csv
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labfiles import TRIALS, get_codes, read_raw_table
from refusals import expect_refusal

import paramspace as ps
from paramspace.core.diagnostics import DiagnosticError
from paramspace.data.readers.dialect import split_line
from paramspace.data.readers.file_table import format_cells
from paramspace.data.readers.files import read_file

HEADER = ["subj", "trial", "choice", "rt", "group"]
CELLS = st.text("ab1 ,;\t|\"'é", max_size=6)


def write_text(directory, text):
    (path := directory / "t.csv").write_bytes(text.encode())
    return path


def get_rows(table):
    return [list(row) for row in zip(*map(format_cells, table.columns))]


def format_study(changed_lines, end="\n"):
    rows = [f"{1 + n // 20},{1 + n % 20},{'fj'[n % 2]},{400 + 7 * n}.5,old" for n in range(40)]
    lines = dict(enumerate([",".join(HEADER), *rows], 1)) | changed_lines
    return "\n".join(lines.values()) + end


@given(
    rows=st.lists(st.tuples(CELLS | st.just("two\nlines"), CELLS, st.integers(0, 3)), min_size=1),
    delimiter=st.sampled_from(",;\t|"),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    newline=st.sampled_from(["\n", "\r\n", "\r"]),
    title=st.sampled_from(["", 'A "title\n', "first\n\n"]),
)
def test_written_rows_are_read_back_with_their_lines(
    tmp_path_factory, rows, delimiter, quoting, newline, title
):
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=delimiter, quoting=quoting, lineterminator="\n")
    buffer.write(title)
    writer.writerow(["id", "first", "second"])
    expected_rows, expected_lines = [], []
    for index, (first, second, blank_line_count) in enumerate(rows):
        expected_rows.append([str(index), first, second])
        expected_lines.append(buffer.getvalue().count("\n") + 1)
        writer.writerow(expected_rows[-1])
        buffer.write("\n" * blank_line_count)
    path = write_text(tmp_path_factory.getbasetemp(), buffer.getvalue().replace("\n", newline))
    table = read_file(path, ["id", "second"])
    assert [[cell.lstrip(" ") for cell in row] for row in get_rows(table)] == [
        [cell.lstrip(" ") for cell in row] for row in expected_rows
    ]
    assert table.line_numbers.tolist() == expected_lines


@given(st.lists(st.text('ab,; "', max_size=5).map(str.strip), min_size=2))
def test_split_line_inverts_the_csv_module(cells):
    buffer = io.StringIO()
    csv.writer(buffer, lineterminator="").writerow(cells)
    assert [cell.replace('""', '"') for cell in split_line(buffer.getvalue(), ",")] == cells


@given(st.lists(st.integers(1, 9), min_size=1))
def test_rows_of_any_width_are_padded_in_place(tmp_path_factory, widths):
    rows = [[f"{index}-{column}" for column in range(5)] for index in range(len(widths))]
    lines = [",".join((row + [""] * 4)[:width]) for row, width in zip(rows, widths)]
    path = write_text(tmp_path_factory.getbasetemp(), "\n".join([",".join(HEADER), *lines]))
    expected = [(row[:width] + [""] * 4)[:5] for row, width in zip(rows, widths)]
    assert get_rows(read_file(path, HEADER)) == expected


def test_a_header_cell_may_contain_a_line_break(tmp_path):
    table = read_file(write_text(tmp_path, 'subj,"time\n(ms)",key\n1,500,f\n'), ["subj"])
    assert (table.names, table.line_numbers.tolist()) == (["subj", "time\n(ms)", "key"], [3])


@pytest.mark.parametrize(
    "changed_lines",
    [
        {6: "1,5"},
        {6: "1,5,f"},
        {6: "1,5,f,428.5", 9: "1,8,j,449.5"},
        {42: "Exported on Monday"},
        {42: "Total,820,"},
    ],
)
def test_omitted_trailing_cells_are_empty(tmp_path, changed_lines):
    table = read_raw_table([write_text(tmp_path, format_study(changed_lines))], HEADER)
    assert get_codes(table) == ["short-rows"]
    assert table.row_count == max(40, max(changed_lines) - 1)


@pytest.mark.parametrize(
    ("changed_lines", "end"),
    [
        ({6: "1,5,428.5,old"}, "\n"),
        ({6: "1,5,f,old"}, "\n"),
        ({6: "1,f,428.5,old", 9: "1,8,j"}, "\n"),
        ({41: "2,20,j,67"}, ""),
    ],
)
def test_a_lost_cell_or_truncated_row_is_refused_until_accepted(tmp_path, changed_lines, end):
    path = write_text(tmp_path, format_study(changed_lines, end))
    with pytest.raises(DiagnosticError, match=f"line {min(changed_lines)}:") as refusal:
        read_raw_table([path], HEADER)
    assert refusal.value.codes == ["incomplete-row"]
    assert read_raw_table([path], HEADER, accept=["incomplete-row"]).row_count == 40


def test_a_lost_cell_among_binary_columns_is_refused(tmp_path):
    rows = np.random.default_rng(0).integers(2, size=(30, 3)).astype(str).tolist()
    del rows[10][0]
    text = "".join(",".join(row) + "\n" for row in [["choice", "reward", "best"], *rows])
    with expect_refusal("incomplete-row", "line 12:"):
        read_raw_table([write_text(tmp_path, text)], ["choice"])


@pytest.mark.parametrize(
    ("changed_lines", "message"),
    [
        ({6: '1,5,"f,428.5,old'}, "line 6: .*quotation mark"),
        ({6: '1,5,"f"x,428.5,old'}, "line 6: .*quotation mark"),
        ({41: '2,20,j,673.5,"old'}, "line 41: .*quotation mark"),
        ({6: '1,5,f,428.5,"', 8: '1,7,f,442.5,"'}, "line 6: .*rows up to line 8"),
        ({6: "1,5,f,428,5,old"}, "line 6 has 6 cells"),
    ],
)
def test_a_malformed_row_is_refused_with_its_line(tmp_path, changed_lines, message):
    with pytest.raises(ps.SpecError, match=message):
        read_file(write_text(tmp_path, format_study(changed_lines)), HEADER)


@pytest.mark.parametrize(
    ("delimiter", "quoting"), [(" ", 2), ("\t", 2), (",", 2), (";", 2), ("\t", 0)]
)
def test_r_s_row_names_have_no_cell_in_the_header(tmp_path, delimiter, quoting):
    text = TRIALS.rename(str).to_csv(sep=delimiter, quoting=quoting, na_rep="NA", index_label=False)
    table = read_raw_table([write_text(tmp_path, text)], ["subj", "stim"])
    assert table["stim"].to_values().tolist() == TRIALS["stim"].tolist()
    assert get_codes(table) == ["row-names"]


def test_an_extra_or_absent_cell_that_cannot_be_placed_is_refused(tmp_path):
    unnamed_last = "trial\tchoice\n" + "".join(f"{n}\t1\t{n % 2}\n" for n in range(9))
    with pytest.raises(DiagnosticError) as refusal:
        read_raw_table([write_text(tmp_path, unnamed_last)], ["choice"])
    assert refusal.value.codes == ["unnamed-column"]
    with pytest.raises(ps.SpecError, match="row names too"):
        read_file(write_text(tmp_path, TRIALS.to_csv(index_label=False)), ["subj", "stim"])
    with pytest.raises(ps.SpecError, match="line 5 has too few cells"):
        read_file(write_text(tmp_path, TRIALS.to_csv(sep=" ", index=False)), ["subj", "stim"])


def test_columns_may_be_aligned_with_spaces(tmp_path):
    text = '  subj  stim   word\n     1    12  "a  b"\n    10     2      c \n'
    table = read_file(write_text(tmp_path, text), ["subj", "stim"])
    assert get_rows(table) == [["1", "12", "a  b"], ["10", "2", "c"]]


def test_title_rows_and_repeated_headers_are_skipped_and_recorded(tmp_path):
    quoted_header = codecs.BOM_UTF8.decode() + ",".join(f'"{name}"' for name in HEADER)
    text = f"Study 1\n{format_study({})}{format_study({1: quoted_header})}"
    table = read_raw_table([write_text(tmp_path, text)], HEADER)
    assert (table.row_count, get_codes(table)) == (80, ["title-rows", "repeated-header"])
    assert table.get_location(40).endswith("t.csv, line 44")


@pytest.mark.parametrize(("delimiter", "key"), [(", ", ""), (",", " ")])
def test_a_space_is_a_value_unless_one_follows_every_delimiter(tmp_path, delimiter, key):
    text = format_study({6: f"1,5,{key},428.5,old"}).replace(",", delimiter)
    assert get_rows(read_file(write_text(tmp_path, text), HEADER))[4][2] == key
