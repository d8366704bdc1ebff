"""The evidence of a prior of listed values, where the findings are known functions of them."""

import known
import numpy as np
from scipy import special, stats

from paramspace.core.distributions import Choice


def test_errors_cover_the_evidence_of_a_model_that_fits_poorly():
    """The third finding has the wrong sign at every cell, so its noise dominates the error."""
    x_values, y_values = np.linspace(0, 1, 15), np.linspace(0, 1, 12)
    model = known.Known(
        {"x": Choice(tuple(x_values)), "y": Choice(tuple(y_values))},
        lambda x, y: [x * y, y, 0.2 * x],
        (0.2, 0.5, -0.04),
        0.02,
    )
    means = np.stack(model.findings(*np.meshgrid(x_values, y_values)), -1)
    log_likelihoods = stats.norm.logpdf(model.people, means, model.se).sum(-1)
    expected = special.logsumexp(log_likelihoods) - np.log(log_likelihoods.size)

    z_scores = []
    for seed in range(10):
        integrator = known.integration(model, 1.0, known.people_of(model, "z"), seed)
        assert not known.settle({"model": integrator})
        assert integrator.evidence.error <= 0.1
        z_scores.append((integrator.evidence.log - expected) / integrator.evidence.error)
    assert abs(np.mean(z_scores)) < 1
    assert 0.4 < np.std(z_scores) < 1.6
