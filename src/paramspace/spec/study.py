"""Reading specs, and studies: one task with several models, each of which makes a spec.

    [task]
    ...
    [models.one-rate]
    name = "q-learning"

`study.toml:one-rate` names one of them, and is a spec like any other.
"""

import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from paramspace.core.documents import read_toml
from paramspace.core.errors import SpecError, format_list, format_suggestion, prefix_errors

Source = str | os.PathLike[str] | Mapping[str, Any]

UNNAMED = "spec"  # what errors call a dict
# Tables that a model may have for itself, in place of the study's.
OWN = ("pretrain", "sample", "times", "observation", "population")
MOST_MODELS = 200


def _split_source(source: str | os.PathLike[str]) -> tuple[Path, str | None]:
    """A file, and the name of one of its models."""
    match = re.fullmatch(r"(.*?\.toml):(.+)", os.fspath(source), re.I | re.S)
    return (Path(match[1]), match[2]) if match else (Path(source), None)


def get_result_stem(source: str | os.PathLike[str]) -> str:
    """What a spec's results are called."""
    path, model = _split_source(source)
    return path.stem if model is None else "-".join([path.stem, *re.findall(r"[\w-]+", model)])


def is_file(source: str | os.PathLike[str]) -> bool:
    return _split_source(source)[0].suffix.lower() == ".toml"


def _whole(source: Source) -> tuple[dict[str, Any], str, Path]:
    if hasattr(source, "data_vars"):
        raise SpecError("this Dataset is a result; give the spec that made it, a path or a dict.")
    if isinstance(source, Mapping):
        return dict(source), UNNAMED, Path()
    if not isinstance(source, str | os.PathLike):
        raise SpecError(
            f"a spec is the path of a TOML file, or a dict; not {type(source).__name__}."
        )
    if (path := _split_source(source)[0]).suffix == ".nc":
        raise SpecError(f"{source} is a result; give the spec that made it, a TOML file.")
    return read_toml(path), str(source), path.parent


def _specs_in(study: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
    models = study["models"]
    if "model" in study:
        raise SpecError("it has both [model] and [models]; name each model, as in [models.first].")
    if not isinstance(models, Mapping) or not 0 < len(models) <= MOST_MODELS:
        raise SpecError(f"models: give from 1 to {MOST_MODELS} tables, such as [models.first].")
    shared, specs = {key: value for key, value in study.items() if key != "models"}, {}
    for name, table in models.items():
        if not isinstance(table, Mapping) or not str(name).strip():
            raise SpecError(f"models.{name}: each model is a table with a name: [models.NAME].")
        model = {key: value for key, value in table.items() if key not in OWN}
        specs[str(name)] = (
            shared | {key: table[key] for key in OWN if key in table} | {"model": model}
        )
    if len({get_result_stem(f"_.toml:{name}").casefold() for name in specs}) < len(specs):
        raise SpecError("models: their names must differ in more than signs and capitals.")
    return specs


def read(source: Source) -> tuple[dict[str, Any], str, Path]:
    """A spec's keys, its name in errors, and the folder that its paths are relative to."""
    document, name, folder = _whole(source)
    model = None if isinstance(source, Mapping) else _split_source(source)[1]
    if model is None and "models" not in document:
        return document, name, folder
    with prefix_errors(name):
        if "models" not in document:
            raise SpecError("this file has no [models]; give its name alone.")
        specs = _specs_in(document)
        if model is None and len(specs) > 1:
            raise SpecError(
                f"this takes one model, and the study has {format_list(specs)}. Choose one, as in "
                f'"study.toml:{next(iter(specs))}".'
            )
        if model is not None and model not in specs:
            raise SpecError(f"there is no such model. {format_suggestion(model, specs)}")
        return specs[next(iter(specs)) if model is None else model], name, folder


def list_study_models(source: Source) -> dict[str, Source] | None:
    """A study's specs by the names of its models; None for a plain spec."""
    if not isinstance(source, Mapping) and (model := _split_source(source)[1]) is not None:
        return {model: source}
    document, name, _ = _whole(source)
    if "models" not in document:
        return None
    with prefix_errors(name):
        specs = _specs_in(document)
    return dict(specs) if isinstance(source, Mapping) else {n: f"{source}:{n}" for n in specs}


def is_study(source: Source) -> bool:
    """A whole one, whose answers come by name."""
    return (isinstance(source, Mapping) or not _split_source(source)[1]) and bool(
        list_study_models(source)
    )


def with_changes(
    source: Source, changes: Mapping[str, Any]
) -> list[tuple[str, Source, dict[str, Any]]]:
    """Each model's name, its spec, and its changes: `models.NAME.rate` is that model's alone."""
    models = list_study_models(source) or {"": source}
    changes_by_model: dict[str, dict[str, Any]] = {name: {} for name in models}
    for key, value in changes.items():
        name, _, rest = key.removeprefix("models.").partition(".")
        if not key.startswith("models.") or "" in models:
            for model_changes in changes_by_model.values():
                model_changes[key] = value
        elif name not in models or not rest:
            raise SpecError(
                f"{key}: write it as models.NAME.KEY. {format_suggestion(name, models)}"
            )
        else:
            changes_by_model[name][rest if rest.partition(".")[0] in OWN else f"model.{rest}"] = (
                value
            )
    return [(name, spec, changes_by_model[name]) for name, spec in models.items()]
