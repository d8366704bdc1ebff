"""The one check before any write: no file that was read as input is ever written over.

Readers call `note_read`, and writers `check_writable`. A command also reserves its outputs before
it reads anything, so that a clash is found as the input is opened, ahead of the work.
Data that only the user's code opens are not noted. They are safe because an existing CSV or netCDF
file is replaced only if it is recognisably an earlier output.
"""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from fnmatch import fnmatch
from pathlib import Path

from paramspace.core.diagnostics import DiagnosticError, DiagnosticType, Outcome
from paramspace.core.errors import SpecError

FOREIGN_CSV = DiagnosticType(
    "foreign-csv",
    Outcome.REFUSED,
    "{path} exists and is not an unedited output of this release, so it may be your own file or "
    "one of the inputs. It is not overwritten: move or delete it, or choose another name.",
)

_inputs: dict[tuple[int, int], Path] = {}  # by device and inode, as a file may have many names
_patterns: set[tuple[Path, str]] = set()  # with the folder of each; they would match later files
_reserved: list[Path] = []


def register_inputs(*paths: Path, pattern: tuple[Path, str] | None = None) -> None:
    for path in paths:
        with suppress(OSError, ValueError):
            status = path.stat()
            _inputs[status.st_dev, status.st_ino] = path.absolute()
    if pattern:
        _patterns.add((pattern[0].resolve(), pattern[1]))
    for output in _reserved:
        _check_no_input(output)


def _check_no_input(path: Path) -> None:
    with suppress(OSError, KeyError):
        status = path.stat()
        if path.samefile(_inputs[status.st_dev, status.st_ino]):  # an inode may be used again
            raise SpecError(f"{path} is one of the inputs. It is not overwritten: choose another.")
    for folder, pattern in list(_patterns):
        relative_path = Path(os.path.relpath(path.parent.resolve(), folder), path.name)
        is_at_its_depth = "**" in pattern or len(relative_path.parts) == len(Path(pattern).parts)
        is_below = relative_path.parts[0] != os.pardir and not relative_path.name.startswith(".")
        if (
            is_at_its_depth
            and is_below
            and fnmatch(relative_path.as_posix(), pattern.replace("**/", "*"))
        ):
            raise SpecError(
                f"{path} would stand among the files that {folder / pattern} matches, and be read "
                "as data; choose another name."
            )


def check_writable(path: Path) -> None:
    """Refuse, without making anything, a path where no file could or should be written."""
    if path.is_dir():
        raise SpecError(f"{path} is a folder; choose another output.")
    existing = next(folder for folder in path.absolute().parents if os.path.lexists(folder))
    if not existing.is_dir():
        raise SpecError(
            f"{path} cannot be written, as {existing} is a file; choose another output."
        )
    if not os.access(existing, os.W_OK | os.X_OK):
        raise SpecError(
            f"{path} cannot be written, as {existing} is read-only; choose another output."
        )
    _check_no_input(path)


def get_checksum_path(path: Path) -> Path:
    """Return the hidden file that marks the CSV at `path` as our output; CSV has no metadata."""
    return path.with_name(f".{path.name}.paramspace")


def compute_checksum(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def check_replaceable_csv(path: Path) -> None:
    """Refuse `path` if it has content that we did not write, or that was edited since."""
    if not path.is_file() or not path.stat().st_size:
        return
    checksum_path = get_checksum_path(path)
    if not checksum_path.is_file() or checksum_path.read_bytes() != compute_checksum(path).encode():
        raise DiagnosticError(FOREIGN_CSV(path=path))


@contextmanager
def reserve_outputs(*outputs: Path | None) -> Iterator[None]:
    """For the work of one command, which writes these files after it."""
    paths = [path for path in outputs if path]
    for number, path in enumerate(paths):
        check_writable(path)
        if any(path.resolve() == other.resolve() for other in paths[:number]):
            raise SpecError(f"{path} is named for two outputs; give each its own.")
        if path.suffix.lower() == ".csv":
            check_replaceable_csv(path)
    _reserved[:] = paths
    try:
        yield
    finally:
        _reserved.clear()


def clear_inputs() -> None:
    _inputs.clear()
    _patterns.clear()
