"""Real participants in an artificial-grammar experiment: each one's own answers to test strings."""

from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from typing import Annotated, Any, ClassVar
from unicodedata import normalize

import numpy as np

from paramspace.core.diagnostics import Diagnostic, DiagnosticType, Outcome
from paramspace.core.errors import SpecError, format_list, format_suggestion, prefix_errors
from paramspace.core.parameters import Files, Setting, Unhashed
from paramspace.core.selection import match_terms
from paramspace.core.task import FileRows, Layout, StringTest, Task, Trials, count_from_one
from paramspace.data.config import Selected, SortColumns, TableConfig, list_columns
from paramspace.data.dataset import TrialDataset
from paramspace.tasks.parts.string_file import String, parse_symbols, split_by_phase
from paramspace.tasks.strings import Strings

Code = str | int | float
TABLE_KEYS = ("participant", "participants", "where", "order", "accept", "encoding")

ANSWER_COUNTS = DiagnosticType(
    "answer-counts",
    Outcome.RECORDED,
    "read {participant_count:,} participants and {answer_count:,} answers, {share:.0%} of them "
    "{answer}; {missed_count:,} were missed",
    methods="The data had {participant_count:,} participants and {answer_count:,} answers, "
    "{share:.0%} of them {answer}.",
)
MISSED_ANSWERS = DiagnosticType(
    "missed-answers",
    Outcome.RECORDED,
    "{count:,} missed answers are not scored",
    exclusion="{count:,} missed answers (not scored)",
)


