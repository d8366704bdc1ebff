"""What is measured in each run."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from paramspace.core import selection
from paramspace.core.documents import Section, check_section
from paramspace.core.effects import are_opposed
from paramspace.core.errors import SpecError, format_suggestion, prefix_errors
from paramspace.core.names import is_netcdf_name, to_coordinate
from paramspace.core.selection import Selection
from paramspace.core.space import Space
from paramspace.core.task import Layout, get_levels, has_likelihood
from paramspace.spec import crossing
from paramspace.spec.settings import load_function

MAX_STRATUM_COUNT = 10_000
SIDES = ("harder", "easier")


class MeasureSection(Section):
    by: list[str] | tuple[str, ...] | str | None = None
    within: list[str] | tuple[str, ...] | str = ()
    score: Any = None  # a name, "file.py:function", or a function
    record: list[str] | tuple[str, ...] | str = ()
    average: Literal["median", "mean"] = "median"
    expect_negative: list[str] | None = None
    sharpness: Any = None  # this and the rest are an `Endorsement`'s
    criterion: Any = None
    familiarity_sd: Any = None


class ContrastSection(Section):
    harder: Any
    easier: Any


@dataclass(frozen=True)
class Measures:
    levels: dict[str, np.ndarray]  # of each `by` label, over all conditions
    contrasts: dict[str, dict[str, Selection]]  # name -> side -> trials
    average: str  # how a person's times are averaged
    within: dict[str, np.ndarray]  # the levels within which each contrast is taken
    score: str | None  # if it is not the task's own
    crossed: dict[str, dict[str, crossing.Chosen]]  # name -> side -> conditions, if it names any
    expect_negative: list[str]  # the contrasts whose `easier` side should have the larger response
    record: tuple[str, ...] = ()  # the signals to keep, sorted
    score_function: Callable[..., Any] | None = None  # the user's, whose reference `score` is

    @property
    def conditions(self) -> list[crossing.Chosen]:
        """The conditions that each side selects, for harder and easier of each contrast in turn."""
        return [self.crossed.get(n, {}).get(side, {}) for n in self.contrasts for side in SIDES]

    @property
    def sides(self) -> list[Selection]:
        """The trials that each side selects, in whichever condition."""
        contrast_sides = [contrast[side] for contrast in self.contrasts.values() for side in SIDES]
        return list(map(crossing.select_trials, contrast_sides, self.conditions))

    @property
    def labels(self) -> list[str]:
        side_labels = [
            label for side in self.sides for label in selection.list_selection_labels(side)
        ]
        return list(dict.fromkeys([*self.levels, *self.within, *side_labels]))

    def to_resolved_tables(self) -> dict[str, object]:
        """Return [measure] and [contrast] as a result records them."""
        measure = {
            "by": list(self.levels),
            "average": self.average,
            "within": list(self.within) or None,
            "score": self.score,
            "record": self.record or None,
            "expect_negative": self.expect_negative or None,
        }
        contrasts = {
            name: {side: terms[0] if len(terms) == 1 else terms for side, terms in sides.items()}
            for name, sides in self.contrasts.items()
        }
        return {"measure": measure, "contrast": contrasts}


def index_levels(levels: dict[str, np.ndarray], layout: Layout) -> dict[str, np.ndarray]:
    """Return the index in `levels` of each of the layout's levels, and a last -1 for no level."""
    indices = {}
    for label, union in levels.items():
        index_by_name = {str(level): index for index, level in enumerate(union.tolist())}
        values = np.array(_to_coordinates(get_levels(layout, label))).astype(union.dtype).tolist()
        indices[label] = np.array([*(index_by_name[str(value)] for value in values), -1], np.int32)
    return indices


