"""Selections: sets of trials, named by their labels.

{ lag = 1, block = [5, 6] }      every key must match; a list is any of its values
{ lag = { from = 4, to = 6 } }   a closed range; either end may be left out
{ response = "*" }               any value but empty
[{ lag = 1 }, { block = 2 }]     any of these selections
"""

import functools
import math
import operator
from collections.abc import Mapping, Sequence
from typing import Any
from unicodedata import normalize

import numpy as np

from paramspace.core.errors import SpecError, format_suggestion, prefix_errors

Selection = list[dict[str, Any]]
# For each alternative and label, which levels match. A last False stands for index -1, no level.
Lookup = list[dict[str, np.ndarray]]


def parse_selection(value: Any) -> Selection:
    """Check the form of a selection, and return it as a list of alternatives."""
    alternatives = list(value) if isinstance(value, list | tuple) else [value]
    if not alternatives or not all(
        isinstance(alternative, Mapping) and alternative for alternative in alternatives
    ):
        raise SpecError(f"{value!r} is not a selection; write one such as {{ block = 7 }}.")
    for alternative in alternatives:
        for label, terms in alternative.items():
            with prefix_errors(label):
                parse_terms(terms)
    return [dict(alternative) for alternative in alternatives]


def _terms(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value]


def parse_terms(value: Any) -> list[Any]:
    """The values and ranges that are wanted of one label."""
    if not (terms := _terms(value)):
        raise SpecError("the list is empty; give at least one value.")
    for term in terms:
        _check_term(term)
    return terms


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float | np.number | np.bool_) and not math.isnan(value)


def _check_term(term: Any) -> None:
    if not isinstance(term, Mapping):
        if not (isinstance(term, str) or _is_number(term)):
            raise SpecError(f"{term!r} cannot be matched; give a number, a word or a range.")
    elif not term or set(term) - {"from", "to"} or not all(map(_is_number, term.values())):
        raise SpecError(f"{term!r} is not a range; write one such as {{ from = 4, to = 6 }}.")
    elif term.get("from", -math.inf) > term.get("to", math.inf):
        raise SpecError(f"the range {term!r} is empty; 'from' must not exceed 'to'.")


def _plain(value: Any) -> float | str:
    """One spelling for 1, 1.0, "1", true and "TRUE", and for an accent however it is encoded."""
    text = normalize("NFC", str(value)).strip()
    text = {"true": "1", "false": "0"}.get(text.lower(), text)
    try:
        is_name = "_" in text or (text.isdigit() and len(text) > 15)  # a float would round it
        return text if is_name or not math.isfinite(float(text)) else float(text)
    except ValueError:
        return text


def match_terms(value: Any, levels: Sequence[Any], *, all_known: bool = False) -> np.ndarray:
    """Which of `levels` are wanted. With `all_known`, a value that is no level is an error."""
    plain = [_plain(level) for level in levels]
    is_matched = np.zeros(len(levels), bool)
    for term in _terms(value):
        if isinstance(term, Mapping):
            low, high = term.get("from", -math.inf), term.get("to", math.inf)
            matches = [isinstance(level, float) and low <= level <= high for level in plain]
        else:
            # "01" and "1" may both be levels, so the very spelling goes first.
            matches = [term == "*" or str(level) == str(term) for level in levels]
            if not any(matches):
                matches = [level == _plain(term) for level in plain]
        if all_known and not any(matches):
            raise SpecError(f"no trial has the value {term!r}. {format_suggestion(term, levels)}")
        is_matched |= np.array(matches, bool)
    return is_matched


def list_selection_labels(selection: Selection) -> list[str]:
    return list(dict.fromkeys(label for alternative in selection for label in alternative))


def build_lookup_tables(
    selection: Selection, levels: Mapping[str, Sequence[Any]], *, all_known: bool = False
) -> Lookup:
    def table(label: str, terms: Any) -> np.ndarray:
        with prefix_errors(label):
            return np.append(match_terms(terms, levels[label], all_known=all_known), False)

    return [
        {label: table(label, terms) for label, terms in alternative.items()}
        for alternative in selection
    ]


def compute_selection_mask(tables: Lookup, labels: Mapping[str, Any]) -> Any:
    """The mask of the selected trials, from each label's level indices: in NumPy or in JAX."""
    alternatives = [
        functools.reduce(
            operator.and_, [table[labels[label]] for label, table in alternative.items()]
        )
        for alternative in tables
    ]
    return functools.reduce(operator.or_, alternatives)
