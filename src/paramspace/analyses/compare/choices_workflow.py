"""Compare models on each participant's responses: their evidences, then the group's verdict."""

import dataclasses
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from itertools import compress

import numpy as np
import pandas as pd

from paramspace.analyses.compare.diagnostics import (
    DIVERGED_LIKELIHOODS,
    FEW_EFFECTIVE_SETTINGS,
    PRIOR_TRUNCATES_POSTERIOR,
    RESPONSE_RULED_OUT,
)
from paramspace.analyses.compare.result import ChoiceComparison
from paramspace.analyses.compare.result_data import ChoiceSettings
from paramspace.analyses.participants import regression
from paramspace.analyses.participants.chance_model import estimate_chance_evidence
from paramspace.analyses.participants.checks import run_model_checks
from paramspace.analyses.participants.evidence_tables import (
    Checks,
    ParticipantPosteriors,
    add_held_out_scores,
    build_comparison_tables,
    build_sensitivity_table,
)
from paramspace.analyses.participants.likelihood import (
    collect_model_summaries,
    estimate_posteriors,
    find_open_ends,
)
from paramspace.analyses.participants.predictive_check import REBUILT_TASK_NOTE, PredictiveCheck
from paramspace.analyses.participants.sensitivity import estimate_under_other_priors
from paramspace.analyses.result import Deferred, build_made_by
from paramspace.analyses.summary.model_groups import add_trait_columns, get_trait_names
from paramspace.core.completion import list_stops
from paramspace.core.diagnostics import Diagnostic
from paramspace.core.errors import SpecError, format_participants, format_suggestion
from paramspace.core.names import format_model_name
from paramspace.inference.importance_sampling import MIN_EFFECTIVE_SAMPLE_SIZE
from paramspace.inference.posterior_summary import has_gaps
from paramspace.inference.weights import compute_effective_sample_size
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.spec.study import Source

# A range truncates a posterior if its outer EDGE_WIDTH holds more than MAX_EDGE_MASS of it.
EDGE_WIDTH = 0.05
MAX_EDGE_MASS = 0.25
MAX_TRUNCATED_SHARE = 0.1  # of the participants, above which that is reported


def compare_choices(
    likelihoods: list[LikelihoodFunction], precision: float, by: str | None, play: Source | None
) -> ChoiceComparison:
    """Compare the models of `likelihoods` on all participants, and within each level of `by`."""
    first_likelihood = likelihoods[0]
    metadata = first_likelihood.metadata
    if "participant" in metadata.dims:
        metadata = metadata.sel(participant=first_likelihood.dataset.names)
    else:
        metadata = metadata.expand_dims("participant")
    if by is not None and by not in get_trait_names(metadata):
        suggestion = format_suggestion(by, get_trait_names(metadata))
        raise SpecError(f"--by {by}: participants have no such column. {suggestion}")

    analysis = _ChoiceAnalysis(likelihoods, precision, by, play)
    diagnostics = list(analysis.diagnose_posteriors())
    comparison = analysis.build_comparison(list(range(len(first_likelihood.dataset))), diagnostics)
    participant_levels = [] if by is None else metadata[by].values.tolist()
    for level in filter(pd.notna, dict.fromkeys(participant_levels)):
        indices = [index for index, value in enumerate(participant_levels) if value == level]
        stops = list_stops(diagnostics)
        comparison.groups[level] = analysis.build_comparison(indices, stops, f"{by} = {level}")
    return comparison


