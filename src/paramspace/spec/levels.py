"""Keys that stand for several floats. Of those `by` a label, the model is handed the trial's; of
weights for the inputs, all."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from paramspace.core.distributions import Share
from paramspace.core.errors import SpecError, format_list, format_suggestion
from paramspace.core.history import HISTORY_LABELS
from paramspace.core.names import format_level_name, to_coordinate
from paramspace.core.parameters import Parameter
from paramspace.core.task import Layout
from paramspace.data.config import list_revealing_columns
from paramspace.data.readers.names import normalize_column_name
from paramspace.spec.axes import is_list

MAX_LEVEL_COUNT = 64
FREE, EVEN = "free", "even"
# The keys of a table that name what is known only once the model has answered.
REVEALING_KEYS = (
    "choice",
    "reward",
    "outcome",
    "stimulus",
    "feedback",
    "payoffs",
    "rt",
    "correct",
    "response",
)


class Levels(NamedTuple):
    parameter: str
    label: str
    names: tuple[str, ...]  # of the parameter at each level, as in "learning_rate[stable]"


def build_levels(
    parameter: Parameter, label: Any, layouts: Sequence[Layout], settings: Mapping[str, Any]
) -> Levels:
    """`settings` are the task's."""
    if parameter.kind is not float:
        raise SpecError("only a parameter that is any number can differ from trial to trial.")
    if not isinstance(label, str) or any(label not in layout.levels for layout in layouts):
        known = format_suggestion(label, layouts[0].levels, most=40)
        raise SpecError(f"the task has no label or column {label!r}. {known}")
    revealing_columns = [
        normalize_column_name(name)
        for key in REVEALING_KEYS
        for name in list_revealing_columns(key, settings.get(key))
    ]
    if normalize_column_name(label) in revealing_columns or (
        layouts[0].stages and label in ("choice", "best", *HISTORY_LABELS)
    ):
        raise SpecError(
            f"'{label}' depends on the response, or is what must be predicted. Give a column "
            "that is settled beforehand."
        )
    first, *others = (list(layout.levels[label]) for layout in layouts)
    if any(levels != first for levels in others):
        raise SpecError(f"'{label}' must have the same levels in every condition.")
    if not 2 <= len(first) <= MAX_LEVEL_COUNT:
        raise SpecError(
            f"'{label}' has {len(first):,} levels; it takes from 2 to {MAX_LEVEL_COUNT}."
        )
    names = tuple(format_level_name(parameter.name, to_coordinate(level)) for level in first)
    if len(set(names)) < len(names):
        raise SpecError(f"the levels of '{label}' must differ in more than spaces and slashes.")
    return Levels(parameter.name, label, names)


def parse_input_weights(
    name: str, table: Mapping[str, Any], layout: Layout | None
) -> dict[str, Any]:
    """What a table gives for each input's weight, which may be a key of its own; {} if even."""
    keyed_weights = {key: value for key, value in table.items() if str(key).startswith(f"{name}[")}
    entry = table.get(name, EVEN)
    if isinstance(entry, str) and entry == EVEN and not keyed_weights:
        return {}
    if layout is None or not layout.inputs:
        raise SpecError("it has a weight for each input, and so needs a task with inputs.")
    inputs = list(map(str, layout.input_names or range(1, layout.inputs + 1)))
    if len(
        names := list(dict.fromkeys(format_level_name(name, input_name) for input_name in inputs))
    ) < len(inputs):
        raise SpecError("the inputs' names must differ in more than spaces and slashes.")
    if isinstance(entry, str) and entry in (FREE, EVEN):
        entry = dict.fromkeys(inputs, FREE) if entry == FREE else {}
    elif is_list(entry) and len(entry) == len(inputs):
        entry = dict(zip(inputs, entry))
    elif not isinstance(entry, Mapping) or {"from", "distribution", "by"} & (entry.keys() - inputs):
        raise SpecError(
            f'give "{EVEN}", "{FREE}", or a list of one weight for each of {format_list(inputs)}.'
        )
    weights = {format_level_name(name, key): value for key, value in entry.items()} | keyed_weights
    for key in weights.keys() - names:
        raise SpecError(f"the task has no such input: {key}. {format_suggestion(key, names)}")
    if missing_keys := [key for key in names if key not in weights]:
        raise SpecError(f"give every input a weight; {format_list(missing_keys)} has none.")
    if free := [key for key in names if str(weights[key]) == FREE]:
        if free != names:
            raise SpecError("the weights sum to 1, so all are free or none is; give them all.")
        share = Share("beta", {"a": 1.0, "b": len(names) - 1.0}, of=name)
        return dict.fromkeys(names, share if names[1:] else 1.0)
    if all(isinstance(value, int | float) and not value for value in weights.values()):
        raise SpecError("every weight is 0; give one above it.")
    return {key: weights[key] for key in names}
