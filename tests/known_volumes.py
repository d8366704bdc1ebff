"""Models whose patterns fill known shares of the unit cube in five dimensions."""

import math

import jax
import jax.numpy as jnp
import numpy as np

import paramspace as ps

TOLERANCE, RARE = 0.025, 1e-5
RADIUS = (RARE * 15 / (8 * math.pi**2)) ** (1 / 5)
CENTRE = np.array([0.31, 0.72, 0.5, 0.18, 0.6])


def ball(x, xp=np):
    """Two means. "a < b" in a ball of 1e-5, and "a = b" in one of twice its radius."""
    distance = xp.sqrt(((x - CENTRE) ** 2).sum(-1)) / RADIUS
    return xp.stack([0 * distance, TOLERANCE * (3 - 2 * distance)], -1)


def corner(x, xp=np):
    """ "a < b" where every parameter is above 0.9."""
    return xp.stack([0 * x[..., 0], TOLERANCE + x.min(-1) - 0.9], -1)


def needle(x, xp=np):
    """ "a < b" in a slanted box, twenty times as long as it is wide."""
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(5, 5)))[0]
    sides = np.array([20, 4, 1, 1, 1]) * (RARE / 80) ** (1 / 5)
    reach = (abs((x - 0.5) @ turn) / (sides / 2)).max(-1)
    return xp.stack([0 * reach, TOLERANCE * (2 - reach)], -1)


def three(x, xp=np):
    """Three means that are the first three parameters."""
    return x[..., :3]


def share_of_three(pattern, tolerance):
    """Sorted uniform values have gaps that are Dirichlet: k of them exceed t with (1 - kt)^3."""
    one, both = (1 - tolerance) ** 3, (1 - 2 * tolerance) ** 3
    return [1 - 2 * one + both, (one - both) / 3, both / 6][pattern.count("<")]


class Levels(ps.Task):
    count: int = 2

    def layout(self):
        levels = {"level": list("abc")[: self.count]}
        return ps.Layout(symbols=2, trials=self.count, levels=levels, score="output")

    def make(self, rng):
        return ps.Trials(np.zeros(self.count, int), {"level": np.arange(self.count)})


def spec_of(means, noise=0.0, **ranges):
    """A model whose response at each level is `means` of its parameters, and noise."""

    class Known(ps.Model):
        p: float
        q: float
        r: float
        s: float
        t: float

        def init(self, key, size):
            return (), ()

        def step(self, weights, memory, trial):
            own = means(jnp.stack([self.p, self.q, self.r, self.s, self.t]), jnp)[trial.index]
            own += noise * jax.random.normal(trial.key) if noise else 0
            return weights, memory, jnp.full(2, own)

    model = {"name": Known} | {name: {"from": 0, "to": 1} for name in "pqrst"} | ranges
    return {"model": model, "task": {"name": Levels, "count": len(means(np.zeros(5)))}}
