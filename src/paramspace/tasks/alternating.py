"""The alternating serial reaction time task (ASRT) of Howard & Howard (1997).

The labels are `block`, `epoch`, `kind` and `triplet`. A triplet is high if it ends in what the
pattern puts after the symbol two trials back, a trill (a-b-a), a repetition (a-a-a), or else low.
One that reaches into the warm-up has no label. The default contrast is low against high.
"""

from typing import Annotated

import numpy as np
from annotated_types import Ge

from paramspace.core.errors import SpecError
from paramspace.core.task import Layout, Task, Trials, count_from_one
from paramspace.data.triplets import TRIPLETS, build_triplet_contrast, label_triplets
from paramspace.tasks.parts.blocks import encode_symbols, split_symbols


class Alternating(Task):
    """Pattern trials alternate with random ones, so that some triplets are frequent."""

    name = "alternating"
    pattern: Annotated[str, "Each symbol once, in the order of the pattern trials."] = "1234"
    blocks: Annotated[int, Ge(1), "The number of blocks."] = 20
    cycles: Annotated[int, Ge(1), "Times through the pattern in each block."] = 10
    warmup: Annotated[int, Ge(0), "Random trials that open each block."] = 5
    epoch_blocks: Annotated[int, Ge(1), "Blocks in each epoch."] = 5

    @property
    def block_trials(self) -> int:
        return self.warmup + 2 * self.cycles * len(split_symbols(self.pattern))

    def layout(self) -> Layout:
        symbols = split_symbols(self.pattern)
        if len(symbols) < 3 or len(set(symbols)) < len(symbols):
            raise SpecError(
                f'pattern: {self.pattern!r} must name three or more symbols once each, as "1234" '
                "does; leave the random trials out."
            )
        return Layout(
            symbols=len(symbols),
            names=sorted(symbols),
            trials=self.blocks * self.block_trials,
            levels={
                "block": count_from_one(self.blocks),
                "epoch": count_from_one(-(-self.blocks // self.epoch_blocks)),
                "kind": ("pattern", "random", "warmup"),
                "triplet": TRIPLETS,
            },
            by=["epoch", "triplet"],
            contrasts=build_triplet_contrast(),
        )

    def make(self, rng: np.random.Generator) -> Trials:
        symbols = split_symbols(self.pattern)
        pattern = encode_symbols(symbols, sorted(symbols))
        block, position = np.divmod(np.arange(self.blocks * self.block_trials), self.block_trials)
        position -= self.warmup
        kind = np.where(position < 0, 2, position % 2)
        random = rng.integers(len(pattern), size=len(position))
        events = np.where(kind == 0, pattern[position // 2 % len(pattern)], random)

        successor = np.roll(pattern, -1)[np.argsort(pattern)]
        triplet = label_triplets(events, successor[events], position)
        epoch = block // self.epoch_blocks
        return Trials(events, {"block": block, "epoch": epoch, "kind": kind, "triplet": triplet})
