"""The hybrid of model-based and model-free values (Daw et al., 2011), as hBayesDM's ts_par7 has it.

    MB[c]  = p * max Q2[c's usual state] + (1 - p) * max Q2[the other]
    P1     = softmax(beta1 * (w * MB + (1 - w) * Q1) + pi * [the last first choice])
    P2     = softmax(beta2 * Q2[state])
    Q1[c1] += a1 * (Q2[c2] - Q1[c1])
    Q2[c2] += a2 * (reward - Q2[c2])
    Q1[c1] += lambda * a1 * (reward - Q2[c2])

The last error is of the Q2 that was just updated, and so 1 - a2 times the second stage's own.
`trace_error = "before"` uses that one. pi stands outside beta1.

With `mixing = "separate"` each system has an inverse temperature of its own (Otto et al., 2013):

    P1     = softmax(model_based_weight * MB + model_free_weight * Q1 + pi * [the last])

Its values are the mixed ones, and `prediction_error` is the model-free error that it learns from.
Signals that end in `_mixed`, `_model_based` and `_model_free` have each kind's own.
"""

from dataclasses import replace
from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
from annotated_types import Ge, Le
from jax import Array

from paramspace.core.agent import Agent
from paramspace.core.errors import SpecError, format_list
from paramspace.core.model import Size, Trial
from paramspace.models.parts.options import build_choice_mask, log_softmax, select_state_row


class TwoStepHybrid(Agent):
    """Mixes what a first choice has paid with where it is known to lead."""

    name = "two-step-hybrid"
    learning_rate_1: Annotated[float, Ge(0), Le(1), "a1: of the first stage."] = 0.5
    learning_rate_2: Annotated[float, Ge(0), Le(1), "a2: of the second."] = 0.5
    decisiveness_1: Annotated[float, Ge(0), "beta1: the first inverse temperature."] = 5.0
    decisiveness_2: Annotated[float, Ge(0), "beta2: the second."] = 5.0
    model_based: Annotated[float, Ge(0), Le(1), "w: 0 is model-free, and 1 model-based."] = 0.5
    eligibility: Annotated[float, Ge(0), Le(1), "lambda: the reward's reach to stage 1."] = 1.0
    stickiness: Annotated[float, "pi: added to the log odds of the last first choice."] = 0.0
    believed_common: Annotated[float, Ge(0), Le(1), "p: the chance of the usual transition."] = 0.7
    trace_error: Annotated[
        Literal["after", "before"], "Whether lambda's error is taken after Q2 is updated."
    ] = "after"
    mixing: Annotated[
        Literal["shared", "separate"], "Separate, if the next two are given for w and beta1."
    ] = "shared"
    model_based_weight: Annotated[float, "With separate mixing, in place of beta1 * w."] = 2.5
    model_free_weight: Annotated[float, "And in place of beta1 * (1 - w)."] = 2.5

    @classmethod
    def implied_by(cls, table: dict[str, Any]) -> dict[str, Any]:
        reads = {"shared": ["model_based", "decisiveness_1"]}
        reads["separate"] = ["model_based_weight", "model_free_weight"]
        implied = {"mixing": "separate"} if table.keys() & reads["separate"] else {}
        mixing = (implied | table).get("mixing", "shared")
        if isinstance(mixing, str) and mixing in reads:  # and no list of both
            for name in table.keys() & reads["shared" if mixing == "separate" else "separate"]:
                if not isinstance(table[name], int | float) or table[name] != getattr(cls, name):
                    raise SpecError(
                        f'model.{name}: mixing = "{mixing}" has {format_list(reads[mixing])} in '
                        "its place; leave it out."
                    )
        return implied

    def init(self, key: Array, size: Size) -> tuple[Any, Any]:
        if (size.stages, size.states, size.units) != (2, 3, 2):
            raise SpecError("it needs two stages of two options, and two states for the second.")
        return {"first": jnp.zeros(2), "second": jnp.zeros((2, 2))}, jnp.zeros(2)

    def values(self, weights: Any, memory: Any, trial: Trial, size: Size | None = None) -> Any:
        if trial.stage == 1:
            q2 = select_state_row(weights["second"], trial.state - 1)  # type: ignore[operator]
            return dict.fromkeys(["mixed", "model_based", "model_free"], q2)
        best = jnp.maximum(weights["second"][:, 0], weights["second"][:, 1])
        planned = self.believed_common * best + (1 - self.believed_common) * best[::-1]
        share: Any = self.model_based
        if self.mixing == "separate":
            based, free = abs(self.model_based_weight), abs(self.model_free_weight)
            share = jnp.where(based + free > 0, based / jnp.maximum(based + free, 1e-15), 0.5)
        mixed = share * planned + (1 - share) * weights["first"]
        return {"mixed": mixed, "model_based": planned, "model_free": weights["first"]}

    def choose(self, weights: Any, memory: Any, trial: Trial) -> Array:
        q = self.values(weights, memory, trial)
        if trial.stage == 1:
            return log_softmax(self.decisiveness_2 * q["mixed"])
        logits = self.decisiveness_1 * q["mixed"]
        if self.mixing == "separate":
            logits = self.model_based_weight * q["model_based"]
            logits += self.model_free_weight * q["model_free"]
        return log_softmax(logits + self.stickiness * trial.previous)

    def learn(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> tuple[Any, Any]:
        if trial.stage == 0:
            return weights, jax.nn.one_hot(choice, 2)
        q1, q2 = weights["first"], weights["second"]
        state = trial.state - 1  # type: ignore[operator]
        chosen, expected = (
            build_choice_mask((2, 2), state, choice),
            select_state_row(select_state_row(q2, state), choice),
        )
        error = reward - expected
        traced = error * (1 - self.learning_rate_2) if self.trace_error == "after" else error
        q1 += self.learning_rate_1 * memory * (expected - q1 + self.eligibility * traced)
        return {"first": q1, "second": q2 + self.learning_rate_2 * chosen * error}, memory

    def signals(
        self, weights: Any, memory: Any, trial: Trial, choice: Array, reward: Array
    ) -> dict[str, Any]:
        """It learns from the model-free errors. The others are Daw et al.'s regressors."""
        if trial.stage == 0:
            return {}
        second = self.values(weights, memory, trial)["mixed"][choice]
        firsts = self.values(weights, memory, replace(trial, stage=0))
        errors = {
            f"prediction_error_{kind}": jnp.stack([second - memory @ first_values, reward - second])
            for kind, first_values in firsts.items()
        }
        return {"prediction_error": errors["prediction_error_model_free"], **errors}
