"""A two-layer network with momentum as one Pallas kernel, with a thread block for each run.

Every weight and velocity stays in a register. A matrix has a row for each hidden unit, and is held
as [warp, row, column]: the 32 threads of a warp take 4 rows by 8 columns at a time. The hidden
layer's last row is the output layer's bias unit.
"""

from dataclasses import replace
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.experimental import pallas as pl
from jax.experimental.pallas import mosaic_gpu as plgpu

from paramspace.core.kernels import Ref, build_kernel, load, synchronize
from paramspace.models.fast.two_layer_blocks import BlockShape, Recurrence, round_columns
from paramspace.models.parts.two_layer import TwoLayer

WARP_COUNT = 4
MATRIX = plgpu.Layout.TILED(
    plgpu.Tiling(((WARP_COUNT, 4, 8), (1,))), warp_dims=(-4,), lane_dims=(-3, -2), vector_dim=-1
)
ROWS, COLUMNS = MATRIX.reduce(2), MATRIX.reduce((0, 1))
# A trial reads the last trial's activations until its end, and by then the next may write its own.
BUFFER_COUNT = 3


class Matrices(NamedTuple):
    """The weights or their velocities, each [warp, row, column]. None is a part that is absent."""

    incoming: Array  # from the inputs and the bias
    recurrent: Array | None  # from the context
    outgoing: Array  # to the outputs whose targets are known in advance
    reconstructing: Array | None  # to the outputs that reproduce the context


class Presentation(NamedTuple):
    """What a run is shown, each field with a leading axis of trials."""

    inputs: Array
    targets: Array
    starts: Array
    learns: Array


def _logistic(net: Array) -> Array:
    return 1 / (1 + jnp.exp(-net))


def store_flattened(ref: Ref, rows: Array) -> None:
    """Write [warp, row] to a one-dimensional `ref`. Mosaic GPU can reshape only the latter."""
    ref.reshape(rows.shape)[...] = rows


