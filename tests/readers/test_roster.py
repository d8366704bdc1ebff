"""A file of participants is joined to their trials, and a study is drafted from a file."""

import tomllib
from pathlib import Path

import pandas as pd
import pytest
from refusals import expect_refusal, get_values, read_diagnostics

import paramspace as ps
from paramspace.spec.loading import load

TRIALS = "subject,choice,reward\n" + "".join(
    f"{who},{n % 2},{n // 2 % 2}\n" for who in ("007", "010", "011") for n in range(8)
)
TASK = {"name": "table", "file": "t.csv", "participant": "subject", "choice": "choice"}
TASK |= {"reward": "reward", "participants": "p.tsv"}
PEOPLE = "subject\tgroup\tage\n11\tpatient\t30\n7\tcontrol\t17.5\n10\tpatient\tNA\n12\tcontrol\t1\n"


def spec(people=PEOPLE, trials=TRIALS, **task):
    Path("t.csv").write_text(trials)
    Path("p.tsv").write_text(people)
    return {"model": {"name": "win-stay-lose-shift", "lapse": [0.5, 1]}, "task": TASK | task}


def traits(*arguments, **task):
    layout = load(spec(*arguments, **task)).conditions[0].layout
    return pd.DataFrame(layout.traits, list(map(str, layout.participants))).drop(columns="file")


@pytest.mark.parametrize(
    "people",
    [
        PEOPLE,
        PEOPLE.replace("subject", "participant_id"),
        PEOPLE.replace("\n1", "\nsub-1").replace("\n7", "\nSUB-07"),
        "\ufeff" + PEOPLE.replace("\t", ";").replace("17.5", "17,5").replace("\n", "\r\n"),
        PEOPLE.replace("\n7\t", "\n007\t").replace("subject", "Subject") + "pilot\tcontrol\t9\n",
    ],
)
def test_each_person_gets_their_own_row(cli, people):
    found = traits(people)
    assert found["group"].to_dict() == {"007": "control", "010": "patient", "011": "patient"}
    assert found["age"].dropna().to_dict() == {"007": 17.5, "011": 30}


def test_its_columns_select_people_and_stand_in_every_table_of_them(cli):
    assert list(traits(where={"group": "patient"}).index) == ["010", "011"]
    import tomli_w

    Path("s.toml").write_text(tomli_w.dumps(spec()))
    for command in ("compare", "fit"):
        assert cli(command, "s.toml", "--csv", "out.csv", "--at", "group=patient")[0] == 0
        table = pd.read_csv("out.csv", dtype={"participant": str})
        assert table[["participant", "group"]].values.tolist() == [
            ["010", "patient"],
            ["011", "patient"],
        ]
        assert {"age", "lapse"} < set(table)
    assert "one of the inputs" in cli("compare", "s.toml", "--csv", "t.csv")[2]


def test_with_a_file_for_each_person_it_is_joined_on_their_names(cli):
    own = spec("participant_id\tgroup\nsub-2\tb\nsub-1\ta\n", file="sub-*.csv", participant=None)
    for name in ("sub-1", "sub-2"):
        Path(f"{name}.csv").write_text("choice,reward\n0,1\n1,0\n")
    assert load(own).conditions[0].layout.traits["group"] == ["a", "b"]


def test_an_unlisted_participant_is_recorded(cli):
    people = PEOPLE.replace("\n11\t", "\n13\t")
    assert traits(people)["group"]["011"] == ""
    diagnostics = read_diagnostics(load(spec(people)).data_attributes)
    assert get_values(diagnostics, "unlisted-participants") == [{"participants": ["11"]}]


@pytest.mark.parametrize(
    ("people", "code", "message"),
    [
        (PEOPLE + "7\tpatient\t3\n", "duplicate-participant", "line 6: 7 "),
        (
            PEOPLE.replace("subject", "name"),
            None,
            "needs the column 'subject', and has name, group",
        ),
        ("subject\tgroup\np007\ta\np010\tb\n", "unmatched-participants", "p007, p010.* 7"),
        (
            PEOPLE.replace("age", "reward"),
            "conflicting-values",
            "'reward' is 17.5.* 0 .*line 2",
        ),
    ],
)
def test_an_invalid_participants_file_is_refused(cli, people, code, message):
    with expect_refusal(code, message):
        traits(people)


def test_a_drafted_study_runs_and_names_what_it_could_not_guess(cli):
    Path("t.csv").write_text(TRIALS.replace("subject,choice,reward", "subjID,keyPressed,Outcome"))
    assert cli("new", "--study", "t.csv", "-o", "lab")[0] == 0
    task = tomllib.loads(Path("lab/study.toml").read_text())["task"]
    assert list(task.values()) == ["table", "../t.csv", "subjID", "keyPressed", "Outcome"]
    assert ps.log_likelihood("lab/study.toml:one-rate").participants == ["007", "010", "011"]
    assert "exists already" in cli("new", "--study", "t.csv", "-o", "lab")[2]

    Path("odd.csv").write_text('subject,"a\n[task]",reward\n1,0,1\n1,1,0\n')
    cli("new", "odd", "--study", "odd.csv")
    assert "there is no column 'CHOICE?'" in cli("compare", "odd.toml")[2]


@pytest.mark.parametrize("mark", ",.")
def test_a_mark_that_may_be_of_thousands_is_refused_in_a_predictor(cli, mark):
    people = f"subject\tincome\n7\t1{mark}200\n10\t800\n11\t950\n"
    with pytest.raises(ps.SpecError, match="ambiguous-thousands"):
        load(spec(people) | {"population": {"predictors": ["income"]}}, at={})
