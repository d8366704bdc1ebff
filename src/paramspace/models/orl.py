"""Outcome-representation learning (Haines, Vassileva & Ahn, 2018).

    P          = softmax(V + frequency_weight * F + stickiness * S)
    own, other = learning_rate, negative_rate; the other way round after a loss
    V[c]      += own * (reward - V[c])
    F[c]      += own * (sign(reward) - F[c])
    F[j]      += other * (-sign(reward) / (n - 1) - F[j])        each other of the n on offer
    S[c]       = 1, and then S /= 3^decay

Each state has its own V and F. All start at 0. The reward's unit matters: the Iowa task's is 100.

Its signals are `prediction_error` (of V) and `prediction_error_frequency` (of F).
"""

import math
from typing import Annotated, Any

import jax.numpy as jnp
from annotated_types import Ge, Le
from jax import Array

from paramspace.core.agent import Agent
from paramspace.core.model import Size, Trial
from paramspace.models.parts.options import (
    build_choice_mask,
    build_unchosen_mask,
    compute_choice_log_probabilities,
    create_value_table,
    select_state_row,
)


class ORL(Agent):
    """Learns how much each option pays and how often it wins, and tends to stay or to leave."""

    name = "orl"
    learning_rate: Annotated[float, Ge(0), Le(1), "After a gain, or nothing."] = 0.2
    negative_rate: Annotated[float, Ge(0), Le(1), "After a loss."] = 0.1
    frequency_weight: Annotated[float, "Of how often an option wins, against its value."] = 1.0
    stickiness: Annotated[float, "Of having chosen it lately."] = 0.0
    decay: Annotated[float, Ge(0), "That trace is divided by 3^this on each trial."] = 0.5

    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        return dict.fromkeys(["value", "frequency"], create_value_table(size)), jnp.zeros(
            size.units
        )

    def values(self, weights: Any, memory: Any, trial: Trial, size: Size | None = None) -> Any:
        return {
            part: select_state_row(weights[part], trial.state) for part in ("value", "frequency")
        }

    def choose(self, weights: Any, memory: Any, trial: Trial) -> Array:
        v, f = self.values(weights, memory, trial).values()
        return compute_choice_log_probabilities(
            v + self.frequency_weight * f + self.stickiness * memory, trial
        )

    def learn(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> tuple[Any, Any]:
        v, f, sign = weights["value"], weights["frequency"], jnp.sign(reward)
        chosen, others = (
            build_choice_mask(v.shape, trial.state, choice),
            build_unchosen_mask(v.shape, trial, choice),
        )
        chosen_rate = jnp.where(reward < 0, self.negative_rate, self.learning_rate)
        other = jnp.where(reward < 0, self.learning_rate, self.negative_rate)
        v += chosen_rate * chosen * (reward - v)
        rest = jnp.maximum(trial.offered.sum() - 1, 1)
        f += chosen_rate * chosen * (sign - f) + other * others * (-sign / rest - f)
        trace = jnp.where(jnp.arange(len(memory)) == choice, 1, memory)
        return {"value": v, "frequency": f}, trace * jnp.exp(-math.log(3) * self.decay)

    def signals(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> dict[str, Any]:
        v, f = self.values(weights, memory, trial).values()
        errors = reward - v[choice], jnp.sign(reward) - f[choice]
        return dict(zip(["prediction_error", "prediction_error_frequency"], errors))
