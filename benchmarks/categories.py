"""CPU time for one participant of ALCOVE, SUSTAIN and EXIT, beside plain C on the same trials.

Ours includes shuffling the trials and averaging the responses; the C's is its loop alone. Needs cc.
"""

import ctypes
import subprocess
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
from pages import markdown

from paramspace.engine.compiling import use_numeric_settings
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load

SIX = {"name": "six-types", "type": 4}
BASE_RATES = {
    "name": "cues",
    "phases": "45 AB -> C, 15 AC -> R, 45 DE -> Co, 15 DF -> Ro",
    "test": "A, B, C, BC, ABC",
}
# catlearn's best fits, in the order that the C takes them.
CASES = {
    "alcove": (
        SIX,
        {"specificity": 5.8219, "decisiveness": 1.9539}
        | {"learning_rate": 0.0754, "attention_rate": 0.9856},
    ),
    "sustain": (
        SIX,
        {"focus": 9.01245, "competition": 1.252233}
        | {"decisiveness": 16.924073, "learning_rate": 0.092327},
    ),
    "exit": (
        BASE_RATES,
        {"specificity": 2.87, "capacity": 2.48, "decisiveness": 4.42, "shift_rate": 4.42}
        | {"learning_rate": 0.222, "exemplar_rate": 1.13, "bias": 0.401},
    ),
}


def seconds(function):
    began = time.process_time()
    function()
    return time.process_time() - began


def compare(name, library):
    task, values = CASES[name]
    measure = {"by": "trial", "score": "probability"}
    runner = Runner(load({"model": {"name": name, **values}, "task": task, "measure": measure}))
    device, size, cells = (
        jax.devices("cpu")[0],
        runner.conditions.build_size(0),
        runner.schema.model,
    )
    runs = runner.get_program(
        runner.build_variant(cells.at(0), size, "cpu"), size, 0, "cpu"
    ).tiling.runs
    job = runner.build_job(cells, *np.zeros((3, runs), int), np.arange(runs))
    ours = runner.compute(job, device).values["response"]

    feeder, batch = (
        runner.conditions.generators[0],
        runner.conditions.make_sequences(job.condition, runner.identify_runs(job)),
    )
    with use_numeric_settings("cpu"):
        inputs, _ = runner.build_inputs(job, np.arange(runs), batch, feeder, device)
    stimulus = inputs.sequences[0].trials.stimulus
    xs, nodes = np.array(stimulus.features, float), np.array(size.stimuli, float)
    if name == "exit":
        xs, nodes = (np.concatenate([a, np.ones((*a.shape[:-1], 1))], -1) for a in (xs, nodes))
    theirs, frozen = np.empty(ours.shape), feeder.layout.frozen
    counts = (
        runs,
        size.trials,
        frozen[0] if frozen else size.trials,
        xs.shape[-1],
        size.units,
        len(nodes),
    )
    arrays = nodes, xs, np.array(stimulus.events, np.int32), np.array([*values.values()]), theirs
    arguments = *counts, *(ctypes.c_void_p(array.ctypes.data) for array in arrays)
    loop = getattr(library, "exit_" if name == "exit" else name)

    calls = [lambda: runner.compute(job, device), lambda: loop(*arguments)]
    microseconds = np.median([[seconds(call) for call in calls] for _ in range(5)], 0) / runs * 1e6
    gaps = abs(ours - theirs).max(1)
    return {
        "Model": f"`{name}`",
        "Trials": size.trials,
        "paramspace, µs": round(microseconds[0]),
        "C, µs": round(microseconds[1]),
        "Runs that agree within 1e-5 on every trial": f"{(gaps < 1e-5).sum():,} of {runs:,}",
    }


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        source, built = Path(__file__).with_suffix(".c"), Path(folder, "loops.so")
        flags = ["-O3", "-march=native", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, source, "-o", built, "-lm"], check=True)
        rows = [compare(name, ctypes.CDLL(str(built))) for name in CASES]
    print(markdown(rows))
