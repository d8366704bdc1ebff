"""Repeat a choice that won, and leave one that lost (as in Wilson & Collins, 2019).

    P(the same) = 1 after a reward above `threshold`; otherwise the others share it equally
    P           = (1 - lapse) * that + lapse / n

Each state remembers its own last choice, and until it has one all options are alike, as they are
if none that it would take is on offer. In a trial of two stages, both choices win or lose by the
trial's reward.

Its signals are `prediction_error` (the reward less `threshold`) and `win`.
"""

from typing import Annotated, Any

import jax.numpy as jnp
from annotated_types import Ge, Le
from jax import Array

from paramspace.core.agent import Agent
from paramspace.core.model import Size, Trial
from paramspace.models.parts.options import build_choice_mask, select_state_row


class WinStayLoseShift(Agent):
    """Stays after a win and shifts after a loss, but for lapses."""

    name = "win-stay-lose-shift"
    lapse: Annotated[float, Ge(0), Le(1), "The chance of choosing blindly."] = 0.1
    threshold: Annotated[float, "A reward above this is a win."] = 0.0

    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        blank = jnp.zeros((size.states, size.units))
        return (), {"plan": blank + 1 / size.units} | ({"first": blank} if size.stages > 1 else {})

    def choose(self, weights: Any, memory: Any, trial: Trial) -> Array:
        plan, count = select_state_row(memory["plan"], trial.state), len(trial.previous)
        if trial._offered is not None:
            plan, count = plan * trial.offered, trial.offered.sum()
            plan = jnp.where(plan.any(), plan, trial.offered)
            plan /= plan.sum()
        probabilities = (1 - self.lapse) * plan + self.lapse / count
        is_out = probabilities == 0  # whose logarithm would spoil every derivative
        return jnp.where(is_out, -jnp.inf, jnp.log(jnp.where(is_out, 1, probabilities)))

    def learn(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> tuple[Any, Any]:
        plan = memory["plan"]
        chosen = build_choice_mask(plan.shape, trial.state, choice)
        if "first" in memory and trial.stage == 0:
            return weights, memory | {"first": chosen}
        chosen += memory.get("first", 0)
        new = jnp.where(reward > self.threshold, chosen, (1 - chosen) / (plan.shape[1] - 1))
        return weights, memory | {"plan": jnp.where(chosen.any(1, keepdims=True), new, plan)}

    def signals(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> dict[str, Any]:
        """It expects nothing of an option: a reward is held only against `threshold`."""
        signals = {"prediction_error": reward - self.threshold, "win": reward > self.threshold}
        if "first" not in memory:
            return signals
        return (
            {name: jnp.stack([value, value]) for name, value in signals.items()}
            if trial.stage
            else {}
        )
