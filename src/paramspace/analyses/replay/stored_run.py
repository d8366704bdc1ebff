"""Select one run of a stored result, and rebuild the sweep that made it."""

import tomllib
from collections.abc import Mapping, Sequence
from itertools import chain, repeat
from pathlib import Path

import numpy as np
import xarray as xr

from paramspace.core.diagnostics import DiagnosticError, DiagnosticType, Outcome
from paramspace.core.errors import SpecError, format_suggestion
from paramspace.core.names import to_coordinate
from paramspace.core.selection import match_terms
from paramspace.spec.axes import as_typed
from paramspace.spec.loading import load
from paramspace.spec.stages import name_pretraining_axis
from paramspace.spec.sweep import Sweep
from paramspace.store.schema import get_space

PRINTED_DIGITS = (3, 4, 6)  # the significant digits with which figures print a parameter
AMBIGUOUS_VALUE = DiagnosticType(
    "ambiguous-value",
    Outcome.REFUSED,
    "cell: {name} = {value} could be any of {values}; give more digits.",
)

# A class, "file.py:Class", or keys that replace those of the stored table.
type Override = type | str | Mapping[str, object] | None


def select_run(dataset: xr.Dataset, cell: Mapping[str, object], run: int | None) -> xr.Dataset:
    """Return the run `run` of `dataset` at `cell`, which may omit any axis that has one value."""
    if "run" not in dataset.coords:
        raise SpecError("this result has no runs left; give it as it was before averaging them.")
    cell = dict(cell)
    if run is not None and cell.setdefault("run", run) != run:
        raise SpecError(f"cell names run {cell['run']}, and the argument run {run}; give one.")
    cell.setdefault("run", np.ravel(dataset["run"])[0])
    axis_names = [str(dim) for dim in dataset["status"].dims if dim != "run"]
    for name in cell:
        if name not in dataset.coords:
            suggestion = format_suggestion(name, axis_names)
            raise SpecError(f"cell: the result has no axis '{name}'. {suggestion}")
    for name, value in (dict.fromkeys(axis_names) | cell).items():
        index = _find_coordinate(name, value, np.atleast_1d(dataset[name]).tolist())
        dataset = dataset.isel(dict.fromkeys(dataset[name].dims, index))
    return dataset


def _find_coordinate(name: str, requested: object, coordinates: list[object]) -> int:
    """Return the index of `requested` among the `coordinates` of the axis `name`."""
    if requested is None:
        if len(coordinates) > 1:
            raise SpecError(f"cell: give a value for the axis '{name}'.")
        return 0
    value = to_coordinate(np.asarray(requested).item())
    if name == "participant" and (is_match := match_terms(value, coordinates)).sum() == 1:
        return int(is_match.argmax())  # 7 matches 007
    if value not in coordinates and isinstance(value, float):
        (value,) = as_typed([requested])
    if value not in coordinates:
        value = _resolve_rounded_value(name, value, coordinates)
    if value not in coordinates:
        suggestion = format_suggestion(value, coordinates)
        raise SpecError(f"the result has no {name} = {value!r}. {suggestion}")
    return coordinates.index(value)


def _resolve_rounded_value(name: str, value: object, coordinates: list[object]) -> object:
    """Return the coordinate that a figure prints as `value`, or `value` if there is none."""
    candidates = {
        coordinate
        for coordinate in coordinates
        if isinstance(coordinate, float)
        and any(
            value in (text := f"{coordinate:.{digits}g}", float(text)) for digits in PRINTED_DIGITS
        )
    }
    if len(candidates) > 1:
        raise DiagnosticError(AMBIGUOUS_VALUE(name=name, value=value, values=sorted(candidates)))
    return candidates.pop() if candidates else value


def get_spec_directory(dataset: xr.Dataset) -> Path:
    """Return the directory that the paths in `dataset`'s recorded spec are relative to."""
    encoding = dataset.encoding
    result_directory = Path(encoding["source"]).parent if "source" in encoding else Path()
    recorded_directory = result_directory / dataset.attrs.get("spec_folder", ".")
    return Path(encoding.get("spec_folder", recorded_directory))


def rebuild_sweep(
    stored_run: xr.Dataset,
    spec_directory: Path,
    model: Override,
    task: Override,
    pretrain: Sequence[Override],
    score: object,
) -> Sweep:
    """Load the spec of `stored_run`, narrowed to its cell and condition, with the caller's code."""
    spec = tomllib.loads(stored_run.attrs["spec"])
    spec.pop("sample", None)
    if score is not None:
        spec["measure"]["score"] = _make_paths_absolute("score", score)
    elif ":" in (reference := str(spec["measure"].get("score"))):
        raise SpecError(f"this result was made with {reference}; hand it to replay as score=...")
    observation_table = spec.get("times") or spec.get("observation", {})
    pretraining_tables = spec.get("pretrain", [])
    pretraining_axes = {
        name_pretraining_axis(key, index, len(pretraining_tables)): (table, key)
        for index, table in enumerate(pretraining_tables)
        for key in table
    }
    for role, override in [("model", model), ("task", task)]:
        for name, value in get_space(stored_run, role).fixed.items():
            main_table = spec[role] if name in spec[role] else observation_table
            table, key = (main_table, name) if name in main_table else pretraining_axes[name]
            is_boolean = isinstance(np.ravel(table[key])[0], np.bool_)
            value = value == "true" if is_boolean else value
            # An axis of pretraining stays a list, so that the fingerprint does not change.
            table[key] = value if table is main_table else [value]
        spec[role] = _apply_override(spec[role], override, role)
    spec["pretrain"] = [
        _apply_override(table, override, "pretrain")
        for table, override in zip(pretraining_tables, chain(pretrain, repeat(None)))
    ]
    return load(spec, recorded=spec_directory)


def _apply_override(
    table: dict[str, object], override: Override, argument_name: str
) -> dict[str, object]:
    """Return the stored `table` with `override`, which must replace all its code and DataFrames."""
    changes: dict[str, object] = {}
    if isinstance(override, Mapping):
        changes = dict(override)
    elif override:
        changes = {"name": override}
    for key, value in table.items():
        is_code = isinstance(value, str) and ":" in value and key in ("name", "prepare")
        if key not in changes and (is_code or value == "<DataFrame>"):
            example = "..." if key == "name" else f'{{"{key}": ...}}'
            raise SpecError(
                f"this result was made with {value}; hand it to replay as "
                f"{argument_name}={example}."
            )
    return table | {key: _make_paths_absolute(key, value) for key, value in changes.items()}


def _make_paths_absolute(key: str, value: object) -> object:
    """Resolve the caller's paths, which are relative to the working directory and not the spec."""
    if isinstance(value, list | tuple):
        return type(value)(_make_paths_absolute(key, item) for item in value)
    is_code_path = key in ("name", "prepare", "score") and ".py:" in str(value)
    is_path = key in ("file", "participants") or is_code_path
    if isinstance(value, Path) or (isinstance(value, str) and is_path):
        return type(value)(Path(value).expanduser().absolute())
    return value
