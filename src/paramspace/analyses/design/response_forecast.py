"""Forecast studies whose data are responses: each model plays the task, and every model's
likelihood then scores those simulated participants."""

from dataclasses import dataclass, replace

import numpy as np

from paramspace.analyses.design.competing_models import CompetingModel
from paramspace.analyses.design.interfaces import MAX_POINT_COUNT, Effort
from paramspace.analyses.design.parameter_samples import ParameterSample, sample_prior
from paramspace.analyses.design.participant_pool import MAX_STUDY_COUNT, ParticipantPool
from paramspace.analyses.design.response_plan import ResponsePlan
from paramspace.analyses.design.result_data import PredictiveDraws
from paramspace.core.history import compute_history_labels
from paramspace.core.response_format import get_response_format
from paramspace.core.task import Layout, Trials
from paramspace.inference.design_analysis import PowerEstimate, estimate_power
from paramspace.inference.quasi_monte_carlo import FOLD_COUNT, compute_log_mean, sample_sobol_folds
from paramspace.runtime.likelihood_function import LikelihoodFunction, list_level_labels
from paramspace.runtime.participant_dataset import ParticipantDataset

POINTS_PER_EFFORT_RUN = 128  # of a prior, over which a participant's likelihood is averaged
MAX_BATCH_SIZE = 200_000  # likelihood evaluations
REVISION = 1  # of the evidences; a checkpoint of another is not used
STAY_MEASURES = ("Staying after a reward", "Staying after no reward")


@dataclass(frozen=True)
class ResponseForecast:
    """A `Forecast` from a pool of simulated participants."""

    pool: ParticipantPool
    coarse_log_evidence: np.ndarray | None  # the pool's, from half the points; None if exact
    stay_rates: np.ndarray  # [participant, STAY_MEASURES]
    prior_point_counts: list[int]  # of each model
    run_count: int

    @property
    def point_count(self) -> int:
        return len(self.pool.true_models)

    @property
    def diverged_models(self) -> list[int]:
        return np.flatnonzero(self.pool.survival_rates == 0).tolist()

    def estimate_power(self, participant_count: int, study_count: int) -> PowerEstimate:
        pool = replace(self.pool, participant_count=participant_count, study_count=study_count)
        if self.coarse_log_evidence is None:
            return estimate_power(pool, should_temper=False)
        return estimate_power(pool, replace(pool, study_log_evidence=self.coarse_log_evidence))

    def compute_predictions(self, participant_count: int) -> PredictiveDraws:
        """Return the participants' stay rates; or, if they have none, their log Bayes factors."""
        # Where every reward is above 0, or none is, only one of the rates is defined.
        is_defined = np.isfinite(self.stay_rates).any(0)
        if is_defined.any():
            names, unit = np.array(STAY_MEASURES)[is_defined].tolist(), "share"
            values = self.stay_rates[:, is_defined]
        else:
            names, unit = ["Evidence for the first model"], "log Bayes factor"
            log_evidence = np.maximum(np.logaddexp(*self.pool.study_log_evidence), -1e30)
            values = log_evidence[:, :1] - log_evidence[:, 1:].max(1, keepdims=True)
        counts = np.bincount(self.pool.true_models)
        draws = [
            np.resize(values[self.pool.true_models == model], (counts.max(), len(names)))
            for model in range(len(counts))
        ]
        return PredictiveDraws(names, unit, np.array(draws), np.zeros(len(names)))

    def describe_simulation(self, study_count: int) -> str:
        return (
            f"The probabilities come from {min(study_count, MAX_STUDY_COUNT):,} simulated studies "
            f"for each true model, which were resampled from {self.point_count:,} simulated "
            f"participants. Each participant's likelihood was averaged over up to "
            f"{max(self.prior_point_counts):,} parameter settings of each model."
        )

    def list_warnings(self, participant_count: int) -> list[str]:
        return []


