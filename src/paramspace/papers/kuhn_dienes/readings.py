"""The claims on the local coding, under each plausible reading of the networks."""

from typing import Any

import pandas as pd
import xarray as xr

import paramspace as ps
from paramspace.papers import claims
from paramspace.papers.kuhn_dienes import boxes, table
from paramspace.papers.lab import Lab

RUNS = 10
# Nguyen-Widrow weights in full; not times 4; and about what is left if they are not rescaled to the
# inputs' range either. Then with and without MATLAB's two factors on the learning rate.
READINGS: dict[str, list[Any]] = {
    "init_range": [1, 0.25, 0.1],
    "rule": ["damped-momentum", "momentum"],
    "loss": ["mean-squared-error", "squared-error"],
}


def _verdict(lab: Lab, results: dict[str, xr.Dataset]) -> claims.Claim:
    models = ps.compare(results, lab.file("humans")).models.set_index("name")
    buffer, srn = (
        claims.Value(*models.loc[name, ["log_evidence", "error"]]) for name in ("buffer", "srn")
    )
    claim = "People are more typical of the buffer than of the SRN: the log Bayes factor"
    return claims.above(claim, "the buffer", buffer.minus(srn), form=".1f")


def sweep(lab: Lab) -> None:
    changes = {f"model.{name}": values for name, values in READINGS.items()}
    changes |= {"model.hidden": [30]} if lab.quick else {}
    results = {
        name: lab.run(name, 2, "readings", {**changes, "task.coding": "local", "runs": RUNS})
        for name in table.NAMES
    }
    rows = [{"reading": "printed", **table.in_words(None)}]
    for reading, at in lab.each_reading(results["srn"], list(READINGS)):
        own = {name: ds.sel(at) for name, ds in results.items()}
        verdict = _verdict(lab, own)
        lab.readings[reading] = [
            *table.table_2(own),
            *table.orderings(own),
            *boxes.counts(lab, own),
            verdict,
        ]
        factor = {"log Bayes factor for the buffer": verdict.ours}
        rows.append({"reading": reading, **table.in_words(own), **factor})
    caption = (
        f"Table 2 under each reading, at {results['srn'].sizes['run']} runs: mean z on the "
        "exemplar, fragment and abstract sets."
    )
    lab.tables[caption] = pd.DataFrame(rows).fillna("")
