"""Run a Python statement on one core, and print its CPU seconds and those of its model's runs.

    python benchmarks/feature_probe.py 'ps.fit("spec.toml")'

Runs inside a sampler or a gradient are counted, and charged at the rate of the runs that are timed.
"""

import sys
import time

import numpy as np

import paramspace as ps
from paramspace.engine.compiled_program import CompiledProgram
from paramspace.runtime.workspace import Workspace

totals = {"seconds": 0.0, "timed_runs": 0, "counted_runs": 0}
call_program, count_runs = CompiledProgram.call, Workspace.count_runs


def time_call(program, device, count, inputs):
    start_wall, start_cpu = time.perf_counter(), time.process_time()
    output, compile_seconds = call_program(program, device, count, inputs)
    run_fraction = 1 - compile_seconds / (time.perf_counter() - start_wall)
    totals["seconds"] += run_fraction * (time.process_time() - start_cpu)
    totals["timed_runs"] += count
    return output, compile_seconds


def record_runs(workspace, requested_count, computed_count):
    totals["counted_runs"] += computed_count
    count_runs(workspace, requested_count, computed_count)


def time_likelihood():
    """Evaluate the likelihood of spec.toml, for an analysis that ran it only inside a sampler."""
    from paramspace.analyses.participants.likelihood import open_likelihoods

    (likelihood,) = open_likelihoods("spec.toml", {}, Workspace(progress=False))
    points = np.random.default_rng(0).random((50_000, len(likelihood.prior.axes)))
    likelihood.evaluate(points, np.arange(len(points)) % len(likelihood.dataset))


if __name__ == "__main__":
    CompiledProgram.call, Workspace.count_runs = time_call, record_runs
    exec(sys.argv[1], {"ps": ps})
    process_seconds = time.process_time()
    run_count = max(totals["counted_runs"], totals["timed_runs"])
    if not totals["timed_runs"]:
        time_likelihood()
    print(process_seconds, totals["seconds"] * run_count / totals["timed_runs"])
