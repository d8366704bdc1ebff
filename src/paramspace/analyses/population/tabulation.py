"""From sampled populations to the result of `fit` or `compare`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from paramspace.analyses.participants.evidence_tables import ParticipantPosteriors
from paramspace.analyses.participants.likelihood import collect_model_summaries, list_chance_notes
from paramspace.analyses.participants.predictive_check import PredictiveCheck
from paramspace.analyses.population import summaries
from paramspace.analyses.population.diagnostics import diagnose_population
from paramspace.analyses.population.draws import PopulationDraws
from paramspace.analyses.population.model import Population
from paramspace.analyses.population.posterior_predictive import average_trials, simulate_curves
from paramspace.analyses.population.predictive_scores import PredictiveScores, tabulate_scores
from paramspace.analyses.population.result import PopulationComparison, PopulationFit
from paramspace.analyses.result import Deferred, build_made_by
from paramspace.analyses.summary.model_groups import add_trait_columns
from paramspace.core.diagnostics import Diagnostic, DiagnosticType, Outcome
from paramspace.core.names import format_model_name
from paramspace.inference.importance_sampling import Evidence

BAYES_FACTOR_COLUMNS = ["bayes_factor", "log_bayes_factor", "factor_error"]

HIGH_PARETO_K = DiagnosticType(
    "high-pareto-k",
    Outcome.RECORDED,
    "There is no leave-one-out score for {model}: Pareto k is up to {pareto_k:.2f}, above 0.7 "
    "for participant {participants:8}, which usually marks an outlier. The evidence is not "
    "affected.",
    methods="The leave-one-out score of {model} was not used, as its Pareto k was too high for "
    "{count} of the participants (up to {pareto_k:.2f}).",
)


def _stack_tables(
    draws: Sequence[PopulationDraws], tabulate: Callable[[PopulationDraws], pd.DataFrame]
) -> pd.DataFrame:
    """Join each model's table. If any model has not converged, add the column `converged`."""
    tables = [tabulate(model) for model in draws]
    if not all(model.converged for model in draws):
        tables = [table.assign(converged=model.converged) for table, model in zip(tables, draws)]
    tables = [table for table in tables if not table.empty]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()


def _tabulate_effects(model: PopulationDraws) -> pd.DataFrame:
    effects = summaries.tabulate_effects(model)
    if not model.converged:
        effects[BAYES_FACTOR_COLUMNS] = np.nan
    return effects


