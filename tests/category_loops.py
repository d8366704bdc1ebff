"""The models of cues and categories as slow float64 loops, in their papers' symbols.

Each takes inputs [trial, feature] and categories [trial], -1 for a test, and gives each trial's
outputs before its learning.
"""

import numpy as np
from scipy.special import softmax


def alcove(xs, ks, units, c, phi, lw, la, r=1, humble=True, ratio=False, normalized=False):
    nodes = np.unique(xs[ks >= 0], axis=0)
    w, alpha = np.zeros((len(nodes), units)), np.full(xs.shape[1], 1 / xs.shape[1])
    for x, k in zip(xs, ks):
        d = abs(nodes - x)
        a = np.exp(-c * (d**r @ alpha) ** (1 / r))
        o = np.maximum(a @ w, 0) if ratio else a @ w
        yield (o + phi) / (o + phi).sum() if ratio else softmax(phi * o)
        if k < 0:
            continue
        t = np.full(units, 0.0 if ratio else -1.0)
        t[k] = 1
        if humble:
            t = np.array([max(t[u], o[u]) if u == k else min(t[u], o[u]) for u in range(units)])
        change = -la * c * ((w @ (t - o)) * a) @ d
        alpha = np.maximum(alpha + change - normalized * change.mean(), 0)
        alpha = alpha / alpha.sum() if normalized else alpha
        w = w + lw * np.outer(a, t - o)


def sustain(xs, ks, units, r, beta, d, eta):
    """Stops where float32 could not tell whether two clusters count as tied."""
    tunings, positions, labels = np.ones(xs.shape[1]), [xs[0]], [ks[0]]
    w, doubts = [np.zeros(units)], []

    def compete(x):
        act = np.exp(-tunings * abs(x - np.array(positions))) @ tunings**r / (tunings**r).sum()
        m = np.flatnonzero(act >= act.max() * (1 - 1e-6))[0]
        doubts.append((abs(1 - act / act.max() - 1e-6) < 1.2e-7).any())
        return m, act[m] * act[m] ** beta / (act**beta).sum()

    for x, k in zip(xs, ks):
        m, h = compete(x)
        if any(doubts):
            return
        o = w[m] * h
        yield softmax(d * o)
        if k < 0:
            continue
        if o[k] <= np.delete(o, k).max():
            same = [j for j, at in enumerate(positions) if (at == x).all() and labels[j] == k]
            if not same:
                positions, labels, w = [*positions, x], [*labels, k], [*w, np.zeros(units)]
            winner, h = compete(x)
            m = same[0] if same else len(w) - 1
            h *= m == winner
        e = np.array([max(0, 1 - o[u]) if u == k else min(0, -o[u]) for u in range(units)])
        mu = abs(x - positions[m])
        positions[m] = positions[m] + eta * (x - positions[m])
        tunings = tunings + eta * np.exp(-tunings * mu) * (1 - tunings * mu)
        w[m] = w[m] + eta * e * h


def exit_(xs, ks, units, c, p, phi, l_gain, l_weight, l_ex, bias):
    xs = np.column_stack([xs, np.ones(len(xs))])
    nodes, s = np.unique(xs[ks >= 0], axis=0), np.append(np.ones(xs.shape[1] - 1), bias)
    w, v = np.zeros((units, len(s))), np.zeros(nodes.shape)
    for x, k in zip(xs, ks):
        a = np.exp(-c * abs(nodes - x) @ s)
        g = g0 = x * s * np.exp(a @ v)
        alpha = g / (norm := (g**p).sum() ** (1 / p))
        yield softmax(phi * w @ alpha)
        if k < 0:
            continue
        t = np.eye(units)[k]
        for _ in range(10):
            o = w @ alpha
            pull = (t - o) @ (w * x - np.outer(o, x * alpha ** (p - 1)))
            g = np.maximum(g + l_gain * pull / norm, 0)
            alpha = g / (norm := (g**p).sum() ** (1 / p))
        w = w + l_weight * np.outer(t - w @ alpha, alpha)
        v = v + l_ex * np.outer(a, (g - g0) * g0) * nodes


def rescorla_wagner(xs, ks, units, lr):
    w = np.zeros(xs.shape[1])
    for x, k in zip(xs, ks):
        yield [x @ w]
        w = w + (k >= 0) * lr * x * (k - x @ w)


def mackintosh(xs, ks, units, lr, alr, first):
    w, alpha = np.zeros(xs.shape[1]), np.full(xs.shape[1], first)
    for x, k in zip(xs, ks):
        yield [v := x @ w]
        for i in np.flatnonzero(x * (k >= 0)):
            better = abs(k - (v - w[i])) - abs(k - w[i])
            w[i] += lr * alpha[i] * (k - w[i])
            alpha[i] = np.clip(alpha[i] + alr * better, 0.1, 1)
