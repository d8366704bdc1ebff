"""Fading counts of what followed each context of `order` events.

    activation = counts[context] + smoothing
    counts     = decay * counts, and 1 more for this context and the event that came

"No event yet" counts as an event, so the start of a run or item is a context of its own.
An event is known by which units are active, whatever their values. Where events share units, a
unit's activation is the chance that it will be active.
"""

from functools import reduce
from typing import Annotated, Any

import jax.numpy as jnp
from annotated_types import Ge, Gt, Le
from jax import Array

from paramspace.core.errors import SpecError
from paramspace.core.model import Model, Size, Trial, get_active_units


class Ngram(Model):
    """Counts of what followed the last few events."""

    name = "ngram"
    REVISION_ON_CODES = 2
    order: Annotated[int, Ge(0), Le(8), "The events in a context; 0 counts base rates."] = 1
    decay: Annotated[float, Ge(0), Le(1), "The part of each count kept on each trial."] = 1.0
    smoothing: Annotated[float, Gt(0), "Added to every count."] = 1.0

    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        if size.features:
            raise SpecError("it counts events, and cannot see this task's features; use a network.")
        shared = [jnp.array(size.shared_units)] if size.shared_units else []
        events = len(size.shared_units) or size.units
        counts = jnp.zeros((events, (events + 1) ** self.order))  # [event, context]
        return {"counts": counts}, [jnp.eye(events + 1)[-1]] * self.order + shared

    def step(self, weights: Any, memory: Any, trial: Trial) -> tuple[Any, Any, Array]:
        recent, shared = memory[: self.order], memory[self.order :]
        previous, target = get_active_units(trial.previous), get_active_units(trial.target)
        if shared:
            previous, target = ((shared[0] == code).all(1) for code in (previous, target))
        recent = [jnp.append(previous, ~previous.any()) * 1.0, *recent][: self.order]
        context = reduce(jnp.kron, recent, jnp.ones(1))
        counts = weights["counts"] @ context + self.smoothing
        weights = {"counts": self.decay * weights["counts"] + jnp.outer(target, context)}
        probabilities = counts / counts.sum()
        return (
            weights,
            recent + shared,
            jnp.log(probabilities @ shared[0] if shared else probabilities),
        )
