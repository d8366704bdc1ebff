"""Batch-last vectorisation: a scan whose runs, under `vmap`, each take one lane of a CPU's vectors.

`vmap` puts runs on the first axis, so that a vector holds six weights of one run, or two. For a
small model it is several times faster to put them on the last. JAX's own batching rules move that
axis back to the front, so the step's operations are replayed here by rules that do not. A step
with any other operation, or with large arrays, raises `UnsupportedStepError`. A built-in network
that is known to gain can lift the limits on size, with `is_large`.
"""

import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.custom_batching import custom_vmap

from paramspace.engine.backends import scalar_replacement
from paramspace.engine.backends.jaxprs import (
    ELEMENTWISE,
    UnsupportedStepError,
    has_custom_derivative,
    replay_jaxpr,
)

# Beyond these `vmap` is faster.
MAX_ARRAY_SIZE = 400  # numbers in any one of a run's arrays
MAX_TERM_COUNT = 20  # terms of a sum; longer ones are not unrolled, and so not vectorized
# In a large step. More rows at a stride of a power of two would evict each other from the cache.
CHUNK_TERMS = 8
# XLA would compute these operations' operands anew for each element that reads them.
MATERIALIZING = {"concatenate", "dot_general", "reduce_sum", "stack"}

REDUCTIONS = {f"reduce_{name}" for name in ("and", "max", "min", "or", "prod", "sum")}
REDUCTIONS |= {"argmax", "argmin"}
# These name their axes from the first, and so need no change either.
UNCHANGED = REDUCTIONS | {"concatenate", "rev", "split", "squeeze", "stack", "unstack"}


def _apply_dot(
    left: Array, right: Array, dimension_numbers: Any, is_chunked: bool = False, **parameters: Any
) -> Array:
    (left_summed, right_summed), (left_shared, right_shared) = dimension_numbers

    def order_axes(array: Array, summed: Any, shared: Any) -> tuple[Array, int]:
        free_axes = [axis for axis in range(array.ndim - 1) if axis not in (*summed, *shared)]
        array = array.transpose(*summed, *shared, *free_axes, array.ndim - 1)
        return array.astype(parameters["preferred_element_type"] or array.dtype), len(free_axes)

    left, row_axis_count = order_axes(left, left_summed, left_shared)
    right, column_axis_count = order_axes(right, right_summed, right_shared)
    leading_count = len(left_summed) + len(left_shared)
    left = jnp.expand_dims(
        left,
        range(leading_count + row_axis_count, leading_count + row_axis_count + column_axis_count),
    )
    right = jnp.expand_dims(right, range(leading_count, leading_count + row_axis_count))

    def sum_terms(terms: slice) -> Array:
        return (left[terms] * right[terms]).sum(tuple(range(len(left_summed))), left.dtype)

    if not (is_chunked and left_summed and len(left) > CHUNK_TERMS):
        return sum_terms(slice(None))
    starts = range(0, len(left), CHUNK_TERMS)
    chunks = (sum_terms(slice(start, start + CHUNK_TERMS)) for start in starts)
    return lax.optimization_barrier(reduce(jnp.add, map(lax.optimization_barrier, chunks)))


def _apply_broadcast(array: Array, shape: Any, broadcast_dimensions: Any, **_: Any) -> Array:
    axes = *broadcast_dimensions, len(shape)
    return lax.broadcast_in_dim(array, (*shape, array.shape[-1]), axes)


def _apply_pad(array: Array, fill_value: Array, padding_config: Any) -> Array:
    config = *padding_config, (0, 0, 0)
    is_kept = lax.pad(np.ones(array.shape, bool), False, config)
    return jnp.where(is_kept, lax.pad(array, jnp.zeros((), array.dtype), config), fill_value)


def _apply_reshape(array: Array, new_sizes: Any, dimensions: Any, **_: Any) -> Array:
    order = dimensions and (*dimensions, array.ndim - 1)
    return lax.reshape(array, (*new_sizes, array.shape[-1]), order or None)


def _apply_slice(array: Array, start_indices: Any, limit_indices: Any, strides: Any) -> Array:
    limits = *limit_indices, array.shape[-1]
    return lax.slice(array, (*start_indices, 0), limits, strides and (*strides, 1))


def _apply_transpose(array: Array, permutation: Any) -> Array:
    return lax.transpose(array, (*permutation, len(permutation)))


RULES: dict[str, Callable[..., Array]] = {
    "broadcast_in_dim": _apply_broadcast,
    "dot_general": _apply_dot,
    "reshape": _apply_reshape,
    "slice": _apply_slice,
    "transpose": _apply_transpose,
}
LARGE_RULES: dict[str, Callable[..., Array]] = {
    **RULES,
    "dot_general": partial(_apply_dot, is_chunked=True),
    "pad": _apply_pad,
}


class BatchedValue(NamedTuple):
    """A value that differs from run to run. Any other is a bare array."""

    array: Array  # [..., run]


def _broadcast_runs(value: Any, run_count: int) -> Array:
    if isinstance(value, BatchedValue):
        return value.array
    return jnp.broadcast_to(jnp.asarray(value)[..., None], (*jnp.shape(value), run_count))