class _ChoiceAnalysis:
    """Every participant's posterior under each model, shared by the comparisons of all groups."""

    def __init__(
        self,
        likelihoods: list[LikelihoodFunction],
        precision: float,
        group_column: str | None,
        play: Source | None,
    ) -> None:
        self._likelihoods, self._precision, self._play = likelihoods, precision, play
        self._first = likelihoods[0]
        predictive_check = PredictiveCheck(likelihoods, play)  # refuses a wrong `play` at once
        is_task_rebuilt = REBUILT_TASK_NOTE in predictive_check.notes
        self._settings = ChoiceSettings(by=group_column, is_task_rebuilt=is_task_rebuilt)
        if times := self._first.layout.times:
            rules = (model.layout.times.rule for model in likelihoods if model.layout.times)
            self._settings["rules"] = list(dict.fromkeys(rules))
            self._settings["covariates"] = list(times.covariates)
        # These also score the held-out trials.
        full_likelihoods = [
            likelihood.held_out_likelihood
            for likelihood in likelihoods
            if likelihood.held_out_likelihood
        ]
        self._chance = estimate_chance_evidence(likelihoods, precision)  # [2, participant]
        posteriors = estimate_posteriors(likelihoods + full_likelihoods, precision)
        self._models = posteriors[: len(likelihoods)]
        self._full_data_models = posteriors[len(likelihoods) :]
        self._slope_tables = regression.build_slope_tables(likelihoods, self._models)

    def diagnose_posteriors(self) -> Iterator[Diagnostic]:
        for likelihood, model in zip(self._likelihoods, self._models):
            yield from _diagnose_sampling(likelihood, model, self._precision)
            yield from _diagnose_prior_limits(likelihood, model)
        for model in self._full_data_models:
            if not all(posterior.is_within(self._precision) for posterior in model.posteriors):
                goal = f"the evidence of {model.name} was known within ±{self._precision:g}"
                yield self._first.workspace.diagnose_stop(goal)

    def build_comparison(
        self, indices: list[int], diagnostics: list[Diagnostic], group_label: str = ""
    ) -> ChoiceComparison:
        """Build the comparison of the participants at `indices`."""
        models = [model.select_participants(indices) for model in self._models]
        participants = [self._first.dataset.names[index] for index in indices]
        tables = build_comparison_tables(models, participants, self._chance[:, indices])
        if self._full_data_models:
            tables = add_held_out_scores(
                tables, [model.select_participants(indices) for model in self._full_data_models]
            )
        posterior, surprise = tables["posterior"], None
        if self._slope_tables:
            slopes, surprise = (
                table[table["participant"].isin(participants)] for table in self._slope_tables
            )
            posterior = pd.concat([posterior, slopes], ignore_index=True)
        attributes = self._first.metadata.attrs
        selection = ", ".join(filter(None, [attributes.get("selected"), group_label])) or None
        store_diagnostics = (
            item for model in self._likelihoods for item in model.store_diagnostics
        )
        return ChoiceComparison(
            models=tables["models"],
            people=add_trait_columns(tables["people"], self._first.layout),
            posterior=add_trait_columns(posterior, self._first.layout),
            at_chance=tables["at_chance"],
            notes=[diagnostic.message for diagnostic in diagnostics],
            made_by=build_made_by(
                (model.spec for model in models),
                {**attributes, "selected": selection},
                [*diagnostics, *store_diagnostics],
                described=collect_model_summaries(self._likelihoods),
            ),
            _model_posteriors=models,
            _settings=self._settings,
            _surprise=surprise,
            _sensitivity=Deferred(compute_value=partial(self._run_sensitivity_analysis, indices)),
            _checks=Deferred(compute_value=partial(self._run_checks, indices)),
        )

    @cached_property
    def _evidences_by_prior(self) -> dict[str, np.ndarray]:
        """Log evidences and their errors, [2, participant, model], by change of prior."""
        with self._first.workspace:
            return dict(
                estimate_under_other_priors(self._likelihoods, self._models, self._precision)
            )

    @cached_property
    def _evidences_by_covariates(self) -> dict[str, np.ndarray]:
        """The same, by set of covariates; empty if the observation has none."""
        return dict(
            regression.estimate_under_other_covariates(
                self._likelihoods, self._models, self._precision
            )
        )

    def _tabulate_changes(self, changes: dict[str, np.ndarray], indices: list[int]) -> pd.DataFrame:
        selected_evidences = {
            change: evidences[:, indices] for change, evidences in changes.items()
        }
        return build_sensitivity_table(selected_evidences, [model.name for model in self._models])

    def _run_sensitivity_analysis(self, indices: list[int]) -> pd.DataFrame:
        return self._tabulate_changes(self._evidences_by_prior, indices)

    def _run_checks(self, indices: list[int]) -> Checks:
        likelihoods = [
            likelihood.select_participants(likelihood.dataset.indices[indices])
            for likelihood in self._likelihoods
        ]
        with self._first.workspace:
            covariates = None
            if self._evidences_by_covariates:
                table = self._tabulate_changes(self._evidences_by_covariates, indices)
                covariates = table.rename(columns={"change": "covariates"})
            checks = run_model_checks(
                likelihoods,
                [model.select_participants(indices) for model in self._models],
                self._play,
            )
        return dataclasses.replace(checks, covariates=covariates)


def _diagnose_sampling(
    likelihood: LikelihoodFunction, model: ParticipantPosteriors, precision: float
) -> Iterator[Diagnostic]:
    """Yield the diagnostics of unfinished, impossible, diverged and sparse posteriors."""
    name, posteriors = format_model_name(model.name), model.posteriors

    def format_selected(mask: Iterable[bool]) -> str:
        return format_participants(compress(likelihood.dataset.names, mask))

    is_unfinished = [not posterior.is_within(precision) for posterior in posteriors]
    if any(is_unfinished):
        participants = format_selected(is_unfinished)
        goal = f"the log evidence of {name} was known within ±{precision:g} for {participants}"
        yield likelihood.workspace.diagnose_stop(goal)
    is_ruled_out = [posterior.is_ruled_out for posterior in posteriors]
    if any(is_ruled_out):
        caveat = ""
        if any(posterior.error > 0 for posterior in compress(posteriors, is_ruled_out)):
            caveat = (
                " A corner of the prior that no point reached may too, so the error is unknown."
            )
        yield RESPONSE_RULED_OUT(
            model=name, participants=format_selected(is_ruled_out), caveat=caveat
        )
    if diverged_count := sum(posterior.diverged_count for posterior in posteriors):
        yield DIVERGED_LIKELIHOODS(model=name, share=diverged_count / model.simulated)
    if any(map(has_gaps, likelihood.prior.at(likelihood.initial_points.cube).values())):
        is_sparse = [
            0
            < compute_effective_sample_size(posterior.log_weights + posterior.log_likelihoods)
            < MIN_EFFECTIVE_SAMPLE_SIZE
            for posterior in posteriors
        ]
        if any(is_sparse):
            scope = f" for {format_selected(is_sparse)}"
            yield FEW_EFFECTIVE_SETTINGS(
                model=name, count=f"under {MIN_EFFECTIVE_SAMPLE_SIZE}", scope=scope
            )


def _diagnose_prior_limits(
    likelihood: LikelihoodFunction, model: ParticipantPosteriors
) -> Iterator[Diagnostic]:
    """Yield a diagnostic for each end of a range at which many posteriors are truncated."""
    participant_count = len(model.posteriors)
    for parameter, (axis, ends) in find_open_ends(likelihood).items():
        for end in ends:
            truncated_count = sum(
                posterior.weights @ (abs(posterior.points[:, axis] - end) < EDGE_WIDTH)
                > MAX_EDGE_MASS
                for posterior in model.posteriors
            )
            if truncated_count / participant_count > MAX_TRUNCATED_SHARE:
                yield PRIOR_TRUNCATES_POSTERIOR(
                    side=("lower", "upper")[end],
                    parameter=parameter,
                    model=format_model_name(model.name),
                    count=truncated_count,
                    total=participant_count,
                )
