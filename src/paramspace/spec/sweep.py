"""A whole spec, checked."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import tomli_w

from paramspace.core.diagnostics import encode_diagnostics
from paramspace.core.fingerprint import Fingerprint
from paramspace.core.parameters import get_component_name
from paramspace.core.task import Layout
from paramspace.spec.component import Component
from paramspace.spec.measures import Measures
from paramspace.spec.population import PopulationSection
from paramspace.spec.stages import (
    Stage,
)
from paramspace.spec.study import UNNAMED, get_result_stem


@dataclass(frozen=True)
class Sweep:
    source: str  # what errors call the spec
    seed: int
    runs: int
    model: Component
    task: Component
    conditions: list[Stage]
    pretraining: list[Stage]  # the variants of each [[pretrain]] table in turn
    measures: Measures
    fingerprint: Fingerprint
    tables: Mapping[str, Any]  # the resolved spec, in the types that TOML has
    folder: Path  # that its paths are relative to
    population: PopulationSection | None  # no run depends on it, so no result records it
    symbols: tuple[str, ...] = ()  # the name of each unit, if the stages' own units differ
    variant_counts: tuple[int, ...] = ()  # of each [[pretrain]] table

    @cached_property
    def text(self) -> str:
        """The resolved spec as TOML, which is how a result records it."""
        return tomli_w.dumps(self.tables)

    @property
    def name(self) -> str:
        """The stem of its file, or else the names of its model and task."""
        if self.source == UNNAMED:
            return f"{get_component_name(self.model.cls)}-{get_component_name(self.task.cls)}"
        return get_result_stem(self.source)

    @property
    def layout(self) -> Layout:
        """The layout of the first condition."""
        return self.conditions[0].layout

    @property
    def classes(self) -> list[type]:
        """The classes of the model and of all tasks."""
        return [self.model.cls, self.task.cls, *(type(stage.task) for stage in self.pretraining)]

    @property
    def own_trials(self) -> bool:
        return any(stage.own_code for stage in (self.conditions[0], *self.pretraining))

    @property
    def own_code(self) -> bool:
        return self.model.own_code or self.own_trials or self.measures.score_function is not None

    @property
    def notes(self) -> list[str]:
        return list(dict.fromkeys(note for stage in self.conditions for note in stage.layout.notes))

    @property
    def data_attributes(self) -> dict[str, str]:
        """The notes and diagnostics, as a result's attributes hold them."""
        origin = self.layout.origin
        diagnostics = origin.diagnostics(()) if origin else []
        notes = [*(diagnostic.message for diagnostic in diagnostics), *self.notes]
        return {"notes": "\n".join(notes), "diagnostics": encode_diagnostics(diagnostics)}

    @property
    def participants(self) -> list[Any]:
        return list(self.layout.participants)
