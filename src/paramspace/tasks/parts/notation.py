"""Reading a design as the field writes it: "10 AB+, 10 C-", or "45 I.PC -> common"."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from paramspace.core.errors import SpecError

ABSENT, PRESENT = "-", "+"
MINUSES = str.maketrans("\u2212\u2013", "--")  # as papers print them
COUNT = re.compile(r"\s*([0-9]*)\s*")
CUES = re.compile(r"[\w.]*")
ARROW = re.compile(r"\s*(?:->|\u2192)\s*")
NAME = re.compile(r"\w+")
SPACE = re.compile(r"\s*")
ERROR_CONTEXT_LENGTH = 60  # characters on each side of a mistake


class Entry(NamedTuple):
    count: int  # type: ignore[assignment]
    written: str
    cues: frozenset[str]
    outcome: str | None  # None for a test item


class _Reader:
    def __init__(self, text: str, dotted: bool) -> None:
        self.text, self.dotted, self.at = text.translate(MINUSES), dotted, 0

    def take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.text, self.at):
            self.at = match.end()
        return match

    def mistake(self, problem: str, at: int | None = None) -> SpecError:
        at = self.at if at is None else at
        first = max(at - ERROR_CONTEXT_LENGTH, 0)
        line = "".join(
            c if c.isprintable() else " " for c in self.text[first : at + ERROR_CONTEXT_LENGTH]
        )
        return SpecError(f"{problem}\n    {line}\n    {' ' * (at - first)}^")

    def count(self, is_test: bool) -> int:
        match = self.take(COUNT)
        assert match
        if match[1] and is_test:
            raise self.mistake("a test item has no count, as nothing is learned.", match.start(1))
        if not is_test and not (0 < len(match[1]) < 8 and int(match[1])):
            problem = 'give a number of trials, from 1 to 9,999,999, as in "10 AB+".'
            raise self.mistake(problem, match.start(1))
        return int(match[1] or 1)

    def cues(self) -> tuple[str, frozenset[str]]:
        start, match = self.at, self.take(CUES)
        if not match or not match[0]:
            raise self.mistake("cues should stand here, such as A, AB or tone.light.")
        names = match[0].split(".") if self.dotted else re.findall("[A-Z][^A-Z]*|[^A-Z]+", match[0])
        for number, name in enumerate(names):
            if not name[:1].isalpha():
                raise self.mistake("a cue's name starts with a letter.", start)
            if not self.dotted and not re.fullmatch("[A-Z][0-9]*", name):
                raise self.mistake(
                    "a cue is a capital letter, perhaps with a number. For longer names, join "
                    'those of a compound with dots, as in "tone.light".',
                    start + name[0].isupper(),
                )
            if name in names[:number]:
                raise self.mistake(f"the cue {name} is here twice.", start)
            start += len(name) + self.dotted
        return match[0], frozenset(names)

    def outcome(self) -> str:
        if self.take(ARROW):
            if not (match := self.take(NAME)):
                raise self.mistake("the outcome's name should follow the arrow.")
            return match[0]
        self.take(SPACE)
        if (sign := self.text[self.at : self.at + 1]) not in (ABSENT, PRESENT):
            raise self.mistake('the outcome should stand here: +, - or "-> name".')
        self.at += 1
        return sign

    def entries(self, is_test: bool) -> Iterator[Entry]:
        while True:
            yield Entry(self.count(is_test), *self.cues(), None if is_test else self.outcome())
            self.take(SPACE)
            if self.at == len(self.text):
                return
            if self.text[self.at] != ",":
                extra = " A test item has no outcome." * is_test
                raise self.mistake(f"a comma or the end should stand here.{extra}")
            self.at += 1


def read_entries(text: str, *, dotted: bool, is_test: bool = False) -> list[Entry]:
    """With `dotted`, cues are words that dots join; otherwise each capital starts one."""
    return list(_Reader(text, dotted).entries(is_test)) if text.strip() else []
