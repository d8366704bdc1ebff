"""Word segmentation (Saffran, Aslin & Newport, 1996): an unbroken stream of words, then a test.

Each run hears its own order, with no marker between words and no word twice in a row. Then every
test word is paired with every foil. Memory is cleared before each test item, and nothing is learned
from it. So a predicting model meets an item's first syllable with no context.

The least frequent words are tested, and foils are made from the most frequent, as in Aslin, Saffran
& Newport (1998). A part-word is one word's last syllable, then another without its last. A nonword
takes each syllable from a different word, so that no two of them were ever heard in a row.

The labels are `phase` (training, test), `position` in the word or item, `string`, and `kind` (word,
foil). The contrast `segmentation` is foils less words, as a z.
"""

from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise, permutations, product
from typing import Annotated, Any, Literal

import numpy as np
from annotated_types import Ge, Gt, Le

from paramspace.core.errors import SpecError, format_suggestion, prefix_errors
from paramspace.core.task import Layout, StringTest, Task, Trials, count_from_one
from paramspace.tasks.parts.blocks import encode_symbols, split_symbols
from paramspace.tasks.parts.word_order import MAX_WORDS, apportion_tokens, draw_word_order

MAX_TOKENS = 50_000
KINDS = ("word", "foil")

Syllables = tuple[str, ...]
Frequencies = tuple[Annotated[float, Gt(0)], ...]


def parse_items(key: str, texts: tuple[str, ...]) -> list[Syllables]:
    """Split each of `texts`, the value of the spec's `key`, into syllables."""
    with prefix_errors(key):
        items = [tuple(split_symbols(text)) for text in texts]
        if len(items) > MAX_WORDS:
            raise SpecError(f"there are {len(items):,} entries; keep to {MAX_WORDS}.")
        if len({len(text.split()) > 1 for text in texts}) > 1:
            unspaced = next(text for text in texts if len(text.split()) < 2)
            raise SpecError(f"{unspaced!r} has no spaces; give two syllables or more, as the rest.")
        for text, item in zip(texts, items):
            if len(item) < 2:
                raise SpecError(f'{text!r} needs two syllables or more, as in "tu pi ro".')
            if items.count(item) > 1:
                raise SpecError(f"{text!r} is listed twice.")
    return items