def parse_measures(
    measure: Any,
    contrast: Any,
    layouts: list[Layout],
    task: Space,
    folder: Path,
    *,
    all_known: bool,
) -> Measures:
    section = check_section(MeasureSection, measure, "measure")
    score_function = None
    if section.score is not None and (not isinstance(section.score, str) or ":" in section.score):
        with prefix_errors("measure.score"):
            score_function, reference = load_function(section.score, folder)
        section = section.model_copy(update={"score": reference})
    if contrast is None:
        contrast = layouts[0].contrasts
        if "within" not in section.model_fields_set:
            section = section.model_copy(update={"within": layouts[0].within})
        if any(layout.contrasts != contrast for layout in layouts):
            raise SpecError(
                "contrast: the conditions have different default contrasts; write the one that "
                "you want as [contrast.NAME], with harder and easier."
            )
    contrasts, crossed, axes = {}, {}, crossing.list_side_axes(task, layouts[0])
    for name, table in contrast.items():
        contrasts[name], chosen = _parse_contrast(name, table, layouts, axes, all_known)
        if any(chosen.values()):
            crossed[name], score_name = chosen, section.score or layouts[0].score
            with prefix_errors(f"contrast.{name}"):
                crossing.check_crossing(chosen, layouts[0], score_name, bool(section.within))

    by: Sequence[str] | None = [section.by] if isinstance(section.by, str) else section.by
    if by is None:
        by = list(layouts[0].levels)[:1] if layouts[0].by is None else layouts[0].by
        by = [by] if isinstance(by, str) else by
        with prefix_errors("the layout's by"):
            _check_labels(by, layouts)
    with prefix_errors("measure.by"):
        levels = _collect_levels(by, layouts)
    observation = layouts[0].observation
    if observation and layouts[0].origin and section.score not in (None, layouts[0].score):
        raise SpecError(
            f"measure.score: [{observation.table_name}] decides how a table is scored; leave one "
            "out."
        )
    is_summed = has_likelihood(layouts[0], section.score)
    if section.by is None and not levels and not contrasts and not is_summed:
        levels = {"trial": _merge_levels("trial", layouts)}
    with prefix_errors("measure.within"):
        within_labels = [section.within] if isinstance(section.within, str) else section.within
        strata = _collect_levels(within_labels, layouts)
        if strata and not contrasts:
            raise SpecError("it says how contrasts are taken, and there is none; add one.")
        if (count := math.prod(map(len, strata.values()))) > MAX_STRATUM_COUNT:
            raise SpecError(f"these labels have {count:,} levels; keep to {MAX_STRATUM_COUNT:,}.")
    score = None if section.score == layouts[0].score else section.score
    negative = section.expect_negative
    if negative is None:
        negative = _find_negative_contrasts(contrasts, layouts[0], score)
    for name in negative if contrasts else ():
        if name not in contrasts:
            advice = format_suggestion(name, contrasts)
            raise SpecError(f"measure.expect_negative: there is no contrast '{name}'. {advice}")
    with prefix_errors("measure.record"):
        record = _check_record(section.record, layouts[0])
    return Measures(
        levels, contrasts, section.average, strata, score, crossed, negative, record, score_function
    )


def _check_record(requested_names: Sequence[str] | str, layout: Layout) -> tuple[str, ...]:
    names = sorted({requested_names} if isinstance(requested_names, str) else set(requested_names))
    if names and layout.stages:
        raise SpecError(
            "it is for models that predict. An agent's signals are given trial by trial, by "
            "`replay` and `fit --trials`."
        )
    for name in names:
        if not (is_netcdf_name(name) and is_netcdf_name(f"signal_{name}")):
            raise SpecError(f"{name!r} cannot be a name in netCDF; rename the signal.")
    return tuple(names)


