"""Posterior predictive checks: curves of the participants' behaviour and of each model's own."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import starmap

import numpy as np
import pandas as pd

from paramspace.analyses.participants.behaviour_curves import (
    CURVE_KEYS,
    Curve,
    build_curve_table,
    compute_bin_edges,
    compute_choice_curves,
    compute_curves,
    regroup_curves,
)
from paramspace.analyses.participants.continuous_curves import ContinuousCurves
from paramspace.analyses.participants.trial_groups import TrialGrouping, read_groupings
from paramspace.core.diagnostics import DiagnosticError, DiagnosticType, Outcome
from paramspace.core.errors import SpecError
from paramspace.core.names import format_model_name
from paramspace.core.space import Space
from paramspace.core.task import Trials, needs_environment
from paramspace.runtime.likelihood_function import LikelihoodFunction, list_level_labels
from paramspace.runtime.participant_dataset import ParticipantDataset
from paramspace.spec.study import Source

SIMULATED_TRIAL_COUNT = 200_000  # for each model's curves
MAX_SIMULATED_PARTICIPANT_COUNT = 1000
MAX_DISCRETE_REWARD_COUNT = 4  # up to so many distinct rewards must match exactly
MISMATCHED_REWARDS = DiagnosticType(
    "mismatched-rewards",
    Outcome.REFUSED,
    "the task of --play pays {played}, but the file pays {observed}. The fitted parameters mean "
    "something else on that scale. Make the two pay alike, or leave out --play.",
)
REBUILT_TASK_NOTE = (
    "In the checks, the models played a task that was rebuilt from the rewards in the file, which "
    "lacks what the other options would have paid, so it only approximates the real task. For "
    "curves to publish, give the real task with --play (play= in Python)."
)


def _collect_rewards(participants: Sequence[Trials]) -> np.ndarray:
    return np.concatenate([trials.rewards[trials.learn] for trials in participants])


def _describe_rewards(values: np.ndarray, extremes: np.ndarray) -> str:
    if len(values) <= MAX_DISCRETE_REWARD_COUNT:
        return " or ".join(f"{value:g}" for value in values)
    return f"about {extremes[0]:.3g} to {extremes[1]:.3g}"


def check_reward_scale(observed: np.ndarray, simulated: np.ndarray) -> None:
    """Refuse `simulated` rewards on another scale than the `observed` ones. Only the extremes are
    compared, as they depend little on how well anyone chose."""
    values = [np.unique(rewards.astype(np.float32)) for rewards in (observed, simulated)]
    extremes = np.array([np.quantile(rewards, [0.01, 0.99]) for rewards in (observed, simulated)])
    spans = np.ptp(extremes, axis=1)
    if min(map(len, values)) <= MAX_DISCRETE_REWARD_COUNT:
        is_same = len(values[0]) == len(values[1]) and np.allclose(values[0], values[1], 1e-3)
    else:
        shift = np.ptp(extremes, axis=0).max()
        is_same = shift <= spans.max() / 4 and spans.max() <= 1.5 * spans.min()
    if not is_same:
        observed_text, played_text = map(_describe_rewards, values, extremes)
        raise DiagnosticError(MISMATCHED_REWARDS(played=played_text, observed=observed_text))


class PredictiveCheck:
    """Collects the curves of participants simulated from each model.

    The constructor computes nothing, and refuses a wrong `play` or `[measure] by`.

    Args:
        likelihoods: The models, on the same participants.
        play: The task for agents to play. By default it is rebuilt from each participant's trials.
    """

    def __init__(self, likelihoods: Sequence[LikelihoodFunction], play: Source | None) -> None:
        for likelihood in likelihoods:
            likelihood.check_play(play)
        self._reference, self._play = likelihoods[0], play
        self._groupings, self.notes = read_groupings(likelihoods, play)
        self._level_labels = list_level_labels(likelihood.sweep for likelihood in likelihoods)
        self._model_curves: list[pd.DataFrame] = []
        self._played_rewards: list[np.ndarray] = []
        layout = self._reference.layout
        has_all_outcomes = layout.payoffs and not layout.feedback
        if play is None and needs_environment(layout) and not has_all_outcomes:
            self.notes.insert(0, REBUILT_TASK_NOTE)

    @property
    def task_description(self) -> str:
        """What the simulated participants do, for a methods paragraph."""
        if self._play is not None:
            return "new instances of the task"
        if needs_environment(self._reference.layout):
            return "a task rebuilt from each participant's trials and rewards"
        return "each participant's own trials"

    def list_participants(self) -> np.ndarray:
        """Return whom to imitate: each participant equally often, and enough for smooth curves."""
        if self._reference.is_regression:
            raise SpecError("a regression of times on surprise generates no choices to check.")
        participant_count = len(self._reference.dataset)
        count = SIMULATED_TRIAL_COUNT // self._reference.layout.trials + 1
        repeat_count = math.ceil(min(count, MAX_SIMULATED_PARTICIPANT_COUNT) / participant_count)
        return np.tile(np.arange(participant_count), repeat_count)

    def simulate(
        self, likelihood: LikelihoodFunction, cells: Space, participants: np.ndarray
    ) -> ParticipantDataset:
        """Simulate each of `participants` at its cell, and add the model's curves.

        Returns:
            The simulated participants that did not diverge. Their trials have the labels that any
            model's parameters are `by`.
        """
        played_labels = [name for grouping in self._groupings for name in grouping.played_labels]
        labels = list(dict.fromkeys([*self._level_labels, *played_labels]))
        dataset = likelihood.simulate_dataset(cells, participants, self._play, labels)
        self.note_omissions(likelihood.name, len(dataset), len(participants))
        if len(dataset):
            groups = {
                grouping: grouping.assign_simulated(dataset, participants[dataset.indices])
                for grouping in self._groupings
            }
            curves = self._compute_curves(dataset.trials, groups)
            self._model_curves.append(curves.assign(model=likelihood.name))
            if self._play is not None:
                self._played_rewards.append(_collect_rewards(dataset.trials))
        level_trials = [
            trials._replace(labels={name: trials.labels[name] for name in self._level_labels})
            for trials in dataset.trials
        ]
        return replace(dataset, trials=level_trials)

    def note_omissions(self, model_name: str, simulated_count: int, requested_count: int) -> None:
        if simulated_count < requested_count:
            self.notes.append(
                f"{requested_count - simulated_count:,} of {requested_count:,} participants "
                f"simulated from {format_model_name(model_name)} diverged, and are left out."
            )

    @property
    def curves(self) -> pd.DataFrame:
        """The participants' curves, whose `model` is None, and those of each simulated model."""
        observed = self._reference.dataset.trials
        if self._played_rewards:
            check_reward_scale(_collect_rewards(observed), np.concatenate(self._played_rewards))
        groups = {grouping: grouping.assign_observed() for grouping in self._groupings}
        curves = self._compute_curves(observed, groups).assign(model=None)
        return pd.concat([curves, *self._model_curves], ignore_index=True)

    def _compute_curves(
        self, participants: Sequence[Trials], groups: dict[TrialGrouping, list[np.ndarray]]
    ) -> pd.DataFrame:
        """`groups` has each grouping's level on each trial of each of `participants`."""
        layout, observed = self._reference.layout, self._reference.dataset.trials
        if self._reference.is_regression:  # nobody chooses, and the times are fitted
            return pd.DataFrame(columns=[*CURVE_KEYS, "mean", "se", "n"])
        if layout.test:
            task = self._reference.sweep.conditions[0].task
            by_answer = task.by_answer  # type: ignore[attr-defined]
            observed, participants = [*map(by_answer, observed)], [*map(by_answer, participants)]
        bin_edges = compute_bin_edges(observed)
        compute_participant_curves: Callable[[Trials], Iterable[Curve]]
        if layout.continuous:
            compute_participant_curves = ContinuousCurves(
                layout, observed, bin_edges
            ).compute_curves
        else:
            compute_participant_curves = partial(compute_curves, layout=layout, bin_edges=bin_edges)

        def list_curves(index: int, trials: Trials) -> list[Curve]:
            curves = list(compute_participant_curves(trials))
            by_trial = [*compute_choice_curves(trials, layout), *curves] if groups else []
            for grouping, levels in groups.items():
                curves += regroup_curves(
                    by_trial, grouping.name, grouping.level_names, levels[index]
                )
            return curves

        return build_curve_table(starmap(list_curves, enumerate(participants)))
