"""Artificial grammar learning (Reber, 1967) with a user's own strings.

In the file, `phase` is training or test, `kind` is grammatical or ungrammatical (or empty in
training), and `test_set` is optional. Each string is played between a begin and an end marker, with
memory cleared before it, in the run's own random order. The labels are `item`, `epoch`, `string`
and the file's columns. The contrast `grammaticality` is ungrammatical less grammatical, as a z.
"""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from annotated_types import Ge, Le

from paramspace.core.errors import SpecError, prefix_errors
from paramspace.core.names import get_natural_sort_key
from paramspace.core.parameters import Files, Setting
from paramspace.core.task import Layout, Task, Trials, count_from_one
from paramspace.core.task_checks import MAX_SYMBOL_COUNT, MAX_TRIAL_COUNT
from paramspace.data.readers.names import require_column
from paramspace.data.readers.values import ParsedColumn
from paramspace.tasks.parts.blocks import encode_symbols
from paramspace.tasks.parts.item_file import ItemRows
from paramspace.tasks.parts.items import Design
from paramspace.tasks.parts.string_file import (
    COLUMNS,
    String,
    parse_strings,
    read_rows,
    split_by_phase,
)

RESERVED_LABELS = ("item", "epoch", "trial")


class Strings(Task):
    """Training strings, then grammatical and ungrammatical test strings, from a file."""

    name = "strings"
    sequences: ClassVar[int] = 1  # type: ignore[misc]  # one list, shuffled for each run
    file: Annotated[Any, Files, "Has the columns string, phase and kind; others become labels."]
    separator: Annotated[str, Setting, "Between symbols; by default each character is one."] = ""
    encoding: Annotated[str | None, "Of a text file, if it is not UTF-8."] = None
    test_set: Annotated[str, "The test strings to play, by their test_set."] = "all"
    epochs: Annotated[int, Ge(0), "Times through the training strings; 0 is a control."] = 1
    test_learning: Annotated[Literal["on", "off"], "Whether learning goes on in the test."] = "on"
    pairs: Annotated[
        str | None, "A column: two test strings with one value there are offered together."
    ] = None
    active: Annotated[float, Ge(0), Le(1), "The value of a symbol's own unit."] = 0.9
    inactive: Annotated[float, Ge(0), Le(1), "The value of the other units."] = 0.1

    @cached_property
    def rows(self) -> ItemRows:
        return read_rows(self.file, self.encoding)

    @cached_property
    def strings(self) -> list[String]:
        return parse_strings(self.rows, self.separator)

    @cached_property
    def labels(self) -> dict[str, ParsedColumn]:
        """The file's other columns."""
        taken = (*COLUMNS, "test_set", *RESERVED_LABELS)
        return {name: self.rows.label(name) for name in self.rows.cells if name not in taken}

    @cached_property
    def test(self) -> list[String]:
        """With each pair side by side."""
        test = split_by_phase(self.strings, self.test_set)[1]
        if self.pairs is None:
            return test
        with prefix_errors("pairs"):
            codes, levels = self.labels[require_column(self.pairs, self.labels)]
        test_codes = codes[[string.row for string in test]]
        for string, code in zip(test, test_codes):
            if (count := (test_codes == code).sum()) != 2 or code < 0:
                has = (
                    "is in no pair" if code < 0 else f"is one of {count} in the pair {levels[code]}"
                )
                raise SpecError(f"{string.place}: '{string.text}' {has}; each pair needs two.")
        return [test[number] for number in np.argsort(test_codes, kind="stable")]

    @cached_property
    def design(self) -> Design:
        alphabet = sorted(
            {symbol for s in self.strings for symbol in s.symbols}, key=get_natural_sort_key
        )
        training, test = split_by_phase(self.strings, self.test_set)[0], self.test
        if len(alphabet) > MAX_SYMBOL_COUNT - 2:
            raise SpecError(
                f"file: it has {len(alphabet):,} symbols; keep to {MAX_SYMBOL_COUNT - 2}."
            )
        if self.epochs and not training:
            raise SpecError("file: it has no training strings; add some, or set epochs = 0.")
        if self.epochs * sum(len(s.symbols) + 1 for s in training) > MAX_TRIAL_COUNT:
            raise SpecError(f"epochs: {self.epochs} make more than {MAX_TRIAL_COUNT:,} trials.")
        coded = ([encode_symbols(s.symbols, alphabet) for s in part] for part in (training, test))
        return Design(alphabet, *coded, [s.kind for s in test], self.epochs, bool(self.pairs))  # type: ignore[call-arg,arg-type]

    @cached_property
    def texts(self) -> list[str]:
        return list(dict.fromkeys(string.text for string in self.strings))

    def layout(self) -> Layout:
        if self.active <= self.inactive:
            raise SpecError(f"active = {self.active} must exceed inactive = {self.inactive}.")
        one_hot = np.eye(len(self.design.alphabet) + 2)
        levels = {"epoch": count_from_one(max(self.epochs, 1)), "string": self.texts}
        layout = self.design.layout(
            np.where(one_hot, self.active, self.inactive),
            levels | {name: column.levels for name, column in self.labels.items()},
            frozen_test=self.test_learning == "off",
        )
        notes = [
            f"the task makes a label '{name}' itself; to select by the file's column, rename it"
            for name in RESERVED_LABELS
            if name in self.rows.cells
        ]
        return replace(layout, notes=notes, corrections=self.rows.list_corrections())

    def make(self, rng: np.random.Generator) -> Trials:
        return self.played(self.test)

    def played(self, test: list[String]) -> Trials:
        """The training, and then these strings."""
        coded = [encode_symbols(string.symbols, self.design.alphabet) for string in test]
        design = replace(self.design, test=coded, kinds=[string.kind for string in test])  # type: ignore[arg-type,misc]
        training = [string for string in self.strings if string.kind is None]
        rounds, played = design.rounds, training * self.epochs + test
        labels = {
            "epoch": np.where(rounds < self.epochs, rounds, -1),
            "string": encode_symbols((string.text for string in played), self.texts),
        }
        rows = [string.row for string in played]
        return design.trials(labels | {n: column.codes[rows] for n, column in self.labels.items()})

    def vary(self, key: Any, trials: Trials) -> Trials:
        return self.design.shuffled(key, trials)
