"""`--at` and `at=`: the values to keep of an axis, a label or a group, or to give a parameter.

    group=old   rate=0.1,0.2   rate=[0.1, 0.2]   rate={ from = 0.1, to = 0.2 }

Text stays text until it is known what it is for, since 007 may be a person and 1234 a pattern.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from paramspace.core import selection
from paramspace.core.changes import parse_value
from paramspace.core.errors import SpecError, format_suggestion
from paramspace.core.parameters import Parameter


def parse_assignments(assignments: Iterable[str] | None) -> dict[str, str]:
    """From the command line. A name that comes again adds its values."""
    at: dict[str, str] = {}
    for assignment in assignments or ():
        name, _, text = (part.strip() for part in assignment.partition("="))
        if not (name and text):
            raise SpecError(f"--at {assignment}: write it as --at group=old, or --at cues=A,B.")
        at[name] = f"{at[name]},{text}" if name in at else text
    return at


def _listed(text: str, *, as_words: bool) -> Any:
    """A range as its table, and anything else as a list."""
    if text.startswith("{"):
        return parse_value(text)
    if text.startswith("[") and text.endswith("]"):
        is_quoted = "'" in text or '"' in text or "{" in text  # so a comma may be within a value
        if is_quoted and isinstance(parsed := parse_value(text), list):
            return parsed
        text = text[1:-1]
    parts = [part.strip() for part in text.split(",")]
    return [part.strip("'\"") if as_words else parse_value(part) for part in parts if part]


def convert_for_parameter(requested: Any, parameter: Parameter) -> Any:
    """As a spec would give it: one value, a list or a range."""
    if not isinstance(requested, str):
        return requested
    parsed = _listed(requested, as_words=parameter.kind is str)
    return parsed[0] if isinstance(parsed, list) and len(parsed) == 1 else parsed or requested


def match_levels(requested: Any, levels: Sequence[Any]) -> np.ndarray:
    """Which of the levels are wanted. A value that is none of them is an error."""
    if isinstance(requested, str) and not selection.match_terms(requested, levels).any():
        requested = _listed(requested, as_words=True)
    elif isinstance(requested, range | np.ndarray):
        requested = np.asarray(requested).tolist()
    for term in selection.parse_terms(requested):
        if not selection.match_terms(term, levels).any():
            raise SpecError(
                f"there is no value {term!r}. {format_suggestion(term, dict.fromkeys(levels))}"
            )
    return selection.match_terms(requested, levels)
