"""The models of volatility and valuation: against float64 loops, and on public files."""

import jax
import numpy as np
import pytest
import volatility_loops as loops
from fixtures import SHARED
from volatility_loops import ROWS, SETTINGS, TASKS, build_spec

import paramspace as ps
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

DATA = SHARED / "data"
EXPLOSIVE = {"omega_2": 0.0, "omega_3": 2.0, "kappa": 1.0, "decisiveness": 1.0}


def record_trials(spec, participant_count=2):
    sweep = load(spec)
    cells = sweep.model.space.at_points({}, participant_count)
    simulator = Simulator(sweep, Workspace(progress=False))
    return simulator.record_trials(cells, range(participant_count), signals=True)


@pytest.mark.parametrize(
    ("name", "changes"),
    [*((name, {}) for name in SETTINGS), ("discounting", {"form": "exponential"})],
)
def test_every_trial_and_signal_equals_the_loop(name, changes):
    recorded = record_trials(build_spec(name, **changes))
    expected = loops.run_loop(name, **changes)
    for column in expected:
        variable = {"log_probability": "response"}.get(column, column)
        actual = recorded[variable].values[recorded["played"].values].ravel()
        np.testing.assert_allclose(actual, expected[column], rtol=1e-4, atol=1e-4, err_msg=column)


@pytest.mark.parametrize("hazard", [0.0, 1.0])
def test_a_hazard_at_its_limit_has_the_limiting_likelihood_and_a_finite_gradient(hazard):
    log_likelihood = ps.log_likelihood(build_spec("changepoint"))
    value, gradient = jax.value_and_grad(lambda values: log_likelihood(values).sum())(
        {"hazard": hazard, "noise_sd": 2.0}
    )
    expected = loops.run_loop("changepoint", hazard=hazard, noise_sd=2.0)["log_probability"].sum()
    assert value == pytest.approx(expected, rel=1e-5)
    assert np.isfinite(list(gradient.values())).all()


def test_the_hgf_rules_out_exactly_the_settings_whose_variance_turns_negative():
    rng = np.random.default_rng(0)
    ranges = {"omega_2": (-4, 1), "omega_3": (-3, 3), "kappa": (0.5, 1.5), "decisiveness": (0, 2)}
    settings = {name: rng.uniform(*limits, 100) for name, limits in ranges.items()}
    rows = ROWS.query("subject == 1 and block == 1")
    spec = build_spec("hgf")
    log_likelihood = ps.log_likelihood(spec | {"task": spec["task"] | {"file": rows}})
    actual = np.ravel(jax.vmap(log_likelihood)(settings))
    is_ruled_out = [
        len(list(loops.run_hgf(rows, *values))) < len(rows) for values in zip(*settings.values())
    ]
    assert 10 < sum(is_ruled_out) < 90
    assert not np.isnan(actual).any()
    assert np.isneginf(actual).tolist() == is_ruled_out


def test_an_hgf_that_overflows_is_ruled_out():
    assert np.isneginf(ps.log_likelihood(build_spec("hgf"))({"omega_2": 200.0})).all()


def test_a_ruled_out_hgf_has_no_signals_and_does_not_play():
    recorded = record_trials(build_spec("hgf", **EXPLOSIVE))
    is_ruled_out = np.isneginf(recorded["response"].values) & recorded["played"].values
    assert is_ruled_out.any()
    assert np.isnan(recorded["uncertainty"].values[is_ruled_out]).all()
    spec = {"runs": 2, "model": {"name": "hgf", **EXPLOSIVE}, "task": {"name": "volatility"}}
    result = ps.run(spec, progress=False)
    assert result["status"].all()
    assert result["response"].isnull().all()


def test_the_hgf_reads_outcomes_that_are_coded_like_the_choices():
    rows = ROWS.assign(choice=ROWS["choice"] + 1, state=ROWS["state"] + 1)
    spec = build_spec("hgf")
    actual = ps.log_likelihood(spec | {"task": spec["task"] | {"file": rows}})().sum()
    assert actual == pytest.approx(loops.run_loop("hgf")["log_probability"].sum(), rel=1e-5)


