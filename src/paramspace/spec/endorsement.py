"""The parameters of endorsing test strings, which stand under [measure]."""

from collections.abc import Mapping
from typing import Annotated

from annotated_types import Ge

from paramspace.core.errors import SpecError
from paramspace.core.parameters import Parameters, get_parameters
from paramspace.core.task import Layout
from paramspace.spec.entries import Entry


class Endorsement(Parameters):
    """Under [measure], where strings are endorsed. They are swept and fitted with the model's."""

    sharpness: Annotated[float, Ge(0), "Of endorsing, in log odds for one SD of familiarity."] = 1.0
    criterion: Annotated[float, "The log odds against endorsing a string of mean familiarity."] = (
        0.0
    )
    familiarity_sd: Annotated[
        float, Ge(0), "What familiarity is divided by; 0 is its SD over each run's test strings."
    ] = 0.0


def is_endorsed(score: object, layout: Layout) -> bool:
    return (score or layout.score) == "endorse" or bool(layout.test and layout.origin)


def select_parameters(table: object) -> dict[str, object]:
    """Return the entries of `table` that are parameters of endorsement."""
    if not isinstance(table, Mapping):
        return {}
    return {name: table[name] for name in get_parameters(Endorsement) if name in table}


def list_entries(measure_table: object, model_table: object, layout: Layout) -> dict[str, Entry]:
    """Return the parameters to add to the model's. A result's spec has them under [model]."""
    from_measure, from_model = select_parameters(measure_table), select_parameters(model_table)
    score = measure_table.get("score") if isinstance(measure_table, Mapping) else None
    if not is_endorsed(score, layout):
        for name in from_measure:
            raise SpecError(f'measure.{name}: it needs score = "endorse".')
        return {}
    values, entries = from_measure | from_model, {}
    for name, parameter in get_parameters(Endorsement).items():
        if name != "familiarity_sd" or name in values:
            key = f"{'model' if name in from_model else 'measure'}.{name}"
            entries[name] = Entry(parameter, values.get(name, parameter.default), key)
    return entries
