import re
import tomllib

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from fixtures import Cycle, Recency, small
from hypothesis import given
from hypothesis import strategies as st

import paramspace as ps
from paramspace.core import keys, selection
from paramspace.spec.loading import load

GOOD = """\
runs = 2
[model]
name = "lasr"
forgetting = [2, 5]
learning_rate = 0.1
[task]
name = "lag"
blocks = 1
"""
CONTRAST = "[contrast.c]\nharder = {0}\neasier = {{ lag = 2 }}\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("runs", "rnus", "rnus: there is no such key. Did you mean 'runs'"),
        ("runs = 2", "runs = 0", "runs: 0 is not allowed"),
        ("runs = 2", "runs = true", "runs: True is not allowed"),
        ("runs = 2", "seed = -1", "seed: -1"),
        ('"lasr"', '"laser"', "model.name: there is no model 'laser'. Did you mean 'lasr'"),
        ('"lasr"', '"lasr_dual"', "no model 'lasr_dual'"),
        ('"lasr"', '"nowhere.py:Model"', "nowhere.py cannot be read"),
        ('"lasr"', '"no.such.module:Model"', "there is no module"),
        ('"lasr"', "lasr", "is not valid TOML"),
        (
            "learning_rate",
            "lerning_rate",
            "model.lerning_rate: lasr has no such parameter. Did you mean 'learning_rate'",
        ),
        ("learning_rate = 0.1", "", "model.learning_rate: this is missing"),
        ("0.1", '"0.1"', "model.learning_rate: '0.1' is not allowed; give a number >= 0"),
        ("0.1", "-0.1", "model.learning_rate: -0.1 is not allowed"),
        ("0.1", "true", "model.learning_rate: True"),
        ("0.1", "[0.1, nan]", "model.learning_rate: nan is not finite"),
        ("0.1", "[[0.1], [0.2, 1]]", "model.learning_rate"),
        ("0.1", "[1, 1.0]", "model.learning_rate: 1.0 is in the axis 2 times"),
        ("0.1", "[]", "model.learning_rate: the axis is empty"),
        ("0.1", "{ from = 0, to = 1 }", "has no steps"),
        ("0.1", "{ from = 0, to = 1, step = 3 }", "Did you mean 'steps'"),
        ("0.1", '{ from = 0, to = 1, steps = 3, scale = "log" }', "both ends above 0"),
        (
            "0.1",
            "0.1\nmomentum = 1",
            "model.momentum: 1 is not allowed; give a number >= 0 and < 1",
        ),
        ("0.1", '0.1\nloss = "crossentropy"', "Did you mean 'cross-entropy'"),
        ("blocks = 1", "blocks = 1.5", "task.blocks: 1.5"),
        ("blocks = 1", "blocks = 100000", "trials"),
        (
            "blocks = 1",
            'blocks = 1\n[measure]\nby = ["blok"]',
            "measure.by: the task has no label 'blok'. Did you mean 'block'",
        ),
        (
            "blocks = 1",
            "blocks = 1\n" + CONTRAST.format("{ lag = 11 }"),
            "contrast.c.harder: lag: no trial has the value 11",
        ),
        (
            "blocks = 1",
            "blocks = 1\n" + CONTRAST.format("{ lag = 5, trial = 1 }"),
            "contrast.c.harder: it matches no scored trial",
        ),
        (
            "blocks = 1",
            "blocks = [1, 2]\n" + CONTRAST.format("{ block = 2 }"),
            "no scored trial where blocks = 1",
        ),
        ("blocks = 1", "blocks = 1\n[sample]\npoints = 4", "no range to sample"),
        (
            "blocks = 1",
            'blocks = 1\n[[pretrain]]\nname = "lag"\nredraw = "lowr"',
            ("[unknown-part]", "'lowr'"),
        ),
        (
            "blocks = 1",
            'blocks = 1\n[[pretrain]]\nname = "lag"\nfreeze = 1',
            "pretrain.freeze: name a part",
        ),
        (
            "blocks = 1",
            'blocks = 1\n[[pretrain]]\nname = "alternating"',
            ("[unmatched-units]", "6 units", "another 4"),
        ),
        (
            "0.1",
            "{ from = 0, to = 1, steps = 100000 }\ngain = { from = 1, to = 2, steps = 100000 }",
            "too big: 40,000,000,000 runs, and a result of 2.1 TB",
        ),
        ('"lasr"\nforgetting = [2, 5]', '"srn"\nhidden = 1000000', "it is too big"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_bad_input_names_the_file_the_key_and_the_fix(cli, tmp_path, old, new, expected):
    (tmp_path / "good.toml").write_text(GOOD)
    (tmp_path / "bad.toml").write_text(GOOD.replace(old, new))
    status, out, err = cli("run", "good.toml", "bad.toml")
    assert (status, out) == (2, "")
    assert err.startswith("error: bad.toml: ")
    for fragment in [expected] if isinstance(expected, str) else expected:
        assert fragment in err
    assert not (tmp_path / "results").exists()


def test_a_result_is_not_taken_for_a_spec():
    for result in ("results/a.nc", xr.Dataset()):
        with pytest.raises(ps.SpecError, match="is a result; give the spec"):
            load(result)


def test_a_bare_parameter_in_set_is_pointed_to_its_table():
    with pytest.raises(ps.SpecError, match=r"set as model\.momentum"):
        load(small(), {"momentum": 0.5})


def test_spellings_that_mean_the_same(tmp_path):
    (tmp_path / "a.toml").write_text(GOOD)
    other = (
        GOOD.replace("0.1", "1e-1  # a comment")
        .replace("[2, 5]", "[2.0, 5]")
        .replace("blocks = 1", "blocks = 1.0")
    )
    (tmp_path / "b.toml").write_bytes(b"\xef\xbb\xbf" + other.replace("\n", "\r\n").encode())
    first, second = load(tmp_path / "a.toml"), load(tmp_path / "b.toml")
    assert (first.text, first.fingerprint) == (second.text, second.fingerprint)


def test_the_resolved_spec_is_a_spec():
    sweep = load(small(pretrain=[{"name": "lag", "redraw": "output"}]))
    again = load(tomllib.loads(sweep.text))
    assert (again.text, again.fingerprint) == (sweep.text, sweep.fingerprint)


def axis(name, given, **rest):
    model = {"name": "srn", "hidden": 5, "learning_rate": 0.1, name: given}
    return load(small(model=model, **rest)).model.space.varied[name]


def test_ranges_are_rounded_as_typed():
    assert axis("momentum", {"from": 0, "to": 0.9, "steps": 10}).tolist() == [
        n / 10 for n in range(10)
    ]
    assert axis("gain", {"from": 1, "to": 0.001, "steps": 4, "scale": "log"}).tolist() == [
        1,
        0.1,
        0.01,
        0.001,
    ]
    assert axis("hidden", {"from": 2, "to": 5}).tolist() == [2, 3, 4, 5]
    assert axis("hidden", np.array([8.0, 4.0])).tolist() == [8, 4]


def test_a_sample_is_even_and_a_larger_one_keeps_the_earlier_points():
    span = {"from": 0.001, "to": 10, "scale": "log"}
    many, few = (axis("gain", span, sample={"points": n}) for n in (256, 100))
    assert (many[:100] == few).all()
    assert np.histogram(np.log10(many), 4, (-3, 1))[0].tolist() == [64] * 4
    assert np.bincount(axis("hidden", {"from": 1, "to": 4}, sample={"points": 64})).tolist() == [
        0,
        16,
        16,
        16,
        16,
    ]


def test_a_cells_key_depends_on_its_values_alone():
    def cell_keys(**model):
        return load(small(model={"name": "lasr", **model})).model.space.keys.tolist()

    (alone,) = cell_keys(forgetting=2, learning_rate=0.1)
    assert (
        cell_keys(learning_rate=[0.5, 0.1], gain=[1], forgetting=[2.0, 3], momentum=0)[2] == alone
    )
    assert cell_keys(forgetting=0.1, learning_rate=2) != [alone]


def test_the_hash_is_splitmix64():
    # The published first output of SplitMix64 from the state 0.
    assert keys.hash_integers(0).item() == 0xE220A8397B1DCDAF


def test_a_clash_of_names_says_how_to_rename():
    class Clashing(Recency):
        deviants: float = 0.0

    with pytest.raises(
        ps.SpecError,
        match="'deviants' is a parameter of the task and a parameter of the model; rename",
    ):
        load({"model": {"name": Clashing}, "task": {"name": Cycle}})


terms = st.one_of(
    st.integers(0, 5),
    st.just("*"),
    st.lists(st.integers(0, 5), min_size=1),
    st.builds(lambda low, n: {"from": low, "to": low + n}, st.integers(0, 5), st.integers(0, 3)),
)


@given(st.lists(st.dictionaries(st.sampled_from("ab"), terms, min_size=1), min_size=1))
def test_a_selection_means_what_it_says(alternatives):
    def matches(value, wanted):
        if value is None or wanted == "*":
            return value is not None
        if isinstance(wanted, dict):
            return wanted["from"] <= value <= wanted["to"]
        return value in np.atleast_1d(wanted)

    levels, (a, b) = [4, 1, 3], np.indices((4, 4)).reshape(2, -1) - 1
    values = [{"a": [*levels, None][i], "b": [*levels, None][j]} for i, j in zip(a, b)]
    expected = [
        any(all(matches(v[k], w) for k, w in one.items()) for one in alternatives) for v in values
    ]
    tables = selection.build_lookup_tables(
        selection.parse_selection(alternatives), {"a": levels, "b": levels}
    )
    assert selection.compute_selection_mask(tables, {"a": a, "b": b}).tolist() == expected


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_an_axis_from_numpy_has_the_values_that_one_would_type(dtype):
    def axis(values):
        spec = {"model": {"name": Recency, "decay": values}, "task": {"name": "lag"}}
        return load(spec).model.space.varied["decay"].tolist()

    for low, high in (0, 10), (-3, 7), (1, 9):
        spaced = np.linspace(low / 10, high / 10, high - low + 1, dtype=dtype)
        assert axis(spaced) == axis(list(spaced)) == [n / 10 for n in range(low, high + 1)]
    assert axis(np.geomspace(1e-20, 1, 21, dtype=dtype)) == [float(f"1e{n}") for n in range(-20, 1)]
    others = np.array([1 / 3, np.pi], dtype)
    assert axis(others) == others.tolist()


def test_a_column_called_trial_is_no_obstacle_until_the_spec_names_it():
    rows = pd.DataFrame({"trial": [7, 8, 9], "stim": [1, 2, 1]})
    spec = {"model": {"name": "ngram"}, "task": {"name": "table", "file": rows, "stimulus": "stim"}}
    assert load(spec).measures.levels["trial"].tolist() == [1, 2, 3]
    with pytest.raises(ps.SpecError, match="both the count of trials and a label"):
        load(spec, {"measure.by": "trial"})


@pytest.mark.parametrize("role", ["model", "task"])
def test_a_list_where_none_is_allowed_gets_a_whole_sentence(role):
    from paramspace.core.parameters import get_parameters
    from paramspace.spec.catalog import built_ins

    messages = set()
    for parameter in (p for cls in built_ins(role).values() for p in get_parameters(cls).values()):
        try:
            parameter.check([["a"], 1.5])
        except ps.SpecError as error:
            messages.add(str(error))
    assert messages
    assert not [text for text in messages if re.search(r"give [,.]|^[:,]|  ", text)]
