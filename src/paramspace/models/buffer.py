"""The memory buffer network of Cleeremans (1993), as Kuhn & Dienes (2008) use it.

The hidden layer is fed by the last `slots` events, the latest first. An empty slot is zeros.
"""

from typing import Annotated, Any

import jax.numpy as jnp
from annotated_types import Ge
from jax import Array

from paramspace.core.model import Size, Trial
from paramspace.models.parts.network import log_logistic
from paramspace.models.parts.two_layer import TwoLayer


class Buffer(TwoLayer):
    """A hidden layer over the last few events."""

    name = "buffer"
    slots: Annotated[int, Ge(1), "How many past events are held."] = 4

    def init(self, key: Array, size: Size) -> tuple[Any, Array]:
        buffer_size = self.slots * size.inputs
        return self.connect(key, [(buffer_size, size.low, size.high)], size.units), jnp.zeros(
            buffer_size
        )

    def step(self, weights: Any, buffer: Any, trial: Trial) -> tuple[Any, Any, Array]:
        buffer = jnp.concatenate([trial.input, buffer[: -len(trial.input)]])
        weights, _, net = self.backpropagate(weights, buffer, trial.target)
        return weights, buffer, log_logistic(net)

    def signals(self, weights: Any, buffer: Any, trial: Trial) -> dict[str, Array]:
        return {"hidden": self.backpropagate(weights, buffer, trial.target)[1]}
