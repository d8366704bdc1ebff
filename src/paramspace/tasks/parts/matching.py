"""Lists in which a contrast's sides have the same repetitions, reversals and symbols.

People are faster or slower on those whatever they have learned (Reed & Johnson, 1994; Vaquero,
Jiménez & Lupiáñez, 2006). Each list starts at random, and keeps every random change that leaves its
sides no further apart: a stochastic hill climb, of all lists at once.
"""

import threading
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from cachetools import LRUCache, cached

from paramspace.core.digest import compute_digest
from paramspace.core.errors import SpecError

LISTS = 128  # that are searched for once, and then drawn from
SHARE_TOLERANCE = 0.02  # the gap between two shares at which the search ends
PROPOSALS_PER_TRIAL, MAX_PROPOSAL_COUNT = 12, 20_000  # for each trial that is free; and in all
Match = Annotated[
    Literal["no", "yes"],
    "Match each contrast's sides in repetitions, reversals and symbols, with as many deviants for "
    "everyone.",
]


class Lists(NamedTuple):
    events: np.ndarray  # [list, trial]
    deviant: np.ndarray


class _Window(NamedTuple):
    """Consecutive trials, of which the first two are only the context of the others."""

    events: np.ndarray  # [trial, list]
    weight_rows: np.ndarray  # [trial from the third, list]


def _draw_deviant_trials(
    rng: np.random.Generator, may: np.ndarray, block: np.ndarray, rate: float
) -> np.ndarray:
    """[list, deviant], trials: so many in each block of `block`, where -1 has none."""
    indices, due = [np.zeros((len(may), 0), int)], 0.0
    for block_trials in (
        np.flatnonzero(block == number) for number in np.unique(block[block >= 0])
    ):
        count = round(due + rate * len(block_trials)) - round(due)
        due += rate * len(block_trials)
        if may[:, block_trials].sum(1).min() < count:
            raise SpecError(f"deviants: a block has room for fewer than {count}; lower them.")
        order = np.argsort(rng.random((len(may), len(block_trials))) - may[:, block_trials], axis=1)
        indices.append(block_trials[order[:, :count]])
    return np.hstack(indices)


def _compute_cache_key(rng: np.random.Generator, *arguments: Any) -> str:
    return compute_digest([repr(rng.bit_generator.state), *arguments])


@cached(
    LRUCache(16), key=_compute_cache_key, lock=threading.Lock()
)  # as each model of a study asks again
def match_deviants(
    rng: np.random.Generator,
    due: np.ndarray,
    allowed: np.ndarray,
    block: np.ndarray,
    rate: float,
    random: np.ndarray | None = None,
    beside: np.ndarray | None = None,
) -> Lists:
    """
    Args:
        due: [list, trial], the events if there were no deviants.
        allowed: [list, trial, symbol], what a deviant may be.
        block: [trial], within which deviants move; -1 on trials that are neither they nor regular.
        random, beside: [trial], those that may show any symbol, and those that they must match.
    """
    (count, trials), symbols, rows = due.shape, allowed.shape[-1], np.arange(len(due))
    deviant_indices = _draw_deviant_trials(rng, np.asarray(allowed.any(-1)), block, rate)
    free = np.flatnonzero(random) if random is not None else np.zeros(0, int)
    # Two empty trials at each end, so that every trial has neighbours.
    events = np.pad(due, [(0, 0), (2, 2)], constant_values=-1)
    deviant = np.zeros(events.shape, int)

    def drawn(trial: np.ndarray) -> np.ndarray:
        return ((1 - rng.random((count, symbols))) * allowed[rows, trial]).argmax(1)

    for trial in deviant_indices.T:
        events[rows, trial + 2], deviant[rows, trial + 2] = drawn(trial), 1
    events[:, free + 2] = rng.integers(symbols, size=(count, len(free)))

    weights, regular = np.zeros((2, trials + 4, 2)), (block >= 0).sum() - deviant_indices.shape[1]
    if deviant_indices.size and regular:  # [is deviant, trial, contrast]
        weights[:, 2:-2, 0] = np.outer([-1 / regular, 1 / deviant_indices.shape[1]], block >= 0)
    if len(free) and random is not None and beside is not None and beside.any():
        weights[:, 2:-2, 1] = random / random.sum() - beside / beside.sum()

    row_starts, window_offsets = (trials + 4) * rows, np.arange(5)[:, None]
    signed_weights = np.concatenate([weights, -weights]).reshape(-1, 2)
    # Three rows for each symbol and then the padding's -1: as it is, repeated, and reversing.
    feature_table = np.eye(symbols + 1, symbols + 2, 2)[:, None] + np.eye(3, symbols + 2, -1)
    feature_table = feature_table.reshape(-1, symbols + 2)

    def read_window(at: np.ndarray, sign: int = 1) -> _Window:
        flat_indices = row_starts + at
        weight_rows = (trials + 4) * deviant.take(flat_indices[2:]) + at[2:]
        return _Window(events.take(flat_indices), weight_rows + (sign < 0) * 2 * (trials + 4))

    def sum_features(*windows: _Window) -> np.ndarray:
        """Return what `windows` add to the gaps: [list, contrast, feature]."""
        window_events, weight_rows = map(np.array, zip(*windows))
        now, last, earlier = window_events[:, 2:], window_events[:, 1:-1], window_events[:, :-2]
        is_repeat = now == last
        relations = is_repeat + 2 * ((now == earlier) > is_repeat)
        features = feature_table.take((3 * now + relations).reshape(-1, count).T, 0)
        return signed_weights.take(weight_rows.reshape(-1, count).T, 0).mT @ features

    def put_event(trial: np.ndarray, event: np.ndarray, is_deviant: int) -> list[_Window]:
        """Change one trial of each list, and return the windows that it removes and adds."""
        before = read_window(at := trial + window_offsets, -1)
        events[rows, trial + 2], deviant[rows, trial + 2] = event, is_deviant
        return [before, read_window(at)]

    gaps = sum_features(read_window(np.arange(trials + 2)[:, None]))
    choices = deviant_indices.shape[1] + len(free)
    for pick in rng.integers(
        max(choices, 1), size=min(PROPOSALS_PER_TRIAL * choices, MAX_PROPOSAL_COUNT)
    ):
        if abs(gaps).max() <= SHARE_TOLERANCE:
            break
        if is_move := pick < deviant_indices.shape[1]:
            old = deviant_indices[:, pick].copy()
            new = rng.choice(np.flatnonzero(block == block[old[0]]), count)
            is_open = allowed[rows, new].any(1) & (deviant[rows, new + 2] == 0)
            new = np.where(is_open, new, old)
        else:
            old = new = np.full(count, free[pick - deviant_indices.shape[1]])
        both = rows[:, None], np.column_stack([old, new]) + 2
        was = events[both], deviant[both]
        if is_move:
            windows = put_event(old, due[rows, old], 0) + put_event(new, drawn(new), 1)
        else:
            windows = put_event(new, rng.integers(symbols, size=(count,)), 0)
        after = gaps + sum_features(*windows)
        is_kept = (after**2).sum((1, 2)) <= (gaps**2).sum((1, 2)) + 1e-12
        gaps[is_kept] = after[is_kept]
        for array, earlier in zip((events, deviant), was):
            array[both] = np.where(is_kept[:, None], array[both], earlier)
        if is_move:
            deviant_indices[is_kept, pick] = new[is_kept]
    return Lists(events[:, 2:-2], deviant[:, 2:-2] > 0)
