"""How the responses of a task that agents play are written in trial lists and in data files."""

from typing import NamedTuple

import numpy as np

from paramspace.core.errors import SpecError
from paramspace.core.task import Layout

MAX_PATH_COUNT = 1024  # of sequences of choices through one trial
PROBE_RESPONSES = np.array([[0.0], [1.0]])  # show whether a continuous response has any effect


class ResponseFormat(NamedTuple):
    table_keys: dict[str, str | list[str]]  # the keys of a `table` task that name the responses
    options: list[int]  # the numbers that a choice is recorded as; none if a response is no choice
    stage_count: int

    def list_paths(self) -> np.ndarray:
        """Return responses through one trial, [path, stage], which show all that depends on it."""
        if not self.options:
            return PROBE_RESPONSES
        if len(self.options) ** self.stage_count > MAX_PATH_COUNT:
            raise SpecError("this task has too many options for a list of what each would pay.")
        return np.array(list(np.ndindex((len(self.options),) * self.stage_count)))


def get_response_format(layout: Layout) -> ResponseFormat:
    if layout.continuous:
        return ResponseFormat({"response": "response"}, [], layout.stages)
    # `table` reads an outcome that equals an option as that option's index. So where there are
    # outcomes the options count from 0, and both readings agree.
    first_option = 0 if layout.learns_from == "outcome" else 1
    return ResponseFormat(
        {"choice": "choice" if layout.stages == 1 else ["choice_1", "choice_2"]},
        list(range(first_option, first_option + layout.symbols)),
        layout.stages,
    )
