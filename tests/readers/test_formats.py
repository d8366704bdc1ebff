"""Every format gives what the CSV file gives, and is held to the same limits."""

import codecs
import csv
import gzip
import sys
import zipfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import pytest
import rdata
from labfiles import (
    READ,
    TRIALS,
    WRITERS,
    cells,
    r_tibble,
    r_vector,
    read,
    read_raw_table,
    save,
    table,
)
from refusals import expect_refusal

import paramspace as ps
from paramspace.data.readers import compression, limits, workbook
from paramspace.data.readers.files import read_file
from paramspace.tasks.parts.string_file import parse_strings, read_rows

TYPED = ["parquet", "feather", "rds", "sav"]
BY_FILE = {"participant": None, "accept": "unnamed-participants"}
COMPRESSED = ["csv.gz", "csv.bz2", "csv.xz", "csv.zip"]
EXTENSIONS = [*WRITERS, *COMPRESSED, "xlsx.zip", "parquet.gz", "sav.zip", "rds.xz"]


@pytest.mark.parametrize("extension", EXTENSIONS)
def test_trials_and_strings_are_the_same_in_every_format(tmp_path, extension):
    path = save(TRIALS, tmp_path, extension)
    assert read(path) == READ
    assert table(path, **BY_FILE).layout().participants == ["p1"]

    rows = {"string": ["MTV", "VXé"], "phase": ["training", "test"], "kind": ["", "ungrammatical"]}
    strings = parse_strings(
        read_rows((save(pd.DataFrame(rows), tmp_path, extension, "strings"),)), ""
    )
    assert [(s.symbols, s.kind) for s in strings] == [(("M", "T", "V"), None), (("V", "X", "é"), 1)]


def test_formats_mix_in_a_directory_and_the_compression_is_no_part_of_a_name(tmp_path):
    files = [save(TRIALS[:4], tmp_path, "csv.gz", "s.01"), save(TRIALS[4:], tmp_path, "sav", "s.2")]
    assert read(*files) == READ
    files.append(save(TRIALS, tmp_path, "csv.zip").rename(tmp_path / "s.03.ZIP"))
    assert table(*files, **BY_FILE).layout().participants == ["s.01", "s.2", "s.03"]
    with pytest.raises(ps.SpecError, match="several files are called .*s.01"):
        read(files[0], tmp_path / "s.01.csv", participant=None)


@pytest.mark.parametrize("extension", TYPED)
@pytest.mark.parametrize("keys", [{}, {"decimal": ","}, {"prepare": lambda f: f}, {"missing": ()}])
def test_a_stored_number_is_never_in_doubt_and_a_null_is_always_empty(tmp_path, extension, keys):
    frame = TRIALS.assign(rt=[512, 1.234, None, 300] * 2)
    assert read(save(frame, tmp_path, extension), **keys)["rt"] == [[512, 1.234, 300]] * 2


@pytest.mark.parametrize("extension", ["parquet", "feather"])
def test_arrow_s_types_are_read_as_they_would_be_written(tmp_path, extension):
    frame = pd.DataFrame(
        {
            "subj": ["a", "b"],
            "single": np.float32([0.1, 0.7]),
            "id": pd.array([2**60 + 1, None], "Int64"),
            "kind": pd.Categorical([None, "x"]),
            "acc": pd.array([True, None], "boolean"),
            "day": pd.to_datetime(["2024-03-01", None]),
            "raw": ["é".encode(), None],
            "keys": [[1], [2, 3]],
        }
    )
    assert cells(save(frame.set_index("subj"), tmp_path, extension)) == {
        "subj": ["a", "b"],
        "single": ["0.1", "0.7"],
        "id": [str(2**60 + 1), ""],
        "kind": ["", "x"],
        "acc": ["True", ""],
        "day": ["2024-03-01", ""],
        "raw": ["é", ""],
    }


@pytest.mark.filterwarnings("error")
def test_a_tibble_s_factors_dates_and_long_integers(tmp_path):
    columns = {
        "kind": r_vector("int", [2, None, 1], levels=["a", "é"], **{"class": ["factor"]}),
        "rank": r_vector("int", [1, 1, 2], levels=["x", "y"], **{"class": ["ordered", "factor"]}),
        "id": r_vector("real", [5, -(2**63), 2**60 + 1], **{"class": ["integer64"]}),
        "day": r_vector("real", [0.0, 1.0, float("nan")], **{"class": ["Date"]}),
        "keys": r_vector("list", [r_vector("int", [1, 2])] * 3),
    }
    assert cells(r_tibble(tmp_path / "t.rds", 3, columns.items())) == {
        "kind": ["é", "", "a"],
        "rank": ["x", "x", "y"],
        "id": ["5", "", str(2**60 + 1)],
        "day": ["1970-01-01", "1970-01-02", ""],
    }
    twice = [("rt", r_vector("int", [1])), ("rt", r_vector("int", [2]))]
    with pytest.raises(ps.SpecError, match="two columns .* have the same name"):
        cells(r_tibble(tmp_path / "t.rds", 1, twice))


