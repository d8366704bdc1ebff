"""Find every ordinal pattern that a model can produce, and its share of the parameter space."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack

import numpy as np
import pandas as pd

from paramspace.analyses.patterns.g_distance import (
    PatternSource,
    compute_g_distance,
    read_observed_patterns,
)
from paramspace.analyses.patterns.methods import define_pattern
from paramspace.analyses.patterns.partition import (
    MIN_COMMON_HIT_COUNT,
    Evaluation,
    Partition,
    Region,
)
from paramspace.analyses.patterns.responses import RUN_COUNTS, PatternEvaluator
from paramspace.analyses.patterns.result import Patterns
from paramspace.analyses.patterns.result_data import SHARE_COLUMNS, PartitionProcedure
from paramspace.analyses.patterns.spec_loading import load_pattern_spec
from paramspace.analyses.patterns.weak_orders import CONFIDENCE, Pattern
from paramspace.analyses.result import build_made_by
from paramspace.analyses.workspace_options import WorkspaceOptions, check_option_names
from paramspace.core.completion import TIME_LIMIT
from paramspace.core.diagnostics import Diagnostic
from paramspace.core.errors import DeadlineExceededError, SpecError, prefix_errors
from paramspace.core.parameters import get_component_name
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.study import Source, is_study, list_study_models

MIN_DEFAULT_SAMPLE_SIZE, MAX_DEFAULT_SAMPLE_SIZE = 512, 8192
MIN_SAMPLE_SIZE, MAX_SAMPLE_SIZE = 64, 2**20
DEFAULT_TRIAL_BUDGET = 6_000_000  # of the uniform sample


@dataclass(frozen=True)
class PatternRequest:
    """The arguments of `patterns` that all models of a study share."""

    factors: list[str]  # `within`, if given, and then `order`
    at: Mapping[str, object]
    tolerance: float
    sample_size: int | None
    observed: PatternSource | None
    observed_tolerance: float | None


def patterns(
    spec: Source,
    order: str,
    *,
    tolerance: float = 0.025,
    within: str | None = None,
    at: Mapping[str, object] | None = None,
    people: PatternSource | None = None,
    people_tolerance: float | None = None,
    points: int | None = None,
    **options: Unpack[WorkspaceOptions],
) -> Any:
    """Find each order of the mean responses that a model can give, and its share of the space.

    Args:
        spec: Its model's ranges and lists are the space. A study gives an answer for each model,
            by its name.
        order: The task's axis or label whose levels are put in order.
        tolerance: Neighbouring means that are no further apart than this are equal.
        within: Another axis or label. A pattern then has an order for each of its levels.
        at: The values to keep of axes and labels, or to fix of the model's parameters.
        people: Their pattern, as "1 < 2 = 3". Or a DataFrame or CSV file with a row for each
            person, and a column for each level or one called `pattern`.
        people_tolerance: For people's means; by default `tolerance`. With it and no `people`,
            they are a `table` task's participants, and it is in ms.
        points: Of the even sample; the search takes as many again, and the sizing twice that.
            By default from 512 to 8,192: the more, the less a point costs.
        seed: Replaces the spec's.
        out: A folder to store the runs in. Runs that are there already are not repeated.
        minutes: When to stop, with what is known by then.
        device, workers, client, progress: As for `run`.
    """
    check_option_names(patterns, options)
    for name, value in {"tolerance": tolerance, "people_tolerance": people_tolerance}.items():
        if value is not None and not 0 <= value < math.inf:
            raise SpecError(f"{name} must be zero or more, not {value}.")
    is_valid_size = isinstance(points, int) and MIN_SAMPLE_SIZE <= points <= MAX_SAMPLE_SIZE
    if points is not None and not is_valid_size:
        raise SpecError(
            f"points must be a whole number from {MIN_SAMPLE_SIZE} to {MAX_SAMPLE_SIZE:,}, "
            f"not {points}."
        )
    if within == order:
        raise SpecError(f"{order} cannot be ordered within itself.")
    factors = [order] if within is None else [within, order]
    request = PatternRequest(factors, at or {}, tolerance, points, people, people_tolerance)
    model_specs = list_study_models(spec) or {"": spec}
    results = {}
    with Workspace(**options) as workspace:
        for index, (name, model_spec) in enumerate(model_specs.items()):
            with workspace.limit_time(1 / (len(model_specs) - index)):
                results[name] = _partition_model(name, model_spec, request, workspace)
    return results if is_study(spec) else results.popitem()[1]


def _partition_model(
    name: str, spec: Source, request: PatternRequest, workspace: Workspace
) -> Patterns:
    prior, sweep, selection = load_pattern_spec(spec, request.factors, request.at, workspace.seed)
    if not name:
        name = get_component_name(sweep.model.cls) if isinstance(spec, Mapping) else sweep.name
    simulator = Simulator(sweep, workspace, name)
    simulator.print_data_notes()
    evaluator = PatternEvaluator(simulator, prior, request.factors, selection, request.tolerance)
    with prefix_errors("people"):
        observed_counts, notes = _count_observed_patterns(evaluator, request)

    def report_progress(stage: str, is_final: bool = False) -> None:
        counts = f"{len(partition.patterns):,} patterns at {len(partition.points):,} points"
        workspace.report_status(f"{name}: {stage}; {counts}", is_urgent=is_final)

    def evaluate_points(points: np.ndarray) -> Evaluation:
        report_progress(partition.stage)
        return evaluator.evaluate_points(points)

    partition = Partition(evaluate_points, evaluator.ordering, len(prior.axes), sweep.seed)
    sample_size = request.sample_size or _choose_sample_size(evaluator.point_cost)
    stops = []
    try:
        if prior.cells <= sample_size:
            points, log_weights = prior.every_cell()
            partition.enumerate_cells(points, np.exp(log_weights))
        else:
            partition.explore_space(sample_size, observed_counts)
        report_progress("done", is_final=True)
    except DeadlineExceededError:
        advice = "Given more minutes, the same command goes on from here."
        if not partition.sample_size:
            raise SpecError(f"the time ran out before any share was known. {advice}") from None
        stops.append(TIME_LIMIT(stage=f"while {partition.stage}", advice=advice))
    return _build_result(name, request, partition, evaluator, observed_counts, notes, stops)


def _choose_sample_size(point_cost: int) -> int:
    affordable_size = 2 ** round(math.log2(DEFAULT_TRIAL_BUDGET / point_cost))
    return min(max(affordable_size, MIN_DEFAULT_SAMPLE_SIZE), MAX_DEFAULT_SAMPLE_SIZE)


def _count_observed_patterns(
    evaluator: PatternEvaluator, request: PatternRequest
) -> tuple[Counter[Pattern], list[str]]:
    """Return the number of participants who show each pattern, and notes for the user."""
    tolerance = request.observed_tolerance
    if request.observed is not None:
        return read_observed_patterns(request.observed, evaluator.ordering, tolerance), []
    if (means := evaluator.compute_observed_means()) is None:
        if tolerance is not None:
            raise SpecError("there is a tolerance for people, but no people; give `people`.")
        return Counter(), []
    if tolerance is None:
        return Counter(), [
            "To compare with the participants' own means, give --people-tolerance in their unit."
        ]
    is_complete = np.isfinite(means).all((1, 2))
    if not is_complete.any():
        raise SpecError("no participant has a response at every level.")
    notes = []
    if excluded_count := (~is_complete).sum():
        notes.append(
            f"{excluded_count} participants lack a response at some level, and are left out."
        )
    ordering = replace(evaluator.ordering, tolerance=tolerance)
    return Counter(ordering.compute_patterns(means[is_complete])), notes


def _build_result(
    name: str,
    request: PatternRequest,
    partition: Partition,
    evaluator: PatternEvaluator,
    observed_counts: Counter[Pattern],
    notes: list[str],
    stops: list[Diagnostic],
) -> Patterns:
    ordering, prior, simulator = evaluator.ordering, evaluator.prior, evaluator.simulator
    reserved_names = (*SHARE_COLUMNS, "sampled")
    column_names = {key: f"model.{key}" if key in reserved_names else key for key in prior.axes}
    points = pd.DataFrame(prior.at(partition.points), range(len(partition.points)))
    points = points.rename(columns=column_names)
    labels: dict[Region, str] = {
        region: region if isinstance(region, str) else ordering.format_pattern(region)
        for region in [*partition.point_indices, *observed_counts]
    }

    table = pd.DataFrame(map(partition.estimate_volume, labels), dtype=float)
    table.insert(0, "pattern", list(labels.values()))
    distance = None
    if observed_counts:
        counts = [observed_counts[key] if isinstance(key, tuple) else 0 for key in labels]
        table["people"] = np.divide(counts, observed_counts.total())
        distance = compute_g_distance(partition.patterns, observed_counts, ordering.pattern_count)
    example_indices = [
        partition.find_example(region) if region in partition.point_indices else -1
        for region in labels
    ]
    table = table.join(points.reindex(example_indices).reset_index(drop=True))
    table = table.sort_values(["share", "pattern"], ascending=[False, True], ignore_index=True)

    points.insert(0, "pattern", [labels[region] for region in partition.regions])
    points.insert(1, "sampled", points.index < partition.sample_size)
    sweep = simulator.sweep
    procedure = PartitionProcedure(
        run_counts=list(RUN_COUNTS) if evaluator.is_noisy else [1],
        confidence=CONFIDENCE,
        search_point_count=partition.search_point_count,
        rare_pattern_count=len(partition.importance_volumes),
        min_common_hit_count=MIN_COMMON_HIT_COUNT,
        observed_tolerance=request.observed_tolerance,
    )
    definition = define_pattern(
        simulator.response_name, request.factors, request.at, request.tolerance
    )
    return Patterns(
        table=table,
        distance=distance,
        points=points,
        missed=partition.detection_limit,
        simulated=evaluator.run_count,
        notes=[*notes, *(stop.message for stop in stops)],
        made_by=build_made_by(
            [sweep.text],
            sweep.data_attributes,
            [*simulator.store_diagnostics, *stops],
            people=observed_counts.total(),
        ),
        _model_name=name,
        _definition=definition,
        _procedure=procedure,
        _possible_count=ordering.pattern_count,
        _pattern_count=len(partition.patterns),
        _priors={column_names[key]: axis for key, axis in prior.axes.items()},
    )
