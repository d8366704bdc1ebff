"""Fit a model to the participants' mean curve: sweep a grid, refine it, and rerun the best cell."""

import os
from collections.abc import Iterator, Mapping
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from paramspace.analyses.fit.curves import CURVE_TYPES, HumanCurve, HumanData
from paramspace.analyses.fit.near_fits import NearFits
from paramspace.analyses.fit.result import Fit
from paramspace.analyses.result import build_made_by
from paramspace.analyses.specs import add_level_changes
from paramspace.analyses.summary.level_findings import is_level_table
from paramspace.core.completion import TIME_LIMIT
from paramspace.core.diagnostics import DiagnosticError, DiagnosticType, Outcome
from paramspace.core.errors import (
    DeadlineExceededError,
    MissingStepsError,
    SpecError,
    format_suggestion,
)
from paramspace.core.space import Space
from paramspace.runtime.run import run
from paramspace.runtime.simulator import Simulator
from paramspace.runtime.workspace import Workspace
from paramspace.spec.loading import load
from paramspace.spec.prior import SpecRequest
from paramspace.spec.study import Source
from paramspace.spec.sweep import Sweep

EXECUTION_OPTIONS = ["device", "workers", "client", "progress"]
SAMPLED_CELL_COUNT = 512  # of a spec whose ranges have no steps
MIN_CELL_COUNT = 4  # run even after the deadline
DEFAULT_ROUND_COUNTS = {"z": 3, "raw": 40}  # by scale
RESUME_ADVICE = "The same command goes on from here."
AMBIGUOUS_CURVE_SCALE = DiagnosticType(
    "ambiguous-curve-scale",
    Outcome.REFUSED,
    "the human curve lies between 0 and 1, as proportions do. To fit its level and size, give "
    'scale="raw"; to fit only its shape, as for times in seconds, give scale="z".',
)


def _check_arguments(human: HumanData, scale: str | None) -> None:
    if scale not in (None, *DEFAULT_ROUND_COUNTS):
        suggestion = format_suggestion(scale, DEFAULT_ROUND_COUNTS)
        raise SpecError(f"there is no scale {scale!r}. {suggestion}")
    if not isinstance(human, CURVE_TYPES) and not is_level_table(human):
        raise SpecError(
            f"the human curve is a {type(human).__name__}; give times by level, as a dict, a list, "
            'a DataArray or a Series such as table.groupby("lag")["rt"].mean(); or a CSV file.'
        )


def _complete_changes(
    spec: Source, human: HumanData, changes: Mapping[str, object]
) -> dict[str, object]:
    """Add to `changes` what a table of levels measures, and a sample if the spec has no grid."""
    completed_changes = dict(add_level_changes(SpecRequest(spec, {}), human, changes))
    try:
        load(spec, changes)
    except MissingStepsError:
        completed_changes["sample.points"] = SAMPLED_CELL_COUNT
    return completed_changes


