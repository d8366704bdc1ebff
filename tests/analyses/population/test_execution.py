"""Chains give the same draws on one thread, on several, and on a Dask cluster."""

import numpy as np
import pandas as pd
import pytest

from paramspace.analyses.participants.likelihood import open_likelihoods
from paramspace.analyses.population import execution
from paramspace.analyses.population.model import build_populations
from paramspace.inference.windowed_adaptation import Schedule
from paramspace.runtime.cluster import DaskExecutor
from paramspace.runtime.workspace import Workspace


def sample_population(**options):
    """Return the draws of a short fit with every move, and marginal likelihoods at some of them."""
    choices, rewards = np.random.default_rng(0).integers(2, size=(2, 180))
    table = pd.DataFrame({"subject": np.arange(180) // 20, "choice": choices, "reward": rewards})
    table["group"] = np.where(table["subject"] % 2, "patient", "control")
    task = {"name": "table", "file": table, "participant": "subject", "choice": "choice"}
    model = {"name": "q-learning", "learning_rate": {"from": 0, "to": 1}}
    spec = {
        "task": task | {"reward": "reward"},
        "model": model | {"decisiveness": {"from": 0, "to": 5}},
        "population": {"predictors": ["group"], "correlated": True},
    }
    with Workspace(progress=False, seed=0, **options) as workspace:
        (population,) = build_populations(open_likelihoods(spec, {}, workspace))
        population.schedule = Schedule(8, (1, 1, 1), max_call_count=4)
        population.sample()
        draws = population.population_draws
        return draws, population.estimate_log_marginals(draws[:, -1], 4, stream=0).log_marginals


@pytest.fixture(scope="module")
def serial_results():
    return sample_population(workers=1)


def test_threads_change_no_draw(serial_results, monkeypatch):
    monkeypatch.setattr(execution, "MIN_THREAD_TRIAL_COUNT", 1)
    for actual, expected in zip(sample_population(workers=3), serial_results):
        np.testing.assert_array_equal(actual, expected)


def test_chains_run_on_a_cluster_with_the_same_draws(serial_results, monkeypatch):
    distributed = pytest.importorskip("distributed")
    chain_counts, submit = [], DaskExecutor.submit

    def record_job(executor, function, state, job):
        if function.args[0] is execution._advance_batch:
            chain_counts.append(len(job[-1]))
        return submit(executor, function, state, job)

    monkeypatch.setattr(DaskExecutor, "submit", record_job)
    options = {"processes": False, "dashboard_address": None, "threads_per_worker": 1}
    with distributed.Client(n_workers=2, set_as_default=False, **options) as client:
        results = sample_population(client=client)
        task_counts = client.run(lambda dask_worker: dask_worker.state.executed_count)
    assert chain_counts == [4, 4] * 4
    assert min(task_counts.values()) >= 4
    for actual, expected in zip(results, serial_results):
        np.testing.assert_array_equal(actual, expected)
