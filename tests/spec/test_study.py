"""A study is its models' specs, wherever specs are taken."""

import json
from pathlib import Path

import pytest
from choice_loops import ONE_STAGE
from fixtures import run, same_numbers

import paramspace as ps
from paramspace.spec.loading import load
from paramspace.spec.study import list_study_models

TASK = 'runs = 2\n[task]\nname = "lag"\nblocks = 1\n'
SHORT, LONG = 'name = "ngram"\ndecay = [0.5, 0.7]\n', 'name = "ngram"\ndecay = [0.95, 1]\n'
HUMAN = 'unit = "ms"\n[[finding]]\nname = "s"\ntask = "lag"\nslope = "lag"\nmean = -5\nse = 8\n'
QUIET = {"progress": False, "workers": 1}


@pytest.fixture
def study(cli):
    Path("study.toml").write_text(f'{TASK}[models.short]\n{SHORT}[models."a/b: long"]\n{LONG}')
    Path("short.toml").write_text(f"{TASK}[model]\n{SHORT}")
    Path("long.toml").write_text(f"{TASK}[model]\n{LONG}")
    Path("h.toml").write_text(HUMAN)
    return "study.toml"


def test_run_gives_each_model_the_numbers_of_its_own_spec(study, cli, computed):
    each = run(study, out="results")
    assert list(each) == ["short", "a/b: long"]
    same_numbers(each["a/b: long"], run("long.toml"))
    same_numbers(run("study.toml:short"), run("short.toml"))
    computed()
    assert (cli("run", study)[0], computed()) == (0, 0)
    assert {p.name for p in Path("results").glob("*.nc")} == {"study-short.nc", "study-a-b-long.nc"}
    assert (cli("run", study, "--set", "models.short.decay=[0.5,0.6]")[0], computed()) == (0, 2)


def test_compare_patterns_and_design_take_it(study, cli):
    def evidences(*specs):
        printed = cli("compare", *specs, "--human", "h.toml", "--precision", 2, "--json")[1]
        return {row["name"]: row["log_evidence"] for row in json.loads(printed)["models"]}

    found = evidences(study)
    assert list(found) == ["short", "a/b: long"]
    assert list(evidences("short.toml", "long.toml").values()) == list(found.values())
    assert list(evidences("study.toml:short", "long.toml")) == ["short", "long"]

    each = ps.patterns(study, "lag", at={"lag": [1, 5]}, **QUIET)
    alone = ps.patterns("long.toml", "lag", at={"lag": [1, 5]}, **QUIET)
    assert each["a/b: long"].table.equals(alone.table)
    printed = cli("patterns", study, "--order", "lag", "--at", "lag=1,5", "--json")[1]
    assert [one["name"] for one in json.loads(printed)] == ["short", "a/b: long"]
    said = cli("design", study, "--people", 4, "--sd", 20, "--unit", "ms", "--precision", 0.5)[1]
    assert "'short' and 'a/b: long'" in said


def test_fit_takes_it_as_a_dict():
    shift = {"name": "win-stay-lose-shift", "lapse": [0.2, 0.5]}
    found = ps.fit({"task": ONE_STAGE, "models": {"A": shift, "B": shift | {"lapse": 1}}}, **QUIET)
    assert found.people.groupby("model")["parameters"].max().to_dict() == {"A": 1, "B": 0}


def test_a_model_may_have_its_own_pretraining():
    own = {"name": "ngram", "pretrain": [{"name": "lag", "blocks": 1}]}
    models = list_study_models(
        {"task": {"name": "lag"}, "models": {"a": own, "b": {"name": "ngram"}}}
    )
    assert [len(load(spec).pretraining) for spec in models.values()] == [1, 0]


@pytest.mark.parametrize(
    ("text", "source", "message"),
    [
        (f"[models.a]\n{SHORT}[models.b]\n{LONG}", "s.toml", 'Choose one, as in "study.toml:a"'),
        (f"[models.short]\n{SHORT}", "s.toml:shrot", "Did you mean 'short'"),
        (f"[model]\n{SHORT}", "s.toml:a", r"has no \[models\]"),
        (f"[model]\n{SHORT}[models.b]\n{LONG}", "s.toml", r"both \[model\] and \[models\]"),
        (f"[models]\n{SHORT}", "s.toml", r"models.name: each model is a table"),
        ("[models]\n", "s.toml", "give from 1 to 200 tables"),
        (f'[models."a b"]\n{SHORT}[models.A-b]\n{LONG}', "s.toml", "names must differ"),
        (f"[models.a]\n{SHORT}decai = 1", "s.toml:a", "s.toml:a: model.decai"),
    ],
)
def test_what_is_wrong_is_named(cli, text, source, message):
    Path("s.toml").write_text(TASK + text)
    with pytest.raises(ps.SpecError, match=message):
        load(source)