def run_two_layer(
    model: TwoLayer,
    recurrence: Recurrence,
    block: BlockShape,
    weights: tuple[Array, Array],
    presentation: Presentation,
    live_count: Array | int,
    decay: Array | float = 0.0,
) -> Array:
    """Return one run's net inputs to the outputs times the gain, [trial, target].

    Args:
        recurrence: What the context holds, and whether outputs reproduce it.
        weights: The first weights of the two layers, laid out as in `TwoLayer`.
        live_count: How many of the `model.hidden` units are in use. The others stay at 0.
        decay: The part of a trace of outputs that is kept on each trial.
    """
    (lower, upper), hidden_count = weights, model.hidden
    trial_count, input_count = presentation.inputs.shape
    target_count = presentation.targets.shape[1]
    row_shape = WARP_COUNT, block.row_count // block.group_count // WARP_COUNT
    target_width = round_columns(target_count)

    def arrange(matrix: Array) -> Array:
        """From [hidden unit, column] to [group, warp, row, column], with zeros as padding."""
        padded = _pad_columns(jnp.pad(matrix, ((0, block.row_count - len(matrix)), (0, 0))))
        return padded.reshape(block.group_count, *row_shape, -1)

    def spread_rows(rows: Array, like: Array) -> Array:
        return plgpu.layout_cast(lax.broadcast_in_dim(rows, like.shape, (0, 1)), MATRIX)

    def spread_columns(columns: Array) -> Array:
        shape = *row_shape, len(columns)
        return plgpu.layout_cast(lax.broadcast_in_dim(columns, shape, (2,)), MATRIX)

    def body(
        scalar_ref: Ref,
        mask_refs: tuple[Ref, Ref, Ref],
        shown_refs: Presentation,
        weight_refs: Matrices,
        net_ref: Ref,
        hidden_ref: Ref,  # [buffer, row], in shared memory as the next is
        partial_ref: Ref,  # [buffer, group, warp, output]: each warp's part of the net inputs
        barrier: Ref,
    ) -> None:
        group, network = lax.axis_index("group"), replace(model, gain=scalar_ref[0])
        gain, step_size, momentum, decay = (scalar_ref[index] for index in range(4))
        is_live, is_bias = (load(ref.at[group], ROWS) for ref in mask_refs[:2])
        is_target = load(mask_refs[2].at[pl.ds(0, target_width)], COLUMNS)
        first = jax.tree.map(lambda ref: load(ref.at[group], MATRIX), weight_refs)
        group_rows = pl.ds(group * is_live.size, is_live.size)
        store_flattened(hidden_ref.at[BUFFER_COUNT - 1, group_rows], 0 * is_live)
        synchronize(barrier)

        def load_trial(trial: Array | int) -> Presentation:
            inputs, targets = (load(ref.at[trial], COLUMNS) for ref in shown_refs[:2])
            return Presentation(inputs, targets, *(ref[trial] for ref in shown_refs[2:]))

        def play_trial(trial: Array, carry: tuple) -> tuple:
            weights, velocities, trace, shown = carry
            upcoming = load_trial(trial + 1)  # early, to hide the latency of global memory
            last, buffer = (
                lax.rem(trial + BUFFER_COUNT - 1, BUFFER_COUNT),
                lax.rem(trial, BUFFER_COUNT),
            )
            continues = 1 - shown.starts

            def load_context() -> Array:
                if recurrence == "outputs":
                    return trace
                return load(hidden_ref.at[last, pl.ds(0, round_columns(hidden_count))], COLUMNS)

            products = weights.incoming * spread_columns(shown.inputs)
            summed = products.sum(2)
            if weights.recurrent is not None:
                summed += continues * (weights.recurrent * spread_columns(load_context())).sum(2)
            active = is_live * _logistic(gain * summed)
            store_flattened(hidden_ref.at[buffer, group_rows], active)
            hidden = active + is_bias

            output_parts = [(weights.outgoing, 0)]
            if weights.reconstructing is not None:
                output_parts.append((weights.reconstructing, target_width))
            for matrix, offset in output_parts:
                warp_sums = (matrix * spread_rows(hidden, matrix)).sum(1)
                partial_ref[buffer, group, :, pl.ds(offset, matrix.shape[2])] = warp_sums
            synchronize(barrier)

            nets, errors, back = [], [], 0.0
            for matrix, offset in output_parts:
                columns = pl.ds(offset, matrix.shape[2])
                parts = [
                    load(partial_ref.at[buffer, other, warp, columns], COLUMNS)
                    for other in range(block.group_count)
                    for warp in range(WARP_COUNT)
                ]
                nets.append(gain * sum(parts[1:], parts[0]))
                target = continues * load_context() if offset else shown.targets
                mask = load(mask_refs[2].at[columns], COLUMNS) if offset else is_target
                error = network.compute_error(_logistic(nets[-1]), target, len(upper))
                errors.append(spread_columns(shown.learns * step_size * mask * error))
                back += (matrix * errors[-1]).sum(2)
            delta = gain * back * active * (1 - active)

            @pl.when(group == 0)
            def store_net() -> None:
                # A copy for each warp, since a store must fill whole lines of the cache.
                copies = lax.broadcast_in_dim(nets[0], (WARP_COUNT, target_width), (1,))
                net_ref[trial] = plgpu.layout_cast(copies, MATRIX.reduce(1))

            def outer(rows: Array, columns: Array) -> Array:
                return spread_rows(rows, columns) * columns

            changes = Matrices(
                outer(delta, spread_columns(shown.inputs)),
                None
                if weights.recurrent is None
                else outer(continues * delta, spread_columns(load_context())),
                outer(hidden, errors[0]),
                None if weights.reconstructing is None else outer(hidden, errors[1]),
            )
            inertia = jnp.where(shown.learns > 0, momentum, 1.0)
            velocities = jax.tree.map(lambda v, change: inertia * v + change, velocities, changes)
            weights = jax.tree.map(lambda w, v: w + shown.learns * v, weights, velocities)
            if recurrence == "outputs":
                trace = continues * decay * trace + is_target * _logistic(nets[0])
            return weights, velocities, trace, upcoming

        at_rest = jax.tree.map(lambda matrix: 0 * matrix, first)
        lax.fori_loop(0, trial_count, play_trial, (first, at_rest, 0 * is_target, load_trial(0)))

    context, reconstructing = lower[input_count:-1].T, upper[target_count:].T
    matrices = Matrices(
        arrange(jnp.vstack([lower[:input_count], lower[-1]]).T),
        arrange(context) if context.size else None,
        arrange(upper[:target_count].T),
        arrange(reconstructing) if reconstructing.size else None,
    )
    rows = jnp.arange(block.row_count, dtype=float).reshape(block.group_count, *row_shape)
    is_output = jnp.concatenate(
        [_pad_columns(jnp.ones(count)) for count in (target_count, len(upper) - target_count)]
    )
    masks = (rows < live_count).astype(float), (rows == hidden_count).astype(float), is_output
    inputs = jnp.pad(presentation.inputs, ((0, 0), (0, 1)), constant_values=1)
    presentation = presentation._replace(
        inputs=_pad_columns(inputs), targets=_pad_columns(presentation.targets)
    )
    launch = build_kernel(
        body,
        [jax.ShapeDtypeStruct((trial_count, WARP_COUNT, target_width), jnp.float32)],
        scratch_types=[
            plgpu.SMEM((BUFFER_COUNT, block.row_count), jnp.float32),
            plgpu.SMEM((BUFFER_COUNT, block.group_count, WARP_COUNT, len(is_output)), jnp.float32),
            plgpu.Barrier(num_arrivals=block.group_count),
        ],
        group_count=block.group_count,
        approximate_exp=True,
    )
    (nets,) = launch(
        jnp.stack([model.gain, model.step_size, model.momentum, decay]),
        masks,
        jax.tree.map(lambda array: jnp.concatenate([array, array[:1]], dtype=float), presentation),
        matrices,
    )
    return nets[:, 0, :target_count]


def _pad_columns(array: Array) -> Array:
    count = array.shape[-1]
    return jnp.pad(array, [(0, 0)] * (array.ndim - 1) + [(0, round_columns(count) - count)])
