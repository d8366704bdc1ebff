"""Contrasts across conditions.

A run is of one condition, so a file holds each condition's own `harder` and `easier`, and no
effect. Opening it puts the contrast's two sides and their difference at every value of its axes.
"""

import json
from typing import Any

import numpy as np
import xarray as xr

from paramspace.core.errors import SpecError
from paramspace.core.selection import match_terms

Sides = dict[str, dict[str, list[Any]]]  # side -> parameter of the task -> its values


def get_crossed_contrasts(ds: xr.Dataset) -> dict[str, Sides]:
    return json.loads(ds.attrs.get("crossed", "{}"))


def _at(array: xr.DataArray, chosen: dict[str, list[Any]]) -> tuple[xr.DataArray, list[str]]:
    """What an array still has of these conditions, and their axes."""
    axes = [name for name in chosen if name in array.dims]
    return array.isel({n: match_terms(chosen[n], array[n].values.tolist()) for n in axes}), axes


def add_crossed_contrasts(ds: xr.Dataset) -> xr.Dataset:
    """Run r of one side is paired with run r of the other, which has the same first weights."""
    if not get_crossed_contrasts(ds) or "crossed_effects" in ds.attrs:
        return ds
    if not {"harder", "easier", "effect"} <= set(ds.data_vars) or not all(
        np.isin(values, ds[name]).all() and "contrast" in ds.dims and contrast in ds["contrast"]
        for contrast, sides in get_crossed_contrasts(ds).items()
        for chosen in sides.values()
        for name, values in chosen.items()
    ):
        raise SpecError(
            "this is a part of a file with contrasts across conditions, which need all of it. "
            "Select from what `ps.run` returns, or give the whole file."
        )
    arrays = {name: ds[name].load().copy() for name in ("harder", "easier", "effect")}
    for contrast, sides in get_crossed_contrasts(ds).items():
        means = {}
        for side, chosen in sides.items():
            side_values, axes = _at(arrays[side].sel(contrast=contrast), chosen)
            means[side] = side_values.astype(float).mean(axes, skipna=False)
        effect = means["harder"] - means["easier"]
        for name, values in (means | {"effect": effect}).items():
            arrays[name].loc[{"contrast": contrast}] = values.where(effect.notnull()).variable
    crossed = ds.assign(arrays).assign_attrs(crossed_effects="at every value of their axes")
    crossed.set_close(ds.close)
    return crossed


def get_contrast_status(ds: xr.Dataset) -> xr.DataArray:
    """For a contrast across conditions, a run's status is the worst of those that it takes in."""
    status, crossed = ds["status"], get_crossed_contrasts(ds)
    if not crossed or "contrast" not in ds.dims:
        return status
    statuses = []
    for contrast in ds["contrast"].values.tolist():
        sides = crossed.get(contrast, {"harder": {}, "easier": {}})
        side_status, axes = _at(
            status, {n: v + sides["easier"][n] for n, v in sides["harder"].items()}
        )
        statuses.append(
            (side_status.max(axes) if side_status.size else status).broadcast_like(status)
        )
    return xr.concat(statuses, ds["contrast"]).transpose(*status.dims, "contrast")


def is_shown(ds: xr.Dataset, at: dict[str, Any]) -> bool:
    """A contrast across conditions has one row or panel, and not one for each of them."""
    axes = get_crossed_contrasts(ds).get(at.get("contrast", ""), {}).get("harder", {})
    return all(at[name] == np.ravel(ds[name])[0] for name in axes if name in at)


def as_shown(ds: xr.Dataset, at: dict[str, Any]) -> dict[str, Any]:
    """With "4 vs 2" for the value of an axis that the contrast crosses."""
    sides = get_crossed_contrasts(ds).get(at.get("contrast", ""), {"harder": {}})
    return at | {
        name: " vs ".join(dict.fromkeys(", ".join(map(str, side[name])) for side in sides.values()))
        for name in sides["harder"]
        if name in at
    }