def rename_choices(*names):
    return {"file": ROWS.assign(choice=np.array(names)[ROWS["choice"]])}


@pytest.mark.parametrize(
    ("name", "task_changes", "cause"),
    [
        ("hgf", {"outcome": "position"}, "outcome"),
        ("hgf", {"outcome": None, "reward": "state"}, "outcome"),
        ("hgf", {"choice": "arm"}, "two options"),
        ("restless-kalman", {"reward": None}, "reward"),
        ("restless-kalman", {"state": "state"}, "task.state"),
        ("discounting", {"shown": ["amount_later"]}, "amount_sooner"),
        ("discounting", {"file": ROWS.assign(delay_later=-ROWS["delay_later"])}, "delay_later"),
        ("discounting", rename_choices("sooner", "later"), r'\["sooner", "later"\]'),
        ("discounting", rename_choices("SS", "LL"), r'\["SS", "LL"\]'),
        ("prospect", rename_choices("safe", "risky"), r'\["safe", "risky"\]'),
        ("prospect", rename_choices("reject", "accept"), r'\["reject", "accept"\]'),
    ],
)
def test_a_table_that_the_model_would_misread_is_refused(name, task_changes, cause):
    spec = build_spec(name)
    with pytest.raises(ps.SpecError, match=cause):
        ps.log_likelihood(spec | {"task": spec["task"] | task_changes})()


def build_example_task(name, **keys):
    file = DATA / f"hbayesdm/{name}_exampleData.txt"
    return {"name": "table", "file": file, "participant": "subjID", "choice": "choice"} | keys


DELAYS = TASKS["discounting"]["shown"]
HELICOPTER = {"name": "table", "file": DATA / "helicopter/trials.csv", "participant": "subject"}
HELICOPTER |= {"response": "prediction", "outcome": "outcome", "restart": "block"}
HAINES = {"name": "table", "file": DATA / "discounting/trials.csv", "participant": "subj_num"}
HAINES |= {"choice": "choice", "shown": DELAYS}
GAMBLES = build_example_task("ra", choice="gamble", rename={"cert": "certain"})
GAMBLES["shown"] = TASKS["prospect"]["shown"]
# The task, the changes to SETTINGS, and minus the log likelihood of three participants and of all.
REFERENCES = [
    ("delta-rule", HELICOPTER, {}, [1754.078, 1704.626, 1876.261], 113347.35),
    ("volatile-kalman", HELICOPTER, {}, [1710.644, 1661.950, 1878.194], 111386.04),
    ("changepoint", HELICOPTER, {}, [1719.492, 1647.399, 1875.602], 110562.42),
    ("discounting", build_example_task("dd", shown=DELAYS), {}, [61.455, 61.556, 68.433], 1110.67),
    (
        "discounting",
        HAINES,
        {"discount_rate": 0.01, "decisiveness": 0.02},
        [93.936, 60.397, 69.825],
        6581.09,
    ),
    ("prospect", GAMBLES, {}, [114.010, 61.557, 100.777], 391.22),
    (
        "restless-kalman",
        build_example_task("bandit4arm2", reward="outcome"),
        {},
        [407.821, 189.604, 357.024],
        3192.09,
    ),
    (
        "hgf",
        build_example_task("hgf_ibrb", choice="y", outcome="u"),
        {},
        [118.105, 112.263, 163.698],
        6434.93,
    ),
]


@pytest.mark.skipif(not (DATA / "helicopter").exists(), reason="the public data are absent")
@pytest.mark.parametrize(("name", "task", "changes", "first_three", "total"), REFERENCES)
def test_public_files_give_the_reference_likelihoods(name, task, changes, first_three, total):
    actual = -np.array(ps.log_likelihood(build_spec(name, **changes) | {"task": task})(), float)
    assert actual[:3] == pytest.approx(first_three, abs=0.001)
    assert actual.sum() == pytest.approx(total, abs=0.01)
