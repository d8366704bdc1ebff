"""The probabilistic selection task (Frank, Seeberger & O'Reilly, 2004).

Both payoffs are shown. Its own labels are `phase`, `best`, and `pair`, with `choose A` and `avoid
B`.
"""

from itertools import combinations
from typing import Annotated, Any

import jax
import jax.numpy as jnp
import numpy as np
from annotated_types import Ge
from jax import Array

from paramspace.core.environment import Environment, Orders
from paramspace.core.history import TRUTHS
from paramspace.core.model import Trial
from paramspace.core.task import Layout, Trials

REWARD_PROBABILITIES = np.array([0.8, 0.2, 0.7, 0.3, 0.6, 0.4])
TRAINED, EVERY = np.arange(6).reshape(3, 2), np.array(list(combinations(range(6), 2)))
PAIRS = ["AB", "CD", "EF", "choose A", "avoid B", "other"]


class SelectionTask(Environment):
    """Pairs AB, CD and EF, whose first option wins 80, 70 and 60 times in 100; then new pairs."""

    name = "selection"
    sequences: Orders = 0  # type: ignore[misc]  # `make` shuffles
    repeats: Annotated[int, Ge(1), "Of each of the three pairs, in training."] = 60
    test_repeats: Annotated[int, Ge(0), "Of each of all 15 pairs, which teach nothing."] = 4

    def layout(self) -> Layout:
        sides = {"harder": {"pair": "choose A"}, "easier": {"pair": "avoid B"}}
        return Layout(
            symbols=6,
            names=list("ABCDEF"),
            trials=len(TRAINED) * self.repeats + len(EVERY) * self.test_repeats,
            offered=True,
            payoffs=True,
            frozen=True,
            levels={"phase": ["training", "test"], "pair": PAIRS, "best": TRUTHS},
            score="best",
            by=["pair"],
            contrasts={"choose A over avoid B": sides} if self.test_repeats else {},
        )

    def make(self, rng: np.random.Generator) -> Trials:
        phases = TRAINED.repeat(self.repeats, 0), EVERY.repeat(self.test_repeats, 0)
        pairs = np.concatenate([rng.permutation(phase_pairs) for phase_pairs in phases])
        (first, second), is_test = pairs.T, np.arange(len(pairs)) >= len(phases[0])
        kind = np.where(first // 2 == second // 2, first // 2, 3 + np.minimum(first, 2))
        return Trials(0 * first, {"phase": is_test, "pair": kind}, learn=~is_test, hidden=pairs)

    def offered(self, world: Any, trial: Trial) -> Array:
        return jnp.isin(jnp.arange(6), jnp.asarray(trial.hidden))

    def payoffs(self, world: Any, trial: Trial) -> Array:
        """Just one of a trained pair wins."""
        first_wins = jax.random.uniform(trial.key, (3,)) < REWARD_PROBABILITIES[::2]
        return jnp.stack([first_wins, ~first_wins], 1).ravel()

    def answer(self, world: Any, trial: Trial, choice: Array) -> tuple[Any, Any, Any]:
        best = jnp.argmax(self.offered(world, trial) * REWARD_PROBABILITIES)
        return world, self.payoffs(world, trial)[choice], {"best": choice == best}
