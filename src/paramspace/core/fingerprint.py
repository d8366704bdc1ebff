"""All that a sweep's runs share, and that decides their numbers."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

from paramspace.core.keys import hash_string

# How files spell each part. Folders of runs are named for these, so they are never reworded.
_OWN = {
    "revision": "the revision of paramspace's numerics",
    "seed": "the seed",
    "pretraining": "the pretraining",
    "measures": "the measures",
}
_IDENTITY = ("the {}", "the {}'s code", "the {}'s data", "the {}'s settings")
ROLES = ("model", "task")


class Identity(NamedTuple):
    """A model or a task apart from its parameter values: its name, and three digests."""

    name: str
    code: str
    data: str
    settings: str

    def stored(self, role: str) -> dict[str, str]:
        return {key.format(role): value for key, value in zip(_IDENTITY, self)}

    def differences(self, other: "Identity", role: str) -> list[str]:
        """In words."""
        parts = [part for part, a, b in zip(self._fields, self, other) if a != b]
        return [f"the {role}" if part == "name" else f"the {role}'s {part}" for part in parts]


@dataclass(frozen=True)
class Fingerprint:
    revision: str
    seed: str
    model: Identity
    task: Identity
    pretraining: str
    measures: str

    def stored(self) -> dict[str, str]:
        user_digests = {key: getattr(self, part) for part, key in _OWN.items()}
        return user_digests | self.model.stored("model") | self.task.stored("task")

    @classmethod
    def from_stored(cls, stored: Mapping[str, str]) -> "Fingerprint":
        model, task = (Identity(*(stored[key.format(role)] for key in _IDENTITY)) for role in ROLES)
        return cls(model=model, task=task, **{part: stored[key] for part, key in _OWN.items()})

    @property
    def hex(self) -> str:
        return f"{int(hash_string(json.dumps(self.stored(), sort_keys=True))):016x}"

    def differences(self, other: "Fingerprint") -> list[str]:
        """In words."""
        user_parts = [f"the {part}" for part in _OWN if getattr(self, part) != getattr(other, part)]
        model = self.model.differences(other.model, "model")
        return [*model, *self.task.differences(other.task, "task"), *user_parts]
