"""Compile every program for an H100, with no card, and lower it for a TPU: `make gpu-check`.

It prints a row for each program, and writes their summary into docs/accelerators.md. With words as
arguments, only the rows whose names have one are printed, and no page is written. The word `sweeps`
gives the totals of the four Gureckis & Love sweeps, and `samplers` prints the samplers' table.
"""

import math
import os
import re
import statistics
import sys
from collections import Counter
from functools import partial
from unittest import mock

import h100
import jax
import numpy as np
import pages
import samplers
from gpu_benchmark import SPEC_PATHS
from programs import OTHER_SIZES, SPECS, build, build_for_job, placed

from paramspace.core.model import KERNEL_PLATFORM
from paramspace.engine import kernel_check
from paramspace.engine.backends.jaxprs import UnsupportedStepError
from paramspace.engine.compiling import use_numeric_settings
from paramspace.engine.likelihood import LikelihoodProgram
from paramspace.runtime.jobs import build_queues
from paramspace.runtime.plan import Plan
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load

PAGE = "docs/accelerators.md"
FEEDING_LAUNCHES = 30  # an upper bound for taking a call's sequences from their pool, and `vary`


def lower_for_h100(built):
    """Return the program that plays a call's runs, and the one that measures them."""
    try:
        return [traced.lower() for traced in built.traced(h100.sharding())]
    except UnsupportedStepError as error:
        built.program.reject_kernel(error)
        return lower_for_h100(built)


def build_row(name, spec):
    for traced in build(spec, "tpu").traced():
        traced.lower(lowering_platforms=("tpu",))
    built = build(spec, KERNEL_PLATFORM)
    program, plays = built.program, lower_for_h100(built)[0]
    compiled, registers, spilled = h100.compile_with_resources(plays, program.compiler_options)
    trial_count = program.setup.size.trials
    try:
        launches_per_trial = f"{h100.launches(compiled.as_text()) / trial_count:.2f}"
    except ValueError:  # the model has a loop whose length depends on its state
        launches_per_trial = "varies"
    row = {
        "Model": name,
        "Trials": f"{trial_count:,}",
        "Backend": "Pallas" if program.uses_kernel else "XLA",
        "Kernels per trial": launches_per_trial,
        "Registers": registers or "",
        "Spilled bytes": spilled if registers else "",
    }
    print(*row.values(), sep=" | ", file=sys.stderr, flush=True)
    return row


def list_sampler_rows(name):
    for _, traced, _ in samplers.traced(name, "tpu"):
        traced.lower(lowering_platforms=("tpu",))
    with mock.patch.object(LikelihoodProgram, "check_differentiable"):  # which needs a card
        programs = list(samplers.traced(name, KERNEL_PLATFORM, h100.sharding()))
    for method, traced, trials in programs:
        count = h100.launches(traced.lower().compile().as_text()) / trials
        yield {"Model": name, "Method": method, "Kernels per trial": f"{count:.2f}"}


def get_cpu_seconds():
    return sum(os.times()[:4])  # ptxas may be a child process


def total_sweeps():
    """Return the rows of what the four sweeps compile and launch."""
    seconds, launches, launches_by_program = Counter(), Counter(), {}

    def compile_and_count(part, lowered, options=None):
        start = get_cpu_seconds()
        compiled = lowered.compile(options)
        seconds[part] += get_cpu_seconds() - start
        return h100.launches(compiled.as_text())

    measures_launches = {}
    for path in SPEC_PATHS:
        runner = Runner(load(path))
        plan = Plan(runner, runner.schema, KERNEL_PLATFORM)
        for lane in build_queues(plan, np.ones(plan.request.count, bool)):
            program, tiling = lane.program, lane.program.tiling
            shape = program.setup.shapes, tiling.runs
            if program not in launches_by_program:
                built = build_for_job(runner, plan.build_job(lane.peek(0)[:1]), KERNEL_PLATFORM)
                plays, measures = lower_for_h100(built)
                options = program.compiler_options
                launches_by_program[program] = compile_and_count("Sweeps", plays, options)
                if shape not in measures_launches:
                    measures_launches[shape] = compile_and_count("Sweeps", measures)
                arguments = placed(
                    (kernel_check.choose_checked_runs(1), built.inputs), h100.sharding()
                )
                with use_numeric_settings(KERNEL_PLATFORM):
                    reference = jax.jit(partial(program.run_reference)).lower(*arguments)
                launches["Self-checks"] += compile_and_count("Self-checks", reference, options)
            # The first job is one tile, and it is also run once to compile.
            tile_count = math.ceil(lane.count / tiling.tile) + 1
            call_count = math.ceil((lane.count - tiling.tile) / tiling.runs) + 2
            launches["Sweeps"] += tile_count * launches_by_program[program]
            launches["Sweeps"] += call_count * (measures_launches[shape] + FEEDING_LAUNCHES)
    return [
        {
            "Part": part,
            "Programs": len(launches_by_program),
            "CPU seconds to compile": f"{seconds[part]:.0f}",
            "Kernels launched": f"{launches[part]:,}",
        }
        for part in seconds
    ]


def summarize_backend(rows, backend):
    """Return the row of the manual's table for the programs in `rows` that use `backend`."""
    cells = [row["Kernels per trial"] for row in rows if row["Backend"] == backend]
    launch_counts = [float(cell) for cell in cells if cell != "varies"]
    return {
        "Backend": backend,
        "Programs": len(cells),
        "Median launches per trial": f"{statistics.median(launch_counts):.2f}",
        "Most": f"{max(launch_counts):.2f}",
    }


def get_sort_key(name):
    return [
        float(part) if part[0].isdigit() else part for part in re.split(r"([\d.]+)", name) if part
    ]


def main(words):
    specs = SPECS | OTHER_SIZES
    if words in ([], ["sweeps"]):
        pages.write(PAGE, "sweeps", pages.markdown(total_sweeps()))
    if words in ([], ["samplers"]):
        rows = [row for name in samplers.STUDIES for row in list_sampler_rows(name)]
        print(pages.markdown(rows))
    if words in (["sweeps"], ["samplers"]):
        return
    names = [name for name in specs if not words or any(word in name for word in words)]
    if not names:
        sys.exit(f"No program has such a name. There are: {'; '.join(specs)}.")
    rows = [build_row(name, specs[name]) for name in sorted(names, key=get_sort_key)]
    print(pages.markdown(rows))
    if not words:
        summary = pages.markdown([summarize_backend(rows, name) for name in ("Pallas", "XLA")])
        pages.write(PAGE, "kernels", f"With JAX {jax.__version__}:\n\n{summary}")


if __name__ == "__main__":
    main(sys.argv[1:])
