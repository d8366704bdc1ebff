"""The files that a spec's paths and patterns stand for."""

import glob
import os
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

from paramspace.core.diagnostics import DiagnosticError, DiagnosticType, Outcome
from paramspace.core.errors import SpecError, format_suggestion
from paramspace.core.guard import register_inputs
from paramspace.core.names import get_natural_sort_key

UNMATCHED_EXCLUSION = DiagnosticType(
    "unmatched-exclusion",
    Outcome.REFUSED,
    "{pattern!r} matches no file, so it excludes nothing. Correct it or remove it. {suggestion}",
    acceptable=True,
)


def list_patterns(value: object, min_count: int = 1) -> Sequence[Any]:
    patterns = value if isinstance(value, list | tuple) else [value]
    if len(patterns) < min_count or not all(
        isinstance(pattern, str | os.PathLike) for pattern in patterns
    ):
        raise SpecError(f'{value!r} is not a path; write one such as "data/*.csv".')
    return patterns


def _list_matches(pattern: Path, directory: Path) -> list[Path]:
    if (directory / pattern).is_file():
        return [directory / pattern]
    names = glob.glob(str(pattern), root_dir=directory, recursive=True)  # noqa: PTH207
    return [
        directory / name
        for name in sorted(names, key=get_natural_sort_key)
        if (directory / name).is_file()
    ]


def register_matching_files(pattern: Path, directory: Path) -> list[Path]:
    """Its files, which no output may then replace, or join and so be taken for data."""
    wildcard_index = next((n for n, part in enumerate(pattern.parts) if glob.has_magic(part)), None)
    fixed, rest = (
        directory.joinpath(*pattern.parts[:wildcard_index]),
        "/".join(pattern.parts[wildcard_index:]),
    )
    paths = _list_matches(pattern, directory)
    register_inputs(*paths, pattern=None if wildcard_index is None else (fixed, rest))
    return paths


def expand_patterns(patterns: Sequence[Any], directory: Path) -> tuple[Path, ...]:
    """Each pattern's files in natural order, and each file once."""
    files = []
    for pattern in (Path(text).expanduser() for text in patterns):
        if not (paths := register_matching_files(pattern, directory)):
            raise SpecError(
                f"no file matches {directory / pattern}; paths are relative to the spec."
            )
        files += paths
    return tuple(dict.fromkeys(files))


def _match_exclusion(pattern: Path, files: Mapping[Path, Path], directory: Path) -> set[Path]:
    """Return the `files`, which map to their resolved paths, that `pattern` matches."""
    named_paths = {file.resolve() for file in _list_matches(pattern, directory)}
    length = len(pattern.parts)
    return {
        file
        for file, resolved in files.items()
        if resolved in named_paths
        or (length and (file.parts[-length:] == pattern.parts or file.match(str(pattern))))
    }


def find_excluded_files(
    files: Sequence[Path], patterns: Sequence[Any], directory: Path, accept: Collection[str] = ()
) -> set[Path]:
    """The `files` whose path ends in one of the patterns, or is one of them from `directory`.

    A pattern that matches no file at all may be a typo that leaves a participant in the data. It
    is refused unless its diagnostic code is in `accept`.
    """
    matched, resolved = set[Path](), {file: file.resolve() for file in files}
    for text in map(os.fspath, patterns):
        pattern = Path(text.replace("\\", "/")).expanduser()  # as typed on Windows
        matches = _match_exclusion(pattern, resolved, directory)
        if not (matches or _list_matches(pattern, directory) or UNMATCHED_EXCLUSION.code in accept):
            suggestion = format_suggestion(pattern.name, [file.name for file in files], 4)
            raise DiagnosticError(UNMATCHED_EXCLUSION(pattern=text, suggestion=suggestion))
        matched |= matches
    return matched
