"""The error for input that the user can mend, and the wording that such errors share."""

import difflib
import math
import site
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path


class SpecError(ValueError):
    """A spec, file, model or argument is wrong. The message names the cause and the fix."""

    def with_prefix(self, prefix: str) -> "SpecError":
        """Return this error with `prefix`, a file or a key, before its message."""
        return SpecError(f"{prefix}: {self}")


class MissingStepsError(SpecError):
    """A spec is a prior, where a grid or a sample is wanted."""

    def with_prefix(self, prefix: str) -> "MissingStepsError":
        return MissingStepsError(f"{prefix}: {self}")


class DeadlineExceededError(Exception):
    """The deadline has passed. The round in hand is dropped whole, since its cheap runs would be
    the ones to have finished, and the answer is that of the rounds before."""


# How each note begins that says that the work ended before its goal.
STOP_NOTE_PREFIXES = "The time ran out", "The limit on runs was reached"


def check_precision(precision: float) -> None:
    if not 0 < precision < math.inf:
        raise SpecError(f"precision must be above 0, not {precision}.")


def format_list(options: Iterable[object], most: int = 12) -> str:
    """Name the first few of `options`, and count the rest."""
    names = [str(option) for option in options]
    rest = f", and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest if names else "none"


def format_participants(names: Iterable[object]) -> str:
    name_list = list(names)
    return f"participant{'s' * (len(name_list) > 1)} {format_list(name_list)}"


def format_conjunction(words: Iterable[object]) -> str:
    *first, last = [str(word) for word in words] or [""]
    return f"{', '.join(first)} and {last}" if first else last


def format_suggestion(word: object, options: Iterable[object], most: int = 12) -> str:
    """Offer the option nearest to a misspelt `word`, and the others."""
    names = {str(option).lower(): str(option) for option in options}
    nearest = difflib.get_close_matches(str(word).lower(), names, n=1)
    guess = f"Did you mean '{names[nearest[0]]}'? " if nearest else ""
    return f"{guess}Choose from: {format_list(names.values(), most)}."


def format_byte_count(size: float) -> str:
    """A number of bytes, in words."""
    for unit in ("bytes", "kB", "MB", "GB"):
        if size < 999.5:
            return f"{size:.3g} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


@contextmanager
def prefix_errors(location: object) -> Iterator[None]:
    """Put `place`, a file or a key, before the message of any SpecError."""
    try:
        yield
    except SpecError as error:
        raise error.with_prefix(str(location)) from error.__cause__


@cache
def is_library_file(filename: str) -> bool:
    """Whether a source file belongs to Python, to an installed package or to paramspace."""
    roots = [sysconfig.get_path("stdlib"), *site.getsitepackages(), site.getusersitepackages()]
    roots.append(str(Path(__file__).parents[1]))
    path = Path(filename).resolve()
    return filename.startswith(("<frozen", "<string>")) or any(
        path.is_relative_to(Path(root).resolve()) for root in roots
    )


def locate_user_frame(error: BaseException) -> str | None:
    """The innermost line of the user's own code in a traceback, if there is one."""
    frames = traceback.extract_tb(error.__traceback__)
    user_frames = [frame for frame in frames if frame.filename.endswith(".py") or frame.line]
    user_frames = [frame for frame in user_frames if not is_library_file(frame.filename)]
    if not user_frames:
        return None
    return f"{user_frames[-1].filename}, line {user_frames[-1].lineno}" + (
        f" (`{user_frames[-1].line}`)" if user_frames[-1].line else ""
    )


@contextmanager
def wrap_user_errors() -> Iterator[None]:
    """Turn an exception raised in the user's code into a SpecError that points at their line."""
    try:
        yield
    except (SpecError, MemoryError):
        raise
    except SyntaxError as error:
        raise SpecError(f"{error.filename}, line {error.lineno}: {error.msg}") from error
    except Exception as error:
        line = locate_user_frame(error)
        if line is None:
            raise
        cause = str(error).partition("\n")[0]
        if isinstance(error, ModuleNotFoundError):
            cause += ". Install it; or, if it is a file beside yours, import it outside functions."
        raise SpecError(f"{line}: {type(error).__name__}: {cause}") from error
