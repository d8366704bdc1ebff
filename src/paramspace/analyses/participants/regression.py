"""Analyses of a regression of times on surprise: slopes, simulated times and other covariates.

The slope is a parameter that the observation integrates out. For any other observation, the
functions that `fit` and `compare` call return nothing.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import batched

import numpy as np
import pandas as pd

from paramspace.analyses.participants.evidence_tables import (
    ParticipantPosteriors,
    stack_log_evidences,
)
from paramspace.analyses.participants.likelihood import estimate_posteriors
from paramspace.analyses.participants.surprise import SLOPE_NAME, SurpriseRegression
from paramspace.core.errors import SpecError
from paramspace.core.task import Trials
from paramspace.core.times import COVARIATES
from paramspace.inference.weights import normalize_log_weights, resample_systematic
from paramspace.runtime.likelihood_function import LikelihoodFunction
from paramspace.runtime.participant_dataset import ParticipantDataset

RUNS_PER_PARTICIPANT = 64
RUNS_PER_DRAW = 4  # of a model that draws random numbers
MAX_RECORDED_VALUE_COUNT = 20_000_000  # in one batch
KEYS = ["participant", "model"]


def _fit_regressions(
    likelihood: LikelihoodFunction, draws: Mapping[int, np.ndarray]
) -> Iterator[tuple[int, SurpriseRegression]]:
    """Yield each participant of `draws` with the regression at their points, [draw, axis].
    Participants whose covariates leave no residual, or whose runs all diverge, are skipped."""
    layout, trials = likelihood.layout, likelihood.dataset.trials
    run_count = RUNS_PER_DRAW if likelihood.is_random else 1
    participants = [index for index in draws if trials[index].timing["residual"].any()]
    draw_count = max(map(len, draws.values()), default=1)
    value_count = run_count * draw_count * layout.trials * (layout.symbols + 8)
    for batch in batched(participants, max(MAX_RECORDED_VALUE_COUNT // value_count, 1)):
        points = np.vstack([draws[index] for index in batch]).repeat(run_count, 0)
        indices = np.repeat(batch, len(points) // len(batch))
        recording = likelihood.record_trials(likelihood.map_points(points), indices)
        surprise = recording["response"].values
        log_weights = np.zeros(len(points))
        if likelihood.is_random:  # weight each run by how well its random numbers fit
            with likelihood.workspace.suspend_deadline():
                log_likelihoods = likelihood.evaluate(points, indices, np.arange(len(points)))
            log_weights = np.fmax(log_likelihoods, -np.inf)
        log_weights[np.isinf(surprise).any(1)] = -np.inf
        weights = normalize_log_weights(log_weights.reshape(len(batch), -1, run_count))
        surprise = surprise.reshape(*weights.shape, layout.trials)
        for index, run_surprise, run_weights in zip(batch, surprise, weights):
            if run_weights.any():
                yield index, SurpriseRegression(trials[index], run_surprise, run_weights)


def _resample_posteriors(
    likelihood: LikelihoodFunction, model: ParticipantPosteriors
) -> dict[int, np.ndarray]:
    """Return equally weighted points, [draw, axis], for each participant who has a posterior."""
    if likelihood.is_random:
        draw_count = RUNS_PER_PARTICIPANT // RUNS_PER_DRAW
    else:
        draw_count = RUNS_PER_PARTICIPANT if likelihood.prior.axes else 1
    return {
        index: posterior.points[resample_systematic(posterior.weights, draw_count, 0.5)].astype(
            float
        )
        for index, posterior in enumerate(model.posteriors)
        if posterior.weights.any()
    }


def build_slope_tables(
    likelihoods: Sequence[LikelihoodFunction], models: Sequence[ParticipantPosteriors]
) -> tuple[pd.DataFrame, pd.DataFrame] | None:
    """Return each participant's slope, as rows of a posterior table; and their binned times."""
    if not likelihoods[0].is_regression:
        return None
    slope_rows, curve_rows = [], []
    participants = likelihoods[0].dataset.names
    for likelihood, model in zip(likelihoods, models):
        for index, fit in _fit_regressions(likelihood, _resample_posteriors(likelihood, model)):
            key = {"participant": participants[index], "model": likelihood.name}
            slope_rows.append(key | fit.summarize_slope())
            curve_rows += [key | point for point in fit.compute_binned_curve()]
    return (
        pd.DataFrame(slope_rows, columns=[*KEYS, "parameter", "median", "low", "high", "error"]),
        pd.DataFrame(curve_rows, columns=[*KEYS, "bin", "surprise", "time"]),
    )


