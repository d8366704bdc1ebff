"""Both searches, on functions whose maxima are known."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from paramspace.inference import lbfgs
from paramspace.inference.pattern_search import PatternSearch

STARTS = np.random.default_rng(0).uniform(0.3, 0.7, (20, 2))
# Each function of a and b, and where it is greatest.
SMOOTH = {
    "a curved ridge": (lambda a, b: -3000 * (b - a**2) ** 2 - 30 * (a - 0.8) ** 2, (0.8, 0.64)),
    "on a wall": (lambda a, b: 20 * a - 500 * (b - a / 3) ** 2, (1, 1 / 3)),
    "a kink": (lambda a, b: -20 * abs(a - 0.2) - 300 * (b - a) ** 2, (0.2, 0.2)),
    "beside NaN": (lambda a, b: jnp.log(0.75 - a) + 20 * a - 300 * (b - 0.1) ** 2, (0.7, 0.1)),
}
ROUGH = {
    "steps": (lambda a, b: -abs(np.round(50 * a) - 10) - abs(np.round(50 * b) - 45), (0.2, 0.9)),
    "a slanting bar": (lambda a, b: np.where(a + b <= 1.4, 50 * a * b, -np.inf), (0.7, 0.7)),
}


def climbed(function):
    search = lbfgs.LBFGS(STARTS, np.full(STARTS.shape, 0.05))
    both = jax.jit(jax.vmap(jax.value_and_grad(lambda x: function(*x))))
    while len(search.active_indices):
        search.tell(*lbfgs.map_in_chunks(both, 8, search.ask()))
    return search


@pytest.mark.parametrize("name", SMOOTH)
def test_lbfgs_reaches_the_maximum_from_every_start(name):
    function, best = SMOOTH[name]
    assert climbed(function).values == pytest.approx(float(function(*best)), abs=0.005)


def test_lbfgs_says_where_no_gradient_led_it():
    assert climbed(lambda a, b: jnp.round(9 * a) - b**2).lacks_gradient.all()
    assert climbed(lambda a, b: jnp.sqrt(a - a) - b**2).lacks_gradient.all()
    assert not climbed(SMOOTH["a curved ridge"][0]).lacks_gradient.any()


@pytest.mark.parametrize("name", SMOOTH | ROUGH)
def test_pattern_search_reaches_the_maximum(name):
    (function, best), rng = (SMOOTH | ROUGH)[name], np.random.default_rng(1)
    search = PatternSearch(STARTS[:, None], function(*STARTS.T)[:, None], 0 * STARTS + 0.25)
    while len(search.active_indices):
        points = search.ask(search.build_moves(rng))
        search.tell(points, np.asarray(function(points[..., 0], points[..., 1])))
    # Along a slanting bar only random moves lead on, so one search alone may stop short.
    reached = search.values.reshape(-1, 4 if "bar" in name else 1).max(1)
    assert reached == pytest.approx(float(function(*best)), abs=0.05)
