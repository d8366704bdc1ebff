"""Files that could give a wrong number without a word, and ordinary ones that look odd."""

import numpy as np
import pandas as pd
import pytest
from fixtures import SHARED
from labfiles import READ, TRIALS, read, save, table
from refusals import expect_refusal

import paramspace as ps
from paramspace.core.at import match_levels
from paramspace.core.keys import compute_participant_keys
from paramspace.data import participants
from paramspace.spec.loading import load
from paramspace.store.schema import ResultSchema
from paramspace.tasks.table import Table

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
KEYS = {"participant": "who", "choice": "key", "reward": "paid"}
PLAYED = pd.DataFrame({"who": 1, "trial": range(1, 25), "key": [*"fjj"] * 8, "paid": [0, 1] * 12})


def played(tmp_path, rows, ending="csv", **keys):
    task = Table(file=(save(rows, tmp_path, ending),), **KEYS | keys)
    return task.layout(), task.make(None, 0)


def with_cells(rows=PLAYED, at=(2, 5, 8, 11), **cells):
    rows = rows.astype(object)
    for name, value in cells.items():
        rows.loc[list(at), name] = value
    return rows


@pytest.mark.parametrize("options", ["fj", (1, 2)])
@pytest.mark.parametrize(
    "code",
    [
        *["null", "None", "nan", "undefined", "[]", "--", "timeout", "no_response", "Miss"],
        -999,
        999,
        99,
        -9,
    ],
)
def test_a_code_for_no_response_is_never_an_option(tmp_path, options, code):
    rows = with_cells(PLAYED.assign(key=PLAYED["key"].map(dict(zip("fj", options)))), key=code)
    try:
        layout, trials = played(tmp_path, rows)
    except ps.SpecError as refusal:
        assert str(code) in str(refusal)
        assert "missed" in str(refusal)
        layout, trials = played(tmp_path, rows, missed=code)
    assert list(map(str, layout.names)) == list(map(str, options))
    assert np.flatnonzero(~trials.scored).tolist() == [2, 5, 8, 11]


@pytest.mark.parametrize("keys", [(7, 8, 9), (97, 98, 99), ("go", "none", "go")])
def test_options_that_only_resemble_such_codes_are_read(tmp_path, keys):
    assert played(tmp_path, PLAYED.assign(key=keys * 8))[1].scored.all()


@pytest.mark.parametrize("more", [{}, {"prepare": lambda rows: rows}])
@pytest.mark.parametrize(
    ("ending", "options"),
    [
        *((ending, ("f", " ")) for ending in ("csv", "xlsx", "parquet", "rds")),
        *(("csv", (32, word)) for word in ("null", "NA", -999)),
    ],
)
def test_what_options_lists_is_meant(tmp_path, ending, options, more):
    rows = PLAYED.assign(key=options * 12)
    layout, trials = played(tmp_path, rows, ending, options=options, **more)
    assert trials.choices[:, 0].tolist() == [0, 1] * 12
    assert bool(layout.origin.corrections) == (options[1] != -999)


@pytest.mark.parametrize(
    ("rows", "keys", "code"),
    [
        (with_cells(key=" "), {}, "doubtful-option"),
        (with_cells(key=""), {"options": ("f", "j", " ")}, "absent-space-option"),
        (PLAYED.assign(key=[-1, -1, 1, 2] * 6), {}, "doubtful-option"),
        (with_cells(at=[3], key="<b>f</b>"), {}, "doubtful-option"),
        (with_cells(paid=-999), {}, "sentinel-value"),
        (
            with_cells(PLAYED.eval("rt = 400 + trial ** 2 % 29"), rt=9999),
            {"rt": "rt"},
            "sentinel-time",
        ),
        (
            with_cells(PLAYED.assign(cue=[*"ab"] * 12), cue="null"),
            {"state": "cue"},
            "doubtful-state",
        ),
        (
            with_cells(key="null"),
            {"choice": None, "reward": None, "stimulus": "key"},
            "doubtful-stimulus",
        ),
    ],
)
def test_a_doubtful_code_is_refused(tmp_path, rows, keys, code):
    with pytest.raises(ps.SpecError, match=code):
        played(tmp_path, rows, **keys)


