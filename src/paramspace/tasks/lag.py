"""Experiment 1 of Gureckis & Love (2010), after Lee (1997): permutations of six symbols.

A block has 30 permutations. None recurs until all 720 are used, and none starts with the symbol
that ended the last. The labels are `block` and `lag`: the trials in between since a symbol last
came, from 1 to 10, counted after `noise`. The default contrast is lag 1 against lag 10.

`drawn = "device"` is faster for cheap models and on a GPU. Its sequences follow the same rules with
the same chances, but a seed gives other ones.
"""

from collections.abc import Iterable
from itertools import permutations
from typing import Annotated, Any, Literal

import jax
import jax.numpy as jnp
import numpy as np
from annotated_types import Ge, Le
from jax import Array, lax

from paramspace.core.errors import SpecError
from paramspace.core.task import Layout, Task, Trials, count_from_one

SYMBOLS, PER_BLOCK, LONGEST_LAG = 6, 30, 10
PERMUTATIONS = np.array(list(permutations(range(SYMBOLS))), np.int8)
FIRST, LAST = PERMUTATIONS[:, 0].tolist(), PERMUTATIONS[:, -1].tolist()
MAX_DEVICE_BLOCKS = 20  # so that some permutation always fits


class Lag(Task):
    """Permutations of six symbols: the longer ago a symbol came, the likelier it is."""

    name = "lag"
    blocks: Annotated[int, Ge(1), "Blocks of 180 trials."] = 6
    noise: Annotated[float, Ge(0), Le(1), "The chance that a symbol is drawn at random."] = 0.0
    sequences: Annotated[int, Ge(0), "Run r plays sequence r mod this; 0 is always fresh."] = 46
    drawn: Annotated[Literal["host", "device"], "Where fresh sequences are made."] = "host"

    @property
    def _varies(self) -> bool:
        return self.drawn == "device" or type(self).vary is not Lag.vary

    @property
    def _pool(self) -> int:
        return 1 if self.drawn == "device" else self.sequences

    def layout(self) -> Layout:
        if self.drawn == "device" and (self.sequences or self.blocks > MAX_DEVICE_BLOCKS):
            raise SpecError(
                f'drawn = "device" needs sequences = 0, and at most {MAX_DEVICE_BLOCKS} blocks.'
            )
        return Layout(
            symbols=SYMBOLS,
            trials=self.blocks * PER_BLOCK * SYMBOLS,
            levels={"block": count_from_one(self.blocks), "lag": count_from_one(LONGEST_LAG)},
            by=["lag"],
            contrasts={"lag": {"harder": {"lag": 1}, "easier": {"lag": LONGEST_LAG}}},
        )

    def make(self, rng: np.random.Generator) -> Trials:
        return self._label(self._draw_events(rng))

    def _make_batch(self, generators: Iterable[np.random.Generator]) -> Trials | None:
        if type(self) is not Lag:  # a subclass may make other sequences
            return None
        return self._label(np.stack([self._draw_events(rng) for rng in generators]))

    def _draw_events(self, rng: np.random.Generator) -> np.ndarray:
        count, order = self.blocks * PER_BLOCK, list[int]()
        while len(order) < count:
            order += _draw_permutations(
                rng, count - len(order), after=LAST[order[-1]] if order else -1
            )
        events = PERMUTATIONS.take(order, axis=0).ravel()
        if self.noise:
            noisy = rng.random(len(events)) < self.noise
            events = np.where(
                noisy, rng.integers(SYMBOLS, size=len(events)).astype(np.int8), events
            )
        return events

    def _label(self, events: np.ndarray) -> Trials:
        """Return the trials of `events`, which is [trial] or [sequence, trial]."""
        block = np.arange(self.blocks, dtype=np.int32).repeat(PER_BLOCK * SYMBOLS)
        labels = {"block": np.tile(block, (*events.shape[:-1], 1)), "lag": _index_lags(events, np)}
        return Trials(events.astype(np.int32), labels)

    def vary(self, key: Any, trials: Trials) -> Trials:
        if self.drawn == "host":
            return trials
        dealing, hiding, replacing = jax.random.split(key, 3)
        events = jnp.asarray(PERMUTATIONS, int)[
            _draw_permutations_on_device(dealing, self.blocks * PER_BLOCK)
        ].ravel()
        if self.noise:
            noisy = jax.random.uniform(hiding, events.shape) < self.noise
            others = jax.random.randint(replacing, events.shape, 0, SYMBOLS)
            events = jnp.where(noisy, others, events)
        return trials._replace(
            events=events, labels={**trials.labels, "lag": _index_lags(events, jnp)}
        )


def _draw_permutations_on_device(key: Array, draw_count: int) -> Array:
    """`_deal` in JAX: of a shuffled deck, always the first card that fits."""
    cards, spent = jnp.arange(len(FIRST), dtype="uint32"), np.uint32(2**32 - 1)
    sort_keys = jax.random.bits(key, cards.shape, "uint32") & ~np.uint32(1023) | cards
    piles = sort_keys.reshape(SYMBOLS, -1)  # by first symbol

    def deal(carry: Any, _: None) -> Any:
        tops, last = carry
        top = jnp.where(jnp.arange(SYMBOLS) == last, spent, tops).min()
        card = (top & 1023).astype("int32")
        pile = piles[card // piles.shape[1]]
        tops = jnp.where(tops == top, jnp.where(pile > top, pile, spent).min(), tops)
        return (tops, jnp.asarray(LAST, "int32")[card]), card

    return lax.scan(deal, (piles.min(1), jnp.int32(-1)), length=draw_count)[1]


def _index_lags(events: Any, xp: Any) -> Any:
    """Return each trial's index among the levels of `lag`, or -1. Trials are on the last axis."""
    padding = [(0, 0)] * (events.ndim - 1) + [(LONGEST_LAG + 1, 0)]
    earlier, trial_count = xp.pad(events, padding, constant_values=-1), events.shape[-1]
    recency = xp.zeros_like(events)  # higher for a shorter lag, and 0 for none
    for offset in range(LONGEST_LAG + 1):
        is_repeat = earlier[..., offset : offset + trial_count] == events
        recency = xp.maximum(recency, is_repeat.astype(events.dtype) * (offset + 1))
    return xp.where(recency > 0, LONGEST_LAG - recency, -1).astype(xp.int32)


def _draw_permutations(rng: np.random.Generator, draw_count: int, after: int) -> list[int]:
    """Up to all 720 permutations, none twice, none starting as the one before it ended."""
    while True:  # if the last few do not fit, shuffle again
        dealt, waiting, last = list[int](), list[int](), after
        for card in memoryview(rng.permutation(len(PERMUTATIONS)))[::-1]:  # most are never read
            if FIRST[card] == last:
                waiting.append(card)
                continue
            dealt.append(card)
            last = LAST[card]
            # Those that wait all start alike, and none ends as it starts: if one fits, all do.
            if waiting and FIRST[waiting[0]] != last:
                dealt += waiting
                waiting, last = [], LAST[waiting[-1]]
            if len(dealt) >= draw_count:
                return dealt[:draw_count]
        if not waiting:
            return dealt
