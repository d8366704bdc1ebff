"""On a GPU: the SRN's kernel beside hand-written CUDA, and a likelihood beside a plain `vmap`."""

import time
from functools import partial
from unittest import mock

import jax
import numpy as np
import pandas as pd
from pages import ROOT

import paramspace as ps
from paramspace.engine.accelerators import get_platform
from paramspace.engine.compiling import use_numeric_settings
from paramspace.runtime import likelihood_evaluator, runner
from paramspace.spec.loading import load

SRN_SOURCE = ROOT.parent / "shared/yardstick/srn.cu"
HIDDEN_SIZES = (5, 10, 30, 50, 80, 100, 120, 150)
RATE, MOMENTUM, SYMBOL_COUNT = 0.01, 0.5, 6
PARTICIPANT_COUNT, TRIAL_COUNT = 128, 200


def measure_seconds(call, repeat_count=5):
    """Return the median time of a call that waits for the device, after one that compiles."""
    durations = []
    for _ in range(repeat_count + 1):
        start = time.perf_counter()
        call()
        durations.append(time.perf_counter() - start)
    return float(np.median(durations[1:]))


def prepare_call(model):
    """Return a full call of a model on the task `lag`: its runner, program and inputs."""
    device = jax.devices()[0]
    sweep_runner = runner.Runner(load({"model": model, "task": {"name": "lag"}}))
    conditions, platform = sweep_runner.conditions, get_platform(device)
    size = conditions.build_size(0)
    form = sweep_runner.build_variant(sweep_runner.schema.model.at(0), size, platform)
    program = sweep_runner.get_program(form, size, 0, platform)
    rows = np.arange(program.tiling.runs)
    job = sweep_runner.build_job(sweep_runner.schema.model, *[0 * rows] * 3, rows)
    sequences = conditions.make_sequences(job.condition, sweep_runner.identify_runs(job))
    with use_numeric_settings(platform):
        return program, sweep_runner.build_inputs(
            job, rows, sequences, conditions.generators[0], device
        )[0]


def time_cuda_srn(hidden, events):
    """Return the seconds of the yardstick, with the best number of threads for each column."""
    import cupy

    run_count, trial_count = events.shape
    shapes = (hidden + SYMBOL_COUNT + 1, hidden), (SYMBOL_COUNT, hidden + 1)
    rng = np.random.default_rng(0)
    weights = [cupy.asarray(rng.uniform(-1, 1, (run_count, *shape)), "f4") for shape in shapes]
    parameters = cupy.asarray(np.tile([RATE, MOMENTUM], run_count), "f4")
    arguments = np.int32(trial_count), cupy.asarray(events), *weights, parameters
    responses = cupy.empty(events.shape, "f4")

    def time_variant(part_count):
        options = f"-DHIDDEN={hidden}", f"-DPARTS={part_count}"
        kernel = cupy.RawKernel(SRN_SOURCE.read_text(), "srn", options)

        def call():
            kernel((run_count,), ((hidden // 32 + 1) * 32 * part_count,), (*arguments, responses))
            cupy.cuda.Device().synchronize()

        return measure_seconds(call, 3)

    return min(map(time_variant, [1, 2] if hidden <= 100 else [2, 3]))


def compare_srn():
    """Yield each size's microseconds a run. Ours include drawing the weights and scoring."""
    for hidden in HIDDEN_SIZES:
        model = {"name": "srn", "hidden": hidden, "learning_rate": RATE, "momentum": MOMENTUM}
        program, inputs = prepare_call(model)
        run_count = program.tiling.runs
        ours = measure_seconds(partial(program.call, jax.devices()[0], run_count, inputs))
        assert program.uses_kernel
        theirs = time_cuda_srn(hidden, np.asarray(inputs.sequences[0].trials.stimulus.events))
        yield hidden, 1e6 * ours / run_count, 1e6 * theirs / run_count


def build_two_step_study():
    rng, row_count = np.random.default_rng(0), PARTICIPANT_COUNT * TRIAL_COUNT
    columns = {name: rng.integers(2, size=row_count) for name in ("first", "second", "to", "paid")}
    rows = pd.DataFrame(columns).assign(who=np.arange(row_count) // TRIAL_COUNT)
    task = {"name": "table", "file": rows, "participant": "who", "choice": ["first", "second"]}
    return {"model": {"name": "two-step-hybrid"}, "task": task | {"state": "to", "reward": "paid"}}


def compare_likelihood(point_counts=(16, 256, 4096)):
    """Yield the milliseconds of the kernel, and of the same step by `vmap` and `lax.scan`."""
    names = "learning_rate_1", "learning_rate_2", "model_based", "eligibility", "stickiness"

    def time_all():
        log_likelihood = ps.log_likelihood(build_two_step_study())
        function = jax.jit(jax.vmap(log_likelihood))
        for point_count in point_counts:
            shape = len(names), point_count, PARTICIPANT_COUNT
            points = dict(zip(names, jax.random.uniform(jax.random.key(0), shape)))
            seconds = measure_seconds(lambda p=points: function(p).block_until_ready(), 21)
            yield 1e3 * seconds, function(points)

    kernel = list(time_all())
    with (
        mock.patch.object(likelihood_evaluator, "get_platform", lambda device: device.platform),
        mock.patch("paramspace.engine.program.Program.evaluate_tile", scan_plainly),
    ):
        plain = list(time_all())
    for point_count, (ours, values), (theirs, expected) in zip(point_counts, kernel, plain):
        np.testing.assert_allclose(values, expected, rtol=2e-5)
        yield point_count * PARTICIPANT_COUNT, ours, theirs


def scan_plainly(program, inputs, exact):
    return program.map_runs(inputs, jax.lax.scan)
