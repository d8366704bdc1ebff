"""What the samplers and the optimiser run on an accelerator, traced for one."""

from functools import partial
from unittest import mock

import jax
import numpy as np
import pandas as pd
from programs import CUED, DIFFUSION, TIMED, TWO_CHOICES, placed

from paramspace.analyses.participants.likelihood import open_likelihoods
from paramspace.analyses.population.execution import apply_kernel
from paramspace.analyses.population.model import build_populations, choose_schedule
from paramspace.engine.compiling import use_numeric_settings
from paramspace.inference import lbfgs
from paramspace.inference.importance_sampling_squared import draw_inner_log_weights
from paramspace.inference.initialisation import draw_search_start
from paramspace.inference.metropolis_within_gibbs import advance_chains, count_joint_updates
from paramspace.inference.sequential_monte_carlo import search_likelihoods
from paramspace.inference.windowed_adaptation import Sampling
from paramspace.runtime.runner import Runner
from paramspace.runtime.workspace import Workspace

PEOPLE, UNIT = 50, {"from": 0, "to": 1}
STUDIES = {
    "two-step-hybrid": {
        "model": {"name": "two-step-hybrid", "model_based": UNIT, "learning_rate_2": UNIT},
        "task": TWO_CHOICES,
    },
    "q-learning, a diffusion": {
        "model": {"name": "q-learning", "learning_rate": UNIT, "decisiveness": [1, 2, 4]},
        "task": CUED | TIMED,
        "times": DIFFUSION,
    },
}


def traced(name, platform, sharding=None):
    """Each method's program, with how many trials one call of it plays in a row."""
    spec, program = STUDIES[name] | {"population": {"correlated": True}}, Runner.get_program
    table = spec["task"]["file"]
    rows = pd.concat(
        table.sample(frac=1, random_state=who).assign(who=who) for who in range(PEOPLE)
    )
    rows = rows.reset_index(drop=True)

    def for_platform(runner, form, size, condition, _, *rest):
        return program(runner, form, size, condition, platform, *rest)

    with (
        mock.patch.object(Runner, "get_program", for_platform),
        Workspace(progress=False) as workspace,
    ):
        spec["task"] = spec["task"] | {"file": rows}
        (population,) = build_populations(open_likelihoods(spec, {}, workspace))
    hierarchy, rng = population.hierarchy, np.random.default_rng(0)

    def compute_log_likelihood(z):
        """Stands in for the model, since only the shapes of the state are traced."""
        return -(z**2).sum(1)

    search = search_likelihoods(compute_log_likelihood, np.eye(hierarchy.axis_count), PEOPLE, rng)
    start = draw_search_start(hierarchy, search, compute_log_likelihood, rng)
    state = Sampling.begin(hierarchy, 0, choose_schedule(platform, PEOPLE), start)
    (function,), trials = population.likelihood._variants, len(rows) // PEOPLE
    floats = {name: np.zeros(PEOPLE, "f4") for name, axis in spec["model"].items() if axis == UNIT}
    who, key_data = np.arange(PEOPLE, dtype="i4"), np.zeros(4, "u4")
    shared = hierarchy, population.likelihood.bind(who), state.tuning
    for method, call, arguments, likelihoods in [
        ("A likelihood", lambda f, *given: f(*given), (function, floats, who), 1),
        (
            "With its gradient, for L-BFGS",
            lbfgs._compute_value_and_gradient,
            (function, floats, who),
            1,
        ),
        (
            "Metropolis within Gibbs",
            partial(apply_kernel, advance_chains),
            (*shared, state.chains, key_data),
            2 + count_joint_updates(hierarchy),
        ),
        (
            "Importance sampling squared",
            partial(apply_kernel, draw_inner_log_weights),
            (*shared, state.chains.population, key_data),
            1,
        ),
    ]:
        with use_numeric_settings(platform):
            trace = jax.jit(call).trace(*placed(arguments, sharding))
        yield method, trace, likelihoods * trials
