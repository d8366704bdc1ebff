"""The serial reaction time task of Nissen & Bullemer (1987): a repeating pattern.

The pattern goes on across blocks, and random blocks draw all symbols equally often. The labels are
`block`, `position`, `phase` (before and after are one block on each side of a transfer block) and,
outside transfer blocks, `kind` (regular, deviant). The contrasts are `transfer` and `deviant`.

With `match`, each run draws one of 128 lists that balance both sides of its contrasts as nearly as
their counts allow. A transfer pattern of your own is left as it is.
"""

from dataclasses import replace
from functools import cached_property
from typing import Annotated, Literal

import numpy as np
from annotated_types import Ge, Le

from paramspace.core.errors import SpecError
from paramspace.core.task import Layout, Task, Trials, count_from_one
from paramspace.tasks.parts.blocks import (
    DEVIANT_CONTRAST,
    PHASES,
    TRANSFER_CONTRAST,
    compute_phase_indices,
    encode_symbols,
    split_symbols,
)
from paramspace.tasks.parts.matching import LISTS, Lists, Match, match_deviants


class Sequence(Task):
    """A repeating pattern, with transfer or random blocks, or a chance of deviant trials."""

    name = "sequence"
    pattern: Annotated[str, 'Characters, as "4231324321", or words with spaces between.']
    blocks: Annotated[int, Ge(1), "The number of blocks."] = 8
    block_trials: Annotated[int, Ge(1), "Trials in each block."] = 100
    transfer_blocks: Annotated[tuple[int, ...], "A list of the blocks that play `transfer`."] = ()
    transfer: Annotated[str, 'Another pattern, or "random".'] = "random"
    repeats: Annotated[
        Literal["no", "yes"],
        "Whether a random block, unless it is matched, may repeat a symbol.",
    ] = "no"
    deviants: Annotated[float, Ge(0), Le(1), "The chance of another symbol than is due."] = 0.0
    match: Match = "no"

    @property
    def alphabet(self) -> list[str]:
        other = [] if self.transfer == "random" else split_symbols(self.transfer)
        return sorted({*split_symbols(self.pattern), *other})

    def layout(self) -> Layout:
        if len(set(split_symbols(self.pattern))) < 2:
            raise SpecError(f"pattern: {self.pattern!r} needs at least two different symbols.")
        if not self.transfer.strip() or (self.transfer != "random" and not self.transfer_blocks):
            raise SpecError("transfer: give a pattern, and the transfer_blocks that play it.")
        if self.transfer != "random" and not set(split_symbols(self.transfer)) & set(
            split_symbols(self.pattern)
        ):
            raise SpecError(
                f"transfer: {self.transfer!r} has no symbol in common with the pattern; "
                'give another order of its symbols, or "random".'
            )
        if stray := [b for b in self.transfer_blocks if not 1 <= b <= self.blocks]:
            raise SpecError(f"transfer_blocks: there is no block {stray[0]} among {self.blocks}.")
        contrasts = {"transfer": TRANSFER_CONTRAST} if self.transfer_blocks else {}
        return Layout(
            symbols=len(self.alphabet),
            names=self.alphabet,
            trials=self.blocks * self.block_trials,
            levels={
                "block": count_from_one(self.blocks),
                "position": count_from_one(len(split_symbols(self.pattern))),
                "phase": PHASES,
                "kind": ("regular", "deviant"),
            },
            contrasts=contrasts | ({"deviant": DEVIANT_CONTRAST} if self.deviants else {}),
        )

    @cached_property
    def _matched(self) -> Lists:
        rng = np.random.default_rng(0)
        plain = replace(self, deviants=0.0, match="no").make(rng)
        due, phase = np.tile(plain.events, (LISTS, 1)), np.take(PHASES, plain.labels["phase"])
        allowed = due[..., None] != np.arange(len(self.alphabet))
        block = np.where(phase == "transfer", -1, plain.labels["block"])
        random = (phase == "transfer") & (self.transfer == "random")
        beside = np.isin(phase, ["before", "after"])
        return match_deviants(rng, due, allowed, block, self.deviants, random, beside)

    @cached_property
    def _regular_trials(self) -> Trials:
        """What all sequences share: the events if there were no deviants or transfer blocks."""
        block = np.arange(self.blocks * self.block_trials) // self.block_trials
        phase = compute_phase_indices(self.blocks, self.transfer_blocks, around=1)[block]
        transfer = phase == PHASES.index("transfer")

        # Each pattern goes on from where it last stopped.
        pattern = encode_symbols(split_symbols(self.pattern), self.alphabet)
        position = (np.cumsum(~transfer) - 1) % len(pattern)
        labels = {"block": block, "position": np.where(transfer, -1, position), "phase": phase}
        return Trials(pattern[position], labels)

    def make(self, rng: np.random.Generator) -> Trials:
        events, labels = self._regular_trials.events, self._regular_trials.labels
        symbols, trials = len(self.alphabet), len(events)
        transfer = labels["phase"] == PHASES.index("transfer")
        deviant = (rng.random(trials) < self.deviants) & ~transfer
        events = (events + deviant * rng.integers(1, symbols, trials)) % symbols

        if self.transfer == "random":
            steps = rng.integers(int(self.repeats == "no"), symbols, trials)
            for start in np.flatnonzero(transfer)[:: self.block_trials]:
                span = slice(start, start + self.block_trials)
                before = events[start - 1] if start else rng.integers(symbols)
                events[span] = (before + np.cumsum(steps[span])) % symbols
        else:
            other = encode_symbols(split_symbols(self.transfer), self.alphabet)
            events[transfer] = np.resize(other, transfer.sum())

        if self.match == "yes":
            chosen = rng.integers(LISTS)
            events, deviant = (array[chosen] for array in self._matched)
        labels = {name: values.copy() for name, values in labels.items()}  # a caller may edit them
        return Trials(events, labels | {"kind": np.where(transfer, -1, deviant)})
