"""The n-gram model counts events, however a task codes them."""

import numpy as np
import pandas as pd
import pytest
from fixtures import run

import paramspace as ps
from paramspace.models.ngram import Ngram
from paramspace.spec.loading import load

STRINGS = {"string": ["AB", "AB", "AAB", "BA", "BB"], "phase": ["training", *["test"] * 4]}
STRINGS["kind"] = ["", *["grammatical"] * 2, *["ungrammatical"] * 2]


@pytest.fixture
def strings(tmp_path):
    pd.DataFrame(STRINGS).to_csv(tmp_path / "ab.csv", index=False)
    return {"name": "strings", "file": str(tmp_path / "ab.csv"), "epochs": 50}


@pytest.mark.parametrize("coding", [{}, {"active": 0.3, "inactive": 0.2}])
def test_after_fifty_passes_of_ab_it_expects_b_after_a(strings, coding):
    played = ps.replay(run({"runs": 1, "model": {"name": "ngram"}, "task": strings | coding}))
    assert played.event[147:149].values.tolist() == ["A", "B"]
    assert played.output[148, 1] == pytest.approx((49 + 1) / (49 + 4))


class Shared(ps.Task):
    """Each event has two of four units, and shares them with others."""

    def layout(self):
        return ps.Layout(symbols=3, trials=40, codes=0.1 + 0.8 * (np.eye(3, 4) + np.eye(3, 4, 1)))

    def make(self, rng):
        return ps.Trials(rng.integers(3, size=40))


def test_events_that_share_units_are_counted_apart():
    result = run({"runs": 1, "model": {"name": "ngram", "order": 2}, "task": {"name": Shared}})
    played, counts, context = ps.replay(result, task=Shared), np.ones((4, 4, 3)), (3, 3)
    for event, output in zip(played.event.values, played.output.values):
        chances = counts[context] / counts[context].sum()
        np.testing.assert_allclose(output, chances @ (np.eye(3, 4) + np.eye(3, 4, 1)), atol=1e-6)
        counts[context][event] += 1
        context = context[1], event


def test_only_its_stored_runs_on_coded_tasks_are_out_of_date(strings, monkeypatch):
    def fingerprints():
        specs = ({"model": {"name": "ngram"}, "task": task} for task in (strings, {"name": "lag"}))
        return [load(spec).fingerprint.hex for spec in specs]

    now = fingerprints()
    monkeypatch.setattr(Ngram, "REVISION_ON_CODES", 1)
    assert [a == b for a, b in zip(now, fingerprints())] == [False, True]
