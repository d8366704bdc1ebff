"""What a fitted population reports about its participants and ranges."""

from collections.abc import Iterator

import numpy as np

from paramspace.analyses.participants.likelihood import find_open_ends
from paramspace.analyses.population.model import Population
from paramspace.core.diagnostics import Diagnostic, DiagnosticType, Outcome
from paramspace.core.names import format_model_name

# The share of participants, within a hundredth of an end of a range, that is reported.
MAX_SHARE_AT_LIMIT = 0.1

UNSCORED_PARTICIPANTS = DiagnosticType(
    "population-unscored-participants",
    Outcome.RECORDED,
    "Left out, as they have no scored trial: {participants:8}.",
    exclusion="the participants who had no scored trial ({participants:8})",
)
RANGE_LIMIT = DiagnosticType(
    "population-range-limit",
    Outcome.RECORDED,
    "Under {model}, {parameter} is at an end of its range for {count} of {total} people. The "
    "estimates are those within that range; widen it unless the limit is intended.",
    methods="Under {model}, {parameter} lay within 1% of an end of its range for {count} of "
    "{total} participants.",
)


def diagnose_population(population: Population) -> Iterator[Diagnostic]:
    """Yield the unscored participants, and each parameter that is often at a range's end."""
    model, z = population.model, np.stack(population.state.participant_draws, 1)
    dataset = model.select_participants(np.arange(len(model.sweep.participants))).dataset
    pairs = zip(dataset.names, dataset.trials)
    if unscored := [name for name, trials in pairs if not trials.scored.any()]:
        yield UNSCORED_PARTICIPANTS(participants=unscored)
    unit_points = population.structure.to_unit_cube(np.median(z, (0, 1)).T)
    open_ends = find_open_ends(model)
    for index, name in enumerate(population.structure.axes):
        ends = open_ends.get(name, (0, []))[1]
        count = max(((abs(unit_points[:, index] - end) < 0.01).sum() for end in ends), default=0)
        if count > MAX_SHARE_AT_LIMIT * len(unit_points):
            yield RANGE_LIMIT(
                model=format_model_name(population.name),
                parameter=name,
                count=count,
                total=len(unit_points),
            )