class Stream(Task):
    """An unbroken stream of words, then a two-alternative test of words against foils."""

    name = "stream"
    words: Annotated[tuple[str, ...], 'With spaces between syllables, as in ["tu pi ro", ...].']
    tokens: Annotated[int, Ge(2), Le(MAX_TOKENS), "The number of words in the stream."] = 180
    frequencies: Annotated[
        Frequencies | dict[str, Frequencies],
        "Each word's relative frequency, or a table with a list for each group; by default equal.",
    ] = ()
    group: Annotated[str, "Which group of `frequencies`; by default each is a condition."] = ""
    foils: Annotated[Literal["part-words", "nonwords"], "What words are paired with."] = (
        "part-words"
    )
    test_words: Annotated[tuple[str, ...], "Replaces the words that are tested."] = ()
    test_foils: Annotated[tuple[str, ...], "Replaces the foils."] = ()

    @staticmethod
    def implied_by(table: Mapping[str, Any]) -> dict[str, Any]:
        groups = table.get("frequencies")
        return {"group": list(groups)} if groups and isinstance(groups, Mapping) else {}

    @cached_property
    def lexicon(self) -> list[Syllables]:
        if len(self.words) < 2:
            raise SpecError("words: give two or more, since no word follows itself.")
        return parse_items("words", self.words)

    @cached_property
    def relative_frequencies(self) -> Frequencies:
        groups = self.frequencies if isinstance(self.frequencies, dict) else {"": self.frequencies}
        if self.group not in groups:
            hint = (
                format_suggestion(self.group, groups)
                if any(groups)
                else "Make it a table of groups."
            )
            raise SpecError(f"group: frequencies has no group '{self.group}'. {hint}")
        frequencies = groups[self.group] or (1.0,) * len(self.lexicon)
        if len(frequencies) != len(self.lexicon):
            raise SpecError(
                f"frequencies: there are {len(frequencies)} for {len(self.lexicon)} words."
            )
        return frequencies

    @cached_property
    def counts(self) -> np.ndarray:
        counts = apportion_tokens(self.tokens, self.relative_frequencies)
        if not counts.all():
            raise SpecError(
                f"tokens = {self.tokens} leaves out {self.words[counts.argmin()]!r}; raise it."
            )
        if 2 * counts.max() > self.tokens + 1:
            raise SpecError(
                f"frequencies: {self.words[counts.argmax()]!r} is more than half of the tokens, "
                "so it would have to follow itself."
            )
        return counts

    def select_words(self, low: float, high: float) -> list[Syllables]:
        """Return the words whose relative frequency is from `low` to `high`."""
        frequencies = self.relative_frequencies
        return [word for word, value in zip(self.lexicon, frequencies) if low <= value <= high]

    def build_foils(self) -> list[Syllables]:
        sources = self.select_words(sorted(self.relative_frequencies)[-2], np.inf)
        if self.foils == "part-words":
            return [left[-1:] + right[:-1] for left, right in pairwise([*sources, sources[0]])]
        heard = {pair for word in self.lexicon for pair in pairwise(word)}
        heard |= {(left[-1], right[0]) for left, right in permutations(self.lexicon, 2)}
        foils = []
        for start, word in enumerate(sources):
            donors = (sources[(start + offset) % len(sources)] for offset in range(len(word)))
            foils.append(tuple(donor[min(i, len(donor) - 1)] for i, donor in enumerate(donors)))
            for pair in sorted(heard.intersection(pairwise(foils[-1]))):
                raise SpecError(
                    f"foils: the nonword {' '.join(foils[-1])!r} contains {' '.join(pair)!r}, "
                    "which can occur in the stream. List your own as test_foils."
                )
        return foils

    @cached_property
    def test_items(self) -> tuple[list[Syllables], list[Syllables]]:
        """The test words, and the foils."""
        words = parse_items("test_words", self.test_words)
        words = words or self.select_words(0, min(self.relative_frequencies))
        foils = parse_items("test_foils", self.test_foils) or self.build_foils()
        for foil in foils:
            if foil in words or foil in self.lexicon:
                raise SpecError(
                    f"the foil {' '.join(foil)!r} is a word; list others as test_foils."
                )
        if self.test_foils and self.foils != "part-words":
            raise SpecError("test_foils replaces foils; leave one of them out.")
        return words, list(dict.fromkeys(foils))

    @cached_property
    def strings(self) -> list[Syllables]:
        """The levels of the label `string`, starting with the words of the stream."""
        return list(dict.fromkeys([*self.lexicon, *self.test_items[0], *self.test_items[1]]))

    @cached_property
    def syllables(self) -> list[str]:
        syllables = list(dict.fromkeys(syllable for word in self.lexicon for syllable in word))
        for item in self.strings:
            for unknown in sorted(set(item) - set(syllables)):
                raise SpecError(
                    f"the test item {' '.join(item)!r} has the syllable {unknown!r}, which is in "
                    f"no word. {format_suggestion(unknown, syllables)}"
                )
        return syllables

    def layout(self) -> Layout:
        test_start = int(self.counts @ [len(word) for word in self.lexicon])
        trials = test_start + sum(len(word + foil) for word, foil in product(*self.test_items))
        return Layout(
            symbols=len(self.syllables),
            names=self.syllables,
            trials=trials,
            levels={
                "phase": ("training", "test"),
                "position": count_from_one(max(map(len, self.strings))),
                "string": [" ".join(item) for item in self.strings],
                "kind": KINDS,
            },
            items=True,
            test=StringTest(test_start, is_paired=True),
            frozen=range(test_start, trials),
            score="item",
            by=["kind"],
            contrasts={"segmentation": {"harder": {"kind": "foil"}, "easier": {"kind": "word"}}},
        )

    def make(self, rng: np.random.Generator) -> Trials:
        order = draw_word_order(rng, self.counts)
        string_index = {item: index for index, item in enumerate(self.strings)}
        pairs = np.array([[*map(string_index.get, pair)] for pair in product(*self.test_items)])
        pairs = rng.permutation(pairs)
        kinds = rng.permuted(np.tile([0, 1], (len(pairs), 1)), axis=1)
        strings = np.concatenate([order, np.take_along_axis(pairs, kinds, 1).ravel()])

        coded = [encode_symbols(item, self.syllables) for item in self.strings]
        lengths = np.array([len(item) for item in coded])[strings]
        kind = np.concatenate([np.full(len(order), -1), kinds.ravel()]).repeat(lengths)
        position = np.arange(lengths.sum()) - (lengths.cumsum() - lengths).repeat(lengths)
        starts = (position == 0) & (kind >= 0)
        starts[0] = True
        return Trials(
            np.concatenate([coded[string] for string in strings]),
            {
                "phase": kind >= 0,
                "position": position,
                "string": strings.repeat(lengths),
                "kind": kind,
            },
            starts=starts,
        )
