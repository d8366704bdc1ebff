"""What a program compiles in, what each run is given, and the objects that follow from both."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from paramspace.core.environment import Environment
from paramspace.core.model import Model, Size
from paramspace.engine.observations.base import ObservationModel, SequenceLikelihood
from paramspace.engine.observations.registry import OBSERVATION_MODELS, SEQUENCE_LIKELIHOODS
from paramspace.engine.pytrees import PyTree
from paramspace.engine.task_shape import TaskShape
from paramspace.engine.trial_inputs import SequenceInputs, TrialInputs
from paramspace.engine.variants import replace_floats

type Floats = Mapping[str, Array]  # a run's float parameters, by name


class ProgramSetup(NamedTuple):
    """What is compiled in."""

    model: Model
    size: Size
    shapes: Sequence[TaskShape]  # of each stage of pretraining, and last of the task
    environment: Environment | None = None  # any of its shape serves, since its floats are inputs
    # For each parameter with `by`: its name, the label, and the name of each level's float.
    by: tuple[tuple[str, str, tuple[str, ...]], ...] = ()
    group_count: int = 0  # that signals are averaged in, if any are recorded
    resamples: bool = False  # whether an agent's own responses replace the participant's

    @property
    def observation_class(self) -> type[ObservationModel[PyTree]] | None:
        """None if the task has no responses, or they have a `SequenceLikelihood`."""
        config = self.shapes[-1].observation
        return OBSERVATION_MODELS.get(config.kind) if config else None

    def select_floats(self, floats: Floats, inputs: TrialInputs) -> dict[str, Array]:
        """Return `floats` with each parameter that has `by` at its level in `inputs`."""
        selected_floats = dict(floats)
        for name, label, level_names in self.by:
            assert inputs.levels.by_label is not None
            selected_floats[name] = floats[level_names[0]]
            for index, level_name in enumerate(level_names[1:], 1):
                is_level = inputs.levels.by_label[label] == index
                selected_floats[name] = jnp.where(
                    is_level, floats[level_name], selected_floats[name]
                )
        return selected_floats

    def build_model(self, floats: Floats, inputs: TrialInputs) -> Model:
        """Return one run's model on the trial `inputs`."""
        return replace_floats(self.model, self.select_floats(floats, inputs))

    def build_observation(self, floats: Floats, inputs: TrialInputs) -> ObservationModel[PyTree]:
        """Return one run's observation model on the trial or trials `inputs`."""
        config, selected_floats = self.shapes[-1].observation, self.select_floats(floats, inputs)
        assert config and self.observation_class
        parameters = {
            field: jnp.asarray(selected_floats[name]) for field, name in config.parameter_names
        }
        return self.observation_class.create(config, parameters, inputs, self.size.units)

    def build_sequence_likelihood(self, run: "RunInputs") -> SequenceLikelihood | None:
        """Return the likelihood of `run`, if it needs the whole sequence."""
        shape = self.shapes[-1]
        cls = SEQUENCE_LIKELIHOODS.get(shape.observation.kind) if shape.observation else None
        return cls(run.floats, run.sequences[-1], shape.test) if cls else None


class ParticipantTable(NamedTuple):
    """All participants' trials, for runs that are told only whose they follow."""

    trials: TrialInputs  # [participant, trial, ...]
    lengths: Array | np.ndarray  # [participant]
    codes: Array | np.ndarray | None
    resets: Array | np.ndarray | None  # the mask `restarts`; None if only first trials have it


class ParticipantRow(NamedTuple):
    """Stands for a run's sequence, which is a row of the `ParticipantTable`."""

    participant: Array
    key: Array  # as in `SequenceInputs`


class RunInputs(NamedTuple):
    """What a run is given. In a batch, all but the last two have a leading axis of runs."""

    floats: dict[str, PyTree]  # NumPy's arrays, until they are on the device
    keys: Array  # [task, 2], key data for the first weights and for each redrawing
    sequences: Sequence[SequenceInputs]  # of each task; empty if there is a `row`
    row: ParticipantRow | None = None
    codes: Sequence[Array | None] = ()
    table: ParticipantTable | None = None

    @property
    def per_run(self) -> "RunInputs":
        """The fields that have an axis of runs."""
        return self._replace(codes=(), table=None)

    def with_runs(self, per_run: "RunInputs") -> "RunInputs":
        """Return `per_run` with the fields that all runs share."""
        return per_run._replace(codes=self.codes, table=self.table)
