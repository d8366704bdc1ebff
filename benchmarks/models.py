"""One model by one method, in a process of its own. Prints a line of JSON."""

import itertools
import json
import resource
import sys
import time
from functools import partial
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[1]
YARDSTICK = ROOT.parent / "shared" / "yardstick"
sys.path += [str(ROOT / "tests"), str(YARDSTICK)]  # the NumPy loops are the tests' references
sys.dont_write_bytecode = True

NETWORK = {"learning_rate": 0.05, "momentum": 0.8}
CASES = {
    "lasr, forgetting 0.01": {"name": "lasr", "forgetting": 0.01, **NETWORK},
    "lasr, forgetting 2": {"name": "lasr", "forgetting": 2, **NETWORK},
    "srn, 10 hidden": {"name": "srn", "hidden": 10, **NETWORK},
    "srn, 50 hidden": {"name": "srn", "hidden": 50, **NETWORK},
    "srn, 150 hidden": {"name": "srn", "hidden": 150, **NETWORK},
    "buffer, 50 hidden": {"name": "buffer", "hidden": 50, **NETWORK},
    "jordan, 50 hidden": {"name": "jordan", "hidden": 50, **NETWORK},
    "aarn, 50 hidden": {"name": "aarn", "hidden": 50, **NETWORK},
    "configural, forgetting 2": {"name": "configural", "forgetting": 2, **NETWORK},
    "rescorla-wagner": {"name": "rescorla-wagner", "learning_rate": 0.05},
    "ngram, order 2": {"name": "ngram", "order": 2},
    "a user's delta rule": {"name": "Recency"},
}
UNITS, TRIALS, RUNS = 6, 1080, 128
EVENTS = np.random.default_rng(0).integers(UNITS, size=(RUNS, TRIALS), dtype=np.int32)


def spec_of(model, **task):
    from fixtures import Recency

    user_class = {"name": Recency} if model["name"] == "Recency" else {}
    return {"model": model | user_class, "task": {"name": "lag", **task}}


def short_register(model):
    """The other methods get LASR's register cut where it no longer counts, too."""
    if "forgetting" not in model:
        return model
    return model | {"slots": min(TRIALS, int(np.ceil(np.log(1e7) / model["forgetting"])))}


def by_paramspace(model, **task):
    import jax

    from paramspace.runtime.runner import Runner
    from paramspace.spec.loading import load

    runner, device = Runner(load(spec_of(model, **task))), jax.devices()[0]
    cells, size = runner.schema.model, runner.conditions.build_size(0)
    form = runner.build_variant(cells.at(0), size, device.platform)
    runs = runner.get_program(form, size, 0, device.platform).tiling.runs
    job = runner.build_job(cells, *np.zeros((3, runs), int), np.arange(runs))
    return lambda: runner.compute(job, device), runs


def by_plain_vmap(model):
    import jax
    import jax.numpy as jnp

    import paramspace as ps
    from paramspace.spec.loading import load

    component = load(spec_of(short_register(model))).model
    plain = component.build(component.space.at(0))

    def one(key, events):
        def step(carry, target):
            weights, memory, previous = carry
            weights, memory, log = plain.step(weights, memory, ps.Trial(previous, target, key, 0))
            return (weights, memory, target), 1 - jax.nn.softmax(log) @ target

        first = *plain.init(key, ps.Size(UNITS, TRIALS)), jnp.zeros(UNITS)
        return jax.lax.scan(step, first, jax.nn.one_hot(events, UNITS))[1]

    batch, keys = jax.jit(jax.vmap(one)), jax.random.split(jax.random.key(0), RUNS // 2)
    return lambda: batch(keys, EVENTS[: len(keys)]).block_until_ready(), len(keys)


def by_numpy(model):
    import reference

    model, rng = short_register(model), np.random.default_rng(0)
    name, hidden = model["name"], model.get("hidden", 0)
    inputs = UNITS + {"buffer": 3 * UNITS, "jordan": UNITS}.get(name, hidden)
    shapes = {
        "lower": (inputs + 1, hidden),
        "output": (hidden + 1, UNITS + inputs * (name == "aarn")),
    }
    if "slots" in model:
        shapes = {"output": (model["slots"], UNITS, UNITS)}
        shapes |= {"pairs": (3, UNITS, UNITS, UNITS)} if name == "configural" else {}

    def one():
        first = {part: rng.uniform(-1, 1, shape) for part, shape in shapes.items()}
        network = reference.MODELS.get(name, reference.Recency)(first, model, UNITS)
        reference.responses(reference.play(network, EVENTS[0], np.eye(UNITS)), EVENTS[0])

    return one, 1


def by_c(model):
    import yardstick

    loops, rng = yardstick.build(), np.random.default_rng(0)
    setting = model.get("hidden") or model["forgetting"], model["learning_rate"], model["momentum"]
    return lambda: [
        yardstick.run(loops, model["name"], UNITS, e, *setting, rng) for e in EVENTS
    ], RUNS


METHODS = {"paramspace": by_paramspace, "plain vmap": by_plain_vmap, "NumPy": by_numpy, "C": by_c}


FRESH = {"fresh": partial(by_paramspace, sequences=0)}


def pairs():
    for case, method in itertools.product(CASES, METHODS):
        if method != "C" or (YARDSTICK.exists() and CASES[case]["name"] in ("lasr", "srn")):
            yield case, method


def main(case, method):
    call, runs = (METHODS | FRESH)[method](CASES[case])
    seconds = []
    while len(seconds) < 4 or sum(seconds[1:]) < 1.5:
        began = time.process_time()
        call()
        seconds.append(time.process_time() - began)
    steady = float(np.median(seconds[1:]))
    # Linux carries ru_maxrss over from the parent, which is why that process is kept small.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (
        1e6 if sys.platform == "darwin" else 1e3
    )
    print(
        json.dumps({"compile": max(seconds[0] - steady, 0), "ms": steady / runs * 1e3, "MB": peak})
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
