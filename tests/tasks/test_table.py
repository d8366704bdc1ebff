"""Trial files, clean and as people really save them."""

import itertools
import re
import tomllib

import numpy as np
import pandas as pd
import pytest
import reference
from fixtures import SHARED, Recency, run
from refusals import expect_refusal, get_values, read_diagnostics

import paramspace as ps
from paramspace.runtime.observed import build_trait_coordinates, compute_human_variables
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load

HEADER = ["subj", "block", "stim", "rt", "acc", "group"]
ROWS = [
    *([2, 1, s, rt, 1, "old"] for s, rt in [(12, 410.5), (2, 430.5), (3, 1450.25)]),
    *([2, 2, s, rt, ok, "old"] for s, rt, ok in [(2, 500.5, 1), (12, 900.5, 0), (3, 520.5, 1)]),
    *(
        [10, b, s, rt, 1, "young"]
        for b, s, rt in [(1, 3, 300.5), (2, 2, 350.5), (2, 3, ""), (2, 2, 370.5)]
    ),
]
CONTRAST = {"late": {"harder": {"block": 2}, "easier": {"block": 1}}}
TASK = {"name": "table", "stimulus": "stim", "participant": "subj", "rt": "rt", "correct": "acc"}


def text(rows=ROWS, header=HEADER, separator=",", cell=str, end="\n"):
    return "".join(
        separator.join(row) + end for row in [header, *([cell(c) for c in r] for r in rows)]
    )


def spec_of(file, **task):
    task = {k: v for k, v in (TASK | {"file": file} | task).items() if v is not None}
    return {"runs": 1, "model": {"name": Recency}, "task": task, "contrast": CONTRAST}


