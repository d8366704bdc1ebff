"""Contrasts whose sides name conditions, as in harder = { type = 4 }."""

from itertools import compress
from typing import Any

import numpy as np

from paramspace.core import selection
from paramspace.core.errors import SpecError, format_list, prefix_errors
from paramspace.core.selection import Selection
from paramspace.core.space import Space
from paramspace.core.task import Layout

Chosen = dict[str, list[Any]]  # a parameter of the task, and the values that a side takes in


def list_side_axes(task: Space, layout: Layout) -> dict[str, list[Any]]:
    """The parameters that a side can name. A label of the same name goes first."""
    values = {name: [value] for name, value in task.fixed.items()}
    values |= {name: axis[name].tolist() for name, axis in task.axes.items() if name in axis}
    return {n: axis for n, axis in values.items() if n != "trial" and n not in layout.levels}


def select_conditions(side: Selection, axes: dict[str, list[Any]], *, all_known: bool) -> Chosen:
    chosen = {}
    for name in sorted(axes.keys() & selection.list_selection_labels(side)):
        with prefix_errors(name):
            if any(alternative.get(name) != side[0].get(name) for alternative in side):
                raise SpecError("every selection in a side's list must name the same conditions.")
            is_matched = selection.match_terms(side[0][name], axes[name], all_known=all_known)
        chosen[name] = list(compress(axes[name], is_matched))
    return chosen


def select_trials(side: Selection, chosen: Chosen) -> Selection:
    return [
        {k: v for k, v in alternative.items() if k not in chosen} or {"trial": "*"}
        for alternative in side
    ]


def check_crossing(sides: dict[str, Chosen], layout: Layout, score: str, strata: bool) -> None:
    if lone := sides["harder"].keys() ^ sides["easier"].keys():
        raise SpecError(f"one side names {format_list(sorted(lone))}; name it on both.")
    for is_refused, what in [
        (strata, "measure.within"),
        (score == "item", 'the score "item"'),
        (len(layout.participants), "participants"),
    ]:
        if is_refused:
            raise SpecError(
                f"a contrast across conditions cannot go with {what}. Take it in each condition, "
                "and give the difference as a finding with `minus`."
            )


def takes_in(chosen: Chosen, task: Space, condition: int) -> bool:
    at = task.columns(np.array([condition]))
    return all(at[name].item(0) in values for name, values in chosen.items())