@pytest.mark.parametrize("code", ["null", ""])
def test_a_missed_outcome_is_no_category_and_keeps_its_place(tmp_path, code):
    rows = with_cells(PLAYED.assign(kind=[*"fj"] * 12), key=code, kind=code)
    keys = {"reward": None, "inputs": "paid", "outcome": "kind"}
    if code:
        with expect_refusal("doubtful-stimulus", "'kind' has 'null'.*missed"):
            played(tmp_path, rows, **keys)
    layout, trials = played(tmp_path, rows, missed="null", **keys)
    assert (layout.names, np.flatnonzero(~trials.learn).tolist()) == (["f", "j"], [2, 5, 8, 11])


@pytest.mark.parametrize("columns", [["who", "trial"], ["who"], []])
def test_a_missed_trial_with_no_reward_keeps_its_place(tmp_path, columns):
    rows = with_cells(key="NA", paid="NA")[[*columns, "key", "paid"]]
    layout, trials = played(tmp_path, rows, participant="who" if columns else None)
    assert np.flatnonzero(~trials.scored).tolist() == [2, 5, 8, 11]
    assert layout.origin.corrections


@pytest.mark.parametrize(("number", "count"), [("", 24), ("same", 24), (None, 23)])
def test_screens_between_trials_are_no_missed_trials(tmp_path, number, count):
    screens = PLAYED.assign(key="", paid="", trial=PLAYED["trial"] if number else "")
    rows = pd.concat([screens, with_cells(at=[4], key="", paid="")]).sort_index(kind="stable")
    rows = rows.drop(columns="trial") if number is None else rows
    assert played(tmp_path, rows)[0].trials == count


def test_screens_in_a_study_run_from_trial_lists_are_no_stimuli(tmp_path):
    rows = TRIALS.assign(trial_number=[1, 2, 3, 4] * 2, scored=1)
    rows = pd.concat([TRIALS.assign(stim="+"), rows]).sort_index(kind="stable")
    assert read(save(rows, tmp_path, "csv")) == READ
    with pytest.raises(ps.SpecError, match="unnumbered-rows"):
        read(save(rows.drop(columns="scored"), tmp_path, "csv"))
    with pytest.raises(ps.SpecError, match="repeated-screens"):
        read(save(rows.bfill(), tmp_path, "csv"))


BLOCKS = pd.concat([PLAYED.assign(block=block) for block in range(1, 13)], ignore_index=True)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        (PLAYED.sort_values("trial", key=lambda c: c.astype(str)), "'trial' .* 2 comes after 19"),
        (BLOCKS.sort_values(["block", "trial"], key=lambda c: c.astype(str)), "2 comes after 19"),
        (BLOCKS.sort_values("block", key=lambda c: c.astype(str), kind="stable"), "'block' is out"),
        (BLOCKS.sort_values(["trial", "block"]), "'trial' is out"),
        (PLAYED.sort_values("key", kind="stable"), "2 comes after 22"),
        (BLOCKS.drop(columns="block")[::-1], "23 comes after 24"),
    ],
)
def test_rows_out_of_order_are_refused(tmp_path, rows, message):
    with pytest.raises(ps.SpecError, match=f"{message}.*row-order"):
        played(tmp_path, rows)


@pytest.mark.parametrize(
    "rows",
    [
        BLOCKS.sample(frac=0.7, random_state=0).sort_index(),
        BLOCKS.drop(columns="block").sample(frac=0.7, random_state=0).sort_index(),
        BLOCKS.assign(block=13 - BLOCKS["block"]),
        PLAYED.assign(block=[1, 2] * 12),
    ],
    ids=["gaps", "counted anew", "counterbalanced", "interleaved"],
)
def test_ordinary_orders_are_read(tmp_path, rows):
    assert played(tmp_path, rows)[0].trials == len(rows)


