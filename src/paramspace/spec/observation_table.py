"""What [times] and [observation] share: a kind of response, its settings and its parameters."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import ClassVar

import numpy as np

from paramspace.core.distributions import Choice
from paramspace.core.documents import Section, check_section
from paramspace.core.errors import SpecError, format_list, format_suggestion, prefix_errors
from paramspace.core.parameters import REQUIRED, Parameter, Parameters, get_parameters
from paramspace.core.task import Layout
from paramspace.spec.component import Component
from paramspace.spec.entries import Entry
from paramspace.spec.levels import Levels


def strip_level(name: object) -> str:
    """Return the parameter of a key such as "boundary[speed]"."""
    return str(name).partition("[")[0]


class ObservationTable[SectionT: Section](ABC):
    """A table of a spec whose floats are swept and fitted beside the model's.

    Its other keys are settings, which a pydantic `Section` validates. A parameter whose name the
    model or the task has too, such as a network's `gain`, gets the kind as a prefix: `race_gain`.

    Attributes:
        kind: The value of the table's `kind_key`.
        section: The validated settings.
        values: What the table gives for each parameter, or for one level of it, by final name.
    """

    table_name: ClassVar[str]
    kind_key: ClassVar[str]
    parameter_classes: ClassVar[Mapping[str, type[Parameters]]]  # by kind

    def __init__(self, table: object, reserved_names: Collection[str]) -> None:
        prefix, kinds = f"{self.table_name}.{self.kind_key}", self.parameter_classes
        if not isinstance(table, Mapping) or self.kind_key not in table:
            raise SpecError(
                f"{self.table_name}: this must be a table with a {self.kind_key}: "
                f"{format_list(kinds)}."
            )
        if not isinstance(kind := table[self.kind_key], str) or kind not in kinds:
            advice = format_suggestion(kind, kinds)
            raise SpecError(f"{prefix}: there is no {self.kind_key} {kind!r}. {advice}")
        self.kind, section_class = kind, self.get_section_class(kind)
        fields, kind_prefix = get_parameters(kinds[kind]), f"{kind.replace('-', '_')}_"
        self.names = {
            field: kind_prefix + field if field in reserved_names else field for field in fields
        }
        self.parameters = {name: replace(fields[f], name=name) for f, name in self.names.items()}
        self.values: dict[str, object] = {}
        settings = {}
        for key, value in table.items():
            field, bracket, level = str(key).removeprefix(kind_prefix).partition("[")
            if field in fields:
                self.values[self.names[field] + bracket + level] = value
            elif key in section_class.model_fields:
                settings[key] = value
            else:
                setting_names = section_class.model_fields.keys() - {self.kind_key}
                advice = format_suggestion(key, [*fields, *sorted(setting_names)])
                raise SpecError(
                    f"{self.table_name}.{key}: the {self.kind_key} {kind} has no such key. {advice}"
                )
        self.section = check_section(section_class, settings, self.table_name)

    @abstractmethod
    def get_section_class(self, kind: str) -> type[SectionT]:
        """Return the model of the settings of this `kind`."""

    @abstractmethod
    def apply_to_layout(self, layout: Layout, task_settings: Mapping[str, object]) -> Layout:
        """Return `layout` with its `observation`, or refuse a task that does not suit it."""

    def list_entries(
        self, find_levels: Callable[[Parameter, object], Levels]
    ) -> tuple[dict[str, Entry], tuple[Levels, ...]]:
        """Return the parameters to add to the model's, and the levels of those with `by`."""
        entries, all_levels = {}, []
        for name, parameter in self.parameters.items():
            value, level_names = self.values.get(name, parameter.default), (name,)
            if isinstance(value, Mapping) and "by" in value:
                with prefix_errors(f"{self.table_name}.{name}.by"):
                    all_levels.append(find_levels(parameter, value["by"]))
                value = {key: item for key, item in value.items() if key != "by"}
                value, level_names = value or parameter.default, all_levels[-1].names  # type: ignore[assignment]
            for level_name in level_names:
                key = f"{self.table_name}.{level_name}"
                level_value = value if level_name == name else self.values.get(level_name, value)
                if level_value is REQUIRED:
                    raise SpecError(f"{key}: this is missing; give {parameter.allowed}.")
                entries[level_name] = Entry(replace(parameter, name=level_name), level_value, key)
        for key in self.values.keys() - {*entries, *self.parameters}:
            advice = format_suggestion(key, entries)
            raise SpecError(f"{self.table_name}.{key}: there is no such level. {advice}")
        return entries, tuple(all_levels)

    def to_resolved_table(self, model: Component) -> dict[str, object]:
        """Return the table as a result records it. `model` has the resolved parameters."""
        table: dict[str, object] = self.section.model_dump()
        for levels in model.by:
            if levels.parameter in self.parameters:
                table[levels.parameter] = {"by": levels.label}
        resolved = model.written.items()
        return table | {
            key: value for key, value in resolved if strip_level(key) in self.parameters
        }


def get_parameter_range(model: Component, parameter: str) -> tuple[float, float, float]:
    """Return the minimum, median and maximum of `parameter`, over all of its levels."""
    values = []
    for name in (name for name in model.parameters if strip_level(name) == parameter):
        if (axis := model.priors.get(name)) is None:
            values += list(np.ravel((model.space.fixed | model.space.varied)[name]))
        elif isinstance(axis, Choice):
            values += list(axis.values)
        else:
            values += [axis.low, axis.at(np.array([0.5])).item(), axis.high]
    return min(values), float(np.median(values)), max(values)
