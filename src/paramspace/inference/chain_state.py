"""The state, tuning and draws of a batch of chains for the hierarchical normal model."""

from typing import NamedTuple

from paramspace.inference.hierarchical_normal import Sites
from paramspace.inference.mode_jumping import JumpProposal
from paramspace.inference.random_source import Array


class Chain(NamedTuple):
    population: Array  # [chain, parameter]
    residual: Array  # [chain, varying axis, participant]
    log_likelihoods: Array  # [chain, participant]
    participant_log_steps: Array  # [chain, participant]
    population_log_steps: Array  # [chain]


class Tuning(NamedTuple):
    """What all chains share. The population's proposal is over `to_proposal_scale`."""

    sites: Sites
    proposal_root: Array  # [parameter, parameter], a square root of the proposal's scale matrix
    selection_weights: Array  # [parameter], greater where the population's steps should go
    adaptation_rate: Array  # of the step sizes; 0 after the warm-up
    jumps: JumpProposal | None = None
    proposal_centre: Array | None = None  # [parameter]; None only in an earlier release's files


class Draw(NamedTuple):
    """Each field is [chain, draw, ...], or [chain, ...] for a single draw."""

    population: Array
    # [varying term]: the normal distribution that each coefficient was drawn from
    conditional_means: Array
    conditional_sds: Array
    z: Array | None  # [axis, participant]
    log_likelihoods: Array | None = None  # [participant]
