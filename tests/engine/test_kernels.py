"""Sweeps by a card's kernels, in Pallas's interpreter, against the same sweeps by a plain scan."""

import json

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from fixtures import Delta, Recency
from kernel_interpreter import emulate_card
from programs import CHOICES, SPECS, build

import paramspace as ps
from paramspace.core.model import KERNEL_PLATFORM
from paramspace.engine import kernel_check
from paramspace.engine.backends.decompositions import DECOMPOSITIONS
from paramspace.models.fast import two_layer_kernel

pytestmark = pytest.mark.filterwarnings("error:The GPU kernel")

SHORT_SEQUENCE = {"name": "sequence", "pattern": "1213432", "blocks": 1, "block_trials": 9}
SHORT_CHOICES = CHOICES | {"file": CHOICES["file"][:8]}
SHORT_TASKS = {
    "bandit": {"trials": 3, "games": 2, "drift": 0.1, "reverse_every": 2},
    "two-step": {"trials": 5},
    "iowa": {"trials": 5},
    "go-no-go": {"repeats": 1},
    "selection": {"repeats": 1, "test_repeats": 0},
    "set-size": {"largest": 3, "rounds": 1, "repeats": 1},
}
STRINGS = """string,phase,kind
abc,training,grammatical
ba,training,grammatical
cab,test,grammatical
ab,test,grammatical
bb,test,ungrammatical
ac,test,ungrammatical
"""


def run_sweep(spec):
    measure = spec.get("measure", {}) | {"by": ["trial"]}
    return ps.run({"runs": 1} | spec | {"measure": measure}, progress=False, workers=1)


def get_backends(result):
    return {origin[3] for origin in json.loads(result.attrs["computed_with"])}


def assert_kernel_equals_scan(spec, backend="pallas", **options):
    expected = run_sweep(spec)
    with emulate_card(**options):
        actual = run_sweep(spec)
    assert get_backends(actual) == {backend}
    assert np.nanstd(expected.response) > 0
    np.testing.assert_array_equal(actual.status, expected.status)
    # A small response may be the difference of two large numbers, and has their rounding error.
    tolerance = max(1e-5, 2 * np.spacing(np.nanmax(abs(expected.response.values))))
    np.testing.assert_allclose(actual.response, expected.response, rtol=1e-5, atol=tolerance)


