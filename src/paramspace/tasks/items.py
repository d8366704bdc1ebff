"""A category-learning design with no participants, from a file with a row for each item.

Repeat a row to show an item more often. The labels are `item` (that column, or else the features),
`phase` (training, test), `block`, `option`, `correct` (whether that option is the item's own
category) and the file's columns. In training, `option` is the right category.
"""

from functools import cached_property
from typing import Annotated, Any, ClassVar

import numpy as np
from annotated_types import Ge

from paramspace.core.errors import SpecError, format_list, prefix_errors
from paramspace.core.parameters import Files, Setting
from paramspace.core.task import Layout, Task, Trials, count_from_one
from paramspace.data.config import list_columns
from paramspace.data.features import parse_feature
from paramspace.data.readers.names import normalize_column_name
from paramspace.data.readers.values import ParsedColumn
from paramspace.data.spelling import group_spellings
from paramspace.tasks.parts.item_file import ItemRows, read_items
from paramspace.tasks.parts.shuffling import shuffle_within_blocks

RESERVED_LABELS = ("phase", "block", "option", "correct", "trial")


class Items(Task):
    """Blocks of training items, each in a new order; then every item is tested, without learning.

    The test asks for each item's chance of each category, which is the label `option`.
    """

    name = "items"
    sequences: ClassVar[int] = 1  # type: ignore[misc]  # `vary` gives each run its own order
    file: Annotated[Any, Files, "Has a row for each item. Its columns become labels."]
    inputs: Annotated[str | tuple[str, ...], "The columns of features."]
    outcome: Annotated[
        str, Setting, "The column of categories; empty for an item that is only tested."
    ]
    blocks: Annotated[int, Ge(0), "Times through the training items."] = 16
    encoding: Annotated[str | None, "Of a text file, if it is not UTF-8."] = None

    @cached_property
    def rows(self) -> ItemRows:
        column_names = [*list_columns(self.inputs), self.outcome]
        if (
            len(set(map(normalize_column_name, column_names))) < len(column_names)
            or not self.inputs
        ):
            raise SpecError("inputs: name one column or more, each once, and not the outcome.")
        rows = read_items(self.file, column_names, ["item"], self.encoding)
        for name in (name for name in rows.cells if normalize_column_name(name) in RESERVED_LABELS):
            raise SpecError(f"file: the task makes a label '{name}' itself; rename that column.")
        return rows

    @cached_property
    def features(self) -> np.ndarray:
        """[item, input]"""
        rows, names = self.rows, list_columns(self.inputs)
        with prefix_errors("inputs"):
            columns = [
                parse_feature(rows.label(name), name, rows.places.__getitem__) for name in names
            ]
        return np.column_stack(columns)

    @cached_property
    def labels(self) -> dict[str, ParsedColumn]:
        """Of the items. Unless the file names them, they are called by their features."""
        gap = "" if np.isin(self.features, range(10)).all() else " "
        spelled = [gap.join(f"{value:g}" for value in row) for row in self.features]
        index_by_name = {name: number for number, name in enumerate(dict.fromkeys(spelled))}
        item_labels = {
            "item": ParsedColumn(
                np.array([index_by_name[name] for name in spelled]), list(index_by_name)
            )
        }
        all_labels = item_labels | {name: self.rows.label(name) for name in self.rows.cells}
        for row in np.flatnonzero(all_labels["item"].codes < 0):
            raise SpecError(f"{self.rows.places[row]}: this item has no name; fill it in.")
        last = all_labels["item"].to_values()[-1]
        if normalize_column_name(last) in ("total", "sum", "mean", "average"):
            raise SpecError(
                f"{self.rows.places[-1]}: '{last}' is hardly an item; take the row out."
            )
        for twins in group_spellings(options := all_labels[self.outcome].levels):
            raise SpecError(
                f"outcome: {twins[0]!r} and {twins[1]!r} are so alike; spell them one way."
            )
        if len(options) < 2:
            has = f"only {format_list(options)}" if options else "none"
            raise SpecError(
                f"outcome: it takes two categories or more; '{self.outcome}' has {has}."
            )
        return all_labels

    @property
    def trained(self) -> np.ndarray:
        return np.flatnonzero(self.labels[self.outcome].codes >= 0)

    def layout(self) -> Layout:
        options, training = self.labels[self.outcome].levels, self.blocks * len(self.trained)
        trials = training + len(self.features) * len(options)
        return Layout(
            symbols=len(options),
            names=options,
            trials=trials,
            inputs=self.features.shape[1],
            input_names=list_columns(self.inputs),
            stimuli=self.features[self.trained],
            frozen=range(training, trials),
            items=True,  # so that no test item is answered from the memory of another
            score="probability",
            corrections=self.rows.list_corrections(),
            levels={
                "phase": ("training", "test"),
                "block": count_from_one(max(self.blocks, 1)),
                "option": options,
                "correct": (False, True),
                **{name: column.levels for name, column in self.labels.items()},
            },
            by=["item", "option", "phase"],
        )

    def make(self, rng: np.random.Generator) -> Trials:
        category, options = self.labels[self.outcome]
        training = np.tile(self.trained, self.blocks)
        tested, asked = np.divmod(np.arange(len(category) * len(options)), len(options))
        item, option = np.append(training, tested), np.append(category[training], asked)
        is_test = np.arange(len(item)) >= len(training)
        labels = {
            "phase": is_test * 1,
            "block": np.where(is_test, -1, np.arange(len(item)) // len(self.trained)),
            "option": option,
            "correct": np.where(category[item] < 0, -1, option == category[item]),
            **{name: column.codes[item] for name, column in self.labels.items()},
        }
        return Trials(option, labels, starts=is_test, inputs=self.features[item])

    def vary(self, key: Any, trials: Trials) -> Trials:
        tests = len(trials.events) - self.blocks * len(self.trained)
        order = shuffle_within_blocks(key, [(self.blocks, len(self.trained)), (tests, 1)])
        return trials._replace(
            events=trials.events[order],
            labels={name: codes[order] for name, codes in trials.labels.items()},
            inputs=trials.inputs[order],
        )
