"""The methods paragraph of a comparison on findings. Each sentence depends on what ran."""

import math
from collections.abc import Iterable, Iterator
from typing import cast

import numpy as np
import xarray as xr

from paramspace.analyses.compare.evidence_tables import SCALE_BOUND_FACTOR, list_scale_changes
from paramspace.analyses.compare.likelihood import FindingsLikelihood
from paramspace.analyses.compare.model_evidence import ModelEvidence
from paramspace.analyses.compare.report.findings_tables import format_unit
from paramspace.analyses.compare.result_data import ComparisonData
from paramspace.analyses.summary.findings import Finding, HumanFindings
from paramspace.analyses.summary.report import describe_subgroup
from paramspace.analyses.summary.statistics import count_participants
from paramspace.core.diagnostics import decode_diagnostics
from paramspace.core.errors import format_conjunction
from paramspace.core.names import format_model_name
from paramspace.presentation import methods
from paramspace.presentation.model_methods import describe_model, format_tried_values
from paramspace.presentation.provenance import SpecTable, parse_spec


def describe_methods(comparison: ComparisonData) -> Iterator[str]:
    """Yield the sentences on the tasks, the findings, the likelihood and each model."""
    models, observed = comparison._model_evidences, comparison._observed
    names = format_conjunction(format_model_name(model.name) for model in models)
    yield f"We computed the marginal likelihood (Kass & Raftery, 1995) of {names}."
    for result in models[0].results.values():
        yield from _describe_task(result, observed)
    yield from _describe_findings(observed)
    yield from _describe_likelihood(models[0].likelihood)
    for model in models:
        yield from _describe_prior(model)
        yield _describe_integration(model)
    yield from _describe_errors(comparison)
    yield from _describe_sensitivity(comparison)
    if comparison.groups:
        levels = format_conjunction(map(str, comparison.groups))
        yield (
            f"The comparison was repeated within each level of {comparison._group_column} "
            f"({levels})."
        )


def format_sample_sizes(sizes: Iterable[float | None]) -> str:
    """Format the range of the known `sizes`, as "N = 12" or "N = 12 to 20"."""
    known_sizes = sorted({int(size) for size in sizes if size})
    if not known_sizes:
        return "N not given"
    if len(known_sizes) == 1:
        return f"N = {known_sizes[0]:,}"
    return f"N = {known_sizes[0]:,} to {known_sizes[-1]:,}"


def _describe_task(result: xr.Dataset, observed: HumanFindings) -> Iterator[str]:
    spec = parse_spec(result.attrs["spec"])
    notes = result.attrs.get("notes", "").splitlines()
    yield from methods.describe_data(
        spec, notes, decode_diagnostics(result.attrs.get("diagnostics"))
    )
    if subgroup := describe_subgroup(result):
        yield f"The analysis covered only {subgroup}."
    elif "participant" in result.coords:
        yield f"The analysis covered {count_participants(result):,} participants."
    yield f"A model's response was {result['response'].attrs['long_name']}."
    if observed.data_signatures and "human_response" in result:
        yield f"Each participant's measure was their {result['human_response'].attrs['long_name']}."
    contrast_names = {finding.contrast for finding in observed.findings}
    for finding in observed.findings:
        if finding.minus and "contrast" in finding.minus:
            contrast_names.add(str(finding.minus["contrast"]))
    is_standardised = "effect" in result and "SD" in result["effect"].attrs["long_name"]
    suffix = ", over the pooled SD" if is_standardised else ""
    yield from methods.describe_contrasts(spec, contrast_names, suffix)


def _format_finding(finding: Finding) -> str:
    if finding.slope:
        definition = f"the slope over {finding.slope}"
    elif finding.contrast:
        definition = f"the contrast '{finding.contrast}'"
    else:
        definition = "the mean response"
    if finding.task not in methods.FILE_TASKS:
        definition += f" on the task '{finding.task}'"
    if finding.at:
        definition += f", with {methods.format_selection(cast(SpecTable, finding.at))}"
    if finding.minus:
        definition += (
            f", minus the same with {methods.format_selection(cast(SpecTable, finding.minus))}"
        )
    statistics = f"M = {finding.mean:.3g}, SE = {finding.se:.3g}"
    if finding.n:
        statistics += f", {format_sample_sizes([finding.n])}"
    return f"{definition} ({statistics})"


def _describe_findings(observed: HumanFindings) -> Iterator[str]:
    if observed.are_levels:
        sizes = format_sample_sizes(observed.sizes)
        yield f"The observed data were {len(observed.names):,} mean responses ({sizes})."
    else:
        findings = "; ".join(map(_format_finding, observed.findings))
        yield f"The observed effects, in {format_unit(observed.unit)}, were: {findings}."
    if not observed.data_signatures:
        yield (
            "They were entered as summary statistics, so any exclusions are those of their source."
        )


