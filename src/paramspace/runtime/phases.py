"""Refusing a mean that pools training with the test, or all the outcomes of a test item."""

from collections.abc import Collection, Iterable

import numpy as np

from paramspace.core.diagnostics import DiagnosticError, DiagnosticType, Outcome
from paramspace.core.parameters import is_built_in
from paramspace.spec.stages import Stage

POOLED_PHASES = DiagnosticType(
    "pooled-phases",
    Outcome.REFUSED,
    "{subject} takes in both training trials and test trials. Select one with the label phase, "
    'as in phase = "test"; to pool them, list the phases.',
)
POOLED_OUTCOMES = DiagnosticType(
    "pooled-outcomes",
    Outcome.REFUSED,
    "{subject} averages a test item's probabilities over all outcomes, which gives the same value "
    "for every model. Select one outcome with the label {labels}.",
)
OUTCOME_LABELS = ("outcome", "option", "correct")


def has_test_phase(stage: Stage) -> bool:
    """Return whether `stage` is a built-in task, such as `cues`, that probes stimuli at its end."""
    layout = stage.layout
    is_probed = bool(layout.inputs) and isinstance(layout.frozen, range)
    return is_probed and "phase" in layout.levels and is_built_in(type(stage.task))


def check_pooling(
    stage: Stage, score: str, labels: Collection[str], masks: Iterable[np.ndarray], subject: str
) -> None:
    """Refuse any of `masks`, each [trial] and selected by `labels`, whose mean is meaningless."""
    layout = stage.layout
    assert isinstance(layout.frozen, range)
    is_normalised = score in ("probability", "trial")
    for mask in masks:
        if not mask[layout.frozen.start :].any():
            continue
        if "phase" not in labels and mask[: layout.frozen.start].any():
            raise DiagnosticError(POOLED_PHASES(subject=subject))
        if is_normalised and not set(OUTCOME_LABELS) & set(labels):
            names = " or ".join(name for name in OUTCOME_LABELS if name in layout.levels)
            raise DiagnosticError(POOLED_OUTCOMES(subject=subject, labels=names))
