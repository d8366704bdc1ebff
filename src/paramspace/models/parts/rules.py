"""Learning rules, each an optax transformation from a gradient to a change of weights."""

from typing import Any, Literal, NamedTuple

import jax.numpy as jnp
import optax
from jax import Array

Rule = Literal["momentum", "damped-momentum", "quickprop", "adam"]

MAX_GROWTH = 1.75  # Fahlman's recommendation


def make_rule(rule: Rule, learning_rate: float, momentum: float) -> optax.GradientTransformation:
    """The rule of that name.

    momentum:         change = momentum * change - learning_rate * gradient
    damped-momentum:  the same with learning_rate * (1 - momentum), as in MATLAB 6
    adam:             Kingma & Ba (2015), with `momentum` as beta 1
    quickprop:        see `quickprop`; `momentum` plays no part
    """
    if rule == "quickprop":
        return quickprop(learning_rate)
    if rule == "adam":
        return optax.adam(learning_rate, b1=momentum)
    damping = 1 - momentum if rule == "damped-momentum" else 1
    return optax.sgd(learning_rate * damping, momentum)


class QuickpropState(NamedTuple):
    gradient: Array
    change: Array


def quickprop(learning_rate: float) -> optax.GradientTransformation:
    """Fahlman (1988): jump to the minimum of the parabola through the last two gradients.

        change = last change * gradient / (last gradient - gradient)

    A jump is at most MAX_GROWTH times the last change, and is just that where the slope has
    not flattened enough to show a minimum. A step down the gradient is added unless the last
    change overshot.
    """

    def init(weights: Any) -> QuickpropState:
        return QuickpropState(jnp.zeros_like(weights), jnp.zeros_like(weights))

    def update(gradient: Any, last: Any, params: Any = None) -> tuple[Array, QuickpropState]:
        downhill = -jnp.sign(last.change)
        slope, last_slope = downhill * gradient, downhill * last.gradient
        steep = slope > MAX_GROWTH / (1 + MAX_GROWTH) * last_slope
        flattening = jnp.where(last_slope == slope, 1, last_slope - slope)
        growth = jnp.where(steep, MAX_GROWTH, jnp.clip(slope / flattening, -MAX_GROWTH, MAX_GROWTH))
        change = growth * last.change - jnp.where(slope >= 0, learning_rate * gradient, 0)
        return change, QuickpropState(gradient, change)

    return optax.GradientTransformation(init, update)
