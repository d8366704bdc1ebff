"""The [model] or [task] table of a spec: a class, and values for its parameters."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from paramspace.core.at import convert_for_parameter
from paramspace.core.distributions import Axis, Share
from paramspace.core.errors import MissingStepsError, SpecError, prefix_errors, wrap_user_errors
from paramspace.core.names import to_coordinate
from paramspace.core.parameters import (
    REQUIRED,
    Entries,
    Excluded,
    Files,
    Parameter,
    PerInput,
    get_parameters,
    is_built_in,
)
from paramspace.core.space import Space
from paramspace.core.task import Layout
from paramspace.spec import axes, catalog
from paramspace.spec.entries import Entry, LevelFinder, expand_table
from paramspace.spec.levels import FREE, Levels
from paramspace.spec.settings import (
    exclude_files,
    format_exclusions,
    format_reference,
    parse_setting,
)


@dataclass(frozen=True)
class Component:
    cls: Any
    space: Space  # the numbers and words
    settings: dict[str, Any]  # all else that the spec gives: files, columns, tables
    written: dict[str, Any]  # the resolved table, as the result records it
    parameters: dict[str, Parameter]  # with the extra ones; with `by`, one for each level
    priors: dict[str, Axis]  # if it was read as a prior. `space` then has one setting of it
    by: tuple[Levels, ...]
    weights: dict[str, list[str]]  # of each field that has a float for each input, their names

    @cached_property
    def booleans(self) -> list[str]:
        declared = get_parameters(self.cls)
        return [name for name, parameter in declared.items() if parameter.kind is bool]

    @property
    def own_code(self) -> bool:
        """Whether any of it is the user's Python."""
        return not is_built_in(self.cls) or any(map(callable, self.settings.values()))

    def add_first_levels(self, values: Mapping[str, Any]) -> dict[str, Any]:
        """Return `values` with each parameter that has `by` at the value of its first level."""
        return {**values, **{levels.parameter: values[levels.names[0]] for levels in self.by}}

    def build(self, values: Mapping[str, Any]) -> Any:
        """Return an instance of the class, at the parameter `values` of one cell."""
        with wrap_user_errors():
            fields, values = self.cls.__dataclass_fields__, self.add_first_levels(values)
            arguments = {name: value for name, value in values.items() if name in fields}
            for name, weight_names in self.weights.items():
                arguments[name] = Entries({key: values[key] for key in weight_names})
            arguments |= {name: values[name] == "true" for name in self.booleans}
            return self.cls(**self.settings | arguments)


def find_component_class(role: str, table: object, table_key: str, directory: Path) -> type:
    if not isinstance(table, Mapping) or "name" not in table:
        example = {"model": "lasr", "task": "lag"}[role]
        raise SpecError(
            f'{table_key}: this must be a table with a name, such as name = "{example}".'
        )
    with prefix_errors(f"{table_key}.name"):
        return catalog.find(role, table["name"], directory)


def has_ranges(cls: type, table: Mapping[str, object]) -> bool:
    declared = get_parameters(cls)

    def is_range(value: object) -> bool:
        return isinstance(value, Mapping) and bool(value.keys() - {"by"})

    for key, value in table.items():
        parameter = declared.get(str(key).partition("[")[0])
        if parameter and PerInput in parameter.marks:
            weights = (
                value.values() if isinstance(value, Mapping) and key == parameter.name else [value]
            )
            if any(is_range(weight) or str(weight) == FREE for weight in weights):
                return True
        elif is_range(value) and (parameter is None or parameter.kind):
            return True
    return False


def parse_component(
    cls: type,
    table: Mapping[str, Any],
    table_key: str,
    directory: Path,
    points: int | None = None,
    seed: int = 0,
    *,
    at: Mapping[str, Any] | None = None,
    as_prior: bool = False,
    find_levels: LevelFinder | None = None,
    extra_entries: Mapping[str, Entry] | None = None,
    layout: Layout | None = None,
) -> Component:
    """Check a table. Its ranges are stepped through; or with `points` sampled; or kept `as_prior`.

    `at` replaces the values of the numbers and words that it names. The floats of `extra_entries`
    are swept and fitted with the rest, though the class does not declare them; the scan has them in
    `run.floats`. A model's weights are of the inputs in `layout`.
    """
    declared, at = get_parameters(cls), at or {}
    table = dict(table) | {
        name: convert_for_parameter(value, declared[name])
        for name, value in at.items()
        if name in declared and (declared[name].kind or as_prior)
    }
    entries, parameters, by, weights = expand_table(
        cls, table, table_key, at, find_levels, extra_entries or {}, layout
    )
    fixed, priors, settings = {}, {}, dict[str, Any]()
    crossed: dict[str, dict[str, np.ndarray]] = {}
    ranges: dict[str, tuple[Parameter, axes.Span | Share]] = {}
    written: dict[str, Any] = {"name": format_reference(table["name"], directory)}
    written |= {levels.parameter: {"by": levels.label} for levels in by}
    for name, (parameter, value, key) in entries.items():
        is_axis = parameter.kind and (isinstance(value, Mapping | Share) or axes.is_list(value))
        if as_prior and is_axis:
            priors[name] = axes.parse_prior(parameter, value, key)
            value = priors[name].at(np.array([0.5])).item()
            value = value == "true" if parameter.kind is bool else value
        is_range = parameter.kind and isinstance(value, Mapping)
        span = axes.parse_range(parameter, value, key) if is_range else None
        with prefix_errors(key):
            if parameter.kind is None:
                settings[name], written[name] = parse_setting(parameter, value, directory)
            elif isinstance(value, Share):
                if not points:
                    raise MissingStepsError(
                        "free weights are sampled: add [sample] with points = 256."
                    )
                crossed.setdefault("point", {})
                ranges[name], written[name] = (parameter, value), value.written
            elif span and points:
                crossed.setdefault("point", {})
                ranges[name] = parameter, span
                written[name] = span.model_dump(by_alias=True, exclude={"steps"}, exclude_none=True)
            elif span or axes.is_list(value):
                values = axes.parse_axis(
                    parameter, axes.list_steps(parameter, span) if span else value
                )
                crossed[name] = {name: np.array(list(map(to_coordinate, values)))}
                written[name] = values
            else:
                written[name] = parameter.check(value)
                fixed[name] = to_coordinate(written[name])
    file_keys = [key for key in settings if Files in parameters[key].marks][:1]
    for name in settings:
        if Excluded in parameters[name].marks and settings[name] is not None:
            with prefix_errors(f"{table_key}.{name}"):
                settings |= exclude_files(settings, name, file_keys, directory)
            written[name] = format_exclusions(table[name], directory)
    if points and ranges:
        crossed["point"] = axes.sample_sobol_cells(ranges, points, seed)

    defaults = {
        name: to_coordinate(parameter.kind(parameter.default))
        for name, parameter in parameters.items()
        if parameter.kind and parameter.default is not REQUIRED and parameter.default is not None
    }
    space = Space(crossed, fixed, defaults)
    return Component(cls, space, settings, written, parameters, priors, by, weights)
