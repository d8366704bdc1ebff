"""Find the experiment that best distinguishes models, and its sample size: design optimisation
(Myung & Pitt, 2009), with the power of a Bayes factor as its utility."""

import math
from collections.abc import Iterator, Mapping
from typing import Unpack

import numpy as np

from paramspace.analyses.compare.likelihood import ScaleBounds
from paramspace.analyses.compare.result import Comparison
from paramspace.analyses.design.candidates import Candidates
from paramspace.analyses.design.competing_models import (
    ModelSpecs,
    has_environment,
    list_specs,
    open_models,
)
from paramspace.analyses.design.findings_forecast import FindingsForecaster
from paramspace.analyses.design.findings_plan import FindingsPlan, ParticipantSD
from paramspace.analyses.design.group_sizes.result import GroupSizes
from paramspace.analyses.design.group_sizes.studies import Effect, GroupStudySimulator
from paramspace.analyses.design.group_sizes.workflow import find_group_size
from paramspace.analyses.design.interfaces import Forecaster, StudyPlan
from paramspace.analyses.design.parameter_samples import match_earlier_models
from paramspace.analyses.design.response_forecast import ResponseForecaster
from paramspace.analyses.design.response_plan import ResponsePlan
from paramspace.analyses.design.result import Designs
from paramspace.analyses.design.result_builder import build_result
from paramspace.analyses.design.result_data import check_count
from paramspace.analyses.design.search import DesignSearch
from paramspace.analyses.model_arguments import expand_studies, list_model_sources
from paramspace.analyses.population.result import PopulationFit
from paramspace.analyses.workspace_options import WorkspaceOptions, check_option_names
from paramspace.core.errors import SpecError, check_precision
from paramspace.runtime.workspace import Workspace


def design(
    models: ModelSpecs,
    *,
    people: int = 30,
    sd: float | Mapping[str, float] | None = None,
    unit: str | None = None,
    trial_sd: float = 0,
    effect: Effect | None = None,
    after: Comparison | PopulationFit | None = None,
    scale: ScaleBounds | None = None,
    at: Mapping[str, object] | None = None,
    precision: float = 0.02,
    **options: Unpack[WorkspaceOptions],
) -> Designs | GroupSizes:
    """Find the experiment that best tells models apart, before anyone is tested.

    The specs share one task, whose lists and ranges are the candidates. Each contrast is a finding.
    Studies are simulated from each model's prior, and judged as `compare` would judge them. On a
    task that agents play, the data are their choices, and there is no `sd`, `unit` or `after`.

    Args:
        models: Each model's name, with its spec; or a list of specs; or a study.
        people: To be tested; in each group, if a contrast crosses conditions.
        sd: Of one person's effect, between people. One number, or one for each contrast by name.
        unit: Of `sd` and the findings: "ms", or "z" for the models' own. By default `after`'s.
        trial_sd: Of one trial's response. It adds to `sd` the noise that each candidate's own
            number of trials leaves in an effect; `sd` is then that of people's true effects.
        effect: Asks instead how many people each of two groups needs, under one agent: a parameter
            with its two medians or their difference, as in `{"learning_rate": (0.3, 0.45)}`.
            `sd` is then people's on the probit scale, and `after` a fit of a population.
        after: What `compare` returned for an earlier study. Its posterior takes the prior's place.
        scale: The bounds of the prior on ms per unit of response; by default (20, 2000).
        at: Values to fix or to keep, of the task's or the models' parameters.
        precision: What two errors of the best design's probabilities should come within.
        seed: Replaces the specs' seeds.
        out: A folder to store the runs in. Runs that are there already are not repeated.
        minutes: When to stop, with the error reached by then.
        device, workers, client, progress: As for `run`.
    """
    check_option_names(design, options)
    models = expand_studies(models)
    if effect is None:
        check_arguments(models, people, sd, unit, trial_sd, has_earlier_study=after is not None)
    else:
        check_count("people", people, 3)
        if len(list_model_sources(models)) != 1 or not has_environment(
            list_model_sources(models)[0]
        ):
            raise SpecError("effect: give one agent, on a task that it plays, such as bandit.")
        if (unit, trial_sd, scale) != (None, 0, None):
            raise SpecError("effect: it takes no unit, trial_sd or scale.")
    check_precision(precision)
    with Workspace(**options) as workspace:
        if effect is not None:
            (spec,) = list_model_sources(models)
            simulator = GroupStudySimulator(spec, at or {}, effect, sd, after, workspace)
            return find_group_size(simulator, people, precision, workspace)
        competitors = open_models(models, at or {}, workspace)
        candidates = Candidates(competitors[0].simulator)
        forecaster: Forecaster
        if sd is None:  # which `check_arguments` allows only for a task that agents play
            if scale is not None:
                raise SpecError("a task that agents play takes no scale.")
            forecaster = ResponseForecaster(competitors, ResponsePlan(candidates))
        else:
            evidences = [] if after is None else match_earlier_models(after, competitors)
            unit = unit or ("ms" if evidences[0].observed.unit == "ms" else "z")
            plan = FindingsPlan(candidates, competitors[0].result.attrs["task"], unit, sd, trial_sd)
            forecaster = FindingsForecaster(competitors, plan, scale, evidences)
        return _search_designs(forecaster, people, precision, workspace)