def test_spss_gives_its_codes_and_its_missing_values_are_empty(tmp_path):
    pyreadstat.write_sav(
        TRIALS.fillna(9999),
        tmp_path / "t.sav",
        missing_ranges={"rt": [9999]},
        variable_value_labels={"stim": {2: "left"}, "rt": {9999: "too slow"}},
    )
    assert read(tmp_path / "t.sav") == READ


def test_a_fault_in_a_typed_file_is_located_by_its_row(tmp_path):
    frame = TRIALS.assign(subj=[2, 2, None, 2, 10, 10, 10, 10])
    with expect_refusal("missing-participant", "p1.parquet, row 3: .*'subj'"):
        read(save(frame, tmp_path, "parquet"))


@pytest.mark.parametrize(
    ("extension", "module", "extra"),
    [
        ("rds", "rdata", "r"),
        ("sav", "pyreadstat", "spss"),
    ],
)
def test_a_missing_library_is_named_by_its_extra(tmp_path, monkeypatch, extension, module, extra):
    path = save(TRIALS, tmp_path, extension)
    monkeypatch.setitem(sys.modules, module, None)
    with expect_refusal("unreadable-file", rf'pip install "paramspace-jax\[{extra}\]"'):
        read(path)


@pytest.mark.parametrize("extension", [*COMPRESSED, *TYPED, "xlsx"])
@pytest.mark.parametrize("kept_fraction", [0.5, 0.9])
def test_a_file_that_is_truncated_is_refused_whole(tmp_path, extension, kept_fraction):
    path = save(pd.concat([TRIALS] * 20, ignore_index=True), tmp_path, extension)
    path.write_bytes(path.read_bytes()[: int(kept_fraction * path.stat().st_size)])
    with expect_refusal("unreadable-file", f"p1.{extension}: .*damaged"):
        read(path)


def test_an_unsupported_file_is_refused_with_its_format(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("p1.csv", "stim\n1\n")
        archive.writestr("p2.csv", "stim\n2\n")
    (tmp_path / "all.tar.gz").write_bytes(gzip.compress(b"\0" * 512))
    (tmp_path / "t.RData").write_bytes(gzip.compress(b"RDX3"))
    (tmp_path / "nul.csv").write_bytes(b"stim\n1\n2\0\n")
    rdata.write_rds(tmp_path / "t.rds", np.arange(3.0))
    for name, cause in {
        "all.zip": r"holds 2 files \(p1.csv, p2.csv\)",
        "all.tar.gz": "a .tar archive; extract it",
        "t.RData": ".rdata is not supported",
        "nul.csv": "line 3 holds a NUL",
        "t.rds": "holds no data frame",
    }.items():
        with expect_refusal("unreadable-file", cause):
            read(tmp_path / name)


@pytest.mark.parametrize("extension", ["csv", "xlsx", *COMPRESSED, *TYPED])
@pytest.mark.parametrize(
    ("limit", "size", "message"),
    [
        ("MAX_ROWS", 8, "more than 7 rows"),
        ("MAX_COLUMNS", 5, "more than 4 columns"),
        ("MAX_CELLS", 40, "more than 39 cells"),
    ],
)
def test_the_limits_hold_in_every_format(tmp_path, monkeypatch, extension, limit, size, message):
    path = save(TRIALS, tmp_path, extension)
    monkeypatch.setattr(limits, limit, size)
    assert len(read_file(path, ["stim"]).line_numbers) == 8
    monkeypatch.setattr(limits, limit, size - 1)
    with pytest.raises(ps.SpecError, match=message):
        read_file(path, ["stim"])


@pytest.mark.parametrize(
    "extension", ["xlsx", *COMPRESSED, "parquet", "feather", "rds", "zsav", "sav.gz"]
)
def test_a_small_file_counts_by_what_it_decompresses_to(tmp_path, monkeypatch, extension):
    path = save(pd.DataFrame({"stim": [f"{n:0>250}" for n in range(400)]}), tmp_path, extension)
    monkeypatch.setattr(limits, "MAX_DECOMPRESSED_BYTES", 50_000)
    assert path.stat().st_size < 50_000
    with pytest.raises(ps.SpecError, match="decompresses to more than"):
        read_file(path, ["stim"])


@pytest.mark.parametrize(
    ("filling", "limit", "message"),
    [(b"1", "MAX_LINE_LENGTH", "a line of more than"), (b"\n", "MAX_ROWS", "rows")],
)
def test_reading_stops_at_the_limit(tmp_path, monkeypatch, filling, limit, message):
    """The stream is broken further on, so reading on would give another error."""
    monkeypatch.setattr(limits, limit, compression.BLOCK_SIZE + 1000)
    (tmp_path / "t.csv.gz").write_bytes(
        gzip.compress(b"stim\n" + filling * 4 * compression.BLOCK_SIZE)[:-9]
    )
    with pytest.raises(ps.SpecError, match=f"{message}.*which is the limit"):
        read_file(tmp_path / "t.csv.gz", ["stim"])


def test_a_workbook_s_row_cannot_ask_for_an_endless_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MAX_SHEET_ROWS", 1000)
    path = tmp_path / "gap.xlsx"
    with zipfile.ZipFile(save(TRIALS, tmp_path, "xlsx")) as old, zipfile.ZipFile(path, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'<row r="9"', b'<row r="2000000000"'))
    with expect_refusal("unreadable-file", "skips more rows"):
        read(path)


