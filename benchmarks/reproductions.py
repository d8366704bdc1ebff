"""`paramspace reproduce` from the specs to the report, with each sweep cut to a few cells."""

import sys
import tempfile
import tomllib
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from paramspace.papers import claims, reproduce
from paramspace.papers.kuhn_dienes import probes, readings
from paramspace.papers.lab import Lab

KEPT = Path(__file__).resolve().parents[1] / "results/papers"
FEW = {"forgetting": [5, 10], "learning_rate": [0.3, 0.5], "momentum": [0.3], "slots": [0]}


def run_few_cells(lab, spec, quick_runs, variant="", changes=None, run=Lab.run):
    """In place of `Lab.run`. The cells are of one shape, which compiles once."""
    model = tomllib.loads(lab.file(spec).read_text())["model"]
    reduced_axes = FEW | {"hidden": [probes.PROBED["hidden"] if lab.paper == "kuhn-dienes" else 5]}
    changes = {f"model.{key}": value for key, value in model.items()} | (changes or {})
    for name, values in reduced_axes.items():
        if isinstance(changes.get(f"model.{name}"), list):
            changes[f"model.{name}"] = values
    if spec.startswith("srn-"):
        changes["model.hidden"] = 5
    return run(lab, spec, 2, variant, changes)


def check(out):
    with (
        patch.object(Lab, "run", run_few_cells),
        patch.object(readings, "READINGS", {"init_range": [1, 0.1]}),
    ):
        assert "report.md" in reproduce(None, out, quick=True, progress=sys.stderr.isatty())
    ours, expected = (pd.read_csv(home / "claims.csv") for home in (out, KEPT))
    assert ours[["paper", "claim"]].equals(expected[["paper", "claim"]])
    assert ours["verdict"].isin(claims.VERDICTS).all()
    needs_no_model = ours["claim"].str.startswith("Fig. 4A")
    assert ours[needs_no_model].equals(expected[needs_no_model])
    claim_sets = [set(pd.read_csv(home / "readings.csv")["claim"]) for home in (out, KEPT)]
    assert claim_sets[0] == claim_sets[1]
    report = (out / "report.md").read_text(encoding="utf-8")
    assert "quick run" in report
    for figure in KEPT.glob("*.png"):
        assert f"({figure.name})" in report
        assert (out / figure.name).read_bytes().startswith(b"\x89PNG")
    print(f"All {len(ours)} claims were measured, and every figure was drawn.")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        check(Path(folder))