@pytest.mark.parametrize("more", [{}, {"prepare": lambda rows: rows}])
@pytest.mark.parametrize(
    ("names", "keyed"),
    [
        (["007", "0506"], [7, 506]),
        (["12", "1e3"], [12, 1000]),
        (["1.10", "2"], [1.1, 2.0]),
        (["12345678901234567890", "12345678901234567891"], None),
    ],
)
def test_participants_keep_their_spelling_and_their_runs_keys(tmp_path, names, keyed, more):
    path = save(TRIALS.assign(subj=np.repeat(names, 4)), tmp_path, "csv")
    found = table(path, **more).layout().participants
    assert found == names
    assert (compute_participant_keys(found) == compute_participant_keys(keyed or names)).all()
    assert match_levels(str((keyed or names)[0]), found).tolist() == [True, False]


def test_a_result_of_spelled_participants_is_replayed_and_resumed(tmp_path, monkeypatch):
    rows = pd.concat([PLAYED.assign(who="007"), PLAYED.assign(who="010", paid=1)])
    task = {"name": "table", "file": save(rows, tmp_path, "csv")} | KEYS
    spec, out = {"runs": 1, "model": {"name": "q-learning"}, "task": task}, tmp_path / "r.nc"
    with monkeypatch.context() as earlier:  # as 007 was once stored: as 7
        earlier.setattr(participants, "get_number_spellings", lambda cells: {})
        ps.run(spec, out=out, progress=False).close()
    assert len(ps.replay(out, {"participant": "007"})["trial"]) == 24
    pieces = sorted(tmp_path.rglob("*.npz"))
    ds = ps.run(spec, out=out, progress=False)
    assert sorted(tmp_path.rglob("*.npz")) == pieces != []
    assert ds["participant"].values.tolist() == ["007", "010"]
    assert (ps.replay(ds, {"participant": 10})["reward"] == 1).all()

    assert (
        ResultSchema.from_result(ds).build_request().keys["participant"]
        == compute_participant_keys([7, 10])
    ).all()


CASES = SHARED / "cases/files"
at_hand = pytest.mark.skipif(not CASES.exists(), reason="the reported files are not at hand")
WHOLE, TIMEOUTS = [-21.864, -27.894, -24.851], [-20.522, -26.407, -22.509]


@at_hand
@pytest.mark.parametrize(
    ("case", "missed", "expected"),
    [
        ("jspsych-null-timeouts/spec", "null", TIMEOUTS),
        ("timeout-code-999/spec", -999, TIMEOUTS),
        ("jspsych-space-key/spec", None, WHOLE),
        ("leading-zeros/spec", None, WHOLE),
        ("parquet-range-index/spec", None, [-19.019]),
        ("r-write-table-default/spec", None, WHOLE),
        ("rds-haven-user-missing/spec", None, [-20.793, -27.858, -25.177]),
        ("rds-scaled-column/spec", None, WHOLE),
        ("sav-date-overflow/spec", None, WHOLE),
        ("sav-encoding-overridden/spec", None, WHOLE),
        ("sav-encoding-overridden/latin-1", None, WHOLE[2:]),
    ],
)
def test_the_open_likelihoods_reported_files(tmp_path, case, missed, expected):
    spec, changes = CASES / f"{case}.toml", {"task.missed": missed} if missed else {}
    if missed:
        with expect_refusal("doubtful-option", f"has '?{missed}.*missed"):
            load(spec)
    ds = ps.run(spec, out=tmp_path / "r.nc", changes=changes, progress=False)
    np.testing.assert_allclose(ds["log_likelihood"].values.ravel(), expected, atol=1e-3)


