"""A trial's flags, states and choices as the bit fields of one integer.

Before a scan over participants, XLA transposes each column of their trials, one element at a time.
For a small agent that is a fifth of the likelihood's time, so the columns are first made few.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from paramspace.core.model import Size
from paramspace.engine.pytrees import PyTree
from paramspace.engine.scan import Loop
from paramspace.engine.trial_inputs import Masks, TrialInputs

WORD_BITS = 31  # of an int32, without its sign


def _replace_fields(
    inputs: TrialInputs, masks: Masks, states: Array | None, choices: Array | None
) -> TrialInputs:
    return inputs._replace(
        masks=masks,
        stimulus=inputs.stimulus._replace(states=states),
        response=inputs.response._replace(choices=choices),
    )


def scan_bit_fields(
    loop: Loop, size: Size, step: Callable[..., PyTree], carry: PyTree, rows: PyTree
) -> tuple[PyTree, PyTree]:
    """Run `loop` over the `rows` of an agent that follows choices, with the same numbers."""
    trial_indices, trials, columns = rows
    states, choices = trials.stimulus.states, trials.response.choices
    # A missed trial's state and choice may be -1, so each is stored plus one.
    stage_columns = [list(jnp.maximum(array.T, -1) + 1) for array in (states, choices)]
    leaves, structure = jax.tree.flatten([trials.masks, *stage_columns])
    widths = [1] * len(jax.tree.leaves(trials.masks))
    widths += [size.states.bit_length()] * size.stages + [size.units.bit_length()] * size.stages
    if sum(widths) > WORD_BITS:
        return loop(step, carry, rows)
    offsets = [sum(widths[:index]) for index in range(len(widths))]
    words = sum(leaf.astype(jnp.int32) << offset for leaf, offset in zip(leaves, offsets))

    def unpack_and_step(carry: PyTree, row: PyTree) -> PyTree:
        trial_index, inputs, column, word = row
        fields = [
            ((word >> offset) & (2**width - 1)).astype(leaf.dtype)
            for leaf, offset, width in zip(leaves, offsets, widths)
        ]
        masks, state, choice = jax.tree.unflatten(structure, fields)
        inputs = _replace_fields(inputs, masks, jnp.stack(state) - 1, jnp.stack(choice) - 1)
        return step(carry, (trial_index, inputs, column))

    other_inputs = _replace_fields(trials, Masks(), None, None)
    # Without the barrier, XLA would pack the words inside their transposition.
    packed_rows = trial_indices, other_inputs, columns, lax.optimization_barrier(words)
    return loop(unpack_and_step, carry, packed_rows)
