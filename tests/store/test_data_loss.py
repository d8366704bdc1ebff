"""No command destroys a user's file, a stored checkpoint or a finished fit."""

import errno
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
import pytest
import xarray as xr
from fixtures import ROOT

import paramspace as ps
from paramspace.core.diagnostics import DiagnosticError
from paramspace.spec.loading import load
from paramspace.store import netcdf, records
from paramspace.store.checkpoint import Checkpoint
from paramspace.store.run_store import NewerFormatError, RunStore

DATA = ROOT / "tests/data/cca88da"
KEY = "0123456789abcdef"


@pytest.mark.parametrize(
    ("engine", "is_large"), [("netcdf4", False), ("h5netcdf", False), ("netcdf4", True)]
)
def test_saving_a_loaded_result_over_its_file_leaves_it_whole(tmp_path, engine, is_large):
    path = shutil.copy(DATA / "network.nc", tmp_path)
    program = f"""
import paramspace as ps
from paramspace.store import reader
if {is_large}:
    reader.fits_in_memory = lambda byte_count: False
try:
    ps.load({path!r}).assign_attrs(note="x").to_netcdf({path!r}, engine={engine!r})
except PermissionError:
    print("refused")
"""
    # In a subprocess, since the failure is a SIGBUS.
    output = subprocess.check_output([sys.executable, "-c", program], text=True)
    saved = ps.load(path)
    assert (output, saved.attrs.get("note")) == (("refused\n", None) if is_large else ("", "x"))
    xr.testing.assert_equal(saved, xr.load_dataset(DATA / "network.nc"))


@dataclass
class State:
    step: int


@pytest.fixture
def store(tmp_path):
    return RunStore(tmp_path / "network.nc", load(DATA / "network.toml").fingerprint)


def save_state(store, step):
    with Checkpoint(store, KEY, State, is_persistent=True).autosave(lambda: {"state": State(step)}):
        pass
    return store.path / f"{KEY}.nc"


def write_unknown_field(path):
    records.write({"state": dataclass(type("State", (), {"__annotations__": {"x": int}}))(1)}, path)


CORRUPTIONS = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:2000]),
    "empty": lambda path: path.write_bytes(b""),
    "other netCDF": lambda path: xr.Dataset({"x": 1}).to_netcdf(path),
    "unknown field": write_unknown_field,
}


@pytest.mark.parametrize("name", CORRUPTIONS)
def test_corrupt_checkpoint_is_kept_and_recorded(store, name):
    contents = []
    for step in (1, 2):  # the second must not replace the first
        CORRUPTIONS[name](path := save_state(store, step))
        contents.append(path.read_bytes())
    save_state(store, 3)
    assert [item.code for item in store.diagnostics] == ["corrupt-checkpoint"] * 2
    assert [Path(item.values["path"]).read_bytes() for item in store.diagnostics] == contents
    assert Checkpoint(store, KEY, State, is_persistent=True).records == {"state": State(3)}


def test_checkpoint_of_a_newer_format_is_refused_and_left(store, monkeypatch):
    monkeypatch.setattr(records, "FORMAT_VERSION", 99)
    content = (path := save_state(store, 1)).read_bytes()
    with pytest.raises(NewerFormatError):
        save_state(store, 2)
    assert path.read_bytes() == content


def make_failure(code):
    def fail(*arguments):
        raise OSError(code, errno.errorcode[code])

    return fail


@pytest.mark.parametrize("code", [errno.EACCES, errno.EIO])
def test_checkpoint_with_a_read_error_is_refused_and_left(store, monkeypatch, code):
    content = (path := save_state(store, 1)).read_bytes()
    monkeypatch.setattr(netcdf, "open_file", make_failure(code))
    with pytest.raises(DiagnosticError) as error:
        save_state(store, 2)
    assert (error.value.codes, path.read_bytes()) == (["unreadable-checkpoint"], content)


@pytest.mark.parametrize(("command", "estimate"), [("fit", "-72.0"), ("compare", "-78.")])
def test_answer_is_printed_when_the_disk_fills_up(cli, monkeypatch, command, estimate):
    """`estimate` is the start of the log likelihood or log evidence in expected.json."""
    monkeypatch.setattr(records, "write_atomically", make_failure(errno.ENOSPC))
    status, stdout, stderr = cli(command, DATA / "individual.toml", "--full", "-o", "answer.nc")
    assert (status, "ENOSPC" in stderr) == (1, True)
    assert estimate in stdout
    assert "ENOSPC" in stdout  # the record of the checkpoint that was not saved


def test_csv_replaces_only_its_own_unedited_output(cli):
    path = Path("table.csv")
    path.touch()
    for source in ("network.nc", "answers/maxima.nc"):
        assert cli("show", DATA / source, "--csv", path)[0] == 0
    assert len(pd.read_csv(path)) == 6
    pd.read_csv(path).assign(comment="checked").to_csv(path, index=False)
    Path("other.csv").write_text("id,age\n1,30\n")
    Path("other.txt").write_text("id,age\n1,30\n")
    attempts = [
        ("show", DATA / "network.nc", "--csv", path),
        ("show", DATA / "network.nc", "--csv", "other.txt"),
        ("fit", DATA / "individual.toml", "--csv", "other.csv"),
        ("fit", DATA / "individual.toml", "--trials", "other.csv"),
        ("compare", DATA / "individual.toml", "--csv", "other.csv"),
    ]
    for arguments in attempts:
        content = Path(arguments[-1]).read_bytes()
        status, _, stderr = cli(*arguments)
        assert (status, "[foreign-csv]" in stderr) == (2, True), arguments
        assert Path(arguments[-1]).read_bytes() == content
    assert not Path("results").exists()  # refused before any work
