"""A user's own training and test strings, from a file in any format of trial files."""

from typing import Any, NamedTuple
from unicodedata import normalize

from paramspace.core.errors import SpecError, format_suggestion, prefix_errors
from paramspace.data.readers.names import normalize_column_name
from paramspace.data.readers.values import DEFAULT_MISSING_VALUES
from paramspace.tasks.parts.blocks import SEPARATORS
from paramspace.tasks.parts.item_file import ItemRows, read_items
from paramspace.tasks.parts.items import KINDS

COLUMNS = ("string", "phase", "kind")


class String(NamedTuple):
    text: str
    symbols: tuple[str, ...]
    kind: int | None  # None in training
    test_set: str
    place: str
    row: int


def read_rows(files: Any, encoding: str | None = None) -> ItemRows:
    return read_items(files, COLUMNS, ["test_set"], encoding)


def parse_strings(rows: ItemRows, separator: str) -> list[String]:
    """With no `separator`, each character is a symbol."""
    strings, cells = [], rows.cells.reindex(columns=[*COLUMNS, "test_set"], fill_value="")
    for row, (location, row_cells) in enumerate(zip(rows.places, cells.to_numpy())):
        with prefix_errors(location):
            text, phase, kind, test_set = (normalize("NFC", cell).strip() for cell in row_cells)
            parsed = parse_symbols(text, separator), _parse_kind(text, phase, kind)
            strings.append(String(text, *parsed, test_set, location, row))
    if not separator:
        _refuse_separators(strings)
    return strings


def _refuse_separators(strings: list[String]) -> None:
    """A mark that only ever stands between symbols, in most strings, is hardly a symbol."""
    for mark in sorted({mark for string in strings for mark in SEPARATORS.findall(string.text)}):
        marked = [string for string in strings if mark in string.text]
        if 2 * len(marked) > len(strings) and all(all(s.text.split(mark)) for s in marked):
            raise SpecError(
                f"{marked[0].place}: if '{mark}' parts the symbols of '{marked[0].text}', add "
                f'separator = "{mark}". If it is a symbol, part them all by spaces, and add '
                'separator = " ".'
            )


def parse_symbols(text: str, separator: str) -> tuple[str, ...]:
    if not text:
        raise SpecError("the string is empty.")
    if not separator:
        if len(text.split()) > 1:
            raise SpecError(
                f"'{text}' has spaces; if they part its symbols, add separator = \" \"."
            )
        return tuple(text)
    symbols = text.split() if separator.isspace() else [s.strip() for s in text.split(separator)]
    if "" in symbols:
        raise SpecError(f"'{text}' has an empty symbol.")
    return tuple(symbols)


def _parse_kind(text: str, phase: str, kind: str) -> int | None:
    phase, word = (normalize_column_name(cell).rstrip(".") for cell in (phase, kind))
    if not phase:
        raise SpecError(f"'{text}' has no phase; give it one, or take the row out.")
    if phase not in ("training", "test"):
        raise SpecError(f"'{phase}' is no phase. {format_suggestion(phase, ['training', 'test'])}")
    if word not in KINDS and (phase == "test" or kind not in ("", *DEFAULT_MISSING_VALUES)):
        raise SpecError(f"'{kind}' is no kind of string. {format_suggestion(kind, KINDS)}")
    return KINDS.index(word) if phase == "test" else None


def split_by_phase(strings: list[String], test_set: str) -> tuple[list[String], list[String]]:
    """The training strings, and those of one test set; "all" is every test string."""
    tests = [string for string in strings if string.kind is not None]
    sets = dict.fromkeys(string.test_set for string in tests if string.test_set)
    if test_set != "all" or test_set in sets:
        if test_set not in sets:
            raise SpecError(
                f"test_set: the file has no set '{test_set}'. {format_suggestion(test_set, sets)}"
            )
        for string in tests:
            if not string.test_set:
                raise SpecError(f"{string.place}: this test string has no test_set.")
        tests = [string for string in tests if string.test_set == test_set]
    for number, kind in enumerate(KINDS):
        if sum(string.kind == number for string in tests) < 2:
            raise SpecError(f"file: the test needs at least two {kind} strings, for their SD.")
    return [string for string in strings if string.kind is None], tests
