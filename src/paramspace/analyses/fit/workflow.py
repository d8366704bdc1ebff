"""`fit`: check its arguments, and fit a curve, each participant, or a population."""

import os
from collections.abc import Mapping
from typing import Any

from paramspace.analyses.fit.choices_workflow import fit_choices
from paramspace.analyses.fit.curve_workflow import EXECUTION_OPTIONS, fit_curve
from paramspace.analyses.fit.result import ChoiceFit, Fit
from paramspace.analyses.model_arguments import (
    expand_studies,
    has_population,
    has_trial_likelihood,
    list_model_sources,
)
from paramspace.analyses.participants.likelihood import open_likelihoods
from paramspace.analyses.population.result import PopulationFit
from paramspace.analyses.population.workflow import fit_populations
from paramspace.analyses.workspace_options import check_option_names
from paramspace.core.errors import SpecError
from paramspace.runtime.workspace import Workspace

LIKELIHOOD_OPTIONS = [*EXECUTION_OPTIONS, "at", "seed", "play"]
CURVE_OPTIONS = [*EXECUTION_OPTIONS, "fresh"]


def fit(
    spec: Any,
    human: Any = None,
    *,
    scale: str | None = None,
    rounds: int | None = None,
    tolerance: float = 0.1,
    minutes: float | None = None,
    out: str | os.PathLike[str] | None = None,
    changes: Mapping[str, Any] | None = None,
    **options: Any,
) -> Fit | ChoiceFit | PopulationFit:
    """Fit a human curve by least RMSE: between z-scores, as Gureckis & Love (2010) do, or raw.

    Sweeps the spec, then again around its best cells, within the same ranges and twice as finely
    each round, and scores the winner on runs with another seed.

    If the task is a table with `choice`, it finds each participant's maximum likelihood within
    the ranges instead. `spec` may then be several, as for `compare`; `out` is a directory; and the
    `options` also take `at`, `seed` and `play`.

    With a `[population]` too, it samples the population, its effects, and each participant in it.

    Args:
        spec: As for `run`. Its `measure.by` gives the curve's points.
        human: Times by level: a dict, a list, a Series or a DataArray. By default the mean of a
            `table` task's participants. Or levels, as a CSV file or a DataFrame, as for `compare`.
        scale: "z", for the curve's shape alone; or "raw", which is the default for levels. A
            curve between 0 and 1 has no default.
        rounds: How often to refine: by default 3 in z-scores, and raw until nothing is gained.
        tolerance: How much higher an RMSE still fits nearly as well, in SDs of the human curve.
        minutes: Stop after about so long, with the best so far. Models share the time.
        out: Where to store the first sweep, and to resume from.
        changes: As for `run`; and so are the `options`: device, workers, client, progress.
    """
    models = expand_studies(spec)
    has_likelihood = any(map(has_trial_likelihood, list_model_sources(models)))
    is_hierarchical = any(map(has_population, list_model_sources(models)))
    check_option_names(fit, options, LIKELIHOOD_OPTIONS if has_likelihood else CURVE_OPTIONS)
    if not has_likelihood:
        if is_hierarchical:
            raise SpecError('population: it needs a likelihood, so a task "table" with `choice`.')
        return fit_curve(
            spec, human, scale, rounds, tolerance, minutes, out, changes or {}, options
        )
    if human is not None or changes or scale:
        raise SpecError(
            "choices are fitted by their likelihood: leave out human and changes, and scale."
        )
    at, play = options.pop("at", None) or {}, options.pop("play", None)
    with Workspace(out, minutes=minutes, **options) as workspace:
        likelihoods = open_likelihoods(models, at, workspace)
        if is_hierarchical:
            return fit_populations(likelihoods, play)
        return fit_choices(likelihoods, play)
