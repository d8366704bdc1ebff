"""The search directions of L-BFGS, against optax's."""

import jax
import numpy as np
import optax

from paramspace.inference.lbfgs import MEMORY_SIZE, InverseHessians


def test_directions_are_those_of_optax_while_searches_step_at_different_times():
    rng, curvatures = np.random.default_rng(0), np.array([1.0, 4, 9])
    optimizer = optax.lbfgs(linesearch=None, memory_size=MEMORY_SIZE)
    update = jax.jit(optimizer.update)
    states = [optimizer.init(np.zeros(3, np.float32))] * 4
    inverse_hessians = InverseHessians(4, 3)
    for _ in range(2 * MEMORY_SIZE):
        indices = np.sort(rng.choice(4, 3, replace=False))
        positions = rng.normal(size=(3, 3)).astype(np.float32)
        slopes = (-curvatures * positions - positions**3).astype(np.float32)
        directions = inverse_hessians.update_directions(indices, positions, slopes.astype(float))
        for row, index in enumerate(indices):
            expected, states[index] = update(-slopes[row], states[index], positions[row])
            np.testing.assert_allclose(directions[row], expected, rtol=1e-3, atol=1e-4)
