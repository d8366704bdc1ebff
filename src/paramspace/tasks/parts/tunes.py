"""Materials like those of Kuhn & Dienes (2005), whose own are not to be had.

Notes are 0 to 7 here, so the inverse of a note is 7 minus it. The 64 bigrams are split at random
into two pools, each closed under inversion. Training tunes use only the first, and the abstract
set only the second.

A set's ungrammatical tunes are its grammatical ones with the notes of each position dealt anew.
So each note stands in each position equally often in both, and no preference for a note or
position can tell them apart. They break the rule at all four places.
"""

import threading
from itertools import product
from typing import NamedTuple

import numpy as np
from cachetools import LRUCache, cached
from scipy.optimize import linear_sum_assignment

NOTES, HALF, TRAINING, TEST_TUNE_COUNT = 8, 4, 120, 12
PRIMES = np.array(list(product(range(NOTES), repeat=HALF)))
INVERSIONS = np.hstack([PRIMES, NOTES - 1 - PRIMES])  # every grammatical tune
MAX_SHUFFLE_COUNT = 50  # tries at one set, before starting over


class Materials(NamedTuple):
    training: np.ndarray  # [120, 8]
    tests: dict[str, np.ndarray]  # [24, 8], the grammatical half first


def compute_chunk_strength(tunes: np.ndarray, training: np.ndarray) -> np.ndarray:
    """The mean count in training of each tune's bigrams and trigrams."""

    def chunks(some: np.ndarray) -> np.ndarray:
        bigrams = some[:, :-1] * NOTES + some[:, 1:]
        return np.hstack([bigrams, NOTES**2 + bigrams[:, :-1] * NOTES + some[:, 2:]])

    counts = np.bincount(chunks(training).ravel(), minlength=NOTES**2 + NOTES**3)
    return counts[chunks(tunes)].mean(axis=1)


# Every model and condition asks for the same ones, often at the same moment. Each takes 2 KB.
@cached(LRUCache(16384), condition=threading.Condition())
def generate_materials(seed: int) -> Materials:
    rng = np.random.default_rng(seed)
    while True:
        if materials := _try_generate_materials(rng):
            return materials


def _try_generate_materials(rng: np.random.Generator) -> Materials | None:
    # Bigram (a, b) is number 8a + b, so its inverse is number 63 minus that.
    half = rng.permutation(NOTES**2 // 2) % 2 == 0
    familiar = np.concatenate([half, half[::-1]]).reshape(NOTES, NOTES)
    used = familiar[INVERSIONS[:, :-1], INVERSIONS[:, 1:]]
    old, new = (rng.permutation(INVERSIONS[pool.all(axis=1)]) for pool in (used, ~used))
    if len(old) < TRAINING + 4 * TEST_TUNE_COUNT or len(new) < 4 * TEST_TUNE_COUNT:
        return None

    training, unheard = old[:TRAINING], old[TRAINING:]
    strength = compute_chunk_strength(unheard, training)
    strong = unheard[strength >= np.median(strength)]
    tests = {}
    for name, grammatical in [("exemplar", training), ("fragment", strong), ("abstract", new)]:
        grammatical, is_abstract = grammatical[:TEST_TUNE_COUNT], name == "abstract"
        weakest = compute_chunk_strength(grammatical, training).min()
        for _ in range(MAX_SHUFFLE_COUNT):
            dealt = _shuffle_notes(rng, grammatical, ~familiar | (not is_abstract))
            if dealt is not None and (
                is_abstract or compute_chunk_strength(dealt, training).max() < weakest
            ):
                tests[name] = np.vstack([grammatical, dealt])
                break
        else:
            return None
    return Materials(training.astype(np.int8), {n: a.astype(np.int8) for n, a in tests.items()})


def _shuffle_notes(
    rng: np.random.Generator, tunes: np.ndarray, allowed: np.ndarray
) -> np.ndarray | None:
    """Distinct ungrammatical tunes of allowed bigrams, from the same notes in each position."""
    dealt = tunes.copy()
    for position in range(1, 2 * HALF):
        notes = tunes[:, position]
        fits = allowed[dealt[:, position - 1, None], notes]  # [tune, note]
        if position >= HALF:
            fits &= dealt[:, position - HALF, None] + notes != NOTES - 1
        rows, chosen = linear_sum_assignment(rng.random(fits.shape) + len(tunes) * ~fits)
        if not fits[rows, chosen].all():
            return None
        dealt[:, position] = notes[chosen]
    return dealt if len(np.unique(dealt, axis=0)) == len(dealt) else None