def shorten(spec):
    task = spec["task"] | SHORT_TASKS.get(spec["task"]["name"], {})
    if task["name"] == "table":
        task["file"] = task["file"][:8].assign(cue=np.arange(8) // 4)
    return spec | {"task": task}


# Each of these agents is tested following, and its environment with another agent.
REDUNDANT_AGENTS = ("kalman", "win-stay-lose-shift", "ewa", "orl", "changepoint", "volatile-kalman")
AGENT_CASES = [
    name
    for name in SPECS
    if "following" in name or ("playing" in name and name.split(",")[0] not in REDUNDANT_AGENTS)
]
SELF_CHECKED_CASES = ("q-learning, playing", "q-learning, following a diffusion")


@pytest.mark.parametrize("name", AGENT_CASES)
def test_an_agents_kernel_equals_the_plain_scan(name):
    spec = shorten(SPECS[name]) | {"runs": 16 if "playing" in name else 1}
    assert_kernel_equals_scan(spec, self_check=name in SELF_CHECKED_CASES)


@pytest.mark.parametrize(
    ("model", "task"),
    [
        ({"name": Recency, "decay": [0.2, 0.7]}, SHORT_SEQUENCE),
        ({"name": Delta, "source": "trial"}, SHORT_CHOICES),
    ],
)
def test_a_users_model_becomes_a_kernel_unedited(model, task):
    spec = {"model": model, "task": task, "runs": 8}
    assert_kernel_equals_scan(spec, self_check=model["name"] is Recency)


def test_a_step_that_no_kernel_can_hold_runs_by_xla_without_a_warning():
    model, task = {"name": Delta, "source": "python"}, {"name": "bandit", "trials": 2}
    assert_kernel_equals_scan({"model": model, "task": task, "runs": 8}, "xla", thread_runs=8)


NETWORK = {"learning_rate": 0.4, "momentum": 0.6, "gain": 1.3}
FROZEN_ITEMS = {"name": "strings", "test_learning": "off"}
MATLAB = {"loss": "mean-squared-error", "rule": "damped-momentum", "init_scheme": "nguyen-widrow"}


@pytest.mark.parametrize(
    ("model", "task"),
    [
        ({"name": "srn", "hidden": [5, 31]}, SHORT_SEQUENCE),
        ({"name": "srn", "hidden": [120, 150]}, SHORT_SEQUENCE),
        ({"name": "srn", "hidden": 16, **MATLAB}, FROZEN_ITEMS),
        ({"name": "aarn", "hidden": 9, **MATLAB}, FROZEN_ITEMS),
        ({"name": "jordan", "hidden": 9, "decay": 0.7}, FROZEN_ITEMS),
        ({"name": "buffer", "hidden": 9, "slots": 3}, FROZEN_ITEMS),
    ],
    ids=lambda table: f"{table['name']}-{table.get('hidden', '')}",
)
def test_a_two_layer_kernel_equals_the_plain_scan(model, task, tmp_path):
    if task is FROZEN_ITEMS:
        (tmp_path / "strings.csv").write_text(STRINGS)
        task = task | {"file": tmp_path / "strings.csv"}
    spec = {"model": NETWORK | model, "task": task, "measure": {"score": "trial"}}
    assert_kernel_equals_scan(
        spec, block_runs=np.size(model["hidden"]), self_check=model["name"] == "aarn"
    )


def test_lasrs_kernel_equals_the_plain_scan_beyond_its_first_chunk():
    model = {"name": "lasr", "forgetting": [0.02, 3], "loss": "squared-error"}
    task = SHORT_SEQUENCE | {"pattern": "1121222", "block_trials": 133}
    spec = {"model": NETWORK | model | {"learning_rate": 0.05}, "task": task}
    assert_kernel_equals_scan(spec, self_check=False)


def test_a_planted_error_makes_the_check_reject_a_networks_kernel(monkeypatch):
    monkeypatch.setattr(two_layer_kernel, "_logistic", lambda net: 1 / (1.001 + jnp.exp(-net)))
    spec = {"model": NETWORK | {"name": "srn", "hidden": [3, 5]}, "task": SHORT_SEQUENCE}
    with pytest.warns(UserWarning, match="kernel of srn .* runs differ from XLA's"):
        assert_kernel_equals_scan(spec, "xla")


def fail_to_lower(*operands, **parameters):
    raise NotImplementedError("no lowering rule")


@pytest.mark.parametrize(
    ("logarithm", "reason"),
    [(lambda x, **_: jnp.log(x) * 1.001, "runs differ"), (fail_to_lower, "no lowering rule")],
)
def test_an_agents_kernel_that_is_wrong_or_fails_is_replaced(logarithm, reason, monkeypatch):
    monkeypatch.setitem(DECOMPOSITIONS, "log", logarithm)
    with pytest.warns(UserWarning, match=f"kernel of q-learning .* {reason}"):
        assert_kernel_equals_scan(shorten(SPECS["q-learning, following"]), "xla")


def test_the_check_allows_for_chaos_only_after_it_has_begun():
    expected = np.full((8, 4), 0.5)
    reference = np.vstack([expected, expected + np.array([0, 0, 0.01, 0])])
    kernel_check.check_agreement(expected + np.array([0, 0, 0.1, 0.1]), reference)
    for error in ([0, 1e-4, 0, 0], [0, np.nan, 0, 0]):
        with pytest.raises(kernel_check.KernelMismatchError):
            kernel_check.check_agreement(expected + np.array(error), reference)


def build_study(name):
    spec = shorten(SPECS[name])
    rows = spec["task"]["file"]
    rows = pd.concat([rows, rows[::-1][:6].assign(who=2)])
    return spec | {"task": spec["task"] | {"file": rows}}


@pytest.mark.parametrize(
    ("name", "parameter", "self_check"),
    [
        ("two-step-hybrid, following", "learning_rate_2", True),
        ("q-learning, following a diffusion", "learning_rate", False),
    ],
)
def test_a_kernels_likelihood_has_the_plain_scans_derivatives(name, parameter, self_check):
    def differentiate():
        log_likelihood = ps.log_likelihood(build_study(name))

        def total(rate):
            return log_likelihood({parameter: rate}).sum()

        rates = jnp.array([0.2, 0.5, 0.7])
        return jax.vmap(jax.value_and_grad(total))(rates), jax.grad(jax.grad(total))(0.3)

    expected = differentiate()
    with emulate_card(self_check=self_check):
        actual = differentiate()
    for values, expected_values in zip(*map(jax.tree.leaves, (actual, expected)), strict=True):
        np.testing.assert_allclose(values, expected_values, rtol=2e-4)


@pytest.mark.parametrize(
    "name", ["srn, 10 hidden", "aarn, 50 hidden", "lasr, forgetting 2", "q-learning, playing"]
)
def test_a_kernel_lowers_through_mosaic_gpu(name):
    """The interpreter ignores layouts, which only lowering checks."""
    traced = next(build(SPECS[name], KERNEL_PLATFORM).traced())
    assert "mosaic_gpu" in traced.lower(lowering_platforms=("cuda",)).as_text()
