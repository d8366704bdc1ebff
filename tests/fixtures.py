"""The example model and task, and short ways to run things."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np

import paramspace as ps
from paramspace.core import keys
from paramspace.engine.traces import wrap_key_data
from paramspace.spec.loading import load

ROOT = Path(__file__).parents[1]
SHARED = ROOT.parent / "shared"


class Recency(ps.Model):
    learning_rate: float = 0.1
    decay: float = 0.5

    def init(self, key, size):
        return jnp.zeros((size.units, size.units)), jnp.zeros(size.units)

    def step(self, weights, memory, trial):
        memory = self.decay * memory + trial.previous
        log_output = jax.nn.log_softmax(memory @ weights)
        error = trial.target - jnp.exp(log_output)
        return weights + self.learning_rate * jnp.outer(memory, error), memory, log_output


class Delta(ps.Agent):
    """The delta rule, with noise from some `source`."""

    rate: float = 0.3
    source: str = "none"

    def init(self, key, size):
        drawn = jax.random.normal(key, (2,))
        return drawn if self.source == "first" else jnp.zeros(2), ()

    def choose(self, values, memory, trial):
        @jax.jit
        def random_walk(values):
            return 2 * values

        key = {"trial": trial.key, "fixed": jax.random.key(0)}.get(self.source)
        values = values if key is None else values + jax.random.normal(key, (2,))
        if self.source == "python":
            values = jax.pure_callback(np.array, values, values, vmap_method="sequential")
        return jax.nn.log_softmax(random_walk(values))

    def learn(self, values, memory, trial, choice, reward):
        return values.at[choice].add(self.rate * (reward - values[choice])), memory


class Cycle(ps.Task):
    deviants: float = 0.15

    def layout(self):
        return ps.Layout(symbols=4, trials=600, levels={"kind": ["regular", "deviant"]})

    def make(self, rng):
        deviant = rng.random(600) < self.deviants
        events = (np.arange(600) + deviant * rng.integers(1, 4, 600)) % 4
        return ps.Trials(events, labels={"kind": deviant})


def run(spec, **options):
    return ps.run(spec, progress=False, **options)


def small(**changes):
    """A sweep that takes a moment."""
    model = {"name": "lasr", "forgetting": [2, 5], "learning_rate": [0.1, 0.5]}
    return {"runs": 3, "model": model, "task": {"name": "lag", "blocks": 1}} | changes


def first_weights(spec, size, purpose="weights", participant=None):
    """Run 0's initial weights, drawn by the plain model and never by a fast form."""
    model = load(spec).model
    who = keys.hash_string(participant) if participant else 0
    key = keys.derive_key_data(
        purpose, keys.compute_run_keys(spec.get("seed", 0), model.space.keys, who, 0)
    )[0]
    plain = model.build(model.space.at(0))
    shown = plain.show(plain.init(wrap_key_data(key), size)[0], size)
    return {n: np.array(v[1] if isinstance(v, tuple) else v, float) for n, v in shown.items()}


def same_numbers(first, second, names=("response", "effect", "status")):
    for name in names:
        np.testing.assert_array_equal(first[name], second[name].transpose(*first[name].dims))


COMMAND = [sys.executable, "-m", "paramspace"]


def command(*arguments, cwd, **environment):
    return subprocess.run(
        [*COMMAND, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=600,
    )
