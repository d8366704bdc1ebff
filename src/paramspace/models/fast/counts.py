"""The n-gram model's fast form on a CPU: a trial touches only its own context's counts.

They fade when that context next comes, by all the trials in between at once.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from paramspace.core.model import Model, Size, WholeRunModel
from paramspace.core.parameters import get_parameter_values
from paramspace.models.ngram import Ngram


class SparseNgram(Ngram, WholeRunModel):
    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        return super().init(key, size)[0]["counts"].T, ()

    def play(self, weights: Any, events: Array) -> Array:
        units, trial = weights.shape[1], jnp.arange(len(events))
        context = jnp.zeros_like(events)
        for back in range(1, self.order + 1):
            earlier = jnp.pad(events, (back, 0), constant_values=units)[: len(events)]
            context = context * (units + 1) + earlier

        # A row is a context's counts, and then the trial that they stand at. It is put back on the
        # next trial: XLA copies a table that is read before it is written.
        def step(carry: Any, column: Any) -> tuple[Any, Array]:
            (table, row, last), (t, context, event) = carry, column
            table = lax.dynamic_update_index_in_dim(table, row, last, 0)
            row = lax.dynamic_index_in_dim(table, context, keepdims=False)
            counts = row * jnp.exp(fading * (t - row[-1]))
            row = jnp.where(unit < units, self.decay * counts + (unit == event), t + 1)
            return (table, row, context), counts

        table, unit = jnp.pad(weights, ((0, 0), (0, 1))), jnp.arange(units + 1)
        fading = jnp.maximum(jnp.log(self.decay), -1000)  # so that no time is no change
        columns = trial.astype(float), context.astype(jnp.uint32), events
        counts = lax.scan(step, (table, table[0], jnp.uint32(0)), columns)[1]
        counts = counts[:, :units] + self.smoothing
        return jnp.log(counts / counts.sum(-1, keepdims=True))


def choose_ngram_variant(model: Ngram, size: Size, platform: str) -> Model:
    return SparseNgram(**get_parameter_values(model)) if size.plain and platform == "cpu" else model