class ResponseForecaster:
    """A `Forecaster` for a `ResponsePlan`. An effort's `point_count` sets the number of simulated
    participants, and its `run_count` that of the points for their evidence."""

    max_run_count = 2**12
    uses_posterior = False

    def __init__(self, models: list[CompetingModel], plan: ResponsePlan) -> None:
        self.models, self.plan = models, plan
        sweeps = [model.simulator.sweep for model in models]
        self._seed, self._labels = sweeps[0].seed, list_level_labels(sweeps)
        workspace = models[0].simulator.workspace
        self._likelihoods = [LikelihoodFunction(sweep, workspace) for sweep in sweeps]

    def describe_analysis(self, candidate: int) -> list[str]:
        return [
            "Each participant will have their own parameters. A participant's evidence for a model "
            "will be the marginal likelihood of their responses, and the group's evidence the "
            "product over participants (a fixed-effects comparison)."
        ]

    def list_warnings(self, candidate: int) -> list[str]:
        return []

    def compute_forecasts(
        self, candidates: list[int], effort: Effort, is_fresh: bool
    ) -> list[ResponseForecast]:
        return [self._compute_forecast(candidate, effort, is_fresh) for candidate in candidates]

    def _simulate_participants(
        self, model_index: int, candidate: int, count: int, is_fresh: bool
    ) -> ParticipantDataset:
        model, seed = self.models[model_index], [self._seed, is_fresh, model_index, 1]
        points = sample_sobol_folds(max(len(model.prior.axes), 1), count, seed)
        return model.simulator.simulate_dataset(
            model.simulator.sweep.model.space.at_points(model.prior.at(points), count),
            condition=self.plan.candidates.get_condition(candidate),
            first_run=(2 * model_index + is_fresh) * MAX_POINT_COUNT,
            labels=self._labels,
        )

    def _compute_forecast(self, candidate: int, effort: Effort, is_fresh: bool) -> ResponseForecast:
        model_count, count_per_model = len(self.models), effort.point_count // 2
        datasets = [
            self._simulate_participants(index, candidate, count_per_model, is_fresh)
            for index in range(model_count)
        ]
        sequences = [trials for dataset in datasets for trials in dataset.trials]
        layout = datasets[0].layout
        survivor_counts = np.array([len(dataset) for dataset in datasets])
        log_evidence = np.zeros((2, 2, len(sequences), model_count))
        point_counts, run_count = [], 0
        if survivor_counts.all():
            pooled_dataset = ParticipantDataset.from_trials(layout, sequences)
            point_budget, seed = POINTS_PER_EFFORT_RUN * effort.run_count, [self._seed, is_fresh]
            for index, likelihood in enumerate(self._likelihoods):
                points = sample_prior(likelihood.prior, point_budget, seed)
                log_evidence[..., index] = _compute_log_evidence(
                    likelihood.with_dataset(pooled_dataset), points, (point_budget, seed)
                )
                point_counts.append(len(points.weights) // (1 + points.is_exhaustive))
                run_count += len(points.weights) * len(sequences)
        full_log_evidence, coarse_log_evidence = log_evidence
        pool = ParticipantPool(
            weighting_log_evidence=full_log_evidence,
            study_log_evidence=full_log_evidence,
            folds=np.concatenate([dataset.indices for dataset in datasets]) % FOLD_COUNT,
            true_models=np.arange(model_count).repeat(survivor_counts),
            survival_rates=survivor_counts / count_per_model,
            seed=2 * self._seed + is_fresh,
        )
        if np.array_equal(full_log_evidence, coarse_log_evidence):
            coarse_log_evidence = None
        stay_rates = np.reshape(
            [_compute_stay_rates(layout, trials) for trials in sequences], (-1, 2)
        )
        return ResponseForecast(pool, coarse_log_evidence, stay_rates, point_counts, run_count)


def _compute_log_evidence(
    likelihood: LikelihoodFunction, points: ParameterSample, sample_key: object
) -> np.ndarray:
    """Average each participant's likelihood over two independent halves of `points`.

    Finished batches are checkpointed under `sample_key`, which must identify `points`.

    Returns:
        [all or half of each half's points, half, participant], in logs.
    """
    participant_count, point_count = len(likelihood.layout.participants), len(points.weights)
    masks = [[points.folds % period == half for half in (0, 1)] for period in (2, 4)]

    def evaluate_batch(participants: np.ndarray) -> np.ndarray:
        indices = np.tile(np.arange(point_count), len(participants))
        values = {name: column[indices] for name, column in points.values.items()}
        log_likelihoods = likelihood.evaluate_cells(
            likelihood.build_cells(values, len(indices)),
            participants.repeat(point_count),
            points.sequence_indices[indices],
        )
        # A run that diverged, with NaN, has a likelihood of 0.
        table = np.fmax(log_likelihoods, -np.inf).reshape(-1, point_count)
        return np.array(
            [[compute_log_mean(table[:, m], points.weights[m]) for m in pair] for pair in masks]
        )

    checkpoint = likelihood.open_checkpoint(np.ndarray, REVISION, sample_key)
    batches = dict(checkpoint.records)
    batch_size = max(MAX_BATCH_SIZE // point_count, 1)
    starts = range(0, participant_count, batch_size)
    with checkpoint.autosave(lambda: batches) as save_periodically:
        for start in starts:
            if str(start) not in batches:
                stop = min(start + batch_size, participant_count)
                batches[str(start)] = evaluate_batch(np.arange(start, stop))
                save_periodically()
    return np.concatenate([batches[str(start)] for start in starts], -1)


def _compute_stay_rates(layout: Layout, trials: Trials) -> list[float]:
    """Return the STAY_MEASURES of one participant; NaN where no choice follows such a trial."""
    if not get_response_format(layout).options or layout.learns_from != "reward":
        return [np.nan, np.nan]
    labels = compute_history_labels(trials, np)
    stay_indicators = [labels["stayed"][labels["rewarded_before"] == level] for level in (1, 0)]
    return [values.mean() if len(values) else np.nan for values in stay_indicators]
