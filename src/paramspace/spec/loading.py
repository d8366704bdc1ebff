"""Reading and checking a whole spec, which gives a `Sweep`."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from annotated_types import Ge, Le, Lt

from paramspace.core.changes import apply_change
from paramspace.core.diagnostics import validation_scope
from paramspace.core.documents import Section, check_section, check_size, explain_path_errors
from paramspace.core.errors import SpecError, format_suggestion, prefix_errors
from paramspace.core.parameters import get_parameters
from paramspace.spec import component, data_checks, endorsement, measures, population
from paramspace.spec.axes import MOST_VALUES
from paramspace.spec.component import Component
from paramspace.spec.continuous import ContinuousTable, check_circular_slope
from paramspace.spec.fingerprint import compute_fingerprint
from paramspace.spec.levels import build_levels
from paramspace.spec.model_compatibility import check_model_suits_task
from paramspace.spec.result_names import check_result_names
from paramspace.spec.revisions import revise_fingerprint
from paramspace.spec.stages import (
    Stage,
    add_pretraining_axes,
    build_stage,
    check_condition_count,
    parse_pretraining,
)
from paramspace.spec.study import Source, read
from paramspace.spec.sweep import Sweep
from paramspace.spec.symbols import align_symbols
from paramspace.spec.times import TimesTable, check_non_decision


class SpecDocument(Section):
    seed: Annotated[int, Ge(0), Lt(2**63)] = 0
    runs: Annotated[int, Ge(1), Lt(2**31)] = 30
    model: Any
    task: Any
    measure: Any = {}  # noqa: RUF012
    contrast: dict[str, Any] | None = None
    times: Any = None
    observation: Any = None
    sample: Any = None
    pretrain: list[Any] | dict[str, Any] = []  # noqa: RUF012
    symbols: list[str | int] = []  # noqa: RUF012
    population: Any = None


class SampleSection(Section):
    points: Annotated[int, Ge(1), Le(MOST_VALUES)]


def load(
    source: Source,
    changes: Mapping[str, Any] | None = None,
    *,
    recorded: Path | None = None,
    at: Mapping[str, Any] | None = None,
    simulated: bool = False,
) -> Sweep:
    """Read and check a spec. `changes` replaces values by dotted key, as in "model.momentum".

    `recorded` is the folder of a spec that is part of a result's. Such a spec may select levels
    that only the rest of the result has. With `at`, the model is read as for `load_prior`.
    The times of `simulated` participants may suit the model or not.
    """
    document, name, folder = read(source)
    with prefix_errors(name):
        for key, value in (changes or {}).items():
            if (table_name := key.partition(".")[0]) not in SpecDocument.model_fields:
                raise SpecError(
                    f"{key}: there is no such key. A parameter is set as model.{table_name} or "
                    f"task.{table_name}. {format_suggestion(table_name, SpecDocument.model_fields)}"
                )
            if key == "measure" and at is not None:  # a workflow's own; but the prior must stay
                value = endorsement.select_parameters(document.get("measure")) | value
            document = apply_change(document, key, value)
        check_size(document)
        with explain_path_errors(document), validation_scope():
            sweep = _resolve_spec(document, name, recorded or folder, bool(recorded), at)
            for stage in () if recorded or simulated else sweep.conditions:
                if dataset := data_checks.get_dataset(stage.task, stage.layout):
                    section = None if at is None else sweep.population  # a sweep ignores it
                    data_checks.check_model(dataset, stage.layout, sweep.model, section)
                    data_checks.check_predictors(dataset, section, at or {})
                check_non_decision(sweep.model, stage.layout)
                check_circular_slope(sweep.model, stage.layout)
            return sweep


def _build_conditions(task: Component) -> list[Stage]:
    check_condition_count(task.space.size, "task")
    with prefix_errors("task"):
        conditions = [build_stage(task, index) for index in range(task.space.size)]
        layouts = [condition.layout for condition in conditions]
        if len({(tuple(layout.participants), layout.score) for layout in layouts}) > 1:
            raise SpecError("all conditions must have the same participants and the same score.")
    return conditions


def _resolve_spec(
    tables: Mapping[str, object],
    source: str,
    folder: Path,
    is_recorded: bool,
    at: Mapping[str, object] | None,
) -> Sweep:
    plain = {key: v.item() if isinstance(v, np.integer) else v for key, v in tables.items()}
    document, points = check_section(SpecDocument, plain), None
    if document.sample is not None:
        points = check_section(SampleSection, document.sample, "sample").points
    model_class = component.find_component_class("model", document.model, "model", folder)
    task_class = component.find_component_class("task", document.task, "task", folder)
    model_parameters = get_parameters(model_class)
    reserved_names = [*model_parameters, *get_parameters(task_class)]
    observation = _parse_observation(document, reserved_names, is_swept=at is None)

    # Cells and conditions are crossed, so one sample cannot be of both.
    cell_values = endorsement.select_parameters(document.measure) | document.model
    cell_values |= observation.values if observation else {}
    task_points = None if component.has_ranges(model_class, cell_values) else points
    task_at = None if at is None else {**at, "sequences": 0}  # a fresh sequence for each run
    task = component.parse_component(
        task_class, document.task, "task", folder, task_points, document.seed, at=task_at
    )
    if task_points and "point" not in task.space.axes:
        raise SpecError(
            "sample: the model and the task have no range to sample; give one, such as "
            'learning_rate = { from = 0.001, to = 2, scale = "log" }.'
        )
    conditions = _build_conditions(task)
    endorsement_entries = endorsement.list_entries(
        document.measure, document.model, conditions[0].layout
    )
    if isinstance(observation, TimesTable) and endorsement_entries:
        raise SpecError("times: endorsements have no rule for their times; leave it out.")
    if observation:
        conditions = [
            replace(stage, layout=observation.apply_to_layout(stage.layout, task.settings))
            for stage in conditions
        ]
    layouts = [stage.layout for stage in conditions]

    find_levels = partial(build_levels, layouts=layouts, settings=task.settings)
    extra_entries, extra_levels = observation.list_entries(find_levels) if observation else ({}, ())
    model_table = {
        name: value
        for name, value in document.model.items()
        if name not in endorsement_entries or name in model_parameters
    }
    model = component.parse_component(
        model_class,
        model_table,
        "model",
        folder,
        points,
        document.seed,
        at=at,
        as_prior=at is not None,
        find_levels=find_levels,
        extra_entries=extra_entries | endorsement_entries,
        layout=layouts[0],
    )
    model = replace(model, by=model.by + extra_levels)
    if model.by and document.pretrain:
        raise SpecError("pretrain: it has no labels, so no parameter can be `by` one.")

    entries = document.pretrain if isinstance(document.pretrain, list) else [document.pretrain]
    pretraining = [parse_pretraining(entry, folder, layouts) for entry in entries]
    axes = [name for table in pretraining for name in table.task.space.varied]
    if at is not None and axes:
        raise SpecError(f"pretrain.{axes[0]}: only `run` sweeps pretraining; give a single value.")
    task = add_pretraining_axes(task, pretraining)

    measured = measures.parse_measures(
        document.measure, document.contrast, layouts, task.space, folder, all_known=not is_recorded
    )
    if at is not None:  # a workflow's answer has no variable for signals
        measured = replace(measured, record=())
    for condition in conditions:  # before the fingerprint, which records merged spellings
        if dataset := data_checks.get_dataset(condition.task, condition.layout):
            data_checks.check_labels(dataset, condition.layout, model, measured)
    varied = [*model.space.varied, *task.space.varied]
    coordinates = _list_coordinates(model), _list_coordinates(task)
    check_result_names(*coordinates, list(measured.levels), varied)

    variants = [variant for table in pretraining for variant in table.variants]
    pretraining_layouts = [stage.layout for stage in variants]
    check_model_suits_task(model.cls, layouts[0], pretraining_layouts)
    with prefix_errors("pretrain" if pretraining else "symbols"):
        aligned = align_symbols(layouts, pretraining_layouts, document.symbols)
    stages = [
        replace(stage, layout=layout)
        for stage, layout in zip([*conditions, *variants], aligned.layouts)
    ]
    observation_table = observation.to_resolved_table(model) if observation else {}
    resolved = {
        "seed": document.seed,
        "runs": document.runs,
        "symbols": aligned.symbols or None,
        "model": {key: v for key, v in model.written.items() if key not in observation_table},
        "task": task.written,
        **({observation.table_name: observation_table} if observation else {}),
        **measured.to_resolved_tables(),
        "sample": points and {"points": points},
        "pretrain": [table.written for table in pretraining] or None,
    }
    fingerprint = compute_fingerprint(document.seed, model, task, layouts[0], pretraining, measured)
    score_name = measured.score or layouts[0].score
    repeat_count = task.space.size // len(conditions)  # one for each setting of pretraining
    return Sweep(
        source=source,
        seed=document.seed,
        runs=document.runs,
        model=model,
        task=task,
        conditions=[stage for stage in stages[: len(conditions)] for _ in range(repeat_count)],
        pretraining=stages[len(conditions) :],
        measures=measured,
        fingerprint=revise_fingerprint(fingerprint, score_name, aligned.symbols),
        tables=_to_toml_types(resolved),
        folder=folder.resolve(),
        population=None
        if document.population is None
        else population.parse_population_table(document.population),
        symbols=aligned.symbols,
        variant_counts=tuple(len(table.variants) for table in pretraining),
    )


def _parse_observation(
    document: SpecDocument, reserved_names: list[str], *, is_swept: bool
) -> TimesTable | ContinuousTable | None:
    if document.observation is None:
        return None if document.times is None else TimesTable(document.times, reserved_names)
    if document.times is not None:
        raise SpecError("[times] is for choices and [observation] for numbers; give one of them.")
    return ContinuousTable(document.observation, reserved_names, is_swept)


def _list_coordinates(parsed: Component) -> list[str]:
    return [*parsed.space.varied, *parsed.space.fixed]


def _to_toml_types(value: Any) -> Any:
    """Return `value` in the types that TOML has."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {
            str(key): _to_toml_types(inner) for key, inner in value.items() if inner is not None
        }
    if isinstance(value, list | tuple):
        return [_to_toml_types(inner) for inner in value]
    return value if isinstance(value, str | int | float) else str(value)
