"""A fast memory of few items beside a slow learner (Collins & Frank, 2012; Collins, 2026).

    w        = reliance * min(1, capacity / set_size)
    pi(V)    = softmax(25 * (V[s] + stickiness * [the last choice]))
    P        = lapse / n + (1 - lapse) * (w * pi(M) + (1 - w) * pi(Q))
    M       += forgetting * (1 / n - M)                     every entry
    b        = 1 if rewarded, and otherwise negative_share
    M[s, c] += b * (reward - M[s, c])
    Q[s, c] += learning_rate * b * (target - Q[s, c])       the reward; or for a habit, always 1

The state s is the stimulus. M and Q start at 1 / n, and rewards are 1 or 0.

Its signals are `prediction_error` (of Q), `prediction_error_memory` (of M) and `memory_share` (w).
"""

from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
from annotated_types import Ge, Le
from jax import Array

from paramspace.core.agent import Agent
from paramspace.core.errors import SpecError
from paramspace.core.model import Size, Trial
from paramspace.models.parts.options import build_choice_mask, create_value_table, select_state_row

DECISIVENESS = 25
MIN_PROBABILITY = 1e-30  # of a probability, which with rewards of 1 and 0 is never below 1e-23


class WorkingMemory(Agent):
    """Remembers the last outcome of a few stimuli, and learns slowly about all."""

    name = "working-memory"
    learning_rate: Annotated[float, Ge(0), Le(1), "Of the slow learner."] = 0.05
    stickiness: Annotated[float, Ge(-1), Le(1), "Added to the last choice's values."] = 0.0
    reliance: Annotated[float, Ge(0), Le(1), "The memory's share, within its capacity."] = 0.9
    forgetting: Annotated[float, Ge(0), Le(1), "How far the memory fades on each trial."] = 0.2
    lapse: Annotated[float, Ge(0), Le(1), "The chance of choosing blindly."] = 0.02
    negative_share: Annotated[float, Ge(0), Le(1), "How much an error teaches."] = 0.5
    capacity: Annotated[float, Ge(0), "In stimuli. A list gives whole numbers."] = 3.0
    slow: Annotated[
        Literal["reward", "habit"], "Whether the slow learner repeats what paid, or what it did."
    ] = "reward"

    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        if size.states < 2 or "set_size" not in size.shown:
            raise SpecError(
                'it needs the stimulus as `state`, and shown = ["set_size"]. If your column has '
                'another name, add rename = { yours = "set_size" }.'
            )
        even = create_value_table(size) + 1 / size.units
        return even, even

    def values(self, weights: Any, memory: Any, trial: Trial, size: Size) -> Any:
        return {
            "slow": select_state_row(weights, trial.state),
            "memory": select_state_row(memory, trial.state),
        }

    def _share(self, trial: Trial) -> Array:
        return self.reliance * jnp.minimum(1, self.capacity / trial.shown["set_size"])

    def _policy(self, values: Array, trial: Trial) -> Array:
        pulls = DECISIVENESS * (
            select_state_row(values, trial.state) + self.stickiness * trial.previous
        )
        return jax.nn.softmax(jnp.where(trial.offered, pulls, -jnp.inf))

    def choose(self, weights: Any, memory: Any, trial: Trial) -> Array:
        fast, slow = self._policy(memory, trial), self._policy(weights, trial)
        w, blind = self._share(trial), trial.offered / trial.offered.sum()
        probabilities = self.lapse * blind + (1 - self.lapse) * (w * fast + (1 - w) * slow)
        return jnp.log(jnp.maximum(probabilities, MIN_PROBABILITY))

    def _faded(self, memory: Array) -> Array:
        return memory + self.forgetting * (1 / memory.shape[1] - memory)

    def _target(self, reward: Array) -> Any:
        return 1 if self.slow == "habit" else reward

    def learn(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> tuple[Any, Any]:
        b = build_choice_mask(weights.shape, trial.state, choice) * jnp.where(
            reward > 0, 1, self.negative_share
        )
        memory = self._faded(memory)
        weights += self.learning_rate * b * (self._target(reward) - weights)
        return weights, memory + b * (reward - memory)

    def signals(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> dict[str, Any]:
        return {
            "prediction_error": self._target(reward) - weights[trial.state, choice],
            "prediction_error_memory": reward - self._faded(memory)[trial.state, choice],
            "memory_share": self._share(trial),
        }
