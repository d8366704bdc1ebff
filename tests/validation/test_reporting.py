"""Where diagnostics appear: `paramspace check`, results, and the methods paragraph."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tomli_w
from simulated_studies import build_spec, simulate_study

import paramspace as ps
from paramspace.core.diagnostics import get_declared_types
from paramspace.presentation import methods
from paramspace.presentation.provenance import parse_spec
from paramspace.spec.loading import load

STUDY = simulate_study(np.random.default_rng(0), participant_count=6, trial_count=15)
MISSED = STUDY.assign(choice=STUDY["choice"].mask(STUDY.index == 3))


def write_study(frame, **task):
    frame.to_csv("trials.csv", index=False)
    Path("study.toml").write_text(tomli_w.dumps(build_spec(file="trials.csv", **task)))


def test_check_prints_what_was_read(cli):
    write_study(MISSED)
    status, printed, _ = cli("check", "study.toml")
    assert status == 0
    for text in ("6: 1, 2, 3", "270, 45 each; 269 scored", "control (3)", "[missed-trials]"):
        assert text in printed
    assert f"median {MISSED['rt'].drop(3).median():g}" in printed


def test_check_reports_every_refusal_at_once(cli):
    frame = STUDY.assign(age=STUDY["age"].mask(STUDY["subject"] == 2, 999), rt=STUDY["rt"] / 1000)
    write_study(frame.assign(reward=frame["reward"].mask(frame.index == 5, -999))[::-1])
    status, printed, _ = cli("check", "study.toml", "--json")
    report = json.loads(printed)
    assert (status, report["valid"], report["data"]["trial_count"]) == (2, False, 270)
    codes = [item["code"] for item in report["diagnostics"] if item["outcome"] == "refused"]
    assert codes == ["row-order", "sentinel-value", "time-unit", "predictor-outlier"]


def test_check_compiles_nothing(cli):
    write_study(STUDY)
    script = (
        "import jax; from paramspace.spec.validation import validate_spec; events = [];"
        "listen = jax.monitoring.register_event_duration_secs_listener;"
        "listen(lambda event, *_, **__: events.append(event));"
        "validate_spec('study.toml'); print(len(events)); jax.jit(abs)(1.0); print(len(events))"
    )
    output = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout
    before, after = map(int, output.split())
    assert before == 0 < after


def test_accept_changes_no_run_key_and_takes_only_known_codes():
    plain, accepting = (build_spec(file=STUDY, accept=codes) for codes in (None, ["row-order"]))
    assert load(plain, at={}).fingerprint == load(accepting, at={}).fingerprint
    with pytest.raises(ps.SpecError, match="Did you mean 'row-order'"):
        load(build_spec(file=STUDY, accept=["rows-order"]), at={})


def test_diagnostics_are_saved_and_reported(tmp_path):
    spec = build_spec(None, (), file=MISSED[::-1], accept=["row-order"])
    ps.fit(spec, progress=False).save(tmp_path / "fit.nc")
    result = ps.load(tmp_path / "fit.nc")
    outcomes = {item.code: item.outcome for item in result.diagnostics}
    assert outcomes.items() >= {"row-order": "accepted", "missed-trials": "recorded"}.items()
    assert "We excluded 1 missed trials" in result.methods
    assert "'row-order'" in result.methods
    assert "row-order" in json.dumps(result.to_dict())
    result.to_html(tmp_path / "fit.html")
    assert "accepted [row-order]" in (tmp_path / "fit.html").read_text()


@pytest.mark.parametrize("notes", [[], ["read 2 participants", "3 trials were missed"]])
def test_a_result_with_only_text_notes_never_claims_that_nothing_was_excluded(notes):
    text = " ".join(methods.describe_data(parse_spec('[task]\nname = "table"'), notes))
    assert "No trial was excluded" not in text
    assert all(note in text for note in notes)


def test_the_manual_lists_every_refusal_that_can_be_accepted():
    load(build_spec(file=STUDY), at={})  # imports the checks
    page = (Path(__file__).parents[2] / "docs/data-checks.md").read_text()
    codes = [code for code, kind in get_declared_types().items() if kind.acceptable]
    assert [code for code in codes if f"`{code}`" not in page and "test-" not in code] == []
