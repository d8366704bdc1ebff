"""The tasks that a run plays in turn: each [[pretrain]] table, and then a condition."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from paramspace.core.errors import SpecError, prefix_errors
from paramspace.core.keys import compute_participant_keys
from paramspace.core.space import Space
from paramspace.core.task import Layout, Task
from paramspace.core.task_checks import validate_layout
from paramspace.spec import component
from paramspace.spec.component import Component
from paramspace.spec.symbols import check_features

MOST_CONDITIONS = 100_000


@dataclass(frozen=True)
class Stage:
    """One task that a run plays: a condition, or pretraining."""

    task: Task
    layout: Layout
    redraw: tuple[str, ...] = ()  # the parts of the weights to draw anew afterwards
    own_code: bool = False  # whether the user's code makes its trials
    freeze: tuple[str, ...] = ()  # the parts of the weights that no later stage changes


class Pretraining(NamedTuple):
    """One [[pretrain]] table."""

    task: Component
    variants: list[Stage]  # for each setting of its axes

    @property
    def written(self) -> dict[str, Any]:
        first = self.variants[0]
        return self.task.written | {"redraw": first.redraw, "freeze": first.freeze or None}


def check_condition_count(count: int, key: str) -> None:
    if count > MOST_CONDITIONS:
        raise SpecError(f"{key}: the axes make {count:,} conditions; keep to {MOST_CONDITIONS:,}.")


def build_stage(task: Component, index: int) -> Stage:
    built = task.build(task.space.at(index))
    return Stage(built, validate_layout(built), own_code=task.own_code)


def _pop_parts(table: dict[str, Any], key: str) -> tuple[str, ...]:
    parts = table.pop(key, [])
    parts = [parts] if isinstance(parts, str) else parts
    if not isinstance(parts, list | tuple) or not all(isinstance(part, str) for part in parts):
        raise SpecError(f'pretrain.{key}: name a part of the weights, such as "output".')
    return tuple(parts)


def parse_pretraining(table: Any, directory: Path, layouts: Sequence[Layout]) -> Pretraining:
    """Check one table against the `layouts` of the task's conditions."""
    table = dict(table) if isinstance(table, Mapping) else {}
    redraw, freeze = _pop_parts(table, "redraw"), _pop_parts(table, "freeze")
    cls = component.find_component_class("task", table, "pretrain", directory)
    task = component.parse_component(cls, table, "pretrain", directory)
    check_condition_count(task.space.size * len(layouts), "pretrain")
    with prefix_errors("pretrain"):
        variants = [build_stage(task, index) for index in range(task.space.size)]
        for variant in variants:
            own_keys = set(compute_participant_keys(variant.layout.participants))
            for layout in layouts:
                check_features(variant.layout, layout)
                has_all = own_keys >= set(compute_participant_keys(layout.participants))
                if len(variant.layout.participants) and not has_all:
                    raise SpecError("it has participants, so it needs all of the task's.")
    return Pretraining(
        task, [replace(variant, redraw=redraw, freeze=freeze) for variant in variants]
    )


def name_pretraining_axis(parameter: str, table_index: int, table_count: int) -> str:
    """Return a result's name for an axis: `pretrain_blocks`, or `pretrain2_blocks` of several."""
    return f"pretrain{table_index + 1 if table_count > 1 else ''}_{parameter}"


def add_pretraining_axes(task: Component, tables: Sequence[Pretraining]) -> Component:
    """Cross the task's conditions with the axes of `tables`, which then vary fastest."""
    axes = dict(task.space.axes)
    for index, table in enumerate(tables):
        for parameter, values in table.task.space.varied.items():
            name = name_pretraining_axis(parameter, index, len(tables))
            if name in task.parameters:
                raise SpecError(f"pretrain.{parameter}: the task has a field '{name}'; rename it.")
            axes[name] = {name: values}
    space = Space(axes, task.space.fixed, task.space.defaults)
    check_condition_count(space.size, "pretrain")
    return replace(task, space=space)
