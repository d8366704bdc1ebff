"""A user's model and task, written against release 0.1.0. Never edit this file."""

import dataclasses
from typing import Annotated

import jax
import jax.numpy as jnp
import numpy as np
from annotated_types import Ge

import paramspace as ps


class Noisy(ps.Model):
    rate: Annotated[float, Ge(0)] = 0.1
    decay: float = 0.5
    depth: int = 1

    def specialize(self, size):
        return dataclasses.replace(self, depth=2 if self.decay > 0.6 else 1)

    def init(self, key, size):
        first = 0.1 * jax.random.normal(key, (size.units, size.units))
        return {"links": first, "bias": jnp.zeros(size.units)}, jnp.zeros(size.units)

    def step(self, weights, memory, trial):
        memory = self.decay**self.depth * memory + trial.previous
        noise = 0.1 * jax.random.normal(trial.key, memory.shape) / (1 + trial.index)
        log_output = jax.nn.log_softmax(memory @ weights["links"] + weights["bias"] + noise)
        error = self.rate * (trial.target - jnp.exp(log_output))
        links = weights["links"] + jnp.outer(memory, error)
        return {"links": links, "bias": weights["bias"] + error}, memory, log_output

    def show(self, weights, size):
        return {"links": (("cue", "outcome"), weights["links"])}


class Cycle(ps.Task):
    deviants: float = 0.15

    def layout(self):
        return ps.Layout(
            symbols=4,
            trials=80,
            levels={"kind": ["regular", "deviant"], "quarter": [1, 2, 3, 4]},
            by=["quarter"],
            contrasts={"odd": {"harder": {"kind": "deviant"}, "easier": {"kind": "regular"}}},
        )

    def make(self, rng):
        deviant = rng.random(80) < self.deviants
        events = (np.arange(80) + deviant * rng.integers(1, 4, 80)) % 4
        return ps.Trials(events, {"kind": deviant, "quarter": np.arange(80) // 20})

    def vary(self, key, trials):
        return trials._replace(events=(trials.events + jax.random.randint(key, (), 0, 4)) % 4)