def _tabulate_chains(populations: Sequence[Population], terms: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each model, with the worst diagnostics among its `terms`."""
    models = pd.DataFrame(
        {
            "name": population.name,
            "people": len(population.draws.participants),
            "converged": population.has_converged,
            "iterations": population.iteration_count,
        }
        for population in populations
    )
    worst_diagnostics = terms.groupby("model").agg(rhat=("rhat", "max"), ess=("ess", "min"))
    return models.join(worst_diagnostics, on="name")


def _tabulate_evidences(evidences: Mapping[str, Evidence], chains: pd.DataFrame) -> pd.DataFrame:
    """Return a row for each model, the best first. One with no population has no `chains`."""
    models = pd.DataFrame(
        [
            (name, evidence.log, evidence.error, evidence.low, evidence.high)
            for name, evidence in evidences.items()
        ],
        columns=["name", "log_evidence", "error", "low", "high"],
    ).sort_values("log_evidence", ascending=False)
    models["log_bayes_factor"] = models["log_evidence"] - models["log_evidence"].max()
    models = models.merge(chains, "left", "name").assign(people=chains["people"].iloc[0])
    return models.assign(converged=~models["converged"].isin([False]))


def _diagnose_pareto_k(loo_scores: Sequence[PredictiveScores]) -> list[Diagnostic]:
    diagnostics = []
    for scores in loo_scores:
        is_unreliable = np.isnan(scores.scores)
        if scores.pareto_k is not None and is_unreliable.any():
            diagnostics.append(
                HIGH_PARETO_K(
                    model=format_model_name(scores.model_name),
                    pareto_k=scores.pareto_k.max(),
                    participants=np.array(scores.participants, object)[is_unreliable],
                    count=is_unreliable.sum(),
                )
            )
    return diagnostics


def _build_result[Fit: PopulationFit](
    result_type: type[Fit],
    populations: Sequence[Population],
    check: PredictiveCheck,
    held_out_scores: Sequence[PredictiveScores],
    unfinished_goals: Sequence[str] = (),
    diagnostics: Sequence[Diagnostic] = (),
) -> Fit:
    """Build what `fit` and `compare` share. `unfinished_goals` and `diagnostics` are their own."""
    draws = [population.draws for population in populations]
    likelihoods = [population.model for population in populations]
    terms = _stack_tables(draws, summaries.tabulate_terms)
    models, held_out = _tabulate_chains(populations, terms), None

    goals = list(unfinished_goals) if models["converged"].all() else ["the chains converged"]
    if held_out_scores:
        held_out, totals = tabulate_scores(held_out_scores, "held_out")
        if not np.isfinite(totals["held_out_error"]).all():
            goals.append("the held-out scores had a finite error")
    stops = [populations[0].workspace.diagnose_stop(goal) for goal in goals]
    notes = [stop.message for stop in stops]
    for population in populations:
        notes += list_chance_notes(population.model, population.mean_log_likelihoods)
    fit_diagnostics = {
        diagnostic.message: diagnostic
        for population in populations
        for diagnostic in diagnose_population(population)
    }
    store_diagnostics = [
        diagnostic for model in likelihoods for diagnostic in model.store_diagnostics
    ]

    group_sds = _stack_tables(draws, summaries.tabulate_group_sds)
    reliability = _stack_tables(draws, summaries.tabulate_reliability)
    participants = _stack_tables(draws, summaries.tabulate_participants)
    return result_type(
        models=models,
        population=terms,
        effects=_stack_tables(draws, _tabulate_effects),
        posterior=add_trait_columns(participants, likelihoods[0].layout),
        group_sds=None if group_sds.empty else group_sds,
        reliability=None if reliability.empty else reliability,
        held_out=held_out,
        notes=list(dict.fromkeys(notes)),
        made_by=build_made_by(
            (model.spec for model in draws),
            likelihoods[0].metadata.attrs,
            [*stops, *fit_diagnostics.values(), *diagnostics, *store_diagnostics],
            described=collect_model_summaries(likelihoods),
        ),
        _draws=draws,
        _predictive_check=Deferred(compute_value=partial(simulate_curves, populations, check)),
        _trials=Deferred(compute_value=partial(average_trials, populations)),
    )


def _join_totals(
    models: pd.DataFrame, scores: Sequence[PredictiveScores], column: str
) -> pd.DataFrame:
    return models.join(tabulate_scores(scores, column)[1], on="name") if scores else models


def build_fit(
    populations: Sequence[Population],
    held_out_scores: Sequence[PredictiveScores],
    check: PredictiveCheck,
) -> PopulationFit:
    """Return the result of `fit`. `check` is simulated when the report first needs it."""
    result = _build_result(PopulationFit, populations, check, held_out_scores)
    return replace(result, models=_join_totals(result.models, held_out_scores, "held_out"))


def build_comparison(
    populations: Sequence[Population],
    independent_models: Sequence[ParticipantPosteriors],
    evidences: Mapping[str, Evidence],
    *,
    target_error: float,
    held_out_scores: Sequence[PredictiveScores],
    loo_scores: Sequence[PredictiveScores],
    check: PredictiveCheck,
) -> PopulationComparison:
    """Return the result of `compare`.

    Args:
        populations: The hierarchical models.
        independent_models: The models with no population.
        evidences: Of both kinds of model, by name.
        target_error: The standard error that each log evidence was to reach.
    """
    goals = []
    if not all(evidence.error <= target_error for evidence in evidences.values()):
        goals.append("each evidence was as precise as asked")
    if len(loo_scores) < len(evidences):
        goals.append("each model had a leave-one-out score")
    diagnostics = _diagnose_pareto_k(loo_scores)
    result = _build_result(
        PopulationComparison, populations, check, held_out_scores, goals, diagnostics
    )
    result.made_by["plain"] = [
        (model.name, model.spec, model.priors) for model in independent_models
    ]
    models = _join_totals(_tabulate_evidences(evidences, result.models), loo_scores, "loo")
    return replace(
        result,
        models=_join_totals(models, held_out_scores, "held_out"),
        loo=tabulate_scores(loo_scores, "loo")[0] if loo_scores else None,
    )
