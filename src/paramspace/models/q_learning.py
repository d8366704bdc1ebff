"""The delta rule on the value of each option (Rescorla & Wagner, 1972; Watkins, 1989).

    P        = (1 - lapse) * softmax(decisiveness * Q + stickiness * [the last choice]) + lapse / n
    delta    = reward - Q[choice]
    Q[choice] += rate * delta                  `negative_rate` where delta < 0, with two rates
    Q[other] += forgetting * (first_value - Q[other])

With `unchosen`, each other option on offer learns as the chosen one does, and is not forgotten:
from its own payoff (Palminteri et al., 2015), or from minus the reward (Glascher, Hampton &
O'Doherty, 2009).

Each state has its own values. In a trial of two stages the first choice learns from the trial's
reward, as the second does: a model-free learner with a full eligibility trace.

`prediction_error` is the reward less the chosen value, at either stage.
"""

from typing import Annotated, Any, Literal

import jax.numpy as jnp
from annotated_types import Ge, Le
from jax import Array

from paramspace.core.agent import Agent
from paramspace.core.errors import SpecError
from paramspace.core.model import Size, Trial
from paramspace.models.parts.options import (
    build_choice_mask,
    build_unchosen_mask,
    compute_choice_log_probabilities,
    select_state_row,
)


class QLearning(Agent):
    """Each option's value moves toward its reward, and a softmax chooses."""

    name = "q-learning"
    learning_rate: Annotated[float, Ge(0), Le(1), "With two rates, that of good surprises."] = 0.1
    decisiveness: Annotated[float, Ge(0), "The softmax's inverse temperature."] = 3.0
    rates: Annotated[Literal["one", "two"], "Two, if `negative_rate` is given."] = "one"
    negative_rate: Annotated[float, Ge(0), Le(1), "The rate of bad surprises."] = 0.1
    forgetting: Annotated[
        float, Ge(0), Le(1), "How far each unchosen option goes back to `first_value`."
    ] = 0.0
    stickiness: Annotated[float, "Added to the log odds of the last choice."] = 0.0
    lapse: Annotated[float, Ge(0), Le(1), "The chance of choosing blindly."] = 0.0
    first_value: Annotated[float, "Of every option, at the start of a game."] = 0.0
    unchosen: Annotated[
        Literal["ignored", "shown", "opposite"],
        "What the other options learn from: nothing, their `payoffs`, or minus the reward.",
    ] = "ignored"

    @staticmethod
    def implied_by(table: dict[str, Any]) -> dict[str, Any]:
        return {"rates": "two"} if "negative_rate" in table else {}

    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        if size.features:
            raise SpecError("it cannot use inputs; name one column of stimuli as `state`.")
        if size.stages > 1 and self.unchosen != "ignored":
            raise SpecError(f'unchosen = "{self.unchosen}" is for trials of one stage.')
        values = jnp.zeros((size.states, size.units))
        return values + self.first_value, {"first": values} if size.stages > 1 else {}

    def choose(self, weights: Any, memory: Any, trial: Trial) -> Array:
        q = select_state_row(weights, trial.state)
        return compute_choice_log_probabilities(
            self.decisiveness * q + self.stickiness * trial.previous, trial, self.lapse
        )

    def learn(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> tuple[Any, Any]:
        chosen = build_choice_mask(weights.shape, trial.state, choice)
        if memory and trial.stage == 0:
            return weights, {"first": chosen}
        chosen += memory.get("first", 0)
        if self.unchosen != "ignored":
            others = build_unchosen_mask(weights.shape, trial, choice)
            theirs = trial.payoffs if self.unchosen == "shown" else -reward
            chosen, reward = chosen + others, jnp.where(others, theirs, reward)
        delta, rate = reward - weights, self.learning_rate
        if self.rates == "two":
            # With no surprise, only the derivative depends on which rate is taken.
            is_bad = jnp.where(delta == 0, reward <= self.first_value, delta < 0)
            rate = jnp.where(is_bad, self.negative_rate, rate)  # type: ignore[assignment]
        fading = self.forgetting * (self.first_value - weights)
        return weights + jnp.where(chosen > 0, rate * delta, fading), memory

    def signals(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> dict[str, Any]:
        error = reward - select_state_row(weights, trial.state)[choice]
        if not memory:
            return {"prediction_error": error}
        first = reward - (memory["first"] * weights).sum()
        return {"prediction_error": jnp.stack([first, error])} if trial.stage else {}