def estimate_slopes_at(likelihood: LikelihoodFunction, points: np.ndarray) -> dict[str, np.ndarray]:
    """Return by name each participant's posterior median slope at their row of `points`."""
    if not likelihood.is_regression:
        return {}
    medians = np.full(len(points), np.nan)
    for index, fit in _fit_regressions(likelihood, dict(enumerate(points[:, None]))):
        medians[index] = fit.summarize_slope()["median"]
    return {SLOPE_NAME: medians}


def simulate_participants(
    likelihood: LikelihoodFunction,
    model: ParticipantPosteriors,
    participants: np.ndarray,
    labels: Sequence[str],
    rng: np.random.Generator,
) -> tuple[np.ndarray, ParticipantDataset]:
    """Draw a point from the posterior of each of `participants`, and simulate their times at it.

    Returns:
        The points, and the simulated participants, whose `indices` are rows of the points.
    """
    observed = likelihood.load_labelled_dataset(labels)
    draws = _resample_posteriors(likelihood, model)
    draws = {index: points for index, points in draws.items() if index in participants}
    points = np.zeros((len(participants), model.posteriors[0].points.shape[1]))
    simulated: dict[int, Trials] = {}
    for index, fit in _fit_regressions(likelihood, draws):
        for row in np.flatnonzero(participants == index).tolist():
            draw_index, times = fit.simulate_times(rng)
            points[row] = draws[index][draw_index]
            simulated[row] = observed.trials[index]._replace(rt=times)
    rows = sorted(simulated)
    trials = [simulated[row] for row in rows]
    return points, replace(observed, trials=trials, indices=np.array(rows, int))


def estimate_under_other_covariates(
    likelihoods: Sequence[LikelihoodFunction],
    models: Sequence[ParticipantPosteriors],
    precision: float,
) -> Iterator[tuple[str, np.ndarray]]:
    """Estimate the evidences with no covariates, with the spec's added one at a time, and with the
    other built-in ones too.

    Yields:
        Each set of covariates in words, and the log evidences and their errors:
        [2, participant, model], with NaN if the time ran out.
    """
    reference, workspace = likelihoods[0], likelihoods[0].workspace
    if not reference.is_regression:
        return
    assert reference.layout.times
    declared_covariates = reference.layout.times.covariates
    has_accuracy = reference.sweep.task.settings.get("correct")
    unused = [
        name
        for name in COVARIATES
        if name not in declared_covariates and (has_accuracy or name != "after_error")
    ]
    covariate_sets = [declared_covariates[:count] for count in range(len(declared_covariates) + 1)]
    if unused:
        covariate_sets.append((*declared_covariates, *unused))
    baseline = np.array(stack_log_evidences(models))
    for index, covariates in enumerate(covariate_sets):
        description = ", ".join(covariates) or "none"
        if covariates == declared_covariates:
            yield f"{description} (the spec's)", baseline
            continue
        changes = {"times": {"rule": "regression", "covariates": covariates}}
        try:
            variants = [
                likelihood.with_changes(likelihood.name, changes) for likelihood in likelihoods
            ]
        except SpecError:  # these covariates leave no residual
            continue
        estimates = np.full_like(baseline, np.nan)
        if workspace.remaining_seconds:
            with workspace.limit_time(1 / (len(covariate_sets) - index)):
                estimates = np.array(
                    stack_log_evidences(estimate_posteriors(variants, precision, refine=False))
                )
        yield description, estimates
