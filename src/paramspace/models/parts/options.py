"""What agents share. A table of [state, option] goes by masks, which `vmap` keeps cheap."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from paramspace.core.errors import SpecError
from paramspace.core.model import Size, Trial

MAX_MASKED_STATE_COUNT = 20  # states; among more, indexing is faster


def create_value_table(size: Size) -> Array:
    """For an agent that makes one choice a trial, by its state alone."""
    if size.stages > 1:
        raise SpecError("it makes one choice on a trial, and this task has two stages.")
    if size.features:
        raise SpecError("it cannot use inputs; name one column of stimuli as `state`.")
    return jnp.zeros((size.states, size.units))


def select_state_row(table: Array, state: Any) -> Array:
    row = table[0]
    if len(table) > MAX_MASKED_STATE_COUNT:
        return table[state]
    for other in range(1, len(table)):
        row = jnp.where(state == other, table[other], row)
    return row


def log_softmax(logits: Array) -> Array:
    """JAX's, but for two options with one exponential: that of the greater is 1."""
    if len(logits) != 2:
        return jax.nn.log_softmax(logits)
    leads = logits[0] > logits[1]
    # XLA repeats a product, and its derivative, for each thing that reads it; but no quotient.
    behind = (logits[0] - logits[1]) / jnp.where(leads, -1, 1)
    return jnp.where(jnp.arange(2) == leads, behind, 0) - jnp.log(1 + jnp.exp(behind))


def compute_choice_log_probabilities(logits: Array, trial: Trial, lapse: Any = None) -> Array:
    """Log probabilities among the options on offer, which also share any lapses."""
    if trial._offered is None:
        logs, count = log_softmax(logits), len(logits)
    else:
        logs = log_softmax(jnp.where(trial.offered, logits, -jnp.inf))
        count = trial.offered.sum()
    return (
        logs if lapse is None else jnp.where(trial.offered, _add_lapses(logs, lapse, count), logs)
    )


def _add_lapses(logs: Array, lapse: Any, count: Any) -> Array:
    """Once a share of choices is blind, with a finite derivative everywhere."""
    probabilities, uniform = jnp.exp(logs), 1 / count
    lapsing = jnp.log(jnp.where(lapse > 0, (1 - lapse) * probabilities + lapse * uniform, 1))
    # Without lapses, the logarithms stay exact however small, and the second term is for its slope.
    min_probability = jnp.finfo(probabilities.dtype).tiny ** 0.5
    slope = lax.stop_gradient(uniform / jnp.maximum(probabilities, min_probability) - 1)
    return jnp.where(lapse > 0, lapsing, logs + lapse * slope)


def build_choice_mask(shape: tuple[int, ...], state: Any, choice: Array) -> Array:
    """1 at the option chosen in this state, and 0 elsewhere."""
    return ((jnp.arange(shape[0])[:, None] == state) & (jnp.arange(shape[1]) == choice)) * 1.0


def build_unchosen_mask(shape: tuple[int, ...], trial: Trial, choice: Array) -> Array:
    """True for this state's other options on offer."""
    others = trial.offered & (jnp.arange(shape[1]) != choice)
    return (jnp.arange(shape[0])[:, None] == trial.state) & others
