"""An edit of the user's code reruns the runs that it changes, and no others."""

import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from fixtures import run, same_numbers

import paramspace as ps
from paramspace.runtime.plan import Plan
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load
from paramspace.tasks.bandit import Bandit
from paramspace.tasks.lag import Lag

CODE = '''\
import dataclasses, os, pathlib, typing
import jax, jax.numpy as jnp, numpy as np, optax, scipy.interpolate
import paramspace as ps
import helper
from trace import fade

HERE = pathlib.Path(__file__).parent
RULE, KINDS = optax.sgd(0.25), {"one", "two", "three"}
SPLINE = scipy.interpolate.CubicSpline([0, 1, 2], [0, 0.35, 1])
LARGE = np.zeros(100_000, np.float32)
LARGE[54_321] = 0.45

class Pair(typing.NamedTuple):
    first: float = 1.0
    def scaled(self):
        return self.first * 0.55

@jax.jit
def squash(x):
    return 1.5 * x

@jax.custom_jvp
def through(x):
    return x
through.defjvp(lambda x, t: (x[0], 0.65 * t[0]))

class Mine(ps.Model):
    """Some words."""
    rate: float = 0.1
    other: float = 0.1
    variant: str = "a"
    extra: list = dataclasses.field(default_factory=lambda: [0, 1])

    def specialize(self, size):
        return dataclasses.replace(self, extra=self.extra * (1 + (self.rate > 0.75)))

    def init(self, key, size):
        return jnp.full(size.units, 0.0), ()

    def step(self, weights, memory, trial):
        gain = np.loadtxt(HERE / "data" / f"{'ga' + 'in'}.txt") * float(os.getenv("GAIN", 1))
        gain *= fade() * float(SPLINE(1)) * Pair().scaled() * sum(self.extra) * len(KINDS)
        cut = np.full(4, 1)
        cut[:] = 0.9
        output = squash(weights) * gain * helper.bias() + cut + jnp.asarray(LARGE)[trial.index]
        output += trial.previous * jax.grad(through)(0.0) * (2 if self.variant == "b" else 1)
        change, _ = RULE.update(-self.rate * trial.target, RULE.init(weights))
        return weights + change, memory, jax.nn.log_softmax(output)

class Lists(ps.Task):
    odd: float = 0.2

    def layout(self):
        codes = np.eye(4) * 0.85
        levels = {"half": ["early", "late"]}
        return ps.Layout(symbols=4, trials=20, levels=levels, codes=codes, frozen=range(15, 20))

    def make(self, rng):
        events = np.loadtxt(HERE / "data" / f"list{rng.integers(8)}.txt", int)
        swapped = rng.random(20) < self.odd * float(os.getenv("ODD", 1))
        if rng.random() < 0.125:
            events = events[::-1]
        return ps.Trials((events + swapped * helper.shift()) % 4, {"half": np.arange(20) >= 10})

    def vary(self, key, trials):
        return trials._replace(events=(trials.events + jax.random.randint(key, (), 0, 3)) % 4)
'''
FILES = {
    "mine.py": CODE,
    "helper.py": "def bias():\n    return 0.5\n\ndef shift():\n    return 1\n",
    "trace.py": "def fade():\n    return 0.5\n",
    "data/gain.txt": "1 2 3 4",
    **{f"data/list{n}.txt": f"{n % 4} " + "0 1 2 " * 6 + "3" for n in range(8)},
    "s.toml": """
        runs = 24
        [model]
        name = "mine.py:Mine"
        rate = [0.1, 0.8]
        variant = ["a", "b"]
        [task]
        name = "mine.py:Lists"
    """,
}


def project(folder, file="", old="", new=""):
    (folder / "data").mkdir(parents=True, exist_ok=True)
    for name, text in FILES.items():
        assert name != file or old in text
        (folder / name).write_text(text.replace(old, new) if name == file else text)
    return folder / "s.toml"


def codes(spec):
    runner = Runner(load(spec))
    wanted = Plan(runner, runner.schema, "cpu").request
    return wanted.compute_codes(np.arange(wanted.count))