def _run_until_deadline(simulator: Simulator) -> Space:
    """Run the grid's cells in a random order, and return those that finished in time."""
    space, run_count = simulator.sweep.model.space, simulator.sweep.runs
    order = np.random.default_rng(0).permutation(space.size)

    def select_cells(indices: np.ndarray) -> Space:
        columns = space.columns(indices)
        return space.at_points({name: columns[name] for name in columns if name in space.varied})

    finished_count = 0
    with suppress(DeadlineExceededError):
        while finished_count < space.size:
            batch = order[finished_count:][: max(finished_count // 4, MIN_CELL_COUNT)]
            with nullcontext() if finished_count else simulator.workspace.suspend_deadline():
                simulator.compute_runs(select_cells(batch), run_count)
            finished_count += len(batch)
    return space if finished_count == space.size else select_cells(np.sort(order[:finished_count]))


def _build_validation_changes(sweep: Sweep, setting: Mapping[str, object]) -> dict[str, object]:
    """Return the changes that run just `setting`, with another seed."""
    changes: dict[str, object] = {
        f"model.{name}": value == "true" if name in sweep.model.booleans else value
        for name, value in setting.items()
    }
    return changes | {"sample": None, "seed": (sweep.seed + 1) % 2**63}


def _list_notes(fits: NearFits, correlation: float) -> Iterator[str]:
    if not correlation > 0:
        yield (
            "Even the best setting's correlation with the participants' curve is not positive "
            f"(r = {correlation:.2f}; negative is the opposite of their curve), so its parameters "
            "mean nothing."
        )
    for name in fits.find_parameters_at_bounds():
        yield (
            f"The best {name}, {fits.get_best_setting()[name]:g}, is at an end of its range, and a "
            "better one may lie beyond. Widen the range if the model allows it."
        )
    for first_name, second_name in fits.find_ridges():
        yield (
            f"The near fits lie on a ridge: {first_name} and {second_name} trade off. Report "
            f"them together."
        )


def _create_near_fits(
    sweep: Sweep, curve: HumanCurve, grid: pd.DataFrame, tolerance: float
) -> NearFits:
    """`tolerance` is in SDs of `curve`."""
    if grid["rmse"].isna().all():
        raise SpecError(
            "no setting gives a curve: each is flat, diverged, or lacks one of the points."
        )
    model = sweep.model
    return NearFits(
        model.space,
        grid,
        len(curve.points),
        tolerance * curve.points.std() if curve.is_raw else tolerance,
        is_raw=curve.is_raw,
        simplex_groups=[
            names for names in model.weights.values() if model.written[names[0]] == "free"
        ],
    )


def fit_curve(
    spec: Source,
    human: HumanData,
    scale: str | None,
    max_round_count: int | None,
    tolerance: float,
    minutes: float | None,
    out: str | os.PathLike[str] | None,
    changes: Mapping[str, object],
    options: Mapping[str, Any],
) -> Fit:
    """Fit `spec` to `human`. The arguments are those of `fit`."""
    _check_arguments(human, scale)
    if minutes is not None and options.get("fresh"):
        raise SpecError("with minutes a fit goes on from what is stored: leave out fresh.")
    is_raw = scale == "raw" or (scale is None and is_level_table(human))
    if max_round_count is None:
        max_round_count = DEFAULT_ROUND_COUNTS["raw" if is_raw else "z"]
    execution = {name: value for name, value in options.items() if name in EXECUTION_OPTIONS}
    changes = _complete_changes(spec, human, changes)
    sweep = load(spec, changes)
    space, names = sweep.model.space, list(sweep.model.space.varied)
    path = None if out is None else Path(out).expanduser()
    stops = []

    with Workspace(path and path.parent, minutes=minutes, **execution) as workspace:
        simulator = Simulator(sweep, workspace, path.stem if path else "")
        finished_space = _run_until_deadline(simulator) if workspace.is_timed else space
        if missing_count := space.size - finished_space.size:
            stage = (
                f"before the other {missing_count:,} of the grid's {space.size:,} settings were run"
            )
            stops.append(TIME_LIMIT(stage=stage, advice=RESUME_ADVICE))
        if stops or (workspace.is_timed and not path):
            grid_result = simulator.compute_result(finished_space, sweep.runs)
        else:
            grid_result = run(spec, out=out, changes=changes, **options)
        curve = HumanCurve.from_argument(human, grid_result, is_raw)
        if scale is None and not is_raw and curve.is_within_unit_interval:
            raise DiagnosticError(AMBIGUOUS_CURVE_SCALE())

        def score_cells(values: dict[str, np.ndarray]) -> pd.DataFrame:
            cells = space.at_points(values)
            simulator.compute_runs(cells, sweep.runs)  # unlike the next call, it obeys the deadline
            return curve.score_cells(simulator.compute_result(cells, sweep.runs), names)

        fits = _create_near_fits(sweep, curve, curve.score_cells(grid_result, names), tolerance)
        try:
            fits.refine(score_cells, 0 if stops else max_round_count)
        except DeadlineExceededError:
            stage = "before the best settings were refined"
            stops.append(TIME_LIMIT(stage=stage, advice=RESUME_ADVICE))

    best_setting = fits.get_best_setting()
    changes |= _build_validation_changes(sweep, best_setting)
    validation = run(spec, changes=changes, **execution)
    scores = curve.score_cells(validation, names).iloc[0]
    return Fit(
        parameters=best_setting,
        r=float(scores["r"]),
        rmse=float(scores["rmse"]),
        near=fits.near_fraction,
        ranges=fits.compute_ranges(),
        undetermined=fits.list_undetermined(),
        curves=curve.build_dataset(validation),
        cells=fits.cells,
        notes=[*(stop.message for stop in stops), *_list_notes(fits, scores["r"])],
        made_by=build_made_by(
            [sweep.text],
            validation.attrs if human is None else None,
            [*stops, *simulator.store_diagnostics],
            levels=(curve.levels.source, curve.levels.sizes) if curve.levels else None,
            tolerance=tolerance,
            measure=validation["response"].attrs["long_name"],
        ),
    )
