"""Trial-level quantities under a fitted population: posterior means, and simulated behaviour."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from paramspace.analyses.participants.predictive_check import PredictiveCheck
from paramspace.analyses.participants.trial_table import build_trial_table
from paramspace.analyses.population.model import Population
from paramspace.core.errors import SpecError
from paramspace.core.space import Space

MAX_DRAW_COUNT = 256  # a mean's Monte Carlo error is then about a sixteenth of the posterior SD
CELLS_PER_BATCH = 2048


def _iterate_posterior_cells(population: Population) -> Iterator[Space]:
    """Yield batches of evenly spaced posterior draws. A draw is a cell for each participant."""
    z = np.concatenate(population.draws.z).mT  # [draw, participant, latent]
    draw_count = min(len(z), MAX_DRAW_COUNT)
    z = z[np.arange(draw_count) * len(z) // draw_count]
    # A power of two divides MAX_DRAW_COUNT, so that all batches have one shape to compile.
    draws_per_batch = 2 ** int(np.log2(max(CELLS_PER_BATCH // z.shape[1], 1)))
    for start in range(0, draw_count, draws_per_batch):
        yield population.build_cells(np.concatenate(z[start : start + draws_per_batch]))


def average_trials(populations: Sequence[Population]) -> pd.DataFrame:
    """Return the trial table, with each signal averaged over its participant's posterior."""
    table = build_trial_table(
        [population.model for population in populations],
        [_iterate_posterior_cells(population) for population in populations],
    )
    converged = {population.name: population.has_converged for population in populations}
    if not all(converged.values()):
        table.insert(2, "converged", table["model"].map(converged), allow_duplicates=True)
    return table


def _draw_new_participants(
    population: Population, source_participants: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Return z [player, latent] from the posterior predictive distribution. Each player has the
    predictors of the participant at its entry of `source_participants`."""
    hierarchy = population.hierarchy
    draws = rng.choice(np.concatenate(population.population_draws), len(source_participants))
    z = np.empty((len(source_participants), hierarchy.axis_count))
    noise = rng.normal(size=(len(source_participants), 1, hierarchy.varying_count))
    errors = np.vecdot(hierarchy.compute_covariance_root(draws), noise)
    for player, (draw, participant) in enumerate(zip(draws, source_participants)):
        factors = hierarchy.compute_sd_factors(draw).take(participant, -1, mode="clip")
        z[player] = hierarchy.compute_means(draw)[:, participant]
        z[player, : hierarchy.varying_count] += factors * errors[player]
    return z


def simulate_curves(
    populations: Sequence[Population], check: PredictiveCheck
) -> tuple[pd.DataFrame, list[str]]:
    """Return the curves and notes of `check`. Each simulated participant is a new draw from the
    population, with the predictors of one real participant."""
    if populations[0].model.is_regression:
        raise SpecError("a regression of response times predicts no choices.")
    participants = check.list_participants()
    for population in populations:
        z = _draw_new_participants(population, participants, np.random.default_rng(population.seed))
        check.simulate(population.model, population.build_cells(z), participants)
    return check.curves, check.notes
