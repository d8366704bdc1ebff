"""Kuhn & Dienes (2008): tunes whose second half is the inversion of their first.

Each run number gets its own tunes: 120 for training, and 12 of each `kind` in a test, played and
scored as `strings` are. In the exemplar and fragment sets, each ungrammatical tune has a lower
chunk strength than any grammatical one. No note in any position tells the kinds apart.

Active units are 0.9 and others 0.1. A note is one unit under `local`, and three neighbouring units
under `pitch` and `fifths`. The latter has the order F C G D A E B, and both Cs share a code.
"""

from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal

import numpy as np

from paramspace.core.errors import SpecError
from paramspace.core.parameters import Files
from paramspace.core.task import Layout, Task, Trials
from paramspace.tasks.parts.blocks import encode_symbols
from paramspace.tasks.parts.items import Design
from paramspace.tasks.parts.string_file import parse_strings, read_rows, split_by_phase
from paramspace.tasks.parts.tunes import TEST_TUNE_COUNT, generate_materials

NOTES = list("12345678")  # C to C
ACTIVE, INACTIVE = 0.9, 0.1
# Each note's first active unit, and how many are active.
CODINGS = {
    "local": (range(8), 1),
    "pitch": (range(8), 3),
    "fifths": (["FCGDAEB".index(letter) for letter in "CDEFGABC"], 3),
}


class Inversion(Task):
    """Tunes of eight notes in which note i + 4 is 9 minus note i."""

    name = "inversion"
    sequences: ClassVar[int] = 2**31  # type: ignore[misc]  # each run number has its own tunes
    test_set: Annotated[
        Literal["exemplar", "fragment", "abstract", "none"],
        "Training tunes, new ones of familiar chunks, ones with no familiar bigram; or no test.",
    ]
    training: Annotated[Literal["tunes", "none"], "What comes before the test."] = "tunes"
    coding: Annotated[Literal["local", "pitch", "fifths"], "Which notes share units."] = "local"
    file: Annotated[Any, Files, "Your own tunes, as for `strings`, with a test_set column."] = None

    @property
    def codes(self) -> np.ndarray:
        firsts, width = CODINGS[self.coding]
        active = np.zeros((len(NOTES) + 2, max(firsts) + width + 2), bool)
        for note, first in enumerate(firsts):
            active[note, first : first + width] = True
        active[-2, -2] = active[-1, -1] = True  # the markers
        return np.where(active, ACTIVE, INACTIVE)

    def design(self, seed: int) -> Design:
        if self.file is not None:
            return self._own_design
        materials = generate_materials(seed)
        test = [] if self.test_set == "none" else materials.tests[self.test_set].tolist()
        kinds = [int(number >= TEST_TUNE_COUNT) for number in range(len(test))]
        return Design(
            NOTES, materials.training.tolist(), test, kinds, int(self.training == "tunes")
        )

    @cached_property
    def _own_design(self) -> Design:
        strings = parse_strings(read_rows(self.file), "")
        for string in strings:
            if not set(string.symbols) <= set(NOTES):
                raise SpecError(f"{string.place}: '{string.text}' is not made of the notes 1 to 8.")
        training, test = split_by_phase(
            strings, "all" if self.test_set == "none" else self.test_set
        )
        test = [] if self.test_set == "none" else test
        if self.training == "tunes" and not training:
            raise SpecError('file: it has no training tunes; add some, or set training = "none".')
        coded = ([encode_symbols(s.symbols, NOTES) for s in part] for part in (training, test))
        return Design(NOTES, *coded, [s.kind for s in test], int(self.training == "tunes"))  # type: ignore[call-arg,arg-type]

    # Lengths and counts are the same in every set of materials, so any one gives them.
    def layout(self) -> Layout:
        return self.design(0).layout(self.codes)

    def make(self, rng: np.random.Generator) -> Trials:
        return self.design(int(rng.integers(2**63))).trials()

    def vary(self, key: Any, trials: Trials) -> Trials:
        return self.design(0).shuffled(key, trials)