def test_the_process_s_limit_on_csv_cells_is_neither_changed_nor_obeyed(tmp_path):
    path = save(TRIALS.assign(picture="x" * 200_000), tmp_path, "csv")
    before = csv.field_size_limit(1000)
    try:
        assert read(path) == READ
        assert (before, csv.field_size_limit()) == (131_072, 1000)
    finally:
        csv.field_size_limit(before)


def test_a_string_s_phase_and_kind_as_people_type_them(tmp_path):
    (tmp_path / "s.csv").write_text("string,phase,kind\nMV,ｔｅｓｔ,Ungrammatical.\n", "utf-8")
    assert [string.kind for string in parse_strings(read_rows((tmp_path / "s.csv",)), "")] == [1]


@pytest.mark.parametrize("extension", [*TYPED, "xlsx"])
def test_stored_numbers_stay_numbers(tmp_path, extension):
    cells = read_raw_table([save(TRIALS, tmp_path, extension)]).get_cells("rt")
    np.testing.assert_array_equal(cells, TRIALS["rt"], strict=True)


def test_a_workbook_s_numbers_keep_their_decimal_point_beside_missing_words(tmp_path):
    path = save(TRIALS.assign(rt=[512, 1.234, "NA", 300] * 2), tmp_path, "xlsx")
    assert read(path)["rt"] == read(path, decimal=",")["rt"] == [[512, 1.234, 300]] * 2


def test_long_integers_are_not_rounded_when_joined_with_floats(tmp_path):
    frames = pd.DataFrame({"id": [2**60, 2**60 + 1]}), pd.DataFrame({"id": [0.5]})
    paths = [save(frame, tmp_path, "parquet", str(index)) for index, frame in enumerate(frames)]
    assert len(read_raw_table(paths)["id"].levels) == 3


@pytest.mark.parametrize("extension", ["parquet", "feather"])
def test_a_stored_index_is_a_column(tmp_path, extension):
    counted = TRIALS.set_axis(pd.RangeIndex(1, 17, 2, name="row"))
    assert cells(save(counted, tmp_path, extension))["row"] == list(map(str, range(1, 17, 2)))
    assert read(save(TRIALS.set_index(["subj", "block"]), tmp_path, extension)) == READ


def test_r_s_scaled_and_labelled_columns(tmp_path):
    spss = {"class": ["haven_labelled_spss", "haven_labelled", "vctrs_vctr"]}
    columns = {
        "scaled": r_vector("real", [-1.0, 0.0, 1.0], dim=r_vector("int", [3, 1])),
        "named": r_vector("real", [1.0, 2.0, 3.0], names=["a", "b", "c"]),
        "code": r_vector("real", [1.0, 9.0, 2.0], na_values=r_vector("real", [9.0]), **spss),
        "range": r_vector("int", [97, 1, None], na_range=r_vector("int", [90, 99]), **spss),
        "word": r_vector("text", ["f", "x", "j"], na_values=["x"], **spss),
    }
    assert cells(r_tibble(tmp_path / "t.rds", 3, columns.items())) == {
        "scaled": ["-1.0", "0.0", "1.0"],
        "named": ["1.0", "2.0", "3.0"],
        "code": ["1.0", "", "2.0"],
        "range": ["", "1.0", ""],
        "word": ["f", "", "j"],
    }


@pytest.mark.parametrize("encoding", ["cp1252", "latin-1", "utf-16"])
@pytest.mark.parametrize("extension", ["sav", "rds", "xlsx", "parquet", "csv"])
def test_a_file_s_own_encoding_has_priority(tmp_path, extension, encoding):
    path = save(TRIALS, tmp_path, extension)
    if extension == "csv":
        path.write_bytes(codecs.BOM_UTF8 + path.read_bytes())
    assert read(path, encoding=encoding) == READ


def test_a_date_outside_the_calendar_does_not_stop_reading(tmp_path):
    rows, path = TRIALS.assign(stamp=1e15), tmp_path / "t.sav"
    pyreadstat.write_sav(rows, path, variable_format={"stamp": "DATETIME20"})
    assert read(path) == READ


@pytest.mark.parametrize(
    ("name", "message"),
    [("t.rds", "zstd.*gzip"), ("t.csv.gz", "not a .gz file"), ("t.csv.zst", "extract it")],
)
def test_zstd_is_refused_with_advice(tmp_path, name, message):
    (tmp_path / name).write_bytes(pa.compress(b"stim\n1\n", "zstd", asbytes=True))
    with expect_refusal("unreadable-file", message):
        read(tmp_path / name)
