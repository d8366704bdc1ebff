"""Category designs from a file of items, and a file's other columns as labels."""

from pathlib import Path

import numpy as np
import pytest
from fixtures import run
from refusals import expect_refusal

import paramspace as ps

ITEMS = Path(__file__).parents[2] / "sweeps/five-four/items.csv"
TASK = {"name": "items", "file": ITEMS, "inputs": ["d1", "d2", "d3", "d4"], "outcome": "category"}
GCM = {"name": "gcm", "specificity": 4}


def test_each_block_is_a_shuffle_of_the_training_items_and_the_test_teaches_nothing():
    ds = run({"model": GCM | {"attention": [4, 1, 3, 2]}, "task": TASK | {"blocks": 3}, "runs": 2})
    first, second = (ps.replay(ds, run=number) for number in (0, 1))
    blocks = first["item"].values[:27].reshape(3, 9)
    assert (np.sort(blocks) == ["A1", "A2", "A3", "A4", "A5", "B1", "B2", "B3", "B4"]).all()
    assert len(set(map(tuple, blocks))) == 3
    assert (first["item"] != second["item"]).any()
    assert first["phase"].values.tolist() == ["training"] * 27 + ["test"] * 32
    assert first["weights_counts"].values[-1].sum() == 27


def test_other_columns_are_labels_and_an_items_zeros_are_kept(tmp_path):
    file = tmp_path / "items.csv"
    file.write_text("x,y,kind,code,class\n0,0,old,00,a\n1,1,old,11,b\n0,1,new,01,\n")
    task = {"name": "items", "file": file, "inputs": ["x", "y"], "outcome": "class"}
    model = GCM | {"attention": [3, 1]}
    ds = run({"model": model, "task": task, "measure": {"by": ["code", "option", "kind"]}})
    near, far = np.exp(-4 * 0.25), np.exp(-4 * 0.75)
    assert np.allclose(ds.response.sel(code="01", option="a", kind="new"), near / (near + far))
    assert run({"model": model, "task": task})["item"].values.tolist() == ["00", "11", "01"]


def test_other_columns_of_strings_are_labels(tmp_path):
    rows = ["string,phase,kind,similar,item", "ABC,training,,,1", "ABB,training,,,2"]
    rows += ["ABC,test,grammatical,yes,3", "BCA,test,grammatical,no,4"]
    rows += ["ABA,test,ungrammatical,yes,5", "CCC,test,ungrammatical,no,6"]
    (file := tmp_path / "strings.csv").write_text("\n".join(rows))
    spec = {"model": {"name": "ngram"}, "task": {"name": "strings", "file": file}, "runs": 2}
    by_string = run(spec | {"measure": {"by": ["string", "phase"]}}).response.sel(phase="test")
    ds = run(spec | {"measure": {"by": ["similar"]}})
    expected = by_string.sel(string=["BCA", "CCC"]).mean("string")
    assert np.allclose(ds.response.sel(similar="no"), expected, atol=1e-6)
    assert "label 'item' itself" in ds.attrs["notes"]


@pytest.mark.parametrize(
    ("text", "code", "message"),
    [
        ("x,class\n0,a\n1,a\n", None, "two categories or more"),
        ("x,class\n0,a\n1,A\n2,b\n", None, "spell them one way"),
        ("x,class\n0,a\nred,b\n", "invalid-feature", "'red' \\(.*line 3\\)"),
        ("x,class\n0,a\n,b\n", "invalid-feature", "'x' .*line 3"),
        ("x,class,block\n0,a,1\n1,b,1\n", None, "makes a label 'block' itself"),
        ("x,class,item\n0,a,one\n1,b,\n", None, "line 3: this item has no name"),
        ("x,kind\n0,a\n1,b\n", None, "no column 'class'"),
    ],
)
def test_a_faulty_file_is_refused(tmp_path, text, code, message):
    (file := tmp_path / "items.csv").write_text(text)
    task = {"name": "items", "file": file, "inputs": "x", "outcome": "class"}
    with expect_refusal(code, message):
        run({"model": GCM, "task": task})
