"""A user's script, written against release 0.1.0. Never edit this file.

`NUMBERS` must stay what script.json holds, and each of `NAMES` must keep what it has there.
"""

import numpy as np
from mine import Cycle, Noisy

import paramspace as ps

ps.check_model(Noisy, decay=0.9)
size = ps.Size(4, 80, 0.0, 1.0, True)
trial = ps.Trial(np.eye(4)[0], np.eye(4)[1], None, 0)

ds = ps.run("mine.toml", out="new.nc", changes={"runs": 3}, device="cpu", workers=2, fresh=True)
one = ps.replay(
    ds, {"decay": 0.9, "deviants": 0.3}, run=1, model=Noisy, task=Cycle, weights_at=[80]
)
table = ps.run("people.toml", progress=False, client=None)
human = {
    "unit": "z",
    "finding": [{"name": "odd", "task": "Cycle", "contrast": "odd", "mean": 0.4, "se": 0.2}],
}
found = ps.compare({"noisy": ds}, human, smallest=0.01, scale=None)
best = ps.fit("mine.toml", [4, 3, 2, 1.5], rounds=0, tolerance=0.1, changes={"task.deviants": 0.2})
ps.plot.scatter(ds, color="decay"), ps.plot.curves(ds, x="quarter"), ps.plot.maps(ds, x="decay")
ps.plot.weights(one, part="links")

NUMBERS = {
    "response": ds.response,
    "effect": ds.effect,
    "replayed": one.weights_links,
    "predicted": ps.predict(ds, human)["mean"],
    "share": ps.summary(ds)["share"],
    "cells": ps.cells(ds)["effect"],
    "table": table.effect,
    "people": table.human_effect,
    "fit": [best.parameters["decay"], best.r, best.rmse],
    "given": [size.units, size.trials, size.high, *trial.previous, *trial.target],
}
NAMES = {
    "public": ps.__all__,
    "variables": [*ds.variables, *table.variables, *one.variables],
    "attributes": ds.attrs,
    "summary": ps.summary(table),
    "cells": ps.cells(ds),
    "comparison": found.to_dict(),
    **{name: getattr(found, name) for name in ("models", "findings", "counts", "sensitivity")},
    "fit": [name for name in dir(best) if not name.startswith("_")],
}