def _apply_equation(
    equation: Any, values: list[Any], run_count: int, is_large: bool
) -> Sequence[Any]:
    primitive, parameters, name = equation.primitive, equation.params, equation.primitive.name
    if not any(isinstance(value, BatchedValue) for value in values):
        outputs = primitive.bind(*values, **primitive.get_bind_params(parameters))
        return outputs if primitive.multiple_results else [outputs]
    arrays = [_broadcast_runs(value, run_count) for value in values]
    summed_axes = parameters["dimension_numbers"][0][0] if name == "dot_general" else ()
    summed_axes = parameters["axes"] if name in REDUCTIONS else summed_axes
    size = max(variable.aval.size for variable in (*equation.invars, *equation.outvars))
    term_count = math.prod(arrays[0].shape[axis] for axis in summed_axes)
    if not is_large and (size > MAX_ARRAY_SIZE or term_count > MAX_TERM_COUNT):
        raise UnsupportedStepError(name)
    if is_large and name in MATERIALIZING:
        arrays = [lax.optimization_barrier(array) for array in arrays]
    rules = LARGE_RULES if is_large else RULES
    if name in ELEMENTWISE:
        shape = *equation.outvars[0].aval.shape, run_count
        outputs = primitive.bind(*(jnp.broadcast_to(a, shape) for a in arrays), **parameters)
    elif name in UNCHANGED:
        outputs = primitive.bind(*arrays, **parameters)
    elif name in rules:
        outputs = rules[name](*arrays, **parameters)
    else:
        raise UnsupportedStepError(name)
    outputs = outputs if primitive.multiple_results else [outputs]
    for array, variable in zip(outputs, equation.outvars, strict=True):
        if (array.shape, array.dtype) != ((*variable.aval.shape, run_count), variable.aval.dtype):
            raise UnsupportedStepError(name)
    return [BatchedValue(array) for array in outputs]


def scan_with_checkpoints(
    step: Callable[..., Any], carry: Any, columns: Any, copies_rows: bool = False, **options: Any
) -> Any:
    """`lax.scan`, whose gradient keeps only each carry: that is faster than keeping all else.

    `copies_rows` has each backward step copy its carry and row out of their arrays first. XLA
    compiles a CPU's loop to one function only if at most one of its kernels touches over 256 kB.
    """
    return lax.scan(jax.checkpoint(step, prevent_cse=copies_rows), carry, columns, **options)


def scan_batch_last(
    step: Callable[[Any, Any], tuple[Any, Any]],
    carry: Any,
    columns: Any,
    *,
    exact: bool = False,
    is_large: bool = False,
) -> tuple[Any, Any]:
    """`lax.scan`, with the same numbers to rounding; and if `exact`, the same derivatives."""
    row = jax.tree.map(lambda column: jax.ShapeDtypeStruct(column.shape[1:], column.dtype), columns)
    traced, shapes = jax.make_jaxpr(step, return_shape=True)(carry, row)
    carry_leaves, column_leaves = jax.tree.leaves(carry), jax.tree.leaves(columns)
    signatures = (jax.tree.map(lambda a: (a.shape, a.dtype), tree) for tree in (carry, shapes[0]))
    if next(signatures) != next(signatures):  # which `lax.scan` mends, or explains
        raise UnsupportedStepError("carry")
    if exact and has_custom_derivative(traced.jaxpr):  # which replaying would lose
        raise UnsupportedStepError("custom_jvp_call")
    loop, structure = scan_with_checkpoints if exact else lax.scan, jax.tree.structure(shapes)
    with suppress(UnsupportedStepError):
        scalar_loop = partial(scan_with_checkpoints, copies_rows=True) if exact else lax.scan
        return jax.tree.unflatten(
            structure,
            scalar_replacement.scan_scalars(scalar_loop, traced, carry_leaves, column_leaves),
        )

    def scan_unbatched(constants: Any, initial_carry: Any, columns: Any) -> Any:
        def step_flat(carry: Any, row: Any) -> Any:
            outputs = jax.core.eval_jaxpr(traced.jaxpr, constants, *carry, *row)
            return outputs[: len(carry_leaves)], outputs[len(carry_leaves) :]

        return lax.scan(step_flat, initial_carry, columns)

    def scan_batched(run_count: int, is_batched: Any, *arguments: Any) -> Any:
        def move_runs_last(is_batched: bool, array: Array) -> Any:
            return BatchedValue(jnp.moveaxis(array, 0, -1)) if is_batched else array

        def step_flat(carry: Any, row: Any) -> Any:
            values = [*constants, *map(BatchedValue, carry), *row]
            outputs = replay_jaxpr(
                traced.jaxpr,
                values,
                partial(_apply_equation, run_count=run_count, is_large=is_large),
            )
            outputs = [_broadcast_runs(value, run_count) for value in outputs]
            return outputs[: len(carry_leaves)], outputs[len(carry_leaves) :]

        constants, initial_carry, columns = jax.tree.map(
            move_runs_last, tuple(is_batched), arguments
        )
        outputs = loop(
            step_flat, [_broadcast_runs(value, run_count) for value in initial_carry], columns
        )
        outputs = jax.tree.map(partial(jnp.moveaxis, source=-1, destination=0), outputs)
        return outputs, jax.tree.map(lambda _: True, outputs)

    scan_function = custom_vmap(scan_unbatched)
    scan_function.def_vmap(scan_batched)
    last_carry, stacked_outputs = scan_function(list(traced.consts), carry_leaves, column_leaves)
    return jax.tree.unflatten(structure, [*last_carry, *stacked_outputs])