@at_hand
def test_the_other_reported_files(tmp_path):
    assert load(CASES / "leading-zeros/spec.toml").participants == ["007", "010", "0506"]
    keys = {"participant": "subject", "choice": "choice", "reward": "reward"}
    rows = (
        table(CASES / "missed-row-dropped/data.csv", stimulus=None, **keys).layout().origin.rows()
    )
    assert (rows.trial + 1).tolist() == rows.columns["n"].tolist() == [*range(1, 41)] * 3
    with expect_refusal("unreadable-file", "zstd.*gzip"):
        load(CASES / "rds-zstd/spec.toml")
    with pytest.raises(ps.SpecError, match="row-order"):
        load(CASES / "unsorted-trials/spec.toml")
    ds = ps.run(CASES / "design-jspsych-extra-screens/spec.toml", out=tmp_path / "r.nc")
    np.testing.assert_allclose(
        ds["effect"].mean(["participant", "run"]).squeeze(), [0.095, 0.176], atol=1e-3
    )


@pytest.mark.parametrize("missed", [(8,), (8, 9)])
def test_a_missed_trial_keeps_its_place_where_peoples_rows_take_turns(tmp_path, missed):
    rows = pd.concat([PLAYED, PLAYED.assign(who=2)]).sort_index(kind="stable", ignore_index=True)
    task = Table(file=(save(with_cells(rows, missed, key="", paid=""), tmp_path, "csv"),), **KEYS)
    assert [len(task.make(None, person).events) for person in (0, 1)] == [24, 24]


def test_a_missed_event_is_not_the_one_before_the_next(tmp_path):
    rows = with_cells(PLAYED.assign(light=[*"fj"] * 12), at=[5], light="timeout", key="timeout")
    _, made = played(tmp_path, rows, reward=None, stimulus="light", missed="timeout")
    assert made.events.tolist() == np.delete([0, 1] * 12, 5).tolist()


def test_a_feature_s_comma_may_mark_thousands(tmp_path):
    rows = PLAYED.assign(pitch=["800", "950", "1,200"] * 8)
    keys = {"reward": None, "outcome": "key", "choice": None, "inputs": ("pitch",)}
    with expect_refusal("ambiguous-decimal-mark", "'1,200'"):
        played(tmp_path, rows, **keys)
    assert played(tmp_path, rows, decimal=".", **keys)[1].inputs[:3, 0].tolist() == [800, 950, 1200]


def test_a_number_spelled_in_two_ways_is_refused(tmp_path):
    with pytest.raises(ps.SpecError, match="spelling-variants"):
        played(tmp_path, PLAYED.assign(p=["0.5", "0.50"] * 12), where={"p": 0.5})


def test_staying_is_of_the_last_choice_after_a_reset_too_and_on_the_same_trials():
    rows = PLAYED.assign(block=np.arange(24) // 4, ms=[500, 500, 9000] * 8)
    task = KEYS | {"name": "table", "file": rows, "reset": "block"}
    task |= {"rt": "ms", "rt_range": [100, 2000]}
    model = {"name": "q-learning", "decisiveness": 0}
    measure = {"score": "stay", "by": []}
    ds = ps.run({"runs": 1, "model": model, "task": task, "measure": measure}, progress=False)
    assert (ds.response.item(), ds.human_response.item()) == (pytest.approx(0.5), 0)


def test_columns_that_say_what_was_on_offer_must_be_named(tmp_path):
    rows = PLAYED.assign(left=[*"ACBD"] * 6, right=[*"BDAC"] * 6, key=[*"ACACBDBD"] * 3)
    with expect_refusal("unnamed-offers", r'\["left", "right"\]'):
        played(tmp_path, rows)
    assert played(tmp_path, rows, offered=("left", "right"))[0].offered
    assert played(tmp_path, rows.assign(right=[*"ABCD"] * 6))[0].symbols == 4
