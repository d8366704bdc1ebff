"""A conditioning or contingency experiment: phases of cues and outcomes, then test cues.

A phase has as many blocks as its counts allow: `45 AB+, 15 AC-` is 15 blocks of three and one. The
labels are `block`, which counts on through the phases, `cues`, `outcome` and `phase`. A test item
is put once for each named outcome, with memory cleared before it.
"""

import math
from collections.abc import Mapping
from functools import cached_property
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np

from paramspace.core.errors import SpecError, format_list, format_suggestion, prefix_errors
from paramspace.core.parameters import Setting
from paramspace.core.task import Layout, Task, Trials, count_from_one
from paramspace.tasks.parts.notation import ABSENT, PRESENT, Entry, read_entries
from paramspace.tasks.parts.shuffling import shuffle_within_blocks

Phases = str | tuple[str, ...]
MAX_CUE_COUNT, MAX_PHASE_COUNT = 200, 100


class CueDesign(NamedTuple):
    phases: list[list[Entry]]  # of one group
    test: list[Entry]
    cues: list[str]  # this and the rest are of all groups, so that a unit means one thing
    outcomes: list[str]
    compounds: dict[frozenset[str], str]  # each as it was first written


def _blocks(phase: list[Entry]) -> int:
    return math.gcd(*(entry.count for entry in phase))


