"""Any set of runs; conditions that share a call; and runs whose trials cannot be made."""

import time
from pathlib import Path

import numpy as np
import pytest
import xarray as xr
from fixtures import run, same_numbers, small
from hypothesis import given
from hypothesis import strategies as st

import paramspace as ps
from paramspace.core.errors import DeadlineExceededError
from paramspace.runtime.executors import ThreadExecutor
from paramspace.runtime.runner import Runner
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load
from paramspace.store.rows import Rows
from paramspace.store.run_request import RunRequest

PAIRS = st.lists(st.lists(st.integers(0, 3), min_size=2, max_size=2), min_size=3, max_size=3)


@given(PAIRS, PAIRS, st.integers(1, 2))
def test_wanted_runs_are_numbered_in_order_and_found_again(runs, first, people):
    wanted = RunRequest(
        *(np.uint64(keys) for keys in ([9, 4, 7], [5, 1], [3, 2][:people])), runs, first
    )
    listed = [
        (cell, condition, person, first[cell][condition] + nth)
        for cell, condition, person in np.ndindex(3, 2, people)
        for nth in range(runs[cell][condition])
    ]
    assert list(zip(*wanted.unravel_indices(np.arange(wanted.count)))) == listed
    everything = RunRequest(*wanted.keys.values(), 7)
    index = everything.unravel_indices(np.arange(everything.count))
    which, places = wanted.find_candidates(
        Rows(everything.get_keys(index), {}, {}, [], frozenset())
    )
    assert list(zip(*(own[which[np.argsort(places)]] for own in index))) == listed


def test_any_points_with_any_runs_are_those_of_the_grid_and_are_stored(tmp_path, computed):
    spec = small(runs=6, task={"name": "lag", "blocks": 1, "noise": [0, 0.2]})
    grid, sweep = run(spec), load(spec)
    at = {"forgetting": [5, 2, 5], "learning_rate": [0.1, 0.5, 0.1]}  # one cell comes twice
    points, runs, first = sweep.model.space.at_points(at), [[1, 4], [0, 2], [3, 1]], [0, 4, 0]
    computed()
    for expected in (9, 0):
        simulator = Simulator(sweep, Workspace(tmp_path, progress=False), "r")
        batch = simulator.compute_runs(points, runs, first)
        assert (simulator.workspace.computed_run_count, computed(), len(batch.run)) == (
            expected,
            expected,
            11,
        )
    where = {name: xr.DataArray(np.take(values, batch.cell)) for name, values in at.items()}
    own = grid.sel(where).isel(noise=xr.DataArray(batch.condition), run=xr.DataArray(batch.run))
    np.testing.assert_array_equal(batch.values["response"], own.response)

    simulator.workspace.deadline = time.monotonic()
    with pytest.raises(DeadlineExceededError):
        simulator.compute_runs(points, 2)
    assert computed() == 0
    same_numbers(
        simulator.compute_result(points, 2).isel(point=1),
        grid.sel(forgetting=2, learning_rate=0.5, run=[0, 1]),
    )


def test_conditions_that_are_alike_share_calls_and_keep_their_numbers(monkeypatch):
    jobs, compute = [], Runner.compute
    monkeypatch.setattr(ThreadExecutor, "job_seconds", 1e6)  # or a slow machine cuts smaller jobs
    monkeypatch.setattr(Runner, "compute", lambda r, j, d: jobs.append(j) or compute(r, j, d))
    model, noises = {"name": "lasr", "forgetting": 2, "learning_rate": 0.1}, np.arange(40) / 100
    ds = run(
        small(runs=1, model=model, task={"name": "lag", "blocks": 1, "noise": noises}), workers=1
    )
    assert len(jobs) <= 3
    alone = run(small(runs=1, model=model, task={"name": "lag", "blocks": 1, "noise": 0.37}))
    same_numbers(alone, ds.sel(noise=0.37))


def test_jobs_grow_although_each_takes_longer_to_start_than_a_job_should_last(monkeypatch):
    jobs, inputs = [], Runner.build_inputs

    def slowly(runner, job, *rest):
        jobs.append(len(job.run))
        time.sleep(ThreadExecutor.job_seconds)
        return inputs(runner, job, *rest)

    monkeypatch.setattr(Runner, "build_inputs", slowly)
    model = {"name": "lasr", "forgetting": 2, "learning_rate": 0.1}
    run(small(runs=200, model=model, task={"name": "lag", "blocks": 1}), workers=1)
    assert max(jobs) > jobs[0]


def test_a_sample_can_be_of_the_tasks_ranges():
    task = {"name": "lag", "blocks": 1, "noise": {"from": 0, "to": 0.5}}
    ds = run(small(task=task, sample={"points": 4}))
    assert (ds.noise.dims, sorted(ds.noise.values // 0.125)) == (("point",), [0, 1, 2, 3])
    assert ps.summary(ds)["cells"].tolist() == [4] * 4
    same_numbers(run(small(task=task | {"noise": ds.noise[2].item()})), ds.isel(point=2))
    model = {"name": "ngram", "decay": {"from": 0.5, "to": 1}}
    with pytest.raises(ps.SpecError, match="task.noise: .*the task's if the model has none"):
        run(small(model=model, task=task, sample={"points": 4}))


FRAGILE = """\
import numpy as np, paramspace as ps

class Fragile(ps.Task):
    risk: float = 0.0

    def layout(self):
        return ps.Layout(symbols=3, trials=30)

    def make(self, rng):
        if rng.random() < self.risk:
            raise RuntimeError("no sequence fits")
        return ps.Trials(rng.integers(3, size=30))
"""


def test_a_sequence_that_cannot_be_made_fails_its_own_run_alone(cli, computed):
    Path("f.py").write_text(FRAGILE)
    spec = 'runs = 40\n[model]\nname = "ngram"\n[task]\nname = "f.py:Fragile"\nrisk = [0, 0.1, 1]'
    Path("s.toml").write_text(spec)
    status, _, err = cli("run", "s.toml")
    ds = xr.load_dataset("results/s.nc")
    failed = ds.status == 3
    some = np.flatnonzero(failed.sel(risk=0.1))
    assert (status, failed.sum("run").values.tolist()) == (1, [0, len(some), 40])
    assert 0 < len(some) < 12
    assert ds.status.flag_meanings.split()[3] == "failed"
    assert f"risk = 0.1, run {some[0]}: Fragile.make: " in err
    assert "f.py, line 11" in err
    same_numbers(ds.sel(risk=0), ds.sel(risk=0.1).fillna(ds.sel(risk=0)), ["response"])  # paired
    assert (ds.response.isnull().all("trial") == failed).all()

    computed()
    with pytest.raises(ps.SpecError, match="no sequence fits") as raised:
        run("s.toml", out="results/s.nc")
    assert computed() == failed.sum()
    same_numbers(raised.value.result, ds, ["response", "status"])
    with pytest.raises(ps.SpecError, match=r"^s.toml: Fragile.make: .*no sequence fits"):
        run("s.toml", changes={"task.risk": 1})
