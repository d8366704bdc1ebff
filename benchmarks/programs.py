"""A spec for every model, fast form, score and agent, and its programs for an accelerator."""

from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from paramspace.engine import measure
from paramspace.engine.compiling import use_numeric_settings
from paramspace.runtime.runner import Runner
from paramspace.spec.loading import load

_row = np.arange(200)
_choices = {
    "first": _row % 2,
    "second": _row // 2 % 2,
    "place": _row // 3 % 2,
    "paid": _row // 5 % 2,
    "ms": np.random.default_rng(0).integers(300, 1200, len(_row)),
    "cue": _row % 7,
    "set_size": _row // 50 + 2,
}
CHOICES = {"name": "table", "file": pd.DataFrame({"who": 1, **_choices}), "participant": "who"}
PREDICTIONS = CHOICES | {"choice": "first", "stimulus": "place"}
CHOICES |= {"choice": "first", "reward": "paid"}
TWO_CHOICES = CHOICES | {"choice": ["first", "second"], "state": "place"}
CUED = CHOICES | {"state": "cue", "shown": "set_size"}
PAIRS = CHOICES | {"offered": {0: "place", 1: "set_size"}, "payoffs": {0: "paid", 1: "second"}}
PAIRS["reward"] = None
PLAYS = {"ewa": "bandit", "pvl": "iowa", "orl": "iowa", "go-no-go": "go-no-go"}
PLAYS["working-memory"] = "set-size"
OFFERS = {
    "discounting": ["amount_sooner", "delay_sooner", "amount_later", "delay_later"],
    "prospect": ["gain", "loss", "certain"],
}
_offers = {  # the periods differ, so that the options' values do
    name: _row % (index + 3) + 1
    for columns in OFFERS.values()
    for index, name in enumerate(columns)
}
UNREWARDED = CHOICES | {"file": CHOICES["file"].assign(**_offers), "reward": None}
RESPONSES = UNREWARDED | {"choice": None, "response": "ms", "outcome": "cue"}
NORMAL = {"distribution": "normal", "sd": 20}
STUDENT = {"distribution": "student", "sd": 20, "degrees_of_freedom": 4, "bounds": [0, 2000]}
VON_MISES = {"distribution": "von-mises", "period": 2000, "concentration": 2}
TRACKERS = {
    "delta-rule": {},
    "changepoint": {"noise_sd": 10, "outcome_range": 300},
    "volatile-kalman": {"noise_sd": 10, "first_volatility": 100},
}
RESTLESS = {"center": 50, "diffusion_sd": 3, "noise_sd": 4, "first_mean": 50, "first_sd": 10}
LAG, TYPES = {"name": "lag"}, {"name": "six-types", "type": 4}
BANDIT, TWO_STEP = {"name": "bandit"}, {"name": "two-step"}
STREAM = {"name": "stream", "words": ["tu pi ro", "go la bu", "bi da ku"]}
TUNES = {"name": "inversion", "test_set": "abstract", "training": "none"}
EXIT = dict.fromkeys(["specificity", "capacity", "decisiveness", "shift_rate", "exemplar_rate"], 1)


def _spec(name, task, score=None, **parameters):
    return {"model": {"name": name, **parameters}, "task": task} | (
        {"measure": {"score": score}} if score else {}
    )


