"""What the scan is given of a task's trials.

Inside the scan each array is one trial's; outside it has a leading axis of trials, and in a batch
one of runs before that. A field is None where the task lacks it, so that it costs nothing.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from jax import Array

from paramspace.core.task import Trials


class Stimulus(NamedTuple):
    """What is settled before the response."""

    events: Array  # the symbol that a model predicts
    features: Array | None = None  # [feature]
    states: Array | None = None  # [stage]
    shown: dict[str, Array] | None = None
    offered: Array | None = None  # [option]
    hidden: Array | None = None  # what only an Environment sees


class Masks(NamedTuple):
    """Flags that steer the scan. All but `idle` are as in `Trials`."""

    starts: Array | None = None
    restarts: Array | None = None
    learn: Array | None = None
    tested: Array | None = None
    scored: Array | None = None  # set only where the scan sums a likelihood
    idle: Array | None = None  # true where no derivative may pass, as the trial counts for nothing


class Outcome(NamedTuple):
    """What followed a participant's response."""

    rewards: Array | None = None
    feedback: dict[str, Array] | None = None
    payoffs: Array | None = None  # [option]


class Response(NamedTuple):
    """What a participant did. Each `ObservationModel` reads its own fields."""

    choices: Array | None = None  # [stage]; -1 is missed
    values: Array | None = None  # continuous responses; NaN is missed
    timing: dict[str, Array] | None = None  # the columns of a rule of [times]


class Levels(NamedTuple):
    """Indices among the levels of labels."""

    by_label: dict[str, Array] | None = None  # for each label that a parameter is `by`
    signal_groups: Array | None = None  # flat, among `measure.by`; set if signals are recorded


class TrialInputs(NamedTuple):
    stimulus: Stimulus
    masks: Masks = Masks()
    outcome: Outcome = Outcome()
    response: Response = Response()
    levels: Levels = Levels()

    def replace_masks(self, **masks: Array | None) -> "TrialInputs":
        return self._replace(masks=self.masks._replace(**masks))


class SequenceInputs(NamedTuple):
    """One run's trials of one task, with what holds for all of them."""

    trials: TrialInputs
    length: Array  # the number of trials before the padding
    key: Array  # key data for all that is drawn on trials
    environment_floats: Mapping[str, Array] | None = None

    @property
    def trial_count(self) -> int:
        """The number of trials, padding included."""
        return self.trials.stimulus.events.shape[-1]


def build_trial_inputs(trials: Trials, by_labels: Sequence[str]) -> TrialInputs:
    """Group the arrays of `trials`. `by_labels` are the labels that parameters differ by."""
    return TrialInputs(
        Stimulus(
            trials.events, trials.inputs, trials.states, trials.shown, trials.offered, trials.hidden
        ),
        Masks(trials.starts, trials.restarts, trials.learn, trials.tested),
        Outcome(trials.rewards, trials.feedback, trials.payoffs),
        Response(trials.choices, trials.responses, trials.timing),
        Levels({label: trials.labels[label] for label in by_labels} or None),
    )


def build_history(trials: TrialInputs) -> Trials:
    """Return the arrays of `trials` that `core.history` reads."""
    return Trials(
        trials.stimulus.events,
        learn=trials.masks.learn,
        tested=trials.masks.tested,
        restarts=trials.masks.restarts,
        choices=trials.response.choices,
        rewards=trials.outcome.rewards,
    )
