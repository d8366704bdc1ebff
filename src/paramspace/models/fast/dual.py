"""LASR's fast form for long registers: it stores each trial's error in place of the weights.

    net(t)  = initial(t) + rate * sum over s < t of K(t, s) * c(t - s) * error(s)
    K(t, s) = input(t) . input(s) = [same previous event] + exp(-2 forgetting) * K(t - 1, s - 1)
    c(n)    = 1 + momentum + ... + momentum^(n - 1)

`initial(t)` is what the first weights give, a convolution. The recursion for K needs a register
that is never cleared or cut short, and c needs plain momentum on every trial.
"""

from functools import partial
from itertools import pairwise
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from paramspace.core.model import Size, WholeRunModel
from paramspace.models.lasr import Lasr
from paramspace.models.parts.initial import draw_uniform
from paramspace.models.parts.network import log_logistic

VECTOR = 16
NEGLIGIBLE = 1e-7  # a slot attenuated below this is lost in float32


def is_dual_form_suitable(model: Lasr, size: Size, slots: int) -> bool:
    """Whether the dual form is right for this run, and less work than the dense one."""
    cheaper = slots > 36 and size.trials < 3 * slots * size.units
    return size.plain and model.has_momentum_rule and cheaper


def _read_slice(array: Array, start: Array, length: int) -> Array:
    return lax.dynamic_slice_in_dim(array, start, length, allow_negative_indices=False)


def _write_slice(array: Array, part: Array, start: Array) -> Array:
    return lax.dynamic_update_slice_in_dim(
        array, part, start, array.ndim - 1, allow_negative_indices=False
    )


def _convolve(first: Array, previous: Array, edges: list[int], unroll: int) -> Array:
    """[trial, output] from [slot, input, output] and each trial's symbol, from the second on."""
    (slots, units, _), trials = first.shape, len(previous)
    rows = first.transpose(1, 0, 2).reshape(units, -1)

    # An event will pass through every slot: add all that it will ever contribute.
    def add(reach: int, t: Array, total: Array) -> Array:
        symbol_row = lax.dynamic_slice(
            rows, (previous[t], 0), (1, reach), allow_negative_indices=False
        )
        return _write_slice(total, _read_slice(total, t * units, reach) + symbol_row[0], t * units)

    total = jnp.zeros((trials + slots) * units)
    starts = {min(slots, trials - start): max(start, 1) for start in edges[-2::-1]}
    for (reach, start), stop in zip(starts.items(), [trials, *starts.values()]):
        total = lax.fori_loop(start, stop, partial(add, reach * units), total, unroll=unroll)
    return total.reshape(-1, units)[:trials]


class DualLasr(Lasr, WholeRunModel):
    unroll: int = 1
    part_count: int = 3  # of the run, each with a loop of its own width

    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        first = draw_uniform(key, self.slots * size.units**2).reshape(-1, size.units, size.units)
        fading = jnp.exp(-self.forgetting * jnp.arange(self.slots))
        return self.init_range * fading[:, None, None] * first, ()

    def compute_carried(self, distance: Array) -> Array:
        """Return `rate * c(distance)`: how much of an error has been learned that much later."""
        carried = jnp.where(distance > 0, 1 - self.momentum ** jnp.maximum(distance, 1), 0)
        damping = 1 - self.momentum if self.rule == "momentum" else 1
        return carried * (self.learning_rate / damping)

    def play(self, weights: Any, events: Array) -> Array:
        trials, units = len(events), weights.shape[-1]
        width = -(-trials // VECTOR) * VECTOR
        previous = jnp.pad(events[:-1], (1, width - trials), constant_values=-1)
        targets = (events[:, None] == jnp.arange(units)).astype(float)
        parts = range(self.part_count + 1)
        edges = sorted({part * width // VECTOR // self.part_count * VECTOR for part in parts})
        initial = _convolve(weights, previous[:trials], edges, self.unroll)
        columns = jnp.arange(trials), initial, targets

        # These two are stored by distance, at width - (t - s). So K(t - 1, s - 1) is already
        # where K(t, s) belongs.
        kernel, carried = jnp.zeros(2 * width), self.compute_carried(width - jnp.arange(2 * width))

        def step(carry: Any, column: Any) -> tuple[Any, Array]:
            (kernel, errors), (t, initial, target) = carry, column
            window = width - t, errors.shape[1]
            before = _read_slice(kernel, *window)
            faded = before + jnp.expm1(-2 * self.forgetting) * before
            same = previous[: window[1]] == _read_slice(previous, t, 1)
            kernel = _write_slice(kernel, same + faded, window[0])
            learned = errors @ (_read_slice(kernel, *window) * _read_slice(carried, *window))
            net = self.gain * (initial + learned)
            return (kernel, _write_slice(errors, self.output_error(net, target)[:, None], t)), net

        # Early trials have less of a past, so each part of the run has a loop of its own width.
        errors, nets = jnp.zeros((units, 0)), []
        for start, stop in pairwise(edges):
            errors = jnp.pad(errors, ((0, 0), (0, stop - start)))
            chunk_columns = [column[start:stop] for column in columns]
            (kernel, errors), net = lax.scan(
                step, (kernel, errors), chunk_columns, unroll=self.unroll
            )
            nets.append(net)
        return log_logistic(jnp.concatenate(nets))