class Judgments(Strings):
    """The training strings in the file's order, then each participant's own test and answers."""

    name = "judgments"
    pairs: ClassVar[None] = None  # type: ignore[misc]
    vary = Task.vary
    answers: Annotated[Any, Files, "Trial files, as for `table`, with a row for each answer."]
    stimulus: Annotated[
        str | tuple[str, ...], "Their column of strings; or two, where one of two was chosen."
    ] = "string"
    choice: Annotated[str, Setting, "Their column of answers."] = "choice"
    yes: Annotated[
        Code | None, "The answer that means grammatical, or the first of two unless it is named."
    ] = None
    missed: Annotated[Code | tuple[Code, ...] | None, "The code of a missed answer."] = None
    participant: Annotated[str | tuple[str, ...] | None, "As for `table`."] = None
    participants: Annotated[Any, Files, "As for `table`."] = None
    where: Annotated[Selected | None, "A selection: the rows that are answers to the test."] = None
    order: Annotated[SortColumns | None, "As for `table`."] = None
    accept: Annotated[str | tuple[str, ...] | None, Unhashed, "As for `table`."] = None

    @property
    def columns(self) -> list[str]:
        if len(set(names := list_columns(self.stimulus))) not in (1, 2) or self.choice in names:
            raise SpecError("stimulus: name one column of strings, or two; and another as choice.")
        return names

    @cached_property
    def dataset(self) -> TrialDataset:
        keys = {name: getattr(self, name) for name in TABLE_KEYS}
        with prefix_errors("answers"):
            config = TableConfig(file=self.answers, stimulus=self.columns[0], **keys)
            return TrialDataset(config, stimuli_recur=False)

    @cached_property
    def known(self) -> dict[tuple[str, ...], String]:
        return {
            string.symbols: string
            for string in reversed(split_by_phase(self.strings, self.test_set)[1])
        }

    def _texts(self, name: str) -> list[str]:
        cells = self.dataset.table.get_cells(name).astype(object)
        return [normalize("NFC", str(cell)).strip() for cell in cells.where(cells.notna(), "")]

    @cached_property
    def shown(self) -> list[tuple[String, ...]]:
        """Each row's string, or its two."""
        with prefix_errors("stimulus"):
            rows = list(zip(*map(self._texts, self.columns)))
        strings_by_text: dict[str, String] = {}
        for row, text in ((n, text) for n, texts in enumerate(rows) for text in texts):
            if text not in strings_by_text:
                with prefix_errors(self.dataset.table.get_location(row)):
                    if (symbols := parse_symbols(text, self.separator)) not in self.known:
                        near = format_suggestion(
                            text,
                            [known_string.text for known_string in self.known.values()],
                            most=4,
                        )
                        raise SpecError(
                            f"'{text}' is none of the test strings of `file`. {near} To leave "
                            "rows out, select the others with where."
                        )
                strings_by_text[text] = self.known[symbols]
        return [tuple(strings_by_text[text] for text in texts) for texts in rows]

    @cached_property
    def said(self) -> np.ndarray:
        """[row]: 1 for yes or the first, 0 for no or the second, and -1 if it was missed."""
        with prefix_errors("choice"):
            codes, levels = self.dataset.table[self.choice]
        missed: Any = [] if self.missed is None else self.missed
        is_answer = np.append(~match_terms(missed, levels), False)[codes]
        if self.yes is None and self.columns[1:]:
            texts = np.array([self._texts(name) for name in (self.choice, *self.columns)])
            for row in np.flatnonzero(is_answer & (texts[0] != texts[1:]).all(0)).tolist():
                raise SpecError(
                    f"{self.dataset.table.get_location(row)}: the answer '{texts[0, row]}' names "
                    "neither string. Give the code of the first as yes, or that of no answer as "
                    "missed."
                )
            return np.where(is_answer, texts[0] == texts[1], -1)
        used = [levels[code] for code in np.unique(codes[is_answer])]
        if self.yes is None or len(used) > 2 or match_terms(self.yes, used).sum() != 1:
            raise SpecError(
                f"yes: the answers are {format_list(map(repr, used))}. There must be two: give "
                "the one that means grammatical, or the first string, as yes; and any third as "
                "missed."
            )
        return np.where(is_answer, np.append(match_terms(self.yes, levels), False)[codes], -1)

    @cached_property
    def _ends(self) -> list[np.ndarray]:
        """For each participant, the trial on which each string of their test ends, from 0."""
        lengths = np.array([[len(string.symbols) + 1 for string in part] for part in self.shown])
        parts = np.split(lengths, self.dataset.trials.bounds[1:-1])
        return [self.design.test_start - 1 + part.cumsum().reshape(part.shape) for part in parts]

    def layout(self) -> Layout:
        plain, theirs, is_paired = super().layout(), self.dataset.layout, bool(self.columns[1:])
        assert theirs.origin
        trials, start = max(int(ends.max()) for ends in self._ends) + 1, self.design.test_start
        if min(ends.size for ends in self._ends) < 2:
            raise SpecError("answers: familiarity is standardised, so everyone needs two or more.")
        options = ("second", "first") if is_paired else ("no", "yes")
        items = len(self.design.strings) - len(self.design.test) + max(map(np.size, self._ends))
        return replace(
            plain,
            trials=trials,
            levels={**plain.levels, "item": count_from_one(items)},
            frozen=range(start, trials) if plain.frozen else False,
            test=StringTest(start, is_paired),
            score="likelihood",
            participants=theirs.participants,
            traits=theirs.traits,
            origin=theirs.origin._replace(
                diagnostics=self._list_diagnostics, rows=self._rows, options=[options]
            ),
            by=[],
            contrasts={},
        )

    def _list_diagnostics(self, uncounted: Collection[int]) -> list[Diagnostic]:
        answers = self.said[self.said >= 0]
        missed_count = len(self.said) - len(answers)
        counts = ANSWER_COUNTS(
            participant_count=len(self._ends) - len(uncounted),
            answer_count=len(answers),
            share=answers.mean(),
            answer="for the first" if self.columns[1:] else "yes",
            missed_count=missed_count,
        )
        missed = [MISSED_ANSWERS(count=missed_count)] if missed_count else []
        return [counts, *self.dataset.log, *missed]

    def _rows(self) -> FileRows:
        rows = self.dataset.layout.origin.rows()  # type: ignore[union-attr]
        row_indices = self.dataset.trials.bounds[rows.participant] + rows.trial
        ends = np.concatenate(self._ends)[np.where(rows.trial < 0, 0, row_indices), 0]
        return rows._replace(trial=np.where(rows.trial < 0, -1, ends))

    def make(self, rng: np.random.Generator, participant: int = 0) -> Trials:
        participant_rows = slice(*self.dataset.trials.bounds[participant : participant + 2])
        played_trials = self.played(
            [string for row in self.shown[participant_rows] for string in row]
        )
        choices, first = (
            np.full((len(played_trials.events), 1), -1, np.int32),
            np.arange(len(played_trials.events)) == 0,
        )
        choices[self._ends[participant][:, 0], 0] = self.said[participant_rows]
        return played_trials._replace(choices=choices, scored=choices[:, 0] >= 0, restarts=first)

    def answers_in(self, trials: Trials) -> tuple[list[list[String]], np.ndarray]:
        """The strings of each test trial, and the answer; of a participant, or of a player."""
        firsts, width = np.flatnonzero(trials.starts), len(self.columns)
        firsts, names = firsts[firsts >= self.design.test_start], self.design.alphabet
        ends = np.append(firsts[1:], len(trials.events)) - 1
        strings = [
            self.known[tuple(names[e] for e in trials.events[a:b])] for a, b in zip(firsts, ends)
        ]
        rows = [strings[n : n + width] for n in range(0, len(strings), width)]
        return rows, trials.choices[ends[::width]]

    def by_answer(self, trials: Trials) -> Trials:
        """A trial for each answer, whose event is the right one if there is such."""
        rows, said = self.answers_in(trials)
        kinds = np.array([[string.kind for string in row] for row in rows])
        has_right = (kinds[:, 0] != kinds[:, -1]) | (kinds.shape[1] == 1)
        return Trials(
            1 - kinds[:, 0], learn=has_right, choices=said, restarts=np.arange(len(said)) == 0
        )
