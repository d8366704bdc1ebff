"""The agents as plain float64 loops, written from their equations; and a small study for them.

Each takes one person's complete trials, and parameters that may be arrays of points.
"""

from itertools import pairwise

import numpy as np
import pandas as pd
from scipy.special import log_ndtr, logsumexp


def _study():
    """Three people, two games each. They favour what paid, and miss some trials."""
    rng, rows = np.random.default_rng(1), []
    for who, trials in [("ann", 48), ("bo", 40), ("cy", 48)]:
        first = 1
        for trial in range(trials):
            state = first if rng.random() < 0.75 else 3 - first
            second = rng.integers(1, 3)
            paid = int(rng.random() < (0.8 if first == 1 + trial // 24 else 0.3))
            missed = trial % 11 == 5
            rows.append([who, trial // 24, first * (not missed), "AB"[state - 1], second, paid])
            first = first if rng.random() < (0.85 if paid else 0.4) else 3 - first
    return pd.DataFrame(rows, columns=["who", "block", "first", "place", "second", "paid"])


STUDY = _study()
ONE_STAGE = {"name": "table", "file": STUDY, "participant": "who", "restart": "block"}
ONE_STAGE |= {"choice": "first", "reward": "paid", "missed": 0}
TWO_STAGES = ONE_STAGE | {"choice": ["first", "second"], "state": "place"}
REVERSING = {"name": "bandit", "trials": 6, "games": 10, "reverse_every": 3}


def games_of(who):
    own = STUDY[(STUDY["who"] == who) & (STUDY["first"] > 0)]
    own = own.assign(first=own["first"] - 1, second=own["second"] - 1, place=own["place"] == "B")
    return [
        game[["first", "place", "second", "paid"]].to_numpy(int) for _, game in own.groupby("block")
    ]


def _log_softmax(values, choice):
    values = np.array(np.broadcast_arrays(*values))
    return values[choice] - logsumexp(values, 0)


def q_learning(
    games,
    learning_rate=0.1,
    decisiveness=3.0,
    negative_rate=None,
    forgetting=0.0,
    stickiness=0.0,
    lapse=0.0,
    first_value=0.0,
    errors=None,
):
    total = 0
    for game in games:
        q, last = [first_value] * 2, None
        for choice, *_, reward in game:
            pulls = [decisiveness * q[arm] + stickiness * (arm == last) for arm in (0, 1)]
            total = total + np.log((1 - lapse) * np.exp(_log_softmax(pulls, choice)) + lapse / 2)
            error, rate = reward - q[choice], learning_rate
            if negative_rate is not None:
                rate = np.where(error < 0, negative_rate, learning_rate)
            if errors is not None:
                errors.append(error)
            q[choice] = q[choice] + rate * error
            q[1 - choice] = q[1 - choice] + forgetting * (first_value - q[1 - choice])
            last = choice
    return total


def win_stay_lose_shift(games, lapse=0.1):
    total = 0
    for game in games:
        total += np.log(0.5)
        for (last, *_, reward), (choice, *_) in pairwise(game):
            total += np.log(1 - lapse / 2 if (choice == last) == (reward > 0) else lapse / 2)
    return total


def kalman(games, rule, value_weight, uncertainty_weight=0.0, drift_variance=0.0):
    total = 0
    for game in games:
        m, s = np.zeros(2), np.full(2, 100.0)
        for choice, *_, reward in game:
            v, ru, tu = m[0] - m[1], s[0] ** 0.5 - s[1] ** 0.5, s.sum() ** 0.5
            z = value_weight * (v / tu if rule in ("thompson", "hybrid") else v)
            z = z + uncertainty_weight * ru * (rule in ("ucb", "hybrid"))
            total += log_ndtr(-z if choice else z)
            gain = s[choice] / (s[choice] + 10)
            m[choice] += gain * (reward - m[choice])
            s[choice] -= gain * s[choice]
            s += drift_variance
    return total


def two_step_hybrid(
    games,
    learning_rate_1,
    learning_rate_2,
    decisiveness_1,
    decisiveness_2,
    model_based,
    eligibility,
    stickiness,
    errors=None,
):
    total = 0
    for game in games:
        q1, q2, last = np.zeros(2), np.zeros((2, 2)), np.zeros(2)
        for first, state, second, reward in game:
            planned = np.array([[0.7, 0.3], [0.3, 0.7]]) @ q2.max(1)
            mixed = model_based * planned + (1 - model_based) * q1
            pulls, seconds = decisiveness_1 * mixed + stickiness * last, decisiveness_2 * q2[state]
            total += pulls[first] - np.logaddexp(*pulls) + seconds[second] - np.logaddexp(*seconds)
            if errors is not None:
                errors.append([q2[state, second] - q1[first], reward - q2[state, second]])
            q1[first] += learning_rate_1 * (q2[state, second] - q1[first])
            q2[state, second] += learning_rate_2 * (reward - q2[state, second])
            q1[first] += eligibility * learning_rate_1 * (reward - q2[state, second])
            last = np.eye(2)[first]
    return total