class Cues(Task):
    """Phases of cues and outcomes, written as in "10 AB+, 10 C-", and then test cues."""

    name = "cues"
    sequences: ClassVar[int] = 1  # type: ignore[misc]  # `vary` gives each run its own order
    phases: Annotated[
        Phases | dict[str, Phases],
        'A list such as ["10 A+", "10 AB+, 10 C-"], or a table with one for each group.',
    ]
    test: Annotated[str, Setting, 'Cues that are shown last, without learning: "A, B, AB".'] = ""
    group: Annotated[str, "Which group of `phases`; by default each is a condition."] = ""
    shuffle: Annotated[
        Literal["block", "phase", "none"], "Within what each run's trials are shuffled."
    ] = "block"

    @staticmethod
    def implied_by(table: Mapping[str, Any]) -> dict[str, Any]:
        phases = table.get("phases")
        return {"group": list(phases)} if phases and isinstance(phases, Mapping) else {}

    @cached_property
    def design(self) -> CueDesign:
        phases_by_group = self.phases if isinstance(self.phases, dict) else {"": self.phases}
        texts = {
            group: [group_phases] if isinstance(group_phases, str) else group_phases
            for group, group_phases in phases_by_group.items()
        }
        if self.group not in texts:
            known = (
                format_suggestion(self.group, texts) if any(texts) else "Make it a table of groups."
            )
            raise SpecError(f"group: phases has no group '{self.group}'. {known}")
        dotted = any(
            "." in text for group_phases in (*texts.values(), [self.test]) for text in group_phases
        )
        groups: dict[str, list[list[Entry]]] = {group: [] for group in texts}
        for group, group_phases in texts.items():
            with prefix_errors(f"phases{group and '.'}{group}"):
                if not "".join(group_phases).strip() or len(group_phases) > MAX_PHASE_COUNT:
                    raise SpecError(f'give from 1 to {MAX_PHASE_COUNT} phases, such as "10 A+".')
                for number, text in enumerate(group_phases, 1):
                    with prefix_errors(f"phase {number}"):
                        groups[group].append(read_entries(text, dotted=dotted))
        with prefix_errors("test"):
            test = read_entries(self.test, dotted=dotted, is_test=True)

        trained = [
            entry for group_phases in groups.values() for phase in group_phases for entry in phase
        ]
        compounds: dict[frozenset[str], str] = {}
        for entry in trained + test:
            compounds.setdefault(entry.cues, entry.written)
        if len(cues := sorted(frozenset().union(*compounds))) > MAX_CUE_COUNT:
            raise SpecError(f"phases: there are {len(cues):,} cues; keep to {MAX_CUE_COUNT}.")
        return CueDesign(groups[self.group], test, cues, _outcomes(trained), compounds)

    @property
    def is_signed(self) -> bool:
        return PRESENT in self.design.outcomes

    @property
    def probes(self) -> list[Entry]:
        """A test item has no right answer, so it is put once for each."""
        options = [PRESENT] if self.is_signed else self.design.outcomes
        return [item._replace(outcome=option) for item in self.design.test for option in options]

    def features(self, entries: list[Entry]) -> np.ndarray:
        return np.array([[cue in entry.cues for cue in self.design.cues] for entry in entries])

    def layout(self) -> Layout:
        design = self.design
        trained = [entry for phase in design.phases for entry in phase]
        training = sum(entry.count for entry in trained)
        trials = training + len(self.probes)
        seen = frozenset().union(*(entry.cues for entry in trained))
        novel = sorted(frozenset().union(*(item.cues for item in design.test)) - seen)
        where = f" in the group {self.group}" * bool(self.group)
        return Layout(
            symbols=len(design.outcomes),
            names=design.outcomes,
            codes=[[0], [1]] if self.is_signed else None,
            trials=trials,
            inputs=len(design.cues),
            input_names=design.cues,
            stimuli=self.features(trained),
            frozen=range(training, trials),
            items=True,  # so that no test item is answered from the memory of another
            score="output" if self.is_signed else "probability",
            levels={
                "phase": [*map(str, count_from_one(len(design.phases))), "test"],
                "block": count_from_one(sum(map(_blocks, design.phases))),
                "cues": list(design.compounds.values()),
                "outcome": design.outcomes,
            },
            by=["cues", "phase"] if self.is_signed else ["cues", "outcome", "phase"],
            notes=[f"tested but never trained{where}: {format_list(novel)}"] * bool(novel),
        )

    def make(self, rng: np.random.Generator) -> Trials:
        design, entries, columns, done = self.design, list[Entry](), [], 0
        for number, phase in enumerate(design.phases):
            if blocks := _blocks(phase):
                block = np.repeat(np.arange(len(phase)), [entry.count // blocks for entry in phase])
                which = len(entries) + np.tile(block, blocks)
                columns.append(
                    [which, 0 * which + number, done + np.arange(len(which)) // len(block)]
                )
                entries, done = entries + phase, done + blocks
        which = len(entries) + np.arange(len(self.probes))
        columns.append([which, 0 * which + len(design.phases), 0 * which - 1])
        entries += self.probes

        which, phases, block = np.concatenate(columns, axis=1)
        compounds = {cues: number for number, cues in enumerate(design.compounds)}
        cues = np.array([compounds[entry.cues] for entry in entries])[which]
        events = np.array([design.outcomes.index(str(entry.outcome)) for entry in entries])[which]
        labels = {"phase": phases, "block": block, "cues": cues, "outcome": events}
        return Trials(events, labels, starts=block < 0, inputs=self.features(entries)[which])

    def vary(self, key: Any, trials: Trials) -> Trials:
        if self.shuffle == "none" or all(len(phase) < 2 for phase in self.design.phases):
            return trials
        stretches = []
        for phase in filter(None, self.design.phases):
            blocks = _blocks(phase) if self.shuffle == "block" else 1
            stretches.append((blocks, sum(entry.count for entry in phase) // blocks))
        order = shuffle_within_blocks(key, [*stretches, (len(self.probes), 1)])
        moved = {label: trials.labels[label][order] for label in ("cues", "outcome")}
        return trials._replace(
            events=trials.events[order],
            labels={**trials.labels, **moved},
            inputs=trials.inputs[order],
        )


def _outcomes(trained: list[Entry]) -> list[str]:
    outcomes = list(dict.fromkeys(str(entry.outcome) for entry in trained))
    named_outcomes = [outcome for outcome in outcomes if outcome not in (ABSENT, PRESENT)]
    if not named_outcomes:
        return [ABSENT, PRESENT]
    if len(named_outcomes) < len(outcomes):
        signed = next(entry for entry in trained if entry.outcome not in named_outcomes)
        raise SpecError(
            f"phases: {signed.written}{signed.outcome} has a sign, and other outcomes have names "
            f'({format_list(named_outcomes)}). Name them all, as in "{signed.written} -> nothing".'
        )
    if len(named_outcomes) < 2:
        raise SpecError(
            f"phases: {named_outcomes[0]} is the only outcome; write it as +, or name another."
        )
    return named_outcomes
