"""The artificial-grammar design: strings between markers, first for training, then for a test."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import MappingProxyType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from paramspace.core.task import Layout, StringTest, Trials, count_from_one

Labels = Mapping[str, Any]

NO_LABELS: Labels = MappingProxyType({})
KINDS = ("grammatical", "ungrammatical")
CONTRAST = {"harder": {"kind": "ungrammatical"}, "easier": {"kind": "grammatical"}}


@dataclass(frozen=True)
class Design:
    """The symbols are the alphabet's, then the begin marker, then the end marker."""

    alphabet: Sequence[Any]
    training: Sequence[Sequence[int]]
    test: Sequence[Sequence[int]]
    kinds: Sequence[int]  # of the test strings
    epochs: int
    is_paired: bool = False  # whether each two test strings are offered together

    @property
    def test_start(self) -> int:
        return self.epochs * sum(len(string) + 1 for string in self.training)

    @property
    def strings(self) -> list[Sequence[int]]:
        return [*list(self.training) * self.epochs, *self.test]

    @property
    def rounds(self) -> np.ndarray:
        """For each item, its epoch from 0; the test comes last."""
        return np.repeat(
            range(self.epochs + 1), [len(self.training)] * self.epochs + [len(self.test)]
        )

    def layout(
        self, codes: np.ndarray, levels: Labels = NO_LABELS, *, frozen_test: bool = False
    ) -> Layout:
        trials = sum(len(string) + 1 for string in self.strings)
        return Layout(
            symbols=len(self.alphabet) + 2,
            names=[*map(str, self.alphabet), "<begin>", "<end>"],
            trials=trials,
            levels={
                "item": count_from_one(len(self.strings)),
                "phase": ("training", "test"),
                "kind": KINDS,
                **levels,
            },
            codes=codes,
            items=True,
            begin=len(self.alphabet),
            end=len(self.alphabet) + 1,
            test=StringTest(self.test_start, self.is_paired) if len(self.test) else None,
            frozen=range(self.test_start, trials) if frozen_test else False,
            score="item",
            by=["kind"],
            contrasts={"grammaticality": CONTRAST},
        )

    def trials(self, labels: Labels = NO_LABELS) -> Trials:
        """The strings in the order given. `labels` have one entry for each item."""
        strings, end = self.strings, len(self.alphabet) + 1
        item = np.repeat(np.arange(len(strings)), [len(string) + 1 for string in strings])
        by_item = {
            "item": np.arange(len(strings)),
            "phase": self.rounds == self.epochs,
            "kind": [*[-1] * (len(strings) - len(self.test)), *self.kinds],
            **labels,
        }
        return Trials(
            np.array([symbol for string in strings for symbol in (*string, end)]),
            {name: np.asarray(values)[item] for name, values in by_item.items()},
            starts=np.diff(item, prepend=-1) != 0,
        )

    def shuffled(self, key: Any, trials: Trials) -> Trials:
        """Each epoch and the test in a random order. `item` goes on counting as played."""
        rounds, total = self.rounds, len(trials.events)
        lengths = np.array([len(string) + 1 for string in self.strings])
        draws = [jax.random.bits(key, rounds.shape)]
        if self.is_paired:  # a pair stays together, in either order
            round_indices, first = np.arange(len(rounds)), len(rounds) - len(self.test)
            pair = np.where(
                round_indices < first, round_indices, round_indices - (round_indices - first) % 2
            )
            draws += [
                jnp.array(pair),
                jax.random.bits(jax.random.fold_in(key, 1), pair.shape)[pair],
            ]
        order = jnp.lexsort((*draws, rounds))
        played = jnp.asarray(lengths)[order]
        item = jnp.repeat(jnp.arange(len(rounds)), played, total_repeat_length=total)
        shift = jnp.asarray(np.cumsum(lengths) - lengths)[order] - (jnp.cumsum(played) - played)
        moved = jax.tree.map(lambda array: array[jnp.arange(total) + shift[item]], trials)
        return moved._replace(labels={**moved.labels, "item": item})
