"""`compare`: validate its arguments, and dispatch to the workflow for the kind of data."""

from __future__ import annotations

import math
import os
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Unpack

import xarray as xr

from paramspace.analyses.compare.findings_workflow import compare_findings, evaluate_stored_results
from paramspace.analyses.compare.likelihood import ScaleBounds
from paramspace.analyses.compare.result import ChoiceComparison, Comparison
from paramspace.analyses.model_arguments import (
    expand_studies,
    has_population,
    has_trial_likelihood,
    is_spec,
    list_model_sources,
    map_model_sources,
)
from paramspace.analyses.population.result import PopulationComparison
from paramspace.analyses.summary.findings import HumanFile
from paramspace.analyses.summary.model_groups import group_by_model, select_results
from paramspace.analyses.summary.statistics import open_with_all_dims
from paramspace.analyses.workspace_options import WorkspaceOptions, check_option_names
from paramspace.core.errors import SpecError, check_precision, format_list

# A spec as a path or a dict, or a result as a path or a Dataset.
type ModelSource = str | os.PathLike[str] | Mapping[str, object] | xr.Dataset
type ModelSources = ModelSource | Sequence[ModelSource]


def compare(
    models: ModelSources | Mapping[str, ModelSources],
    human: HumanFile | None = None,
    *,
    smallest: float | None = None,
    scale: ScaleBounds | None = None,
    at: Mapping[str, object] | None = None,
    by: str | None = None,
    play: str | os.PathLike[str] | Mapping[str, object] | None = None,
    precision: float = 0.2,
    **options: Unpack[WorkspaceOptions],
) -> Comparison | ChoiceComparison | PopulationComparison:
    """Weigh models by how typical people are of each one's whole parameter space.

    Given specs, whose ranges and lists are the prior, it runs what the verdict needs. Given
    results, it takes their cells as they are, and ignores `precision` and what follows it. Specs
    whose task is a table with `choice` are weighed by the likelihood of each person's choices;
    with a `[population]`, by the evidence of that whole model.

    Args:
        models: Each model's name, with its spec or result, or a list of them on several tasks.
            Or a plain list, which is then grouped by model. Or a study.
        human: A human file, or a dict of its shape; levels, as a CSV file or a DataFrame; or
            by default a `table` task's participants.
        smallest: The smallest effect of interest, in people's unit, for findings that have none.
        scale: The bounds of the prior on ms per unit of response; by default (20, 2000).
        at: The values to keep, of axes or of the participants' columns: `{"group": "old"}`.
        by: A column of the participants. Each group gets its own findings and its own verdict.
        play: With choices: the task that the checks' players meet, as a spec or its `[task]`.
        precision: What two errors of each log evidence that matters should come within.
        seed: Replaces the specs' seeds.
        out: A directory to store the runs in. Runs that are there already are not repeated.
        minutes: When to stop, with the error reached by then.
        device, workers, client, progress: As for `run`.
    """
    check_option_names(compare, options)
    if smallest is not None and not 0 <= smallest < math.inf:
        raise SpecError(f"smallest must be zero or more, not {smallest}.")
    models, selection = expand_studies(models), at or {}
    sources = list_model_sources(models)
    specs = [source for source in sources if is_spec(source)]
    is_on_choices = any(map(has_trial_likelihood, specs))
    is_hierarchical = any(map(has_population, specs))
    if is_on_choices and any(option is not None for option in (human, smallest, scale)):
        raise SpecError(
            "choices are compared by their likelihood: leave out human, smallest and scale."
        )
    if is_hierarchical and not is_on_choices:
        raise SpecError('population: it needs a likelihood, so a task "table" with `choice`.')
    if play is not None and not is_on_choices:
        raise SpecError("play is for specs whose task is a table with choice.")
    compare_on_findings = partial(
        compare_findings, human=human, smallest_effect=smallest, scale=scale, group_column=by
    )
    if not specs:
        results = map_model_sources(
            models, lambda items: select_results(list(map(open_with_all_dims, items)), selection)
        )
        return compare_on_findings(group_by_model(results), evaluate_stored_results)
    if len(specs) < len(sources):
        names = format_list(
            source if isinstance(source, str | os.PathLike) else "a Dataset"
            for source in sources
            if not is_spec(source)
        )
        raise SpecError(f"give specs (.toml) or results, not both: {names} is no spec.")

    # Stored results are compared without importing JAX.
    from paramspace.analyses.compare.allocation import evaluate_specs
    from paramspace.analyses.compare.choices_workflow import compare_choices
    from paramspace.analyses.participants.likelihood import open_likelihoods
    from paramspace.analyses.population.workflow import compare_populations
    from paramspace.analyses.specs import SimulatorRegistry
    from paramspace.runtime.workspace import Workspace

    check_precision(precision)
    with Workspace(**options) as workspace:
        if is_on_choices:
            likelihoods = open_likelihoods(models, selection, workspace)
            workflow = compare_populations if is_hierarchical else compare_choices
            return workflow(likelihoods, precision, by, play)
        registry = SimulatorRegistry(workspace)
        results = map_model_sources(
            models, lambda items: registry.open_specs(items, selection, human=human)
        )
        evaluate_models = partial(evaluate_specs, registry, precision)
        return compare_on_findings(registry.group_by_model(results), evaluate_models)