def _find_negative_contrasts(
    contrasts: Mapping[str, Mapping[str, Selection]], layout: Layout, score: str | None
) -> list[str]:
    """Return the contrasts whose effect is expected to be negative under `score`.

    A task's own contrast is positive under the task's own score, so an opposed score reverses it.
    The same holds for a contrast that narrows it, such as to one block.
    """

    def is_narrowing(side: Selection, default_side: object) -> bool:
        defaults = selection.parse_selection(default_side)
        return all(
            any(
                all(_is_subset(alternative.get(k), v) for k, v in default.items())
                for default in defaults
            )
            for alternative in side
        )

    if not are_opposed(score or layout.score, layout.score):
        return []
    return [
        name
        for name, sides in contrasts.items()
        if any(
            all(is_narrowing(sides[side], default[side]) for side in SIDES)
            for default in layout.contrasts.values()
        )
    ]


def _is_subset(selected: object, allowed: object) -> bool:
    """Return whether the value or values `selected` are all among those `allowed`."""
    selected_terms, allowed_terms = (
        [str(term).casefold() for term in (terms if isinstance(terms, list | tuple) else [terms])]
        for terms in (selected, allowed)
    )
    return set(selected_terms) <= set(allowed_terms)


def _collect_levels(labels: Sequence[str], layouts: list[Layout]) -> dict[str, np.ndarray]:
    if len(set(labels)) < len(labels):
        raise SpecError("a label is named twice; give each once.")
    _check_labels(labels, layouts)
    return {label: _merge_levels(label, layouts) for label in labels}


def _parse_contrast(
    name: str, table: Any, layouts: list[Layout], axes: dict[str, list[Any]], all_known: bool
) -> tuple[dict[str, Selection], dict[str, crossing.Chosen]]:
    if name in SIDES:
        raise SpecError("contrast: a contrast needs a name; head its table [contrast.NAME].")
    section = check_section(ContrastSection, table, f"contrast.{name}")
    sides, chosen = {}, {}
    for side in SIDES:
        with prefix_errors(f"contrast.{name}.{side}"):
            sides[side] = selection.parse_selection(getattr(section, side))
            chosen[side] = crossing.select_conditions(sides[side], axes, all_known=all_known)
            trials = crossing.select_trials(sides[side], chosen[side])
            labels = selection.list_selection_labels(trials)
            _check_labels(
                labels, layouts, [name for name, values in axes.items() if len(values) > 1]
            )
            levels = {label: _merge_levels(label, layouts).tolist() for label in labels}
            selection.build_lookup_tables(trials, levels, all_known=all_known)
    return sides, chosen


def _check_labels(labels: Sequence[str], layouts: list[Layout], axes: Sequence[str] = ()) -> None:
    for layout in layouts:
        for label in labels:
            if label != "trial" and label not in layout.levels:
                known = format_suggestion(
                    label, dict.fromkeys(["trial", *layout.levels, *axes]), most=40
                )
                raise SpecError(f"the task has no label '{label}'. {known}")
            if label == "trial" and label in layout.levels:
                raise SpecError(
                    "'trial' is both the count of trials and a label of the task's own. Rename "
                    'that label; for a table, add rename = { trial = "my_trial" } to [task].'
                )


def _to_coordinates(levels: Sequence[Any]) -> list[Any]:
    return [to_coordinate(v.item() if isinstance(v, np.generic) else v) for v in levels]


def _merge_levels(label: str, layouts: list[Layout]) -> np.ndarray:
    by_layout = [_to_coordinates(get_levels(layout, label)) for layout in layouts]
    if not all(by_layout):
        raise SpecError(f"the label '{label}' has no levels: it is empty on every trial.")
    if any(len(set(levels)) < len(levels) for levels in by_layout):
        raise SpecError(f"the label '{label}' has one of its levels twice.")
    union = np.array(list(dict.fromkeys(level for levels in by_layout for level in levels)))
    if union.ndim != 1 or union.dtype.kind not in "ifU":
        raise SpecError(f"the levels of '{label}' must be numbers or words.")
    is_ragged = any(levels != by_layout[0] for levels in by_layout)
    return np.sort(union) if is_ragged and union.dtype.kind != "U" else union
