"""The participants' own times, through the same labels and contrasts as the model's responses."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
import pandas as pd

from paramspace.core.errors import SpecError
from paramspace.core.history import compute_history_labels
from paramspace.core.names import is_netcdf_name, to_coordinate
from paramspace.core.task import Trials
from paramspace.engine.measure import average_strata, compute_group_indices
from paramspace.runtime.conditions import get_trial_labels
from paramspace.runtime.runner import Runner
from paramspace.spec.result_names import RESERVED
from paramspace.store.writer import ExtraVariable


def iterate_participant_trials(runner: Runner, condition: int) -> Iterator[tuple[int, Trials]]:
    """Yield each participant's index and first sequence, if it can be made."""
    generator = runner.conditions.generators[condition]
    participants = np.arange(len(runner.schema.participants))
    cell_key = runner.schema.model.keys[:1]
    runs = runner.conditions.identify_runs(cell_key, participants, np.zeros_like(participants))
    for participant, key in enumerate(generator.compute_sequence_keys(runs).tolist()):
        with suppress(SpecError):
            yield participant, generator.make(key, participant)


def _compute_stays(trials: Trials) -> np.ndarray:
    """Return 1 or 0 for each first choice that follows a complete trial; NaN elsewhere."""
    stay_labels = compute_history_labels(trials, np)["stayed"]
    return np.where(stay_labels < 0, np.nan, stay_labels)


def _average_groups(
    values: np.ndarray, groups: np.ndarray, group_count: int, average: str
) -> np.ndarray:
    averages, is_member = np.full(group_count, np.nan), groups < group_count
    by_group = pd.Series(values[is_member]).groupby(groups[is_member]).agg(average)
    averages[by_group.index] = by_group
    return averages


def compute_human_variables(runner: Runner) -> dict[str, ExtraVariable]:
    """Return `human_response` and `human_effect`, if the participants have times."""
    schema, conditions = runner.schema, runner.conditions
    score, level_counts = conditions.score, conditions.measure_shape.by
    group_count, stratum_count = math.prod(level_counts), conditions.stratum_count
    if not (participant_count := len(schema.participants)):
        return {}
    is_stay = score.name == "stay"  # then the participants' stays replace their times
    average = "mean" if is_stay else runner.sweep.measures.average
    response = np.full((schema.task.size, participant_count, group_count), np.nan)
    effect = np.full((schema.task.size, participant_count, len(schema.contrasts)), np.nan)
    for condition in range(schema.task.size):
        by_indices = conditions.get_tables(condition).by
        for participant, trials in iterate_participant_trials(runner, condition):
            values = _compute_stays(trials) if is_stay else trials.rt
            if values is None:
                return {}
            is_counted = np.isfinite(values) & (True if trials.scored is None else trials.scored)
            labels = get_trial_labels(trials)
            groups = compute_group_indices(by_indices, labels, is_counted, group_count, np)
            response[condition, participant] = _average_groups(values, groups, group_count, average)
            _, strata = conditions.assign_strata(condition, trials._replace(scored=is_counted))
            sides = np.array(
                [_average_groups(values, side, stratum_count, average) for side in strata]
            )
            differences = (sides[0::2] - sides[1::2]).reshape(-1, stratum_count)
            effect[condition, participant] = average_strata(differences, differences)

    dims, shape = (*schema.task.axes, "participant"), (*schema.task.shape, participant_count)
    response_name, effect_name = f"{average} response time", f"{average} time, harder minus easier"
    if is_stay:
        response_name = score.response_name
        effect_name = f"{score.response_name}, harder minus easier"
    units = "1" if is_stay else "ms"
    variables = {
        "human_response": ExtraVariable(
            (*dims, *schema.levels),
            response.reshape(*shape, *level_counts),
            {"long_name": response_name, "units": units},
        )
    }
    if schema.contrasts:
        variables["human_effect"] = ExtraVariable(
            (*dims, "contrast"),
            effect.reshape(*shape, -1),
            {"long_name": effect_name, "units": units},
        )
    return variables


def build_trait_coordinates(runner: Runner) -> dict[str, np.ndarray]:
    """Return what is constant within each participant, under names that are free in the result."""
    schema = runner.schema
    used_names = {*RESERVED, *schema.levels}
    for space in (schema.model, schema.task):
        used_names |= {*space.varied, *space.fixed}
    coordinates = {}
    for column, values in runner.sweep.layout.traits.items():
        name = "_".join(column.replace("/", " ").split())  # CF lists coordinates between spaces
        while name in used_names or not name[:1].isalnum():
            name = f"participant_{name}"
        if is_netcdf_name(name):
            used_names.add(name)
            coordinates[name] = np.array([to_coordinate(value) for value in values])
    return coordinates
