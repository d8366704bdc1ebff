"""The parameter-space figures, 9, 11 and 12, and how they depend on the reading."""

import pandas as pd
import xarray as xr

import paramspace as ps
from paramspace.papers import claims
from paramspace.papers.lab import Lab

# For each condition, the share, and the mean and SD of the effect if they are printed. The share
# in LASR's 6C-SO is given only as being like that in 2C-SO.
PRINTED: dict[str, list[tuple[float, tuple[str, float] | None]]] = {
    "exp1-lasr": [(0.67, None)],
    "exp1-srn": [(0.08, None)],
    "exp2-lasr": [(0.498, ("-0.0006", 0.005)), (0.5, ("0.0003", 0.004)), (1, ("0.159", 0.055))],
    "exp2-srn": [(0.74, ("0.004", 0.007)), (0.83, ("0.01", 0.02)), (0.99, ("0.2", 0.07))],
}
SHARE = "share of cells on people's side"
QUICK_RUNS = {"exp1-lasr": 10, "exp1-srn": 4, "exp2-lasr": 4, "exp2-srn": 2}
SQUARED_ERROR_RUNS = {"exp1-lasr": 30, "exp1-srn": 15, "exp2-lasr": 20, "exp2-srn": 10}


def _share_rows(lab: Lab, spec: str, ds: xr.Dataset, reading: str = "") -> None:
    conditions = ds.condition.values if "condition" in ds.dims else ["lag"]
    for (printed, effect), condition in zip(PRINTED[spec], conditions):
        own = ds if condition == "lag" else ds.sel(condition=condition)
        what = f"{ds.attrs['model'].upper()}, {condition}{reading}"
        said = " (printed only as like 2C-SO)" * (printed == 0.5)
        lab.claims.append(claims.share(f"{what}: {SHARE}{said}", printed, own))
        if effect and not reading:
            cells = own.effect.mean("run")
            theirs = claims.printed_mean(effect[0], effect[1] / cells.size**0.5)
            lab.claims.append(
                claims.number(f"{what}: mean effect", theirs, claims.mean_of(cells), ".4f")
            )


def main_sweeps(lab: Lab) -> dict[str, xr.Dataset]:
    results = {spec: lab.run(spec, runs) for spec, runs in QUICK_RUNS.items()}
    for spec, ds in results.items():
        _share_rows(lab, spec, ds)
    for number, specs, about in [
        (9, ["exp1-lasr", "exp1-srn"], "LASR and the SRN in Experiment 1"),
        (11, ["exp2-lasr"], "LASR in Experiment 2"),
        (12, ["exp2-srn"], "The SRN in Experiment 2"),
    ]:
        with lab.figure(
            f"figure-{number}", f"Figure {number}. {about}; a point is a cell."
        ) as figure:
            ps.plot.scatter([results[spec] for spec in specs], color="learning_rate", ax=figure)
    with lab.figure("maps", "The lag effect over each model's first two axes.") as figure:
        ps.plot.maps([results["exp1-lasr"], results["exp1-srn"]], ax=figure)
    return results


def squared_error(lab: Lab) -> None:
    for spec, runs in SQUARED_ERROR_RUNS.items():
        ds = lab.run(spec, 2, "squared-error", {"model.loss": "squared-error", "runs": runs})
        _share_rows(lab, spec, ds, ", squared error")


def readings(lab: Lab) -> None:
    """Does any reading of LASR give the paper's 67%?"""
    ds, rows = lab.run("lasr-readings", 2), []
    for name, at in lab.each_reading(ds, ["loss", "init_range", "slots"]):
        own = ds.sel(at)
        effects = own.effect.mean(["forgetting", "learning_rate", "momentum"])
        lab.readings[name] = [
            share := claims.share(f"LASR, lag: {SHARE}", 0.67, own),
            claims.above(
                "LASR, lag: the mean effect is on people's side", "yes", claims.mean_of(effects)
            ),
            failing_cells(own),
        ]
        singles = f"{float((own.effect > 0).mean()):.1%}"
        rows.append({**at, "cells": share.ours, "verdict": share.verdict, "single runs": singles})
    caption = "LASR's share on the lag task under each reading. The paper prints 67%."
    lab.tables[caption] = pd.DataFrame(rows)


def failing_cells(ds: xr.Dataset) -> claims.Claim:
    cells = ps.cells(ds)
    named = (cells["forgetting"] >= 1.5) | (cells["learning_rate"] <= 0.01)
    inside, outside = (
        claims.fraction((own <= 0).mean(), len(own))
        for own in (cells["effect"][named], cells["effect"][~named])
    )
    return claims.above(
        "LASR fails more often at steep forgetting (1.5 and up) or low rates (0.01 and down) than "
        "elsewhere",
        "often there",
        inside.minus(outside),
        form=".1%",
    )
