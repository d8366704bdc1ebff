"""Plan a study of a task that agents play: its trial lists, and how `table` reads its data."""

import itertools
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from paramspace.analyses.design.candidates import Candidates
from paramspace.analyses.design.trial_tables import shorten_floats
from paramspace.core.errors import SpecError
from paramspace.core.response_format import get_response_format
from paramspace.core.task import Layout, Trials, count_from_one


class ResponsePlan:
    """A `StudyPlan` whose data are each participant's responses, trial by trial."""

    min_participant_count = 3

    def __init__(self, candidates: Candidates) -> None:
        self.candidates, self.groups = candidates, [0]

    def count_trials(self, candidate: int) -> int:
        return self.candidates.get_layout(candidate).trials

    def check_candidate(self, candidate: int) -> None:
        """Accept `candidate`: responses can always be analysed."""

    def build_table_task(self, candidate: int) -> dict[str, object]:
        """Return the [task] that reads the study's data, without its `file`."""
        layout = self.candidates.get_layout(candidate)
        response_format, signal = get_response_format(layout), layout.learns_from
        options = response_format.options
        keys = {
            "name": "table",
            **response_format.table_keys,
            signal: signal != "nothing" and signal,
            "options": options,
            "restart": "game",
            "inputs": [f"input_{number}" for number in count_from_one(layout.inputs)],
            "shown": list(layout.shown),
            "feedback": list(layout.feedback),
            "offered": layout.offered and [f"offered_{option}" for option in options],
            "payoffs": layout.payoffs and [f"{signal}_{option}" for option in options],
            "learn": layout.frozen and {"learn": 1},
            "state": layout.states > 1 and "state",
        }
        return {key: value for key, value in keys.items() if value}

    def build_trial_lists(self, candidate: int, list_numbers: Sequence[int]) -> list[pd.DataFrame]:
        """Return tables of what each trial shows, and of what follows every possible response."""
        layout = self.candidates.get_layout(candidate)
        schedules = self.candidates.trial_lists.generate_payoffs(
            self.candidates.get_condition(candidate),
            list_numbers,
            get_response_format(layout).list_paths(),
        )
        return [_build_schedule_table(layout, *schedule) for schedule in schedules]


def _build_schedule_table(
    layout: Layout,
    trials: Trials,
    states: np.ndarray,
    signals: np.ndarray,
    displays: Mapping[str, Mapping[str, np.ndarray]],
) -> pd.DataFrame:
    """Tabulate one item of `TrialLists.generate_payoffs`. `signals` are rewards or outcomes."""
    trial_count, options = len(trials.events), get_response_format(layout).options
    paths = list(itertools.product(options, repeat=layout.stages))
    columns = {"trial_number": np.arange(trial_count) + 1, "game": trials.restarts.cumsum()}
    if trials.inputs is not None:
        for number, values in enumerate(trials.inputs.T, 1):
            columns[f"input_{number}"] = shorten_floats(values)
    if layout.states > 1 and layout.stages == 1:
        columns["state"] = states[-1] + 1
    elif layout.states > 1:
        columns |= {f"state_after_{path[0]}": values for path, values in zip(paths, states)}
    for name, values in displays.get("shown", {}).items():
        columns[name] = shorten_floats(values[0])
    if layout.offered:
        for option, is_offered in zip(options, np.asarray(displays["offered"])[0].T):
            option_column = pd.Series(option, range(trial_count), "Int64")
            columns[f"offered_{option}"] = option_column.where(is_offered)
    if layout.frozen:
        columns["learn"] = trials.learn.astype(int)
    consequences = dict(displays.get("feedback", {}))
    if layout.learns_from != "nothing":
        consequences[layout.learns_from] = signals
    for name, values in consequences.items():
        values, is_constant = shorten_floats(values), (values == values[0]).all()
        if is_constant and (not options or name == layout.learns_from == "outcome"):
            columns[name] = values[0]
        elif not options:
            raise SpecError(
                f"this task's {name} depends on a continuous response, so no list can hold it. "
                "Write its rule into your experiment."
            )
        else:
            for path, path_values in zip(paths, values):
                columns["_".join([name, *map(str, path)])] = path_values
    return pd.DataFrame(columns)
