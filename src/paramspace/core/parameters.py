"""Parameters, declared once as the fields of a model or task.

Validation, `paramspace list`, the reference page and the Dataset's coordinates all follow
from the field: its type, its default, and the bounds and description in its `Annotated`.
"""

import dataclasses
import inspect
import math
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, dataclass_transform, get_args, get_origin

import numpy as np
import pydantic

from paramspace.core.errors import SpecError, format_suggestion

REQUIRED: Any = dataclasses.MISSING


class Setting:
    """In `Annotated`, marks a word or number that is never an axis or a coordinate."""


class Unhashed:
    """In `Annotated`, marks a setting that changes no number, and so is no part of a run's key."""


class Files:
    """In `Annotated`, marks a path or glob: relative to the spec, and known by its content."""


class Excluded:
    """In `Annotated`, marks patterns that are left out of `Files`. The class gets those files."""


class Function:
    """In `Annotated`, marks a function, which a spec names as "file.py:function"."""


class PerInput:
    """In `Annotated`, marks weights with an entry for each of the task's inputs."""


class Entries(dict[str, Any]):
    """What a `PerInput` field holds: each input's float, by its name as a parameter."""


@dataclass_transform(frozen_default=True, kw_only_default=True)
class Parameters:
    """Makes each subclass a frozen, keyword-only dataclass."""

    name: ClassVar[str]  # what specs call a built-in model or task
    REVISION: ClassVar[int] = 1  # raised when its numbers change, so no stored run is reused

    def __init_subclass__(cls) -> None:
        # Resolved now, while the module that defines the class is certainly loaded.
        declared = inspect.get_annotations(cls, eval_str=True)
        # A dataclass would ignore a new default, such as `sequences = 20`, that has no type.
        inherited = getattr(cls, "__dataclass_fields__", {})
        restated = {name: field.type for name, field in inherited.items() if name in vars(cls)}
        cls.__annotations__ = restated | declared
        dataclasses.dataclass(frozen=True, kw_only=True)(cls)


def is_built_in(cls: type) -> bool:
    return cls.__module__.startswith(("paramspace.models.", "paramspace.tasks."))


def get_component_name(cls: type[Parameters]) -> str:
    return cls.name if is_built_in(cls) else cls.__name__


def get_parameter_values(instance: Any) -> dict[str, Any]:
    return {field.name: getattr(instance, field.name) for field in dataclasses.fields(instance)}


@dataclasses.dataclass(frozen=True)
class Parameter:
    """One field of a model or task."""

    name: str
    annotation: Any
    default: Any

    @cached_property
    def base(self) -> Any:
        annotated = get_origin(self.annotation) is Annotated
        return get_args(self.annotation)[0] if annotated else self.annotation

    @property
    def marks(self) -> tuple[Any, ...]:
        return getattr(self.annotation, "__metadata__", ())

    @property
    def choices(self) -> tuple[Any, ...]:
        return get_args(self.base) if get_origin(self.base) is Literal else ()

    @cached_property
    def kind(self) -> type | None:
        """float, int, str or bool if the parameter can be an axis; None if it cannot."""
        if any(mark in (Setting, Files, Excluded, Function, PerInput) for mark in self.marks):
            return None
        kinds = {type(choice) for choice in self.choices} or {self.base}
        kind = kinds.pop()
        return kind if not kinds and kind in (float, int, str, bool) else None

    @property
    def description(self) -> str:
        return next((mark for mark in self.marks if isinstance(mark, str)), "")

    @property
    def allowed(self) -> str:
        """The values that the parameter takes, in words; empty if it is no number or word."""
        if self.choices:
            return ", ".join(map(str, self.choices))
        signs = {"gt": ">", "ge": ">=", "lt": "<", "le": "<="}
        marks = [inner for mark in self.marks for inner in getattr(mark, "metadata", [mark])]
        bounds = [
            f"{sign} {getattr(mark, attribute)}"
            for mark in marks
            for attribute, sign in signs.items()
            if getattr(mark, attribute, None) is not None
        ]
        nouns = {float: "a number", int: "a whole number", str: "text", bool: "true or false"}
        return f"{nouns.get(self.kind or self.base, '')} {' and '.join(bounds)}".strip()

    @cached_property
    def _adapter(self) -> pydantic.TypeAdapter[Any]:
        config = pydantic.ConfigDict(arbitrary_types_allowed=True, allow_inf_nan=False)
        return pydantic.TypeAdapter(tuple[self.annotation], config=config)  # type: ignore[name-defined]

    def check(self, value: Any) -> Any:
        """Return `value` cast to the declared type, or say what is wrong with it."""
        if isinstance(value, np.generic):
            value = value.item()
        if self.kind is int and isinstance(value, float) and value.is_integer():
            value = int(value)
        try:
            (checked,) = self._adapter.validate_python((value,), strict=self.kind is not None)
        except pydantic.ValidationError as error:
            raise SpecError(self._complaint(value, error)) from None
        if self.kind is int and abs(checked) >= 2**63:
            raise SpecError(f"{value} is too large; give a whole number below 2^63.")
        return float(checked) + 0.0 if self.kind is float else checked  # -0.0 is 0.0

    def _complaint(self, value: Any, error: pydantic.ValidationError) -> str:
        if self.choices:
            return f"{value!r} is not a choice. {format_suggestion(value, self.choices)}"
        if isinstance(value, list) and self.base in (str, int, float, str | None):
            return f"this cannot be an axis; give {self.allowed or 'one value'}, not a list."
        if (
            isinstance(value, list)
            and set(get_args(self.base)) & {int, float}
            and type(None) in get_args(self.base)
        ):
            return "a parameter that may be None cannot be an axis; declare it float or int alone."
        if self.allowed:
            finite = not isinstance(value, float) or math.isfinite(value)
            return f"{value!r} is not {'allowed' if finite else 'finite'}; give {self.allowed}."
        first = error.errors()[0]
        location = [f"entry {p + 1}" if isinstance(p, int) else p for p in first["loc"][1:]]
        location = [p for p in location if "[" not in p and p not in ("str", "int", "float")]
        hint = f" It should be: {self.description}" if self.description else ""
        return f"{', '.join(location) or repr(value)}: {first['msg'].lower()}.{hint}"


def _get_default(field: Any) -> Any:
    # By type, since a class that was sent to a worker holds a copy of MISSING.
    if not isinstance(field.default_factory, type(REQUIRED)):
        return field.default_factory()
    return REQUIRED if isinstance(field.default, type(REQUIRED)) else field.default


def get_parameters(cls: Any) -> dict[str, Parameter]:
    """The parameters of a model or task class, in the order declared."""
    return {f.name: Parameter(f.name, f.type, _get_default(f)) for f in dataclasses.fields(cls)}
