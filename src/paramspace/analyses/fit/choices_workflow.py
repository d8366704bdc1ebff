"""Fit each participant by maximum likelihood, and compare the models by AIC and BIC."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd

from paramspace.analyses.fit.maximum_likelihood import MaximumLikelihoodSearch
from paramspace.analyses.fit.result import ChoiceFit
from paramspace.analyses.participants import regression
from paramspace.analyses.participants.evidence_tables import (
    ParticipantPosteriors,
    build_posterior_table,
)
from paramspace.analyses.participants.likelihood import (
    collect_model_summaries,
    count_scored_responses,
    estimate_posteriors,
    find_open_ends,
    list_chance_notes,
)
from paramspace.analyses.participants.predictive_check import PredictiveCheck
from paramspace.analyses.participants.trial_table import build_trial_table
from paramspace.analyses.result import Deferred, build_made_by
from paramspace.analyses.summary.model_groups import add_trait_columns
from paramspace.core.completion import TIME_LIMIT
from paramspace.core.diagnostics import Diagnostic
from paramspace.core.distributions import Share
from paramspace.core.errors import DeadlineExceededError, SpecError, format_participants
from paramspace.core.history import get_answered_mask
from paramspace.core.names import add_level_differences, capitalize_first, format_model_name
from paramspace.inference.lbfgs import compute_rounding_tolerance
from paramspace.inference.posterior_summary import ParameterValues
from paramspace.inference.random_effects import build_selection_table
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.spec.study import Source

PRECISION = 0.5  # of the log evidence in the search of the prior, which gives the starts
SAMPLING_TIME_FRACTION = 0.5  # of a model's time, at most, for that search
KEYS = ["participant", "model", "parameter"]


@dataclass(frozen=True)
class _ModelFit:
    """All participants' maxima under one model."""

    posteriors: ParticipantPosteriors
    search: MaximumLikelihoodSearch
    stops: list[Diagnostic]
    inert_names: list[str]  # the parameters that change nobody's likelihood
    is_unidentified: dict[str, np.ndarray]  # by parameter in the cube's order, [participant]

    @property
    def likelihood(self) -> LikelihoodFunction:
        return self.search.likelihood

    @property
    def unidentified_mask(self) -> np.ndarray:
        """[participant, axis]"""
        masks = np.array(list(self.is_unidentified.values()), bool)
        return masks.reshape(self.search.points.shape[::-1]).T


def _find_unobserved_levels(likelihood: LikelihoodFunction) -> dict[str, np.ndarray]:
    """For each level of a parameter with `by`, mark the participants with no trial of it."""
    is_unobserved = {}
    for parameter in likelihood.sweep.model.by:
        observed_levels = [
            trials.labels[parameter.label][get_answered_mask(trials) | trials.scored]
            for trials in likelihood.load_labelled_dataset([parameter.label]).trials
        ]
        for level, name in enumerate(parameter.names):
            is_unobserved[name] = np.array([level not in levels for levels in observed_levels])
    return is_unobserved


def _fit_model(likelihood: LikelihoodFunction) -> _ModelFit:
    workspace, name = likelihood.workspace, format_model_name(likelihood.name)
    with workspace.limit_time(SAMPLING_TIME_FRACTION):
        (posteriors,) = estimate_posteriors([likelihood], PRECISION, refine=False, is_summed=False)
    stops = []
    if count := sum(posterior.error > PRECISION / 2 for posterior in posteriors.posteriors):
        goal = f"the credible intervals of {name} were settled for {count:,} participants"
        stops.append(workspace.diagnose_stop(goal))
    search = MaximumLikelihoodSearch(likelihood, posteriors.posteriors)
    try:
        search.run()
    except DeadlineExceededError:
        advice = (
            "Its maxima are the best so far, and may be too low; allow more minutes before you "
            "report them."
        )
        stops.append(TIME_LIMIT(stage=f"before the search of {name} was done", advice=advice))
    with workspace.suspend_deadline():
        inert_names = search.find_inert_parameters()
    is_unobserved = _find_unobserved_levels(likelihood)
    is_unidentified = {
        parameter: is_unobserved.get(parameter, np.zeros(len(likelihood.dataset), bool))
        | (parameter in inert_names)
        for parameter in likelihood.prior.ordered
    }
    return _ModelFit(posteriors, search, stops, inert_names, is_unidentified)


