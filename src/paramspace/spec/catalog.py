"""Finding what a spec names: a built-in model or task, or the user's own Python."""

import importlib
import inspect
import pkgutil
import sys
import types
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from paramspace.core.agent import Agent
from paramspace.core.environment import Environment
from paramspace.core.errors import SpecError, format_suggestion, is_library_file, wrap_user_errors
from paramspace.core.guard import register_inputs
from paramspace.core.model import Model, Specializer
from paramspace.core.parameters import is_built_in
from paramspace.core.task import Task

BASES: dict[str, type] = {"model": Model, "task": Task}
# Which other methods an agent needs depends on its task.
METHODS: dict[type, tuple[str, ...]] = {
    Agent: ("init",),
    Model: ("init", "step"),
    Environment: ("layout", "answer"),
    Task: ("layout", "make"),
}


def _list_module_names(role: str) -> list[str]:
    package = importlib.import_module(f"paramspace.{role}s")
    return [module.name for module in pkgutil.iter_modules(package.__path__)]


def _find_named_classes(role: str, module_name: str) -> dict[str, type]:
    module = importlib.import_module(f"paramspace.{role}s.{module_name}")
    classes = [cls for cls in vars(module).values() if inspect.isclass(cls)]
    return {
        cls.name: cls  # type: ignore[attr-defined]
        for cls in classes
        if issubclass(cls, BASES[role])
        and cls.__module__ == module.__name__
        and "name" in vars(cls)
    }


def built_ins(role: str) -> dict[str, type]:
    """Every class with a `name` in the package, so that a new model or task is one new file."""
    return {
        n: cls
        for module in _list_module_names(role)
        for n, cls in _find_named_classes(role, module).items()
    }


def find(role: str, name: Any, directory: Path) -> type:
    """The model or task class that `name` stands for."""
    if isinstance(name, str) and ":" not in name:
        module = name.replace("-", "_")
        if module in _list_module_names(role) and name in (
            classes := _find_named_classes(role, module)
        ):
            return classes[name]
        raise SpecError(
            f"there is no {role} '{name}'. {format_suggestion(name, built_ins(role))} "
            f'For your own, write "my_{role}.py:ClassName".'
        )
    cls = load(name, directory) if isinstance(name, str) else name
    if isinstance(cls, BASES[role]):
        raise SpecError(f"give the class {type(cls).__name__} itself, with its parameters as keys.")
    if not (inspect.isclass(cls) and issubclass(cls, BASES[role])):
        raise SpecError(f"{name!r} is not a subclass of paramspace.{role.title()}.")
    base = next(base for base in METHODS if issubclass(cls, base))
    for method in METHODS[base]:
        if getattr(cls, method) is getattr(base, method):
            raise SpecError(f"{cls.__name__} has no method `{method}`; write one.")
    return cls


def find_specializer(cls: type) -> Specializer | None:
    if not is_built_in(cls) or issubclass(cls, Agent):  # no agent has one, and the import is slow
        return None
    from paramspace.models.fast import FAST_FORMS

    return FAST_FORMS.get(cls)


def load(reference: str, directory: Path) -> Any:
    """The object named by "file.py:name" or "package.module:name"."""
    where, _, name = reference.rpartition(":")
    if not where or not name:
        raise SpecError(f"'{reference}' names no object; write it as \"file.py:name\".")
    module = (
        _run_file(directory / where) if where.endswith(".py") else _import_module(where, directory)
    )
    if not hasattr(module, name):
        defined_names = [
            n for n, v in vars(module).items() if getattr(v, "__module__", "") == module.__name__
        ]
        raise SpecError(f"{where} has no '{name}'. {format_suggestion(name, defined_names)}")
    return getattr(module, name)


@contextmanager
def _import_neighbours(directory: Path) -> Iterator[None]:
    """Let the user's file import its neighbours, then forget them.

    So an edit takes effect in a running notebook, and two projects' `helpers.py` never meet.
    """
    known, wrote = set(sys.modules), sys.dont_write_bytecode
    directory = directory.resolve()
    sys.path.insert(0, str(directory))
    sys.dont_write_bytecode = True
    importlib.invalidate_caches()
    try:
        with wrap_user_errors():
            yield
    finally:
        sys.path.remove(str(directory))
        sys.dont_write_bytecode = wrote
        for name in set(sys.modules) - known:
            file = getattr(sys.modules[name], "__file__", None)
            if file and Path(file).is_relative_to(directory) and not is_library_file(file):
                del sys.modules[name]


@contextmanager
def _hide_neighbours(directory: Path) -> Iterator[None]:
    """Hide the imported modules that `directory` also has, as a notebook may hold stale ones."""
    neighbour_names = {path.stem for path in directory.glob("*.py")} - {"__main__"}
    neighbour_names |= {path.parent.name for path in directory.glob("*/__init__.py")}
    hidden = {}
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] in neighbour_names:
            file = getattr(module, "__file__", None)
            if file and not is_library_file(file):
                hidden[name] = sys.modules.pop(name)
    try:
        yield
    finally:
        sys.modules.update(hidden)


def _run_file(path: Path) -> types.ModuleType:
    register_inputs(path)
    try:
        source = path.read_bytes()
    except OSError as error:
        raise SpecError(
            f"{path} cannot be read ({error.strerror}); paths are relative to the spec."
        ) from None
    module = types.ModuleType(f"{path.stem}_for_paramspace")
    module.__file__ = str(path.resolve())
    with _hide_neighbours(path.parent), _import_neighbours(path.parent):
        sys.modules[module.__name__] = module
        exec(compile(source, module.__file__, "exec"), vars(module))
    return module


def _import_module(name: str, directory: Path) -> types.ModuleType:
    with _import_neighbours(directory):
        try:
            return importlib.import_module(name)
        except ModuleNotFoundError as error:
            if not f"{name}.".startswith(f"{error.name}."):
                raise
            raise SpecError(f"there is no module '{name}'; a file's name needs its .py.") from None
