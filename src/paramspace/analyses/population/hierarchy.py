"""The hierarchical normal model that a spec's `[population]` describes."""

import numpy as np

from paramspace.analyses.population.structure import Structure
from paramspace.core.errors import SpecError
from paramspace.inference.hierarchical_normal import Hierarchy
from paramspace.spec.population import PopulationSection

MIN_PARTICIPANT_COUNT = 3


def build_hierarchy(
    structure: Structure, section: PopulationSection, participant_count: int
) -> Hierarchy:
    priors, predictors = section.priors, structure.predictors
    is_correlated = section.correlated and structure.varying_count > 1
    required_count = max(MIN_PARTICIPANT_COUNT, (structure.varying_count + 1) * is_correlated)
    if participant_count < required_count:
        raise SpecError(
            f"this population needs at least {required_count} people, and has {participant_count}."
        )
    design = np.broadcast_to(predictors.design_matrix, (participant_count, len(predictors.columns)))
    is_effect = [structure.is_effect(term) for term in range(len(structure.terms))]
    return Hierarchy(
        design=design.astype(np.float32),
        coefficient_scales=np.where(is_effect, priors.slope, priors.intercept).astype(np.float32),
        sd_scales=np.full(structure.varying_count, priors.sd, np.float32),
        terms=tuple(structure.terms),
        is_correlated=is_correlated,
        sd_terms=tuple(structure.sd_terms),
        sd_slope_scale=priors.sd_ratio,
    )