def _extract_estimates(fit: _ModelFit) -> ParameterValues:
    """Return each parameter's estimates, [participant], with NaN where the data say nothing."""
    estimates = {}
    for name, values in fit.likelihood.prior.at(fit.search.points).items():
        if name not in fit.inert_names:
            mask = fit.is_unidentified[name]
            estimates[name] = np.where(mask, np.nan, values) if mask.any() else values
    return estimates | regression.estimate_slopes_at(fit.likelihood, fit.search.points)


def _count_parameters(fit: _ModelFit) -> np.ndarray:
    """Return each participant's number of free parameters. Weights that sum to 1 lose one, and a
    regression's slope is integrated out."""
    simplexes = {
        axis.of
        for name, axis in fit.likelihood.prior.axes.items()
        if isinstance(axis, Share) and name not in fit.inert_names
    }
    return (~fit.unidentified_mask).sum(1) - len(simplexes)


def _score_held_out(fit: _ModelFit, full_likelihood: LikelihoodFunction) -> np.ndarray:
    """Return each participant's log likelihood of the held-out trials, or NaN if that depends on a
    parameter that the fitted trials do not identify."""
    points = fit.search.points
    shifted_points = np.where(fit.unidentified_mask, (points + 0.5) % 1, points)
    with full_likelihood.workspace.suspend_deadline(), np.errstate(invalid="ignore"):
        totals, shifted_totals = (
            full_likelihood.evaluate_cells(
                fit.likelihood.map_points(candidates), np.arange(len(points))
            )
            for candidates in (points, shifted_points)
        )
        is_identified = np.isclose(totals, shifted_totals, 0, compute_rounding_tolerance(totals))
        return np.where(is_identified, totals - fit.search.log_likelihoods, np.nan)


def _build_participant_table(fit: _ModelFit, estimates: ParameterValues) -> pd.DataFrame:
    likelihood, log_likelihoods = fit.likelihood, fit.search.log_likelihoods
    response_counts, parameter_counts = count_scored_responses(likelihood), _count_parameters(fit)
    table = pd.DataFrame(
        {
            "participant": likelihood.dataset.names,
            "model": likelihood.name,
            "log_likelihood": log_likelihoods,
            "choices": response_counts,
            "parameters": parameter_counts,
            "aic": 2 * parameter_counts - 2 * log_likelihoods,
            "bic": parameter_counts * np.log(response_counts) - 2 * log_likelihoods,
        }
    )
    if full_likelihood := likelihood.held_out_likelihood:
        table["held_out"] = _score_held_out(fit, full_likelihood)
    table["starts_agreed"] = fit.search.count_agreeing_starts()
    columns = {f"{name}_" if name in table else name: values for name, values in estimates.items()}
    return table.assign(**columns)


def _list_notes(fit: _ModelFit, table: pd.DataFrame) -> Iterator[str]:
    """Yield the caveats of `fit`, whose rows of the result's `people` are `table`."""
    model = format_model_name(fit.likelihood.name)
    participants = np.array(fit.likelihood.dataset.names, object)
    log_likelihoods = fit.search.log_likelihoods
    yield from (stop.message for stop in fit.stops)
    if "held_out" in table and (table["held_out"].isna() & np.isfinite(log_likelihoods)).any():
        yield (
            f"{capitalize_first(model)} has no held-out score, as that depends on a parameter "
            "which the other trials say nothing of."
        )
    yield from list_chance_notes(fit.likelihood, log_likelihoods - table["parameters"].to_numpy())
    for name, mask in fit.is_unidentified.items():
        if mask.any():
            scope = "" if mask.all() else f" for {format_participants(participants[mask])}"
            yield f"{name} changes nothing in {model}{scope}, and is not counted."
    is_ruled_out = np.isneginf(log_likelihoods)
    if is_ruled_out.any():
        yield (
            f"At every setting that was tried, {model} rules out a choice of "
            f"{format_participants(participants[is_ruled_out])}, or diverges. A lapse rate allows "
            "any choice."
        )
    for name, (axis, bounds) in find_open_ends(fit.likelihood).items():
        is_at_bound = np.isin(fit.search.points[:, axis], bounds)
        is_at_bound &= ~is_ruled_out & ~fit.is_unidentified[name]
        if is_at_bound.any():
            yield (
                f"The best {name} of {model} is at an end of its range for "
                f"{format_participants(participants[is_at_bound])}; a better one may lie beyond."
            )


