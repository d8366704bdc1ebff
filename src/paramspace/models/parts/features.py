"""What models of cues and categories ask of a task."""

import numpy as np

from paramspace.core.errors import SpecError
from paramspace.core.model import Size


def require_binary(size: Size, hint: str) -> None:
    if not np.isin(size.stimuli, [0, 1]).all():
        other = np.setdiff1d(size.stimuli, [0, 1])[0]
        raise SpecError(f"its features must be 0 or 1, and this task has {other:g}. {hint}")


def require_choice(size: Size) -> None:
    if size.units < 2:
        raise SpecError("it chooses among outcomes, and this task has only one; name two or more.")
