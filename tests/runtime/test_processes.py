"""Real processes: kills, Ctrl-C, shards, several devices, and Dask."""

import os
import signal
import subprocess
import sys
import threading
import time

import numpy as np
import pytest
import xarray as xr
from choice_loops import ONE_STAGE
from fixtures import ROOT, Delta, command, run, same_numbers

from paramspace.cli.new import MODEL
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load

SPEC = """\
runs = {runs}
[model]
name = "mine.py:MyModel"
learning_rate = [0.01, 0.1, 0.3]
decay = [0.2, 0.8]
[task]
name = "lag"
blocks = 2
"""
SMALL_CALLS = (
    "from paramspace.engine import tiles; tiles.CPU_CALL_TRIAL_COUNT = 2**14"  # of one tile each
)
# The same command, slowed and saving more often, so that it has many moments to be killed in.
EAGER = f"""
{SMALL_CALLS}
import time
from paramspace.cli import main
from paramspace.runtime import context, runner
context.SAVE_INTERVAL_SECONDS, compute = 0.05, runner.Runner.compute
runner.Runner.compute = lambda *arguments: time.sleep(0.2) or compute(*arguments)
main()
"""


def project(folder, runs):
    (folder / "mine.py").write_text(MODEL)
    (folder / "s.toml").write_text(SPEC.format(runs=runs))
    return folder / "s.toml"


def pieces(folder):
    return len(list(folder.glob("results/s.runs/*/*.npz")))


def start_until_saved(folder, *arguments):
    before = pieces(folder)
    process = subprocess.Popen(
        [sys.executable, "-c", EAGER, "run", "s.toml", *arguments],
        cwd=folder,
        stderr=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        text=True,
    )
    while pieces(folder) == before and process.poll() is None:
        time.sleep(0.01)
    return process


def test_kills_ctrl_c_and_two_processes_at_once_end_in_the_same_numbers(tmp_path, cli):
    spec = project(tmp_path, 200)
    for delay in (0, 0.07):
        killed = start_until_saved(tmp_path)
        time.sleep(delay)
        killed.kill()
        assert killed.wait() == -signal.SIGKILL

    interrupted = start_until_saved(tmp_path)
    interrupted.send_signal(signal.SIGINT)
    assert "The same command goes on" in interrupted.communicate()[1]
    assert interrupted.returncode == 130
    assert "are missing" in cli("show", "results/s.nc")[1]
    assert cli("plot", "results/s.nc")[0] == 0
    humans = ROOT / "sweeps/gureckis-love/humans.toml"
    assert "finish it" in cli("compare", "results/s.nc", "--human", humans)[2]

    both = [
        subprocess.Popen([sys.executable, "-c", EAGER, "run", "s.toml"], cwd=tmp_path)
        for _ in range(2)
    ]
    assert [process.wait() for process in both] == [0, 0]
    same_numbers(xr.load_dataset(tmp_path / "results/s.nc"), run(spec))


def test_three_shards_share_the_work_and_a_plain_run_assembles_it(tmp_path, cli):
    spec, left = project(tmp_path, 20), []
    for arguments in (["--shard", "2/3"], ["--shard", "0/3"], ["--shard", "1/3"], []):
        assert not (tmp_path / "results/s.nc").exists()
        status, _, err = cli("run", spec, *arguments)
        assert status == 0
        left.append(int(err.split(" left to do")[0].split()[-1]))
    assert (sum(left), left[3], min(left[:3]) > 20) == (120, 0, True)
    same_numbers(xr.load_dataset(tmp_path / "results/s.nc"), run(spec))


def test_every_local_device_is_used(tmp_path):
    spec = project(tmp_path, 60)
    program = f"""
{SMALL_CALLS}
import paramspace as ps
from paramspace.runtime import runner
ps.run("s.toml", out="s.nc", device="cpu")
(program,) = runner._programs.values()
assert len(program._compiled) == 3
"""
    flags = {"XLA_FLAGS": os.environ["XLA_FLAGS"] + " --xla_force_host_platform_device_count=3"}
    subprocess.run(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | flags, check=True
    )
    same_numbers(xr.load_dataset(tmp_path / "s.nc"), run(spec, device="cpu"))


def test_dask_runs_agents_and_their_likelihoods(tmp_path):
    distributed = pytest.importorskip("distributed")
    playing = {"runs": 3, "model": {"name": "kalman"}, "task": {"name": "bandit", "trials": 10}}
    following = load({"model": {"name": Delta, "source": "trial"}, "task": ONE_STAGE})
    cells = following.model.space.at_points({"rate": np.linspace(0, 1, 1500)})

    def likelihoods(**where):
        likelihood = LikelihoodFunction(following, Workspace(tmp_path, progress=False, **where))
        return likelihood.evaluate_cells(cells, np.arange(1500) % 3)

    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 2}
    with (
        distributed.LocalCluster(n_workers=1, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        played, followed = run(playing, client=client), likelihoods(client=client)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) > 4
    same_numbers(played, run(playing), ("response", "status"))
    np.testing.assert_array_equal(followed, likelihoods())
    assert np.isfinite(followed).all()


def test_dask_runs_a_users_model_and_outlives_a_killed_worker(tmp_path):
    distributed = pytest.importorskip("distributed")
    spec = project(tmp_path, 300)
    (tmp_path / "helper.py").write_text("SPREAD = 0.1\ndef spread():\n    return SPREAD\n")
    (tmp_path / "mine.py").write_text(
        "import helper\n" + MODEL.replace("0.1 * jax", "helper.spread() * jax")
    )
    local = {"host": "127.0.0.1", "dashboard_address": None, "threads_per_worker": 1}
    with (
        distributed.LocalCluster(n_workers=2, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        pids, killed = client.run(os.getpid), []

        def kill_one_at_work():
            while not killed:
                for worker, tasks in client.processing().items():
                    if not killed and any("run_job" in str(task) for task in tasks):
                        os.kill(pids[worker], signal.SIGKILL)
                        killed.append(worker)
                time.sleep(0.02)

        threading.Thread(target=kill_one_at_work, daemon=True).start()
        on_cluster = run(spec, client=client)
        assert killed
        done = command(
            "run", "s.toml", "--cluster", cluster.scheduler_address, "--runs", 5, cwd=tmp_path
        )
    assert done.returncode == 0, done.stderr
    same_numbers(on_cluster, run(spec))
    same_numbers(xr.load_dataset(tmp_path / "results/s.nc"), on_cluster.isel(run=slice(5)))
