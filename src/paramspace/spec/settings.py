"""The parameters of a model or task that cannot be axes: functions, files, columns and tables."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from paramspace.core.errors import SpecError
from paramspace.core.guard import register_inputs
from paramspace.core.names import to_relative_path
from paramspace.core.parameters import Files, Function, Parameter, get_component_name, is_built_in
from paramspace.spec import catalog, files


def format_reference(target: object, directory: Path) -> str:
    """Return how a resolved spec in `directory` names a class or a function."""
    if isinstance(target, str):
        module, _, name = target.rpartition(":")
        return f"{to_relative_path(module, directory)}:{name}" if module.endswith(".py") else target
    if isinstance(target, type) and is_built_in(target):
        return get_component_name(target)
    return f"{getattr(target, '__module__', '')}:{getattr(target, '__qualname__', 'function')}"


def load_function(value: object, directory: Path) -> tuple[Callable[..., Any], str]:
    """Return the function that `value` is or names, and its reference for the resolved spec."""
    function = catalog.load(value, directory) if isinstance(value, str) else value
    if not callable(function):
        raise SpecError(f'{value!r} is not a function; write "file.py:function".')
    return function, format_reference(value, directory)


def parse_setting(parameter: Parameter, value: object, directory: Path) -> tuple[object, object]:
    """Return `value` as the class receives it, and as the resolved spec records it."""
    if Function in parameter.marks and value is not None:
        return load_function(value, directory)
    if Files in parameter.marks and value is not None:
        if hasattr(value, "columns"):
            return value, "<DataFrame>"
        patterns = files.list_patterns(value)
        relative_patterns = [to_relative_path(pattern, directory) for pattern in patterns]
        recorded = relative_patterns if patterns is value else relative_patterns[0]
        return files.expand_patterns(patterns, directory), recorded
    checked = parameter.check(value)
    if isinstance(checked, Path):
        register_inputs(path := directory / checked.expanduser())
        return path.resolve(), to_relative_path(checked, directory)
    if isinstance(checked, list | tuple) and any(isinstance(item, Path) for item in checked):
        register_inputs(*(paths := [directory / item.expanduser() for item in checked]))
        resolved_paths = type(checked)(path.resolve() for path in paths)
        return resolved_paths, [to_relative_path(item, directory) for item in checked]
    return checked, value


def exclude_files(
    settings: Mapping[str, Any], exclusion_key: str, file_keys: list[str], directory: Path
) -> dict[str, tuple[Path, ...]]:
    """Return the settings `file_keys` without the excluded files, and `exclusion_key` with them."""
    if not all(isinstance(settings[key], tuple) for key in file_keys):
        raise SpecError("it leaves out files, and a DataFrame has none; use `where` for rows.")
    paths = [path for key in file_keys for path in settings[key]]
    patterns = files.list_patterns(settings[exclusion_key], min_count=0)
    excluded = files.find_excluded_files(paths, patterns, directory, settings.get("accept") or ())
    included = {
        key: tuple(path for path in settings[key] if path not in excluded) for key in file_keys
    }
    if not all(included.values()):
        raise SpecError("it leaves out every file.")
    return included | {exclusion_key: tuple(path for path in paths if path in excluded)}


def format_exclusions(value: object, directory: Path) -> list[str]:
    """Return the patterns of an exclusion, as the resolved spec records them."""
    return [
        to_relative_path(path, directory) if path.is_absolute() else path.as_posix()
        for path in map(Path, files.list_patterns(value, min_count=0))
    ]