@pytest.fixture(scope="module")
def before(tmp_path_factory):
    return codes(project(tmp_path_factory.mktemp("before")))


ALL, HALF, SOME, NONE = (1, 1), (0.5, 0.5), (0.01, 0.4), (0, 0)
EDITS = {
    "a module named like a standard one": ("trace.py", "0.5", "0.6", ALL),
    "a file in a subfolder": ("data/gain.txt", "4", "5", ALL),
    "a spline": ("mine.py", "0.35", "0.36", ALL),
    "a named tuple's method": ("mine.py", "0.55", "0.56", ALL),
    "1 to 1.0": ("mine.py", "full(4, 1)", "full(4, 1.0)", ALL),
    "one entry of a large array": ("mine.py", "54_321", "54_322", ALL),
    "a custom gradient": ("mine.py", "0.65", "0.66", ALL),
    "an optax rule": ("mine.py", "0.25", "0.26", ALL),
    "a float's default": ("mine.py", "other: float = 0.1", "other: float = 0.2", ALL),
    "another parameter, both unused before": ("mine.py", "-self.rate", "-self.other", ALL),
    "the first weights": ("mine.py", "size.units, 0.0", "size.units, 0.1", ALL),
    "one variant's branch": ("mine.py", "(2 if", "(3 if", HALF),
    "specialize": ("mine.py", "0.75", "0.85", HALF),
    "a task's helper": ("helper.py", "return 1", "return 2", (0.9, 1)),
    "one list among eight": ("data/list5.txt", "3", "2", SOME),
    "a rare branch": ("mine.py", "[::-1]", "[::-1] + 1", SOME),
    "a label": ("mine.py", ">= 10", ">= 11", ALL),
    "the order of levels": ("mine.py", '"early", "late"', '"late", "early"', ALL),
    "the codes": ("mine.py", "0.85", "0.95", ALL),
    "the frozen trials": ("mine.py", "range(15", "range(14", ALL),
    "vary": ("mine.py", "0, 3)", "0, 4)", ALL),
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_reruns_what_it_changes(tmp_path, before, edit):
    *change, (least, most) = EDITS[edit]
    assert least <= np.mean(codes(project(tmp_path, *change)) != before) <= most


@pytest.mark.parametrize("variable", ["GAIN", "ODD"])
def test_the_environment_counts(tmp_path, monkeypatch, before, variable):
    monkeypatch.setenv(variable, "4")
    assert (codes(project(tmp_path)) != before).all()


def test_comments_names_and_another_process_change_nothing(tmp_path, before):
    spec, text = project(tmp_path), CODE.replace("class Mine", "# so\nunused = 1\nclass Mine")
    for name in ("Some words", "squash", "SPLINE", "scaled", "swapped", "output", "weights"):
        text = text.replace(name, f"{name}_2")
    (tmp_path / "mine.py").write_text(text)
    program = f"from test_codes import codes; print(codes({str(spec)!r}).tolist())"
    paths = os.pathsep.join([str(Path(__file__).parent), *sys.path])
    printed = subprocess.check_output(
        [sys.executable, "-c", program], env=os.environ | {"PYTHONPATH": paths}, text=True
    )
    assert printed.strip() == str(before.tolist())


def test_what_is_rerun_is_said_and_is_fresh_and_going_back_costs_nothing(tmp_path, capsys):
    def left_after(*edit, **options):
        changes = {"model.rate": 0.1} | options
        ds = ps.run(project(tmp_path, *edit), out=tmp_path / "r.nc", changes=changes)
        said = capsys.readouterr().err
        return ds, int(said.split(" left to do")[0].split()[-1]), said

    assert left_after(**{"model.variant": ["a"]})[1] == 24
    first, left, said = left_after()
    assert (left, "changed" in said) == (24, False)

    for piece in tmp_path.glob("r.runs/*/*.npz"):  # the file alone is enough
        piece.unlink()
    _, left, said = left_after("mine.py", "(2 if", "(3 if")
    assert (left, "what the model computes changed" in said) == (24, True)

    edit = "data/list5.txt", "3", "2"
    edited, left, said = left_after(*edit)
    assert (0 < left < 24, "what the task computes changed" in said) == (True, True)
    same_numbers(edited, run(project(tmp_path, *edit), changes={"model.rate": 0.1}), ["response"])

    again, left, _ = left_after()
    same_numbers(again, first, ["response"])
    assert left == 0


NOTEBOOK = """
import jax, jax.numpy as jnp, numpy as np, pandas as pd, paramspace as ps
SHARPNESS, CUT = 1.0, 3

@jax.jit
def choose(x):
    return jax.nn.log_softmax(SHARPNESS * x)

class Mine(ps.Model):
    def init(self, key, size):
        return (), ()

    def step(self, weights, memory, trial):
        return (), (), choose(np.loadtxt("sign.txt") * trial.previous)

class Outside(Mine):
    def step(self, weights, memory, trial):
        x = trial.previous
        outside = jax.pure_callback(lambda x: SHARPNESS * x, x, x, vmap_method="expand_dims")
        return (), (), jax.nn.log_softmax(outside)

def prepare(rows):
    return rows.assign(stim=rows.n % CUT, rt=rows.n * SHARPNESS + 300)
"""


@pytest.fixture
def notebook(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("sign.txt").write_text("1")
    names = {"__name__": "notebook"}
    exec(compile(NOTEBOOK, "cell", "exec"), names)
    return names


def test_within_one_process_nothing_is_remembered_of_earlier_code(notebook):
    def response(model="Mine", **options):
        spec = {"runs": 1, "model": {"name": notebook[model]}, "task": {"name": "lag", "blocks": 1}}
        return run(spec, **options).response.sel(lag=5).item()

    assert response(out="r.nc") == pytest.approx(1 - 1 / (5 + np.e))
    assert response("Outside", out="o.nc") == pytest.approx(1 - 1 / (5 + np.e))
    Path("sign.txt").write_text("-1")
    for options in {"out": "r.nc"}, {"out": "r.nc", "fresh": True}, {}:
        assert response(**options) == pytest.approx(1 - 1 / (5 + 1 / np.e))
    notebook["SHARPNESS"] = 0.0
    assert response(out="r.nc") == response("Outside", out="o.nc") == pytest.approx(5 / 6)


def test_prepare_is_known_by_the_trials_that_it_gives(notebook, capsys):
    Path("t.csv").write_text("n\n" + "\n".join(map(str, range(12))))
    task = {"name": "table", "file": "t.csv", "stimulus": "stim", "rt": "rt"}
    spec = {"runs": 1, "model": {"name": "ngram"}, "task": task | {"prepare": notebook["prepare"]}}
    first = run(spec, out="r.nc")
    notebook["SHARPNESS"] = 2.0  # only people's times
    slower = ps.run(spec, out="r.nc")
    assert "0 left to do" in capsys.readouterr().err
    assert slower.human_response.values.ravel().tolist() == list(range(300, 324, 2))
    assert slower.fingerprint != first.fingerprint
    notebook["CUT"] = 2
    same_numbers(run(spec, out="r.nc"), run(spec), ["response"])


def test_what_a_tasks_layout_means_is_in_its_code():
    def code_of(model, base, measure, **changes):
        def layout(self):
            own = base.layout(self)
            return replace(own, **changes | {"levels": {**own.levels, **changes.get("levels", {})}})

        task = type("Mine", (base,), {"layout": layout, "__module__": __name__})
        return codes({"runs": 1, "model": model, "task": {"name": task}, "measure": measure})

    scored = [code_of({"name": "q-learning"}, Bandit, {}, score=one) for one in ("reward", "best")]
    by = {
        "name": "rescorla-wagner",
        "learning_rate": {"by": "block", "from": 0.1, "to": 0.1, "steps": 1},
    }
    named = [
        code_of(by, Lag, {"by": ["lag"]}, levels={"block": list(own)})
        for own in ("abcdef", "bacdef")
    ]
    for first, second in scored, named:
        assert (first != second).all()
