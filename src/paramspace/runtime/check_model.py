"""Checking a model before it has a spec."""

from collections.abc import Mapping
from pathlib import Path

import jax
import numpy as np

from paramspace.core.agent import Agent
from paramspace.core.diagnostics import DiagnosticError
from paramspace.core.environment import Environment
from paramspace.core.errors import SpecError, prefix_errors
from paramspace.core.model import Model, Size
from paramspace.core.parameters import get_component_name, get_parameter_values, get_parameters
from paramspace.core.task import Task
from paramspace.engine.compiling import use_numeric_settings
from paramspace.engine.model_checks import trace_pure_model
from paramspace.engine.output_checks import check_outputs
from paramspace.engine.variants import build_specializer, specialize_model
from paramspace.runtime.conditions import Conditions
from paramspace.spec import catalog, component
from paramspace.spec.loading import load
from paramspace.spec.model_compatibility import MISSING_OBSERVATION, check_agent_methods

# Two numbers of units, since a shape that is written in by hand fits only one.
MODEL_SIZES = (Size(units=6, trials=60), Size(units=5, trials=60, low=0.1, high=0.9, plain=False))
AGENT_SIZES = tuple(Size(units=units, trials=60, plain=False, stages=1) for units in (2, 3))
PREDICTOR_SIZES = (Size(units=1, trials=60, plain=False, stages=1, continuous=True),)


def _to_spec_table(argument: object) -> dict[str, object]:
    if isinstance(argument, Model | Task):
        return {"name": type(argument), **get_parameter_values(argument)}
    return dict(argument) if isinstance(argument, Mapping) else {"name": argument}


def _load_conditions(spec: dict[str, object]) -> Conditions:
    """A continuous task needs an [observation], though no check of the model depends on it."""
    try:
        return Conditions(load(spec))
    except DiagnosticError as error:
        if MISSING_OBSERVATION.code not in error.codes:
            raise
    observation = {"distribution": "normal", "sd": 1.0}
    return Conditions(load(spec | {"observation": observation}, simulated=True))


def check_model(model: object, task: object = None, /, **parameters: object) -> None:
    """Raise a SpecError that says how to mend the model, if it has one of the usual mistakes.

    Args:
        model: A subclass of `Model` or `Agent`, or "file.py:Class".
        task: What the model is made for: a task's name, its class, or a spec's `[task]` as a
            dict. It may be given as `task=`. Without it, the model must suit any task.
        **parameters: Values to check at; needed for those that have no default.
    """
    table = _to_spec_table(model)
    with prefix_errors("model.name"):
        cls = table["name"] = catalog.find("model", table["name"], Path())
    if task is None and "task" not in get_parameters(cls):
        task = parameters.pop("task", None)
    parsed = component.parse_component(cls, table | parameters, "model", Path())
    sizes: tuple[Size, ...] = MODEL_SIZES
    if issubclass(cls, Agent):
        only_predicts = cls.choose is Agent.choose and cls.predict is not Agent.predict
        sizes = PREDICTOR_SIZES if only_predicts else AGENT_SIZES
        if task is None:
            check_agent_methods(cls, only_predicts, cls._learns_from)
    if task is not None:
        conditions = _load_conditions({"model": table | parameters, "task": _to_spec_table(task)})
        sizes = tuple(dict.fromkeys(map(conditions.build_size, range(len(conditions.generators)))))
        if isinstance((generator := conditions.generators[0]).task, Environment):
            with use_numeric_settings():
                generator.check_sequence(generator.make_padded(0, 0), 0, 0)

    if parsed.own_code:  # JAX caches a helper's trace, with whatever it read then
        jax.clear_caches()
    with prefix_errors(f"model {get_component_name(cls)}"), use_numeric_settings():
        for size in sizes:
            try:
                _check_first_output(parsed.build(parsed.space.at(0)), size)
            except SpecError as error:
                if task is not None:
                    raise
                units, example = ("options", "bandit") if size.stages else ("units", "lag")
                raise SpecError(
                    f"{error}\nThis was with {size.units} {units}. If the model is made for one "
                    f'task, name it, as in check_model(..., task="{example}").'
                ) from error.__cause__


def _check_first_output(model: Model, size: Size) -> None:
    variant = specialize_model(model, build_specializer(type(model)), size, "cpu")
    generator = trace_pure_model(variant, size).generator
    output = check_outputs([variant], size, generator, expects_logs=not size.raw)[0, 0]
    if not np.isfinite(output.max()):
        method_name = "predict" if size.continuous else "choose"
        subject = f"what {method_name} first returns" if size.stages else "step's first log_output"
        raise SpecError(
            f"{subject} is {output}. On the first trial `previous` is all zeros: "
            "see that nothing divides by zero or takes its logarithm."
        )
