"""Plain float64 loops, written from the equations. They share no code with the package.

Each model is a class whose `step(previous, target)` predicts, learns, and returns the activations.
"""

import itertools

import numpy as np


def logistic(x):
    return np.exp(-np.logaddexp(0, -x))


class Matrix:
    """Weights [from, to] under one of the learning rules."""

    def __init__(self, values, p):
        self.values, self.p, self.steps = np.array(values, float), p, 0
        self.change, self.first, self.second = (np.zeros_like(self.values) for _ in range(3))

    def learn(self, inputs, error):
        rate, momentum = self.p["learning_rate"], self.p.get("momentum", 0)
        rule, downhill = self.p.get("rule", "momentum"), np.outer(inputs, error)
        self.steps += 1
        if rule == "adam":
            self.first = momentum * self.first + (1 - momentum) * downhill
            self.second = 0.999 * self.second + 0.001 * downhill**2
            size = np.sqrt(self.second / (1 - 0.999**self.steps))
            self.change = rate * self.first / (1 - momentum**self.steps) / (size + 1e-8)
        elif rule == "quickprop":
            self.change = np.vectorize(quickprop)(downhill, self.first, self.change, rate)
            self.first = downhill
        else:
            damping = 1 - momentum if rule == "damped-momentum" else 1
            self.change = momentum * self.change + rate * damping * downhill
        self.values = self.values + self.change


def quickprop(slope, last_slope, last_change, rate, most=1.75):
    """One weight, case by case; slopes point downhill."""
    if last_change == 0:
        return rate * slope
    if last_change < 0:
        return -quickprop(-slope, -last_slope, -last_change, rate)
    step = rate * slope if slope > 0 else 0.0
    if slope > most / (1 + most) * last_slope:
        return step + most * last_change
    if slope == last_slope:
        return step
    return step + last_change * min(max(slope / (last_slope - slope), -most), most)


def output_error(output, target, p):
    error = p.get("gain", 1) * (target - output)
    loss = p.get("loss", "cross-entropy")
    if loss != "cross-entropy":
        error = error * output * (1 - output)
    return error * 2 / len(target) if loss == "mean-squared-error" else error


class Lasr:
    def __init__(self, first, p, units):
        self.p, self.units, self.slots = p, units, len(first["output"])
        rows = [first[part].reshape(-1, units) for part in ("pairs", "output") if part in first]
        self.parts = {"output": Matrix(np.vstack(rows), p)}
        self.span = p.get("span", 3) if "pairs" in first else 0
        self.clear()

    def clear(self):
        self.past = np.zeros((self.slots, self.units))

    def step(self, previous, target, learn=True):
        self.past = np.vstack([previous, self.past[:-1]])
        faded = self.past * np.exp(-self.p["forgetting"] * np.arange(self.slots))[:, None]
        pairs = [
            self.p.get("salience", 1) * np.outer(faded[i], faded[j]).ravel()
            for i, j in itertools.combinations(range(self.span), 2)
        ]
        inputs, weights = np.concatenate([*pairs, faded.ravel()]), self.parts["output"]
        output = logistic(self.p.get("gain", 1) * (inputs @ weights.values))
        if learn:
            weights.learn(inputs, output_error(output, target, self.p))
        return output


class TwoLayer:
    def __init__(self, first, p, units):
        self.p, self.units = p, units
        self.parts = {part: Matrix(first[part], p) for part in ("lower", "output")}
        self.clear()

    def clear(self):
        self.memory = np.zeros(len(self.parts["lower"].values) - 1 - self.units)

    def step(self, previous, target, learn=True):
        lower, upper = self.parts["lower"], self.parts["output"]
        name, gain = self.p["name"], self.p.get("gain", 1)
        inputs = np.concatenate([previous, self.memory])
        hidden = logistic(gain * (inputs @ lower.values[:-1] + lower.values[-1]))
        output = logistic(gain * (hidden @ upper.values[:-1] + upper.values[-1]))
        error = output_error(output, np.append(target, inputs if name == "aarn" else []), self.p)
        delta = gain * hidden * (1 - hidden) * (upper.values[:-1] @ error)
        if learn:
            upper.learn(np.append(hidden, 1), error)
            lower.learn(np.append(inputs, 1), delta)
        if name == "buffer":
            self.memory = inputs[: len(self.memory)]
        elif name == "jordan":
            self.memory = self.p.get("decay", 0.5) * self.memory + output
        else:
            self.memory = hidden
        return output[: self.units]


class RescorlaWagner:
    def __init__(self, first, p, units):
        self.p, self.cues, self.context = p, np.zeros((units, units)), np.zeros(units)

    def step(self, previous, target, learn=True):
        expected = previous @ self.cues + self.context
        change = self.p["learning_rate"] * (target - expected)
        self.cues, self.context = self.cues + np.outer(previous, change), self.context + change
        return np.exp(self.p.get("sensitivity", 3) * expected)


class Ngram:
    def __init__(self, first, p, units):
        self.p, self.units, self.counts, self.past = p, units, {}, (None,) * p.get("order", 1)

    def step(self, previous, target, learn=True):
        latest = int(previous.argmax()) if previous.any() else None
        self.past = (latest, *self.past)[: len(self.past)]
        output = self.counts.get(self.past, np.zeros(self.units)) + self.p.get("smoothing", 1)
        self.counts = {past: self.p.get("decay", 1) * n for past, n in self.counts.items()}
        self.counts[self.past] = self.counts.get(self.past, 0) + target
        return output


class Recency:
    def __init__(self, first, p, units):
        self.p, self.weights = p, np.zeros((units, units))
        self.clear()

    def clear(self):
        self.trace = np.zeros(len(self.weights))

    def step(self, previous, target, learn=True):
        self.trace = self.p.get("decay", 0.5) * self.trace + previous
        output = np.exp(self.trace @ self.weights)
        output /= output.sum()
        if learn:
            rate = self.p.get("learning_rate", 0.1)
            self.weights = self.weights + rate * np.outer(self.trace, target - output)
        return output


MODELS = {
    **dict.fromkeys(["lasr", "configural"], Lasr),
    **dict.fromkeys(["srn", "aarn", "buffer", "jordan"], TwoLayer),
    "rescorla-wagner": RescorlaWagner,
    "ngram": Ngram,
}


def play(network, events, codes, starts=None, begin=None, learn=None):
    """The activations on each trial."""
    opening = np.zeros(codes.shape[1]) if begin is None else codes[begin]
    previous, outputs = opening, []
    for t, event in enumerate(events):
        if starts is not None and starts[t]:
            network.clear()
            previous = opening
        outputs.append(network.step(previous, codes[event], learn is None or learn[t]))
        previous = codes[event]
    return np.array(outputs)


def responses(outputs, events):
    """1 - Luce ratio."""
    return 1 - outputs[np.arange(len(events)), events] / outputs.sum(axis=1)


def cosine(outputs, targets):
    return np.sum(outputs * targets) / np.linalg.norm(outputs) / np.linalg.norm(targets)
