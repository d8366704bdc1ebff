"""Deadlines, withheld responses and the independent drift, from a trial file to estimates."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import integrate, stats
from time_references import compute_wiener_log_density

import paramspace as ps
from paramspace.analyses.participants.likelihood import open_likelihoods
from paramspace.core.diagnostics import DiagnosticError
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

CASES = Path(__file__).parents[4] / "shared/cases"
needs_cases = pytest.mark.skipif(not CASES.exists(), reason="../shared is absent")

AGENT = {"name": "q-learning", "learning_rate": 0.3, "decisiveness": 2}
DIFFUSION = {"rule": "diffusion", "boundary": 1.7, "non_decision": 0.3, "drift": "independent"}
DEADLINE, OUTLIERS = 1.2, 0.02


def build_rows(count=120):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "who": np.arange(count) * 2 // count,
            "cue": rng.choice(["square", "circle"], count),
            "key": rng.choice(["go", "stop"], count),
            "paid": rng.integers(2, size=count),
            "ms": 350 + rng.gamma(2, 280, count).round(),
        }
    )


ROWS = build_rows()
IS_LATE = ROWS["ms"] > 1000 * DEADLINE
TIMED_OUT = ROWS.assign(**{name: ROWS[name].mask(IS_LATE) for name in ("key", "paid", "ms")})
NO_GO = ROWS.assign(
    key=ROWS["key"].mask(IS_LATE, "stop"), ms=ROWS["ms"].mask(IS_LATE | (ROWS["key"] == "stop"))
)


def build_spec(rows, **times):
    task = {"name": "table", "file": rows, "participant": "who", "state": "cue"}
    task |= {"choice": "key", "reward": "paid", "rt": "ms", "options": ["stop", "go"]}
    return {"model": AGENT, "task": task, "times": DIFFUSION | times}


def compute_expected(rows, withheld):
    """Return each participant's log likelihood, by a loop and quadrature in float64."""
    grid, totals = np.linspace(1e-4, DEADLINE - 0.3, 400), []
    for _, participant_rows in rows.groupby("who"):
        values, total = {cue: np.zeros(2) for cue in ("square", "circle")}, 0
        for _, cue, key, paid, ms in participant_rows.itertuples(index=False):
            drift = 2 * (values[cue][1] - values[cue][0])

            def compute_density(times, is_go, drift=drift):
                return np.exp(compute_wiener_log_density(times, drift * (2 * is_go - 1), 1.7, 0.5))

            outlier = OUTLIERS / (2 if withheld else 3)
            if ms <= 1000 * DEADLINE:
                density = compute_density(np.array([ms / 1000 - 0.3]), key == "go")[0]
                total += np.log((1 - OUTLIERS) * density + outlier / DEADLINE)
            else:
                densities = [
                    compute_density(grid, is_go) for is_go in (True, False)[: 2 - withheld]
                ]
                survival = 1 - integrate.simpson(sum(densities), x=grid)
                total += np.log((1 - OUTLIERS) * survival + outlier)
            if isinstance(key, str):
                values[cue][int(key == "go")] += 0.3 * (paid - values[cue][int(key == "go")])
        totals.append(total)
    return totals


@pytest.mark.parametrize(
    ("rows", "withheld"),
    [(TIMED_OUT, None), (ROWS, None), (NO_GO, "stop")],
    ids=["missed", "late but answered", "withheld"],
)
def test_likelihood_under_a_deadline_matches_a_loop(rows, withheld):
    assert IS_LATE.sum() >= 10
    actual = ps.log_likelihood(build_spec(rows, deadline=DEADLINE, withheld=withheld))()
    np.testing.assert_allclose(actual, compute_expected(rows, bool(withheld)), atol=2e-3)


@pytest.mark.parametrize(
    ("rows", "times", "code"),
    [
        (NO_GO, {"deadline": DEADLINE}, "withheld-responses"),
        (NO_GO, {"deadline": DEADLINE, "withheld": "go"}, "timed-withheld-option"),
        (ROWS, {"deadline": 0.5}, "deadline-too-early"),
        (ROWS.assign(ms=TIMED_OUT["ms"]), {"deadline": DEADLINE}, "untimed-under-deadline"),
        (TIMED_OUT.assign(cue=ROWS["cue"].mask(IS_LATE)), {"deadline": DEADLINE}, "stateless-miss"),
    ],
)
def test_data_that_contradict_the_deadline_are_refused(rows, times, code):
    with pytest.raises(DiagnosticError) as refusal:
        load(build_spec(rows, **times))
    assert refusal.value.codes == [code]


@pytest.mark.parametrize(
    ("times", "key"),
    [
        ({"deadline": 1200}, "deadline"),
        ({"deadline": True}, "deadline"),
        ({"withheld": "stop"}, "deadline"),
        ({"withheld": "no-go", "deadline": 1}, "withheld"),
        ({"drift": "free"}, "drift"),
    ],
)
def test_invalid_setting_is_named(times, key):
    with pytest.raises(ps.SpecError, match=key):
        load(build_spec(NO_GO, **times))


def test_each_setting_has_its_own_stored_runs():
    settings = [{}, {"drift": "matched"}, {"deadline": 1.2}, {"deadline": 1.3}]
    assert len({load(build_spec(ROWS, **times)).fingerprint.hex for times in settings}) == 4


def test_models_with_different_deadlines_are_not_compared():
    specs = {str(deadline): build_spec(ROWS, deadline=deadline) for deadline in (1.2, False)}
    with pytest.raises(ps.SpecError, match="different data"):
        ps.compare(specs, progress=False)


@pytest.mark.parametrize(("rows", "withheld"), [(TIMED_OUT, None), (NO_GO, "stop")])
def test_players_miss_and_withhold_as_the_likelihood_assumes(rows, withheld):
    """Then its derivative has a mean of 0 at the truth (Bartlett's first identity)."""
    spec = build_spec(rows, deadline=DEADLINE, withheld=withheld)
    (likelihood,) = open_likelihoods([spec], {}, Workspace(progress=False))
    dataset = likelihood.simulate_dataset(likelihood.build_cells({}, 64), np.arange(64) % 2)
    choices = np.concatenate([trials.choices[:, 0] for trials in dataset.trials])
    assert (np.mean(choices < 0) > 0.1) == (withheld is None)
    assert max(np.nanmax(trials.rt) for trials in dataset.trials) <= 1000 * DEADLINE
    simulated = likelihood.with_dataset(dataset)
    for name, truth in [("boundary", 1.7), ("learning_rate", 0.3), ("decisiveness", 2)]:
        cells = simulated.build_cells({name: truth * np.repeat([0.99, 1.01], 64)}, 128)
        lower, upper = simulated.evaluate_cells(cells, np.arange(128) % 64).reshape(2, 64)
        assert stats.ttest_1samp(upper - lower, 0).pvalue > 0.001


@needs_cases
def test_untimed_option_is_scored_by_its_choice_probability():
    parameters = {"learning_rate": 0.3, "decisiveness": 3, "boundary": 1.6, "non_decision": 0.3}
    actual = ps.log_likelihood(CASES / "data/no-go-times/spec.toml")(parameters | {"start": 0.5})
    np.testing.assert_allclose(actual[:3], [-110.584, -76.193, -75.824], atol=0.01)