def _build_model_table(participant_table: pd.DataFrame) -> pd.DataFrame:
    """Return each model's summed scores, and random-effects selection on -BIC / 2."""
    scores = participant_table.columns.intersection(["log_likelihood", "aic", "bic", "held_out"])
    sums = participant_table.groupby("model", sort=False)[list(scores)].sum(skipna=False)
    bics = participant_table["bic"].to_numpy().reshape(-1, len(sums))
    table = build_selection_table(-bics / 2, None, list(sums.index)).join(sums, on="name")
    return table.sort_values("frequency", ascending=False, kind="stable", ignore_index=True)


def _build_parameter_table(
    likelihoods: Sequence[LikelihoodFunction],
    posteriors: Sequence[ParticipantPosteriors],
    estimates: Sequence[ParameterValues],
) -> pd.DataFrame:
    """Return each estimate, and each difference between levels, with its credible interval."""
    participants = likelihoods[0].dataset.names
    table = build_posterior_table(posteriors, participants)
    if slope_tables := regression.build_slope_tables(likelihoods, posteriors):
        table = pd.concat([table, slope_tables[0]])
    best_tables = [
        pd.DataFrame(dict(zip([*KEYS, "best"], [participants, model.name, name, values])))
        for model, model_estimates in zip(posteriors, estimates)
        for name, values in add_level_differences(model_estimates, model.spec).items()
    ]
    if best_tables:
        table = table.merge(pd.concat(best_tables), on=KEYS)
    return table.reindex(columns=[*KEYS, "best", "low", "high"])


def _run_predictive_check(
    check: PredictiveCheck, fits: Sequence[_ModelFit]
) -> tuple[pd.DataFrame, list[str]]:
    participant_indices = check.list_participants()
    with fits[0].likelihood.workspace:
        for fit in fits:
            participants = participant_indices[
                np.isfinite(fit.search.log_likelihoods[participant_indices])
            ]
            if len(participants):
                cells = fit.likelihood.map_points(fit.search.points[participants])
                check.simulate(fit.likelihood, cells, participants)
    return check.curves, check.notes


def fit_choices(likelihoods: Sequence[LikelihoodFunction], play: Source | None) -> ChoiceFit:
    """Fit each of `likelihoods`. `play` is the task of the predictive check."""
    for likelihood in likelihoods:
        if likelihood.is_random:
            raise SpecError(
                f"{likelihood.name} draws random numbers, so no setting has one likelihood to "
                "maximise. `compare` averages over them; and a network draws none at "
                "init_range = 0."
            )
    check = PredictiveCheck(likelihoods, play)
    fits = []
    for index, likelihood in enumerate(likelihoods):
        with likelihood.workspace.limit_time(1 / (len(likelihoods) - index)):
            fits.append(_fit_model(likelihood))

    estimates = list(map(_extract_estimates, fits))
    tables = list(map(_build_participant_table, fits, estimates))
    participant_table = pd.concat(tables).sort_index(kind="stable").reset_index(drop=True)
    posteriors = [fit.posteriors for fit in fits]
    parameter_table = _build_parameter_table(likelihoods, posteriors, estimates)
    diagnostics = [stop for fit in fits for stop in fit.stops]
    diagnostics += [
        diagnostic for likelihood in likelihoods for diagnostic in likelihood.store_diagnostics
    ]
    best_cells = [[fit.likelihood.map_points(fit.search.points)] for fit in fits]
    return ChoiceFit(
        models=_build_model_table(participant_table),
        people=add_trait_columns(participant_table, likelihoods[0].layout),
        parameters=add_trait_columns(parameter_table, likelihoods[0].layout),
        notes=[note for fit, table in zip(fits, tables) for note in _list_notes(fit, table)],
        made_by=build_made_by(
            (model.spec for model in posteriors),
            likelihoods[0].metadata.attrs,
            diagnostics,
            described=collect_model_summaries(likelihoods),
            priors={model.name: model.priors for model in posteriors},
        ),
        _optimizers={
            fit.likelihood.name: (fit.search.optimizer, fit.search.start_count)
            for fit in fits
            if fit.likelihood.prior.axes
        },
        _trials=Deferred(compute_value=partial(build_trial_table, likelihoods, best_cells)),
        _simulated_task=check.task_description,
        _predictions=Deferred(compute_value=partial(_run_predictive_check, check, fits)),
    )