TIMED = {"rt": "ms"}
DIFFUSION = {"rule": "diffusion", "boundary": 1.5, "non_decision": 0.2}
RACE = DIFFUSION | {"rule": "race", "urgency": 1, "gain": 2, "outliers": 0}
_learner = partial(_spec, learning_rate=0.1)
SPECS = {
    "srn, 10 hidden": _learner("srn", LAG, hidden=10),
    "srn, 30 hidden, adam": _learner("srn", LAG, hidden=30, rule="adam"),
    "srn, 30 hidden, quickprop": _learner("srn", LAG, hidden=30, rule="quickprop"),
    "srn, 30 hidden, on tunes": _learner("srn", TUNES, hidden=30),
    **{f"lasr, forgetting {f}": _learner("lasr", LAG, forgetting=f) for f in (2, 0.001)},
    **{f"{n}, 50 hidden": _learner(n, LAG, hidden=50) for n in ("aarn", "buffer", "jordan")},
    "encoding-srn, squared error": _learner("encoding-srn", LAG, "squared-error", hidden=15),
    **{f"{n}, 16 hidden": _learner(n, LAG, hidden=16) for n in ("gru", "lstm", "transformer")},
    **{f"{name}, on a stream": _spec(name, STREAM) for name in ("parser", "tracx")},
    "configural, forgetting 2": _learner("configural", LAG, forgetting=2),
    "ngram, order 2": _spec("ngram", LAG, order=2),
    "rescorla-wagner": _learner("rescorla-wagner", TYPES, "output"),
    "rescorla-wagner, following": _learner("rescorla-wagner", PREDICTIONS),
    "mackintosh": _learner("mackintosh", TYPES, "probability", attention_rate=0.1),
    "alcove": _learner("alcove", TYPES, specificity=4, attention_rate=0.1),
    "sustain": _learner("sustain", TYPES, focus=5, competition=2, decisiveness=9),
    "gcm": _spec("gcm", TYPES, specificity=4, attention=[3, 1, 2]),
    "prototype": _spec("prototype", TYPES, specificity=4),
    "chunk-strength, endorsing": _spec("chunk-strength", TUNES, "endorse"),
    "exit": _learner("exit", TYPES, bias=0.4, **EXIT),
    "q-learning, playing": _spec("q-learning", BANDIT, "best"),
    "q-learning, following": _spec("q-learning", CHOICES),
    "q-learning, following a diffusion": _spec("q-learning", CHOICES | TIMED)
    | {"times": DIFFUSION},
    "q-learning, playing a race": _spec("q-learning", BANDIT, "time") | {"times": RACE},
    "ngram, a regression": _spec("ngram", PREDICTIONS | TIMED | {"choice": None})
    | {"times": {"rule": "regression"}},
    "kalman, playing": _spec("kalman", BANDIT, "reward"),
    "kalman, following": _spec("kalman", CHOICES),
    "win-stay-lose-shift, playing": _spec("win-stay-lose-shift", BANDIT, "stay"),
    "win-stay-lose-shift, following": _spec("win-stay-lose-shift", CHOICES, "stay"),
    "two-step-hybrid, playing": _spec("two-step-hybrid", TWO_STEP, "stay"),
    "two-step-hybrid, following": _spec("two-step-hybrid", TWO_CHOICES),
    "q-learning, playing pairs": _spec("q-learning", {"name": "selection"}, unchosen="shown"),
    "q-learning, pairs, following": _spec("q-learning", PAIRS, unchosen="shown"),
    **{f"{name}, playing": _spec(name, {"name": task}) for name, task in PLAYS.items()},
    **{f"{name}, following": _spec(name, CUED) for name in PLAYS},
    "restless-kalman, playing": _spec("restless-kalman", {"name": "restless-bandit"}, **RESTLESS),
    "restless-kalman, following": _spec("restless-kalman", CHOICES, **RESTLESS),
    "hgf, playing": _spec("hgf", {"name": "volatility"}),
    "hgf, following": _spec("hgf", UNREWARDED | {"outcome": "paid"}),
    **{
        f"{name}, following": _spec(name, UNREWARDED | {"shown": columns})
        for name, columns in OFFERS.items()
    },
    **{
        f"{name}, {way}": _spec(name, task, first_value=0, **parameters) | {"observation": NORMAL}
        for name, parameters in TRACKERS.items()
        for way, task in [("playing", {"name": "changepoint"}), ("following", RESPONSES)]
    },
    "delta-rule, responses": _spec("delta-rule", {"name": "changepoint"}, "response", first_value=0)
    | {"observation": NORMAL},
    **{
        f"delta-rule, following, {observation['distribution']}": _spec(
            "delta-rule", RESPONSES, first_value=0
        )
        | {"observation": observation}
        for observation in (STUDENT, VON_MISES)
    },
}
OTHER_SIZES = {
    **{f"srn, {n} hidden": _learner("srn", LAG, hidden=n) for n in (5, 30, 50, 80, 100, 120, 150)},
    **{f"lasr, forgetting {f}": _learner("lasr", LAG, forgetting=f) for f in (0.2, 0.1)},
}


def placed(tree, sharding):
    def one(array):
        kind = jax.typeof(array)
        return jax.ShapeDtypeStruct(kind.shape, kind.dtype, sharding=sharding)

    return jax.tree.map(one, tree)


class Built(NamedTuple):
    """A spec's program for one platform, with the shapes of what a full call is given."""

    runner: Runner
    program: Any
    inputs: Any
    trials: Any

    def traced(self, sharding=None):
        """The program that plays a call's runs, and then the one that measures them."""

        def measuring(out, trials, length, tables):
            return measure.sum_responses(
                conditions.measure_shape, out.response, out.apply_to_trials(trials), length, tables
            )

        conditions, inputs = self.runner.conditions, self.inputs
        with use_numeric_settings(self.program.platform):
            # A new function each time, since JAX would remember the trace of a method.
            plays = jax.jit(partial(self.program.evaluate_batch)).trace(
                *placed((np.int32(1), inputs), sharding)
            )
        yield plays
        rest = plays.out_info, self.trials, inputs.sequences[-1].length, conditions.get_tables(0)
        with use_numeric_settings(self.program.platform):
            measures = jax.jit(measuring).trace(*placed(rest, sharding))
        yield measures


def build(spec, platform):
    runner, zero = Runner(load(spec)), np.zeros(1, int)
    return build_for_job(runner, runner.build_job(runner.schema.model, *[zero] * 4), platform)


def build_for_job(runner, job, platform):
    """Return the program of a job of one run."""
    conditions, condition, zero = runner.conditions, int(job.condition[0]), np.zeros(1, int)
    size = conditions.build_size(condition)
    program = runner.get_program(
        runner.build_variant(job.setting, size, platform), size, condition, platform
    )
    with use_numeric_settings():
        batches = conditions.make_sequences(job.condition, runner.identify_runs(job))
        cpu = jax.devices("cpu")[0]
        inputs, trials = runner.build_inputs(
            job, zero, batches, conditions.generators[condition], cpu
        )

    def of_a_call(array):
        return jax.ShapeDtypeStruct((program.tiling.runs, *array.shape[1:]), array.dtype)

    call_inputs, trials = jax.tree.map(of_a_call, (inputs._replace(codes=()), trials))
    return Built(runner, program, call_inputs._replace(codes=inputs.codes), trials)
