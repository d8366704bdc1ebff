"""Loading a user's file."""

import sys
import types

import numpy as np
import pytest
from fixtures import run

import paramspace as ps

MODEL = '''\
from __future__ import annotations
import pathlib
import jax, jax.numpy as jnp, numpy as np, optax
import paramspace as ps
import helper

TABLE = np.loadtxt(pathlib.Path(__file__).with_name("table.txt"))
RULE = optax.sgd(0.25)
KINDS = {"one", "two", "three"}

@jax.jit
def squash(x):
    return 1.5 * x

class Mine(ps.Model):
    """Some words."""
    rate: float = 0.1

    def init(self, key, size):
        assert "one" in KINDS and RULE
        return jnp.zeros(size.units), ()

    def step(self, weights, memory, trial):
        output = squash(weights) + helper.bias() * TABLE
        return weights + self.rate * trial.target, memory, jax.nn.log_softmax(output)
'''
FILES = {"mine.py": MODEL, "helper.py": "def bias():\n    return 0.5\n", "table.txt": "1 2 3 4 5 6"}


def spec_in(folder, file="", old="", new=""):
    folder.mkdir(exist_ok=True)
    for name, text in FILES.items():
        assert name != file or old in text
        (folder / name).write_text(text.replace(old, new) if name == file else text)
    (folder / "s.toml").write_text(
        'runs = 1\n[model]\nname = "mine.py:Mine"\n[task]\nname = "lag"\nblocks = 1'
    )
    return folder / "s.toml"


def test_a_helper_that_the_notebook_imported_is_not_used_stale(tmp_path, monkeypatch):
    expected = run(spec_in(tmp_path / "a", "helper.py", "0.5", "0.9"))
    stale = types.ModuleType("helper")
    stale.__file__, stale.bias = str(tmp_path / "b" / "helper.py"), lambda: 0.5
    monkeypatch.setitem(sys.modules, "helper", stale)
    found = run(spec_in(tmp_path / "b", "helper.py", "0.5", "0.9"))
    np.testing.assert_array_equal(found.response, expected.response)
    assert sys.modules["helper"] is stale


def test_an_edit_takes_effect_in_the_same_process(tmp_path):
    first = run(spec_in(tmp_path), out=tmp_path / "r.nc")
    second = run(spec_in(tmp_path, "helper.py", "0.5", "0.9"), out=tmp_path / "r.nc")
    assert not np.allclose(first.response, second.response)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("squash(weights)", "sqash(weights)", r"mine.py, line 24 .*NameError"),
        (
            "def init(self, key, size):",
            "def init(self, key, size)",
            "mine.py, line 19: expected ':'",
        ),
        ("import helper", "import helpr", "mine.py, line 5 .*helpr"),
        ("def step", "def stpe", "no method `step`"),
        ("class Mine(ps.Model)", "class Mine", "not a subclass of paramspace.Model"),
        ("class Mine", "class Mina", "Did you mean 'Mina'"),
    ],
)
def test_an_error_points_at_the_users_line(tmp_path, old, new, message):
    with pytest.raises(ps.SpecError, match=message):
        run(spec_in(tmp_path, "mine.py", old, new))
