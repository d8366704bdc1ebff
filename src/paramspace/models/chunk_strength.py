"""Associative chunk strength (Knowlton & Squire, 1994), the usual baseline of grammar learning.

    familiarity = the mean, over a string's bigrams and trigrams, of how often each came in training

Test strings are never counted. A string with no chunk has a familiarity of 0.
"""

from functools import reduce
from typing import Annotated, Any, Literal

import jax.numpy as jnp
import numpy as np
from annotated_types import Ge, Le
from jax import Array

from paramspace.core.errors import SpecError
from paramspace.core.model import Model, Size, Trial, get_active_units


class ChunkStrength(Model):
    """How often a string's bigrams and trigrams came in training."""

    name = "chunk-strength"
    MEASURES = "familiarity"
    _learns_in_test = False
    longest: Annotated[int, Ge(2), Le(4), "Chunks have from two to so many symbols."] = 3
    anchors: Annotated[
        Literal["no", "yes"], "Whether a string's beginning and end count as symbols of chunks."
    ] = "no"

    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        if size.features or size.shared_units:
            raise SpecError("it counts chunks of symbols, so each needs a unit of its own.")
        sizes = range(2, self.longest + 1)
        counts = {f"chunks_of_{n}": jnp.zeros((size.units, size.units ** (n - 1))) for n in sizes}
        counted = ~np.isin(range(size.units), size.markers if self.anchors == "no" else ())
        recent = [jnp.zeros(size.units)] * (self.longest - 2)
        return counts, {"counted": counted * 1.0, "recent": recent, "sum": 0.0, "chunks": 0.0}

    def step(self, weights: Any, memory: Any, trial: Trial) -> tuple[Any, Any, Array]:
        last, now = (
            get_active_units(code) * memory["counted"] for code in (trial.previous, trial.target)
        )
        recent, total, chunks, learned = (
            [last, *memory["recent"]],
            memory["sum"],
            memory["chunks"],
            {},
        )
        for n in range(2, self.longest + 1):
            counts, context = weights[f"chunks_of_{n}"], reduce(jnp.kron, recent[: n - 1])
            total, chunks = (
                total + (now[:, None] * counts * context).sum(),
                chunks + now.sum() * context.sum(),
            )
            learned[f"chunks_of_{n}"] = counts + jnp.outer(now, context)
        memory = memory | {"recent": recent[:-1], "sum": total, "chunks": chunks}
        return learned, memory, total / jnp.maximum(chunks, 1)