def read(tmp_path, content, name="t.csv", **task):
    (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return facts(spec_of(tmp_path / name, **task))


def facts(spec):
    runner = Runner(load(spec))
    task, people = runner.sweep.conditions[0].task, runner.schema.participants
    return {
        "participants": people,
        "events": [task.make(None, p).events.tolist() for p in range(len(people))],
        "effect": compute_human_variables(runner)["human_effect"].values.ravel().round(6).tolist(),
        "group": [
            v.tolist()
            for name, v in build_trait_coordinates(runner).items()
            if name.lower() == "group"
        ],
    }


RIGHT = {
    "participants": [2, 10],
    "events": [[2, 0, 1, 0, 2, 1], [1, 0, 1, 0]],
    "effect": [510.5 - 430.5, 360.5 - 300.5],
    "group": [["old", "young"]],
}
VARIANTS = {
    "clean": text(),
    "semicolons and decimal commas": text(separator=";", cell=lambda c: str(c).replace(".", ",")),
    "tabs and decimal commas": text(separator="\t", cell=lambda c: str(c).replace(".", ",")),
    "mark and CRLF": "\ufeff" + text(end="\r\n"),
    "CR": text(end="\r"),
    "a title": 'Study "one, rt in ms\nsubj\n\n' + text(),
    "sep line": "sep=;\n" + text(separator=";"),
    "blank rows": text(end="\n,,,,,\n\n"),
    "names": text(header=[f" {name.upper()} " for name in HEADER]),
    "floats": text(cell=lambda c: f"{c}.0" if isinstance(c, int) else str(c)),
    "wide letters": text().replace("subj", "ｓｕｂｊ"),
    "spaces": text(cell=lambda c: f" {c} "),
    "quotes": text(cell=lambda c: f'"{c}"'),
    "truths": text([[*r[:4], "TRUE" if r[4] else "false", r[5]] for r in ROWS]),
    "NA": text(cell=lambda c: "NA" if c == "" else str(c)),
    "thousands": text().replace("1450.25", '"1,450.25"'),
    "no stimulus": text([[2, "", "", 9000, "", "old"], *ROWS, ["mean", "", "", "n.a.", "", ""]]),
    "joined files": text(ROWS[:6]) + text(ROWS[6:]),
    "row names": text([[i, *r] for i, r in enumerate(ROWS)], ["", *HEADER]),
    "trailing separators": text(end=",,\n"),
    "interleaved": text([ROWS[i] for i in (6, 0, 1, 7, 2, 3, 8, 4, 9, 5)]),
    "pictures": text([[*r[:2], f"{r[2]}.jpg", *r[3:]] for r in ROWS]),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, variant):
    assert read(tmp_path, VARIANTS[variant]) == RIGHT


def test_workbooks_frames_encodings_and_seconds(tmp_path):
    frame = pd.DataFrame(ROWS, columns=HEADER).assign(rt=lambda f: pd.to_numeric(f.rt))
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame({"notes": ["none"]}).to_excel(book, sheet_name="about")
        frame.to_excel(book, sheet_name="trials", startrow=2, index=False)
    assert facts(spec_of(tmp_path / "t.xlsx")) == facts(spec_of(frame)) == RIGHT
    assert facts(spec_of(frame.assign(rt=frame.rt / 1000), rt_unit="s")) == RIGHT
    assert read(tmp_path, text().encode("utf-16"), encoding="utf-16") == RIGHT


def test_a_glob_is_a_participant_a_file_in_natural_order(tmp_path):
    (tmp_path / "p10.csv").write_text(
        text([r[::-1] for r in ROWS[6:]], [h.title() for h in HEADER[::-1]])
    )
    (tmp_path / "p2.csv").write_text(text(ROWS[:6]))
    (tmp_path / "p3.csv").write_text("")
    spec = spec_of(tmp_path / "p*.csv", participant=None)
    assert facts(spec) == RIGHT | {"participants": ["p2", "p10"]}
    attributes = load(spec).data_attributes
    diagnostics = read_diagnostics(attributes)
    (size,) = get_values(diagnostics, "dataset-size")
    counts = [size[f"{name}_count"] for name in ("participant", "trial", "symbol", "scored")]
    assert counts == [2, 10, 3, 8]
    assert get_values(diagnostics, "incorrect-trials") == [{"count": 1}]
    assert "p3.csv" in attributes["notes"]


def test_where_range_selections_rename_and_prepare(tmp_path):
    assert read(tmp_path, text(), rt_range=[100, 1000])["effect"][0] == 510.5 - 420.5
    assert read(tmp_path, text(), correct={"acc": True}) == RIGHT
    assert read(tmp_path, text(), where={"group": "young"})["participants"] == [10]
    assert read(tmp_path, text(), participant=["group", "subj"])["participants"] == [
        "old/2",
        "young/10",
    ]
    assert read(tmp_path, text().replace("block", "part"), rename={"part": "block"}) == RIGHT
    doubled = read(tmp_path, text(), rt="twice", prepare=lambda f: f.assign(twice=2 * f.rt))
    assert doubled["effect"] == [160, 120]


def test_the_model_plays_wrong_trials_and_is_scored_like_the_person(tmp_path):
    (tmp_path / "t.csv").write_text(text())
    ds = run(
        spec_of(tmp_path / "t.csv", reset="block") | {"measure": {"by": "block", "average": "mean"}}
    )
    events, starts = np.array(RIGHT["events"][0]), [1, 0, 0, 1, 0, 0]
    own = reference.responses(
        reference.play(reference.Recency({}, {}, 3), events, np.eye(3), starts), events
    )
    np.testing.assert_allclose(
        ds.response.sel(participant=2, run=0), [own[:3].mean(), own[[3, 5]].mean()], atol=1e-6
    )
    np.testing.assert_allclose(ds.human_response.sel(participant=2), [763.75, 510.5])
    assert ds.group.values.tolist() == ["old", "young"]


def test_someone_with_no_trials_on_a_side_is_nan_and_not_counted(tmp_path):
    (tmp_path / "t.csv").write_text(text([*ROWS, [11, 1, 2, 300, 1, "old"]]))
    ds = run(spec_of(tmp_path / "t.csv"))
    assert ds.human_effect.sel(participant=11).isnull()
    assert ds.effect.sel(participant=11).isnull()
    assert ps.summary(ds).loc[0, ["people", "human_mean", "diverged"]].tolist() == [2, 70, 0]


@pytest.mark.parametrize(
    ("content", "task", "code", "message"),
    [
        (
            text(),
            {"stimulus": "stimm"},
            "column-not-found",
            "t.csv.*'stimm'.*'stim'.*subj, block",
        ),
        (text().replace("430.5", "slow"), {}, "not-a-number", "t.csv, line 3: .*'slow'"),
        (text().replace("430.5", "430,5"), {}, "unreadable-file", "line 3 has 7 cells"),
        (text().replace("430.5", '"430.5'), {}, "unreadable-file", "line 3.*quotation mark"),
        (
            text().replace(".5", "").replace("1450.25", '"1,450"'),
            {},
            "ambiguous-decimal-mark",
            "line 4",
        ),
        (text().replace("\n2,2,2", "\n,2,2"), {}, "missing-participant", "line 5: .*'subj'"),
        (text().replace("900.5,0", "900.5,2"), {}, "not-boolean", "line 6: '2'"),
        (
            text().replace("old", "älter").encode("cp1252"),
            {},
            "unreadable-file",
            "not UTF-8.*encoding",
        ),
        (text().encode("utf-16"), {}, "unreadable-file", "not UTF-8"),
        (text().replace("group", "RT "), {"rt": "Rt"}, "duplicate-column", "'Rt'"),
        (text(), {"where": {"group": "olf"}}, None, "Did you mean 'old'"),
        (text(), {"rt_range": [0.1, 3]}, "no-scored-trials", ""),
        (text(), {"stimulus": ["stim"]}, None, "cannot be an axis"),
        (text([]), {}, None, "no rows"),
        (text(), {"stimulus": "RT"}, None, "is the column of times"),
        (text([[1, 1, n, 5, 1, "a"] for n in range(1500)]), {}, "stimulus-count", "1,500"),
        (text([[1, 1, s, 5, 1, "a"] for s in ("BA", "NA", "KU")]), {}, "ambiguous-na", "'NA'"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_an_unclear_file_is_refused_with_the_cause(tmp_path, content, task, code, message):
    with expect_refusal(code, message):
        read(tmp_path, content, **task)


@pytest.mark.parametrize(
    ("rows", "task", "code"),
    [
        ([[*r[:3], r[3] and r[3] / 1000, *r[4:]] for r in ROWS], {}, "time-unit"),
        (ROWS, {"correct": {"acc": 0}}, "mostly-incorrect"),
        (ROWS * 50 + [[2, 1, n, 500, 1, "old"] for n in range(101)], {}, "many-stimuli"),
        ([*ROWS, ["02", *ROWS[0][1:]]], {}, "spelling-variants"),
    ],
)
def test_what_looks_wrong_is_refused_until_it_is_accepted(tmp_path, rows, task, code):
    with pytest.raises(ps.SpecError) as refusal:
        read(tmp_path, text(rows), **task)
    assert code in refusal.value.codes
    assert read(tmp_path, text(rows), accept=refusal.value.codes, **task)["events"]


def test_a_column_called_trial_must_be_renamed_only_if_it_is_used(tmp_path):
    (tmp_path / "t.csv").write_text(text().replace("group", "trial"))
    assert load(spec_of(tmp_path / "t.csv")).participants == [2, 10]
    with pytest.raises(ps.SpecError, match="rename = "):
        load(spec_of(tmp_path / "t.csv") | {"measure": {"by": ["trial"]}})


real = pytest.mark.skipif(
    not (SHARED / "data").exists(), reason="the public trial files are absent"
)


@real
@pytest.mark.parametrize(
    ("file", "expected"),
    [
        ("adults.csv", [(23.93, 9.78), (132.16, 38.11), (139.81, 28.28)]),
        ("children.csv", [(41.79, 15.12), (174.20, 47.20), (139.33, 51.37)]),
    ],
)
def test_the_published_dependency_effects(file, expected):
    kinds = [
        {},
        {"dependency": "adjacent"},
        {"dependency": "nonadjacent"},
    ]
    contrast = {
        str(i): {"harder": {"block": 7, **k}, "easier": {"block": 6, **k}}
        for i, k in enumerate(kinds)
    }
    ds = run(spec_of(SHARED / "data/dependency-learning" / file) | {"contrast": contrast})
    np.testing.assert_allclose(ps.summary(ds)[["human_mean", "human_se"]], expected, atol=0.0051)


@real
def test_the_tutorial_s_triplets_within_epochs_equal_pandas_on_raw_psychopy_files():
    from tutorials import read_page_files

    files = SHARED / "data/asrt-psychopy"
    spec = tomllib.loads(read_page_files("trial-files.md")["asrt.toml"])
    ds = run(spec, changes={"task.file": str(files / "*.csv")})

    for number, file in enumerate(sorted(files.glob("*.csv"))):
        rows = (
            pd.read_csv(file).copy().dropna(subset=["correct_answer_index", "learning_loop.thisN"])
        )
        key, block = rows["correct_answer_index"], rows["learning_trials.thisN"]
        pattern = key[rows["arrow_color"] == "white"].tolist()[:4]
        first, second = key.groupby(block).shift(2), key.groupby(block).shift(1)
        high = key == first.map(dict(zip(pattern, pattern[1:] + pattern[:1])))
        kinds = [high, (key == first) & (key == second), key == first]
        rows = rows.assign(
            triplet=np.select(kinds, ["high", "repetition", "trill"], "low"), epoch=block // 5 + 1
        )
        rows = rows[(rows["learning_loop.thisN"] >= 7) & (rows["key_resp.corr"] == 1)]
        medians = 1000 * rows.groupby(["epoch", "triplet"])["key_resp.rt"].median().unstack()
        own = ds.isel(participant=number)
        found = own.human_response.sel(epoch=medians.index, triplet=medians.columns)
        assert found.shape == (4, 4)
        np.testing.assert_allclose(found, medians, rtol=1e-6)
        assert own.human_effect.item() == pytest.approx((medians.low - medians.high).mean(), 1e-6)

    colour = {"colour": {"harder": {"arrow_color": "red"}, "easier": {"arrow_color": "white"}}}
    spec = spec | {"measure": {}, "contrast": colour}
    spec["task"]["file"] = str(files / "*.csv")
    found = compute_human_variables(Runner(load(spec)))["human_effect"].values.ravel()
    np.testing.assert_allclose(found, [9.81, 21.55, 10.78], atol=0.0051)


@real
def test_the_tab_separated_file_with_pictures_for_stimuli():
    # It lacks three of the rows of children.csv, so its effect is not quite the published one.
    file = SHARED / "data/dependency-learning/children.txt"
    medians = (
        pd.read_csv(file, sep="\t").query("accuracy == 1").groupby(["id", "block"]).RT.median()
    )
    contrast = {"all": {"harder": {"block": 7}, "easier": {"block": 6}}}
    found = facts(spec_of(file, participant="id", correct="accuracy") | {"contrast": contrast})
    assert found["effect"] == (medians[:, 7] - medians[:, 6]).tolist()


def test_a_frame_may_have_a_column_of_lists():
    frame = pd.DataFrame(ROWS, columns=HEADER).assign(keys=[[n] for n in range(10)])
    assert facts(spec_of(frame)) == RIGHT


def test_each_file_has_its_own_decimal_mark(tmp_path):
    rows = [[1, 1, 2, "0.512", 1, "a"], [1, 2, 3, "1.234", 1, "a"]]
    (tmp_path / "a.csv").write_text(text(rows))
    (tmp_path / "b.csv").write_text(text(rows, separator=";").replace(".", ","))
    for more in (
        {},
        {"prepare": lambda f: f},
        {"rt": "own", "prepare": lambda f: f.assign(own=f.rt)},
    ):
        spec = spec_of(tmp_path / "*.csv", participant="file", rt_unit="s", **more)
        assert facts(spec)["effect"] == [722, 722]


def test_the_advice_on_missing_keeps_what_was_missing_before(tmp_path):
    content = text([*ROWS, [10, 2, "NA", 5, 1, "young"]], cell=lambda c: str(c) or "timeout")
    with pytest.raises(ps.SpecError) as refusal:
        read(tmp_path, content)
    advice = tomllib.loads(re.search(r"missing = \[.*?\]", str(refusal.value))[0])
    assert read(tmp_path, content, **advice) == RIGHT


@pytest.mark.parametrize("code", [9999, "9999", 9999.0])
@pytest.mark.parametrize("written", ["9999", "9999.0"])
def test_a_number_can_mark_a_missing_time(tmp_path, code, written):
    assert read(tmp_path, text(cell=lambda c: str(c) or written), missing=[code]) == RIGHT
    assert facts(spec_of(pd.read_csv(tmp_path / "t.csv"), missing=[code])) == RIGHT


def test_prepare_can_mend_times_and_hides_no_doubt(tmp_path):
    def mend(frame):
        return frame.assign(rt=frame.rt.str.removesuffix("ms"))

    assert read(tmp_path, text().replace(".5,", ".5ms,"), prepare=mend) == RIGHT
    assert read(tmp_path, VARIANTS["no stimulus"], prepare=lambda f: f) == RIGHT
    with expect_refusal("ambiguous-na", "'NA'"):
        rows = [[1, 1, s, 5, 1, "a"] for s in ("BA", "NA", "KU")]
        read(tmp_path, text(rows), prepare=lambda f: f)


def test_a_quoted_cell_may_be_long_or_hold_line_breaks_but_not_rows(tmp_path):
    def with_notes(*notes):
        rows = [[*row, note] for row, note in itertools.zip_longest(ROWS, notes, fillvalue="")]
        return text(rows, [*HEADER, "note"], separator="\t")

    assert read(tmp_path, with_notes('"two\nlines"', "x" * 200_000)) == RIGHT
    with expect_refusal("unreadable-file", "line 2: .*rows up to line 4"):
        read(tmp_path, with_notes('"', "a", '"'))


def test_a_column_called_file_is_not_taken_for_the_files_names(tmp_path):
    for name, rows in (("a", ROWS[:6]), ("b", ROWS[6:])):
        (tmp_path / f"{name}.csv").write_text(text(rows).replace("stim", "file"))
    with pytest.raises(ps.SpecError, match="a column 'file' of their own"):
        facts(spec_of(tmp_path / "*.csv", stimulus="file", participant="file"))
    spec = spec_of(tmp_path / "*.csv", participant="file", rename={"file": "stim"})
    assert facts(spec) == RIGHT | {"participants": ["a", "b"]}
