"""Reading TOML documents, specs and human files, and saying what is wrong with one."""

import re
import tomllib
import unicodedata
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import pydantic

from paramspace.core.errors import SpecError, format_suggestion, prefix_errors
from paramspace.core.guard import register_inputs

MAX_CHARACTER_COUNT = 20_000_000
MAX_ENTRY_COUNT = 20_000_000
MAX_NESTING_DEPTH = 32  # of tables and lists within one another
TOO_DEEP = (
    f"its tables and lists are nested more than {MAX_NESTING_DEPTH} deep, which is the limit."
)

# TOML's four kinds of string, closed or not, and its comments.
QUOTED = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?|'
    r"'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+",
    re.DOTALL,
)
LONG_KEY = re.compile(rf"(?:\.[ \t]*+[\w-]++[ \t]*+){{{MAX_NESTING_DEPTH}}}")
ESCAPED = re.compile(r"[\b\t\n\f\r\\]\w+")  # what "data\trials" has become, or 'data\trials'
AS_TYPED = str.maketrans({"\b": r"\b", "\t": r"\t", "\n": r"\n", "\f": r"\f", "\r": r"\r"})
BACKSLASHES = (
    r"If this is a Windows path, write it with forward slashes, as in "
    r'"C:/data/trials.csv": within double quotes a backslash starts an escape, so \t is a tab.'
)


class Section(pydantic.BaseModel, extra="forbid", strict=True, allow_inf_nan=False):
    """A table of a document, with a fixed set of keys."""


def read_toml(path: Path) -> dict[str, Any]:
    register_inputs(path)
    with prefix_errors(path):
        try:
            with path.open(encoding="utf-8-sig") as file:
                text = file.read(MAX_CHARACTER_COUNT + 1)
            return parse_toml(text)
        except OSError as error:
            raise SpecError(f"cannot be read ({error.strerror}); check the path.") from None
        except UnicodeDecodeError:
            raise SpecError("is not UTF-8 text; save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise SpecError(f"is not valid TOML: {error}. {_advice(text, error)}") from None


def parse_toml(text: str) -> dict[str, Any]:
    """Within the limits: tomllib recurses into brackets, and is quadratic in a key's dots."""
    if len(text) > MAX_CHARACTER_COUNT:
        raise SpecError(f"it has more than {MAX_CHARACTER_COUNT:,} characters, which is the limit.")
    if LONG_KEY.search(QUOTED.sub("_", text)):
        raise SpecError(TOO_DEEP)
    try:
        document = tomllib.loads(text)
    except RecursionError:
        raise SpecError(TOO_DEEP) from None
    except tomllib.TOMLDecodeError:
        raise
    except ValueError:  # from int()
        raise SpecError("it has a number of thousands of digits; shorten it.") from None
    check_size(document)
    return document


def _advice(text: str, error: tomllib.TOMLDecodeError) -> str:
    lines, number = text.split("\n"), re.search(r"at line (\d+)", str(error))
    line = lines[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    if "\\" in line:
        return BACKSLASHES
    if line.lstrip().startswith("```"):
        return "Take out the lines of backticks, which only frame the text on a page."
    if odd := [c for c in QUOTED.sub("", line) if not c.isascii()]:
        return (
            f"That line has a {unicodedata.name(odd[0], repr(odd[0])).lower()} outside straight "
            "quotes; type it anew with plain spaces and signs, and put words in straight quotes."
        )
    return (
        'Words need straight quotes, as in name = "lag", and numbers a digit before the point, '
        "as in 0.5."
    )


def _layers(document: Any) -> Iterator[list[Any]]:
    """A document's values at each depth. It may hold itself, or one list many times."""
    layer, count = [document], 0
    for _ in range(MAX_NESTING_DEPTH + 1):
        yield layer
        kinds = {kind for kind in set(map(type, layer)) if issubclass(kind, Mapping | list | tuple)}
        holders = [value for value in layer if type(value) in kinds]
        if not holders:
            return
        if (count := count + sum(map(len, holders))) > MAX_ENTRY_COUNT:
            raise SpecError(f"it has more than {MAX_ENTRY_COUNT:,} values, which is the limit.")
        layer = [*chain.from_iterable(h.values() if isinstance(h, Mapping) else h for h in holders)]
    raise SpecError(TOO_DEEP)


def check_size(document: Any) -> None:
    """Refuse what is too deep or too large, before anything walks it or prints it."""
    deque(_layers(document), maxlen=0)


@contextmanager
def explain_path_errors(document: Any) -> Iterator[None]:
    """Explain an error about a path whose backslashes were read as escapes, or kept."""
    try:
        yield
    except SpecError as error:
        words = (value for layer in _layers(document) for value in layer if isinstance(value, str))
        for piece in (piece for word in words for piece in ESCAPED.findall(word)):
            if piece in str(error) or repr(piece)[1:-1] in str(error):
                message = str(error).translate(AS_TYPED)
                raise SpecError(f"{message} {BACKSLASHES}") from error.__cause__
        raise


def check_section[S: Section](section: type[S], table: Any, table_key: str = "") -> S:
    """Validate a table, or name the key that is wrong and the fix."""
    check_size(table)
    if not isinstance(table, Mapping):
        raise SpecError(f"{table_key}: {table!r} is not a table of keys and values.")
    prefix = f"{table_key}." if table_key else ""
    keys = [field.alias or name for name, field in section.model_fields.items()]
    for key in table:
        if key not in keys:
            raise SpecError(f"{prefix}{key}: there is no such key. {format_suggestion(key, keys)}")
    try:
        return section.model_validate(dict(table))
    except pydantic.ValidationError as error:
        first = error.errors()[0]
        if isinstance(cause := first.get("ctx", {}).get("error"), SpecError):
            raise cause from None  # a validator's own message
        key = f"{prefix}{first['loc'][0]}"
        if first["type"] == "missing":
            raise SpecError(f"{key}: this is missing; add it.") from None
        should = first["msg"].replace("Input should", "it should").replace("dictionary", "table")
        raise SpecError(f"{key}: {first['input']!r} is not allowed; {should}.") from None