def check_arguments(
    models: ModelSpecs,
    participant_count: int,
    sd: ParticipantSD | None,
    unit: str | None,
    trial_sd: float,
    *,
    has_earlier_study: bool,
) -> None:
    """Refuse the arguments of `design` that can be refused before anything is run."""
    check_count("people", participant_count, 3)
    if has_environment(list_specs(models)[0]):
        if has_earlier_study:
            raise SpecError(
                "after: each participant's responses have a posterior of their own, which is no "
                "prior for new participants. Narrow the specs' ranges to what that study found."
            )
        if (sd, unit, trial_sd) != (None, None, 0):
            raise SpecError(
                "a task that agents play takes no sd, unit or trial_sd: the noise is that of the "
                "simulated responses."
            )
        return
    if sd is None:
        raise SpecError(
            "sd is missing: give the SD of the effect between participants, as in --sd 25 "
            "--unit ms. From an earlier study it is the standard error times the root of n."
        )
    if unit not in ("ms", "z") and not (has_earlier_study and unit is None):
        problem = "unit is missing" if unit is None else f"there is no unit {unit!r}"
        raise SpecError(
            f'{problem}: give "ms" for response times, or "z" for findings on the models\' own '
            f"scale."
        )
    if not (isinstance(trial_sd, int | float | np.number) and 0 <= trial_sd < math.inf):
        raise SpecError(f"trial_sd must be zero or more, not {trial_sd!r}.")


def _search_designs(
    forecaster: Forecaster, participant_count: int, precision: float, workspace: Workspace
) -> Designs:
    min_count = forecaster.plan.min_participant_count
    if participant_count < min_count:
        raise SpecError(
            f"{participant_count} people cannot give the covariance of {min_count - 1} findings: "
            "there must be more people than findings."
        )
    search = DesignSearch(
        forecaster.compute_forecasts,
        participant_count,
        precision,
        workspace,
        min_count,
        forecaster.max_run_count,
    )
    defects: dict[int, str] = {}
    scores = search.rank_candidates(_filter_candidates(forecaster.plan, defects, workspace))
    if not scores:
        name = forecaster.models[next(iter(search.diverged_models.values()))].name
        raise SpecError(f"no candidate can be used: {name} diverged at every setting tried.")
    search.find_sample_sizes(scores)
    return build_result(forecaster, search, scores, defects)


def _filter_candidates(
    plan: StudyPlan, defects: dict[int, str], workspace: Workspace
) -> Iterator[int]:
    """Yield the usable candidates, and record in `defects` why each other is not.

    Under a deadline their order is random, because not all may be reached.
    """
    candidates = np.arange(len(plan.candidates))
    if workspace.is_timed:
        candidates = np.random.default_rng(plan.candidates.sweep.seed).permutation(candidates)
    for candidate in candidates.tolist():
        workspace.check_deadline()
        if defect := plan.check_candidate(candidate):
            defects[candidate] = defect
        else:
            yield candidate
