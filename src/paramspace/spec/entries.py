"""Expanding a [model] or [task] table to one entry for each parameter, level and input weight."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, NamedTuple

from annotated_types import Ge

from paramspace.core.at import convert_for_parameter
from paramspace.core.errors import SpecError, format_suggestion, prefix_errors
from paramspace.core.parameters import (
    REQUIRED,
    Parameter,
    PerInput,
    get_component_name,
    get_parameters,
    is_built_in,
)
from paramspace.core.task import Layout
from paramspace.spec.levels import Levels, parse_input_weights

type LevelFinder = Callable[[Parameter, object], Levels]  # from a parameter and its `by`


class Entry(NamedTuple):
    """A parameter, and its value in a spec."""

    parameter: Parameter
    value: Any
    key: str  # dotted, for error messages


class ExpandedTable(NamedTuple):
    entries: dict[str, Entry]
    parameters: dict[str, Parameter]  # as in `Component`, as are the next two
    by: tuple[Levels, ...]
    weights: dict[str, list[str]]


def expand_table(
    cls: type,
    table: Mapping[str, Any],
    table_key: str,
    at: Mapping[str, object],
    find_levels: LevelFinder | None,
    extra_entries: Mapping[str, Entry],
    layout: Layout | None,
) -> ExpandedTable:
    """Return the entries of `table`, with `at` applied to levels, weights and `extra_entries`."""
    declared, weights = get_parameters(cls), {}
    by = _list_levels(declared, table, table_key, find_levels)
    for name in [name for name, parameter in declared.items() if PerInput in parameter.marks]:
        any_float = Parameter("", float, REQUIRED)
        with prefix_errors(f"{table_key}.{name}"):
            overrides = {key: convert_for_parameter(value, any_float) for key, value in at.items()}
            input_weights = parse_input_weights(name, {**table, **overrides}, layout)
        if input_weights:
            annotation = Annotated[float, Ge(0), declared.pop(name).description]
            declared |= {key: Parameter(key, annotation, REQUIRED) for key in input_weights}
            table = {key: value for key, value in table.items() if key != name} | input_weights
            weights[name] = list(input_weights)
    entries = _expand_levels(cls, declared, table, table_key, by)
    for name, entry in extra_entries.items():
        if name in declared:
            raise SpecError(f"{entry.key}: the model has a parameter of this name too; rename it.")
        entries[name] = entry
    level_names = [name for levels in by for name in levels.names]
    for name in at.keys() & {*level_names, *extra_entries}:
        value = convert_for_parameter(at[name], entries[name].parameter)
        entries[name] = entries[name]._replace(value=value)
    parameters = declared | {name: entry.parameter for name, entry in entries.items()}
    for levels in by:
        del parameters[levels.parameter]
    return ExpandedTable(entries, parameters, by, weights)


def _list_levels(
    declared: Mapping[str, Parameter],
    table: Mapping[str, Any],
    table_key: str,
    find_levels: LevelFinder | None,
) -> tuple[Levels, ...]:
    levels = []
    for name, value in table.items():
        has_by = isinstance(value, Mapping) and "by" in value
        if has_by and name in declared and declared[name].kind:
            with prefix_errors(f"{table_key}.{name}.by"):
                if find_levels is None:
                    raise SpecError("only a model's parameter can differ by a label of its task.")
                levels.append(find_levels(declared[name], value["by"]))
    return tuple(levels)


def _expand_levels(
    cls: type,
    declared: Mapping[str, Parameter],
    table: Mapping[str, Any],
    table_key: str,
    by: tuple[Levels, ...],
) -> dict[str, Entry]:
    """Return an entry for each parameter, or for each of its levels, which may have a key."""
    names_by_parameter = {levels.parameter: levels.names for levels in by}
    level_names = [name for levels in by for name in levels.names]
    for key in table:
        is_level_key = str(key).partition("[")[0] in names_by_parameter
        if is_level_key and key not in {*names_by_parameter, *level_names}:
            suggestion = format_suggestion(key, level_names)
            raise SpecError(f"{table_key}.{key}: there is no such level. {suggestion}")
    other_values = {key: value for key, value in table.items() if key not in level_names}
    entries = {}
    for name, value in _add_defaults(cls, declared, other_values, table_key).items():
        parameter = declared[name]
        if name not in names_by_parameter:
            entries[name] = Entry(parameter, value, f"{table_key}.{name}")
            continue
        common_value = {key: item for key, item in value.items() if key != "by"}
        for level_name in names_by_parameter[name]:
            if (
                level_value := table.get(level_name, common_value or parameter.default)
            ) is REQUIRED:
                raise SpecError(
                    f"{table_key}.{level_name}: this is missing; give {parameter.allowed}."
                )
            key = f"{table_key}.{level_name if level_name in table else name}"
            entries[level_name] = Entry(replace(parameter, name=level_name), level_value, key)
    return entries


def _add_defaults(
    cls: type, declared: Mapping[str, Parameter], table: Mapping[str, Any], table_key: str
) -> dict[str, Any]:
    """Return the values of `table`, in its order, then the default of each other number or word."""
    if "name" in declared:
        raise SpecError(
            f"{table_key}: {cls.__name__} has a field `name`, which specs use; rename it."
        )
    values = {key: value for key, value in table.items() if key != "name"}
    for key in values:
        if key not in declared:
            hint = format_suggestion(key, declared, most=20)
            if not is_built_in(cls) and isinstance(getattr(cls, key, None), int | float | str):
                hint = f"To make it one, give it a type in the class, as in `{key}: float = ...`."
            raise SpecError(
                f"{table_key}.{key}: {get_component_name(cls)} has no such parameter. {hint}"
            )
    if is_built_in(cls) and hasattr(cls, "implied_by"):
        values |= {key: value for key, value in cls.implied_by(values).items() if key not in values}
    for name, parameter in declared.items():
        if name not in values and parameter.default is REQUIRED:
            expected = parameter.allowed or parameter.description.rstrip(".") or "a value"
            raise SpecError(f"{table_key}.{name}: this is missing; give {expected}.")
        if name not in values and parameter.kind:
            values[name] = parameter.default
    return values
