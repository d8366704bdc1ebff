"""The two-step task (Daw, Gershman, Seymour, Dayan & Dolan, 2011).

Its own labels are `transition` and `transition_before`, each common or rare.
"""

from typing import Annotated, Any

import jax
import jax.numpy as jnp
from annotated_types import Ge, Le
from jax import Array

from paramspace.core.environment import Environment
from paramspace.core.errors import SpecError
from paramspace.core.history import TRANSITIONS
from paramspace.core.model import Trial
from paramspace.core.task import Layout
from paramspace.tasks.parts.walks import advance_random_walk


def _after(rewarded: bool, transition: str) -> dict[str, Any]:
    return {"rewarded_before": rewarded, "transition_before": transition}


class TwoStep(Environment):
    """A first choice usually leads to one of two states, where a second may be rewarded."""

    name = "two-step"
    trials: Annotated[int, Ge(1), "Each has two choices."] = 200
    common: Annotated[float, Ge(0), Le(1), "The chance that option i leads to state i."] = 0.7
    drift: Annotated[float, Ge(0), "The SD of each step of the four chances of reward."] = 0.025
    lowest: Annotated[float, Ge(0), Le(1), "They start anywhere from this."] = 0.25
    highest: Annotated[float, Ge(0), Le(1), "To this, and are reflected at both."] = 0.75

    def layout(self) -> Layout:
        if self.lowest >= self.highest:
            raise SpecError(f"lowest, {self.lowest:g}, must be below highest, {self.highest:g}.")
        return Layout(
            symbols=2,
            trials=self.trials,
            stages=2,
            states=3,
            levels=dict.fromkeys(["transition", "transition_before"], TRANSITIONS),
            score="stay",
            by=["rewarded_before", "transition_before"],
            # Or the common trials would outweigh the rare, and reward pass for an interaction.
            within=["transition_before"],
            contrasts={
                "reward": {
                    "harder": {"rewarded_before": True},
                    "easier": {"rewarded_before": False},
                },
                "interaction": {
                    "harder": [_after(True, "common"), _after(False, "rare")],
                    "easier": [_after(True, "rare"), _after(False, "common")],
                },
            },
        )

    def init(self, key: Array) -> Any:
        probabilities = self.lowest + (self.highest - self.lowest) * jax.random.uniform(key, (2, 2))
        return {"chances": probabilities, "state": 0, "rare": -1}

    def state(self, world: Any, trial: Trial) -> Any:
        return world["state"] if trial.stage else 0

    def answer(self, world: Any, trial: Trial, choice: Array) -> tuple[Any, Any, Any]:
        luck, walk = jax.random.split(trial.key)
        if trial.stage == 0:
            rare = (jax.random.uniform(luck) >= self.common).astype(jnp.int32)
            labels = {"transition": rare, "transition_before": world["rare"]}
            return world | {"state": 1 + (choice ^ rare), "rare": rare}, 0.0, labels
        reward = jax.random.uniform(luck) < world["chances"][world["state"] - 1, choice]
        probabilities = advance_random_walk(
            walk, world["chances"], self.drift, self.lowest, self.highest
        )
        return world | {"chances": probabilities}, reward, {}
