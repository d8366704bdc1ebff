"""Who is counted among the people."""

import re

import numpy as np
from fixtures import run
from labfiles import TRIALS
from refusals import get_values, read_diagnostics

import paramspace as ps
from paramspace.runtime import trial_counts
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load

LATE = {"late": {"harder": {"block": 2}, "easier": {"block": 1}}}


def build_spec(directory, footer, name="t.csv", **changes):
    (directory / name).write_text(TRIALS.to_csv(index=False, lineterminator="\n") + footer, "utf-8")
    task = {"name": "table", "file": directory / name, "stimulus": "stim", "participant": "subj"}
    model = {"name": "ngram", "order": 0}
    return {"runs": 1, "model": model, "task": task | {"rt": "rt"}, "contrast": LATE} | changes


def test_a_total_and_someone_with_one_trial_are_named_and_change_no_number(tmp_path):
    clean = run(build_spec(tmp_path, "", "clean.csv"))
    ds = run(build_spec(tmp_path, "11,1,2,300,young\nTotal,13,41,2605,\n"))
    diagnostics = read_diagnostics(ds.attrs)
    (size,) = get_values(diagnostics, "dataset-size")
    assert (size["participant_count"], size["trial_count"], size["scored_count"]) == (2, 8, 7)
    assert size["symbols"] == [2, 3, 12]
    (skipped,) = get_values(diagnostics, "summary-rows")
    assert re.search(r"'Total' \(.*t.csv, line 11\)", str(skipped["rows"]))
    (uncounted,) = get_values(diagnostics, "no-effect")
    assert (uncounted["participant"], uncounted["location"][-14:]) == (11, "t.csv, line 10")
    assert re.search("'late'.*harder", uncounted["reason"])
    assert ds.attrs["trials"] == 8
    np.testing.assert_array_equal(ds.effect.sel(participant=[2, 10]), clean.effect)
    assert ps.cells(ds).equals(ps.cells(clean))
    assert ps.summary(ds).equals(ps.summary(clean))


def test_each_reason_for_lacking_an_effect(tmp_path):
    footer = "11,1,2,,a\n12,1,2,300,a\n12,2,3,300,a\n13,1,2,300,a\n13,1,3,300,a\n"
    three = {"three": {"harder": {"stim": 3}, "easier": {"stim": 2}}}

    def list_diagnostics(**changes):
        return trial_counts.list_diagnostics(Runner(load(build_spec(tmp_path, footer, **changes))))

    def get_reasons(diagnostics, code):
        """Return the reason of each diagnostic with this `code`, by line number."""
        findings = get_values(diagnostics, code)
        return {int(values["location"].split()[-1]): values["reason"] for values in findings}

    both = list_diagnostics(contrast=LATE | three)
    assert get_values(both, "unscored-participants") == [{"participants": [11]}]
    assert get_values(both, "dataset-size")[0]["participant_count"] == 4
    assert re.search("'late', no trial is scored", get_reasons(both, "no-effect")[10])
    assert re.search("'late'.*harder", get_reasons(both, "partial-effects")[13])
    stratified = list_diagnostics(contrast=three, measure={"within": ["block"]})
    assert re.search("'three', no block", get_reasons(stratified, "no-effect")[11])
    assert get_values(list_diagnostics(contrast={}), "dataset-size")[0]["participant_count"] == 4
