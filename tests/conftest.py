import gc
import os
import sys
import warnings
from functools import partial
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import settings

from paramspace.cli import compile_cache

# Compiling is most of the tests' time. See `optimised`.
OPTIMISER = "xla_backend_optimization_level"
os.environ.setdefault("XLA_FLAGS", f"--{OPTIMISER}=0")
# JAX reads these when it is imported, and workers and subprocesses inherit them. An entry that is
# read while another process writes it fails to unpack, and is compiled again.
os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
# Entries are keyed by the lowered program, so none is stale after an edit. They are kept between
# runs; `pytest --cache-clear` deletes them.
COMPILE_CACHE_DIRECTORY = Path(__file__).parents[1] / ".pytest_cache/d/jax"
MAX_COMPILE_CACHE_BYTES = 2**28
if "JAX_COMPILATION_CACHE_DIR" not in os.environ:
    os.environ["JAX_COMPILATION_CACHE_DIR"] = str(COMPILE_CACHE_DIRECTORY)
    compile_cache.evict_entries(COMPILE_CACHE_DIRECTORY, MAX_COMPILE_CACHE_BYTES)
    for module_name in {path.name.rsplit("-", 2)[0] for path in COMPILE_CACHE_DIRECTORY.glob("*")}:
        compile_cache.delete_corrupt_entries(COMPILE_CACHE_DIRECTORY, module_name)
os.environ["MPLBACKEND"] = "agg"
# Idle BLAS threads spin, and so take the core of the other pytest worker.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
gc.set_threshold(100_000)  # as on the command line: tracing allocates much, and frees little
settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")


def pytest_collection_finish():
    """Exclude the imported modules from all later garbage collections."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def small_calls():
    """A job is padded to a whole call, and most here have a few runs. The tiles stay as they are,
    and with them each run's arithmetic. Subprocesses keep the usual calls."""
    from paramspace.engine import program, tiles

    def choose_tiling(platform, carry_bytes, io_bytes, trial_count, is_unbatched):
        choose = partial(tiles.choose_tiling, platform, carry_bytes, io_bytes)
        default = choose(trial_count, is_unbatched)
        run_count = choose(8 * trial_count, is_unbatched).runs
        return default._replace(tiles=max(run_count // default.tile, 1))

    with mock.patch.object(program, "choose_tiling", choose_tiling):
        yield


@pytest.fixture
def cli(tmp_path, monkeypatch, capsys):
    """Run the command line in this process, in `tmp_path`; return status, stdout and stderr."""
    from paramspace import cli as module
    from paramspace.cli import computing

    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(module, "_own_the_process", lambda: None)
    monkeypatch.setattr(computing, "_cache_compiles", lambda enabled: None)

    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["paramspace", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop, warnings.catch_warnings():
            module.main()
        return stop.value.code or 0, *capsys.readouterr()

    return call


_optimised_programs = {}


@pytest.fixture
def optimised(monkeypatch):
    """Models are compiled as they are for users, who do not turn XLA's optimiser off. This is
    for tests of numerics, and for those that run for longer than they compile."""
    from paramspace.engine import cpu
    from paramspace.runtime import runner

    with mock.patch.dict(os.environ, XLA_FLAGS=""):
        options = {OPTIMISER: 3} | cpu.get_compiler_options.__wrapped__()
    monkeypatch.setattr(cpu, "get_compiler_options", lambda: options)
    monkeypatch.setattr(runner, "_programs", _optimised_programs)


@pytest.fixture
def computed(monkeypatch):
    """Return a function that counts the runs computed since its previous call."""
    from paramspace.runtime.runner import Runner

    counts, compute = [], Runner.compute
    monkeypatch.setattr(
        Runner, "compute", lambda r, job, d: counts.append(len(job.run)) or compute(r, job, d)
    )
    return lambda: sum(counts.pop() for _ in list(counts))


@pytest.fixture(autouse=True)
def close_figures():
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")