def _describe_likelihood(likelihood: FindingsLikelihood) -> Iterator[str]:
    observed = likelihood.observed
    if not likelihood.is_student.any():
        family = "normal"
    elif likelihood.is_student.all():
        family = "Student's t"
    else:
        family = "Student's t where N was given and otherwise normal"
    if observed.data_signatures:
        errors = "their covariance across participants"
    elif observed.unit == "proportion":
        errors = "the binomial variance of each proportion, treating them as independent"
    else:
        errors = "their standard errors, treating them as independent"
    yield f"Their likelihood was {family}, with {errors}."
    if likelihood.finding_count > 1:
        yield "One setting of a model's parameters had to explain all of them."
    low, high = likelihood.scale_bounds
    if likelihood.has_free_scale:
        yield (
            "Responses were mapped to milliseconds by one positive scale, which was integrated out "
            f"under a log-uniform prior from {low:,g} to {high:,g} ms."
        )
    elif observed.unit == "ms":
        yield f"Responses were mapped to milliseconds by the fixed scale {low:,g}."


def _describe_prior(model: ModelEvidence) -> Iterator[str]:
    if model.priors is not None:
        yield describe_model(model.name, model.spec, model.priors)
        return
    tried_values = {
        name: f"at {format_tried_values(values)}" for name, values in model.parameters.items()
    }
    selected_values = {
        str(name): coordinate.item()
        for name, coordinate in model.first_result.coords.items()
        if coordinate.attrs.get("role") == "model" and coordinate.size == 1
    }
    yield describe_model(model.name, model.spec, tried_values, "values tried", selected_values)


def _describe_integration(model: ModelEvidence) -> str:
    """Say how the marginal likelihood of `model` was computed."""
    cell_count = len(model.cell_means)
    if not model.is_from_specs:
        kind = "sampled settings" if model.cells.draw_count else "settings"
        run_count = min(model.run_counts)
        return (
            f"Its marginal likelihood was the mean likelihood over these {cell_count:,} {kind}, "
            f"which served as the prior; each had at least {run_count:,} "
            f"run{'s' if run_count > 1 else ''}, simulated by {model.first_result.attrs['source']}."
        )
    # Draws from the prior have equal weights, and those from an adapted proposal do not.
    is_adapted = model.sample.draw_count and len(np.unique(model.sample.log_weight)) > 1
    if model.sample.is_sequential or is_adapted:
        method = "estimated by adaptive importance sampling (Cappé et al., 2008)"
    elif model.sample.draw_count:
        method = f"estimated by importance sampling at {len(model.sample.estimates):,} settings"
    elif (model.sample.inclusion_probability < 1).any():
        method = (
            f"summed over its {cell_count:,} settings, of which the unlikely ones were subsampled "
            "at random and reweighted"
        )
    elif cell_count > 1:
        method = f"summed over its {cell_count:,} settings"
    else:
        method = "the likelihood of that one setting"
    return f"Its marginal likelihood was {method}, with {model.total_run_count:,} simulated runs."


def _describe_errors(comparison: ComparisonData) -> Iterator[str]:
    models = comparison._model_evidences
    if any(model.sample.estimates.variance.any() for model in models):
        yield (
            "To correct the likelihood for simulation noise, the covariance of the simulated means "
            "was subtracted from that of the observed means."
        )
    samples = [sample for model in models for sample in (model.cells, model.sample)]
    if any((sample.estimates.ok_fraction < 1).any() for sample in samples):
        yield (
            "Each setting's likelihood was multiplied by the share of its runs that did not "
            "diverge."
        )
    max_error = np.max([model.evidence.error for model in models])
    if not math.isfinite(max_error):
        yield "The numerical error of at least one marginal likelihood could not be estimated."
        return
    has_grid_error = any(any(model.grid_error) for model in models)
    inclusion = ", including the error of a finite grid" if has_grid_error else ""
    yield (
        f"The largest numerical standard error of a log marginal likelihood was {max_error:.2f}"
        f"{inclusion}."
    )


def _describe_sensitivity(comparison: ComparisonData) -> Iterator[str]:
    models = comparison._model_evidences
    kinds = [truncation.description for model in models for truncation in model.list_truncations()]
    changes = [f"dropped {' or '.join(dict.fromkeys(kinds))}"] if kinds else []
    if list_scale_changes(models[0].likelihood.scale_bounds):
        changes.append(f"moved one bound of the scale by a factor of {SCALE_BOUND_FACTOR}")
    if changes:
        yield (
            f"The same runs were reweighted under {len(comparison.sensitivity) - 1} alternative "
            f"priors, each of which {', or '.join(changes)}."
        )
