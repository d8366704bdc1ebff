"""What exemplar and prototype models share (Nosofsky, 1986).

s(x, y) = exp(-c * sum_i w_i * |x_i - y_i|)           the attention weights w sum to 1
P(k)    = (S_k + b) / sum of the same                 S_k is the similarity to category k

Each weight is a parameter, such as `attention[d1]`. `"free"` has a flat Dirichlet prior, for which
`run` needs a `[sample]`. In a table, as `{ d1 = [0, 1], d2 = 1 }`, each may be a list or a range.
"""

from typing import Annotated, Any

import jax.numpy as jnp
from annotated_types import Ge
from jax import Array, lax

from paramspace.core.model import Model
from paramspace.core.parameters import Entries, PerInput


class Similarity(Model):
    specificity: Annotated[float, Ge(0), "c: how fast similarity falls with distance."]
    attention: Annotated[
        Any, PerInput, 'A weight for each input: "even", "free", or a list, scaled to sum to 1.'
    ] = "even"
    background: Annotated[
        float, Ge(0), "b: added to each category, so that none is ruled out before it is met."
    ] = 0.0

    def log_similarity(self, stored: Array, x: Array) -> Array:
        """[stored], from [input, stored] and [input]."""
        weights = self.attention.values() if isinstance(self.attention, Entries) else [1.0] * len(x)
        w = jnp.stack([jnp.asarray(weight, x.dtype) for weight in weights])
        return -self.specificity * (w[:, None] * abs(stored - x[:, None])).sum(0) / w.sum()

    def output(self, counts: Array, logs: Array, raw: bool) -> Array:
        """From how often each thing is stored with each category, and their log similarities.
        The chances are even while nothing is stored."""
        is_stored, b = (counts > 0).any(0), self.background
        # Beside the nearest, or the background, so that far things do not all round to 0.
        floor = jnp.where(b > 0, jnp.log(jnp.where(b > 0, b, 1)), -1e30)
        top = lax.stop_gradient(jnp.maximum(jnp.where(is_stored, logs, -1e30).max(), floor))
        summed = (counts * jnp.exp(jnp.where(is_stored, logs - top, 0))).sum(1)
        if raw:
            return summed * jnp.exp(top)
        odds = jnp.where(is_stored.any(), summed + b * jnp.exp(jnp.minimum(-top, 80)), 1)
        return jnp.where(odds > 0, jnp.log(jnp.where(odds > 0, odds, 1) / odds.sum()), -jnp.inf)
