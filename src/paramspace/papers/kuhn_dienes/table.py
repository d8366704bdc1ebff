"""Table 2, and what the paper says of it."""

import math
from collections.abc import Iterator
from typing import Any

import xarray as xr

from paramspace.papers import claims
from paramspace.papers.claims import Claim, Value

SETS = ["exemplar", "fragment", "abstract"]
NAMES = {"srn": "SRN", "buffer": "Buffer"}
GROUPS = {"tunes": "trained", "none": "untrained"}
# Each mean, and the number printed beside it as its standard error. The SRN's must be SDs over
# its 150 cells: as standard errors they could not give the paper's significant differences.
PRINTED = {
    ("srn", "tunes"): [("0.128", 0.204), ("0.279", 0.253), ("0.03", 0.049)],
    ("srn", "none"): [("0.012", 0.088), ("0.039", 0.099), ("0.005", 0.04)],
    ("buffer", "tunes"): [("0.214", 0.011), ("0.267", 0.013), ("0.073", 0.007)],
    ("buffer", "none"): [("0.045", 0.007), ("0.047", 0.007), ("0.013", 0.006)],
}
PROBED = {"hidden": 120, "learning_rate": 0.3, "momentum": 0.3}


def z_of(ds: xr.Dataset, **at: Any) -> xr.DataArray:
    """Each run's z."""
    return ds.effect.sel(contrast="grammaticality", **at)


def _by_tunes(z: xr.DataArray) -> xr.DataArray:
    return z.mean([dim for dim in z.dims if dim != "run"])


def _over_grid(z: xr.DataArray) -> Value:
    """All cells hear the same tunes at one run number."""
    cells, tunes = claims.mean_of(z.mean("run")), claims.mean_of(_by_tunes(z))
    return Value(cells.mean, math.hypot(cells.error, tunes.error))


def in_words(results: dict[str, xr.Dataset] | None) -> dict[str, str]:
    """The table's means: ours, or without results the paper's."""
    row = {}
    for (name, group), printed in PRINTED.items():
        means = [mean for mean, _ in printed]
        if results:
            each = (z_of(results[name], training=group, test_set=one) for one in SETS)
            means = [f"{_over_grid(z).mean:.2f}" for z in each]
        row[f"{NAMES[name]}, {GROUPS[group]}"] = ", ".join(means)
    return row


def table_2(results: dict[str, xr.Dataset]) -> Iterator[Claim]:
    for (name, training), printed in PRINTED.items():
        for one, (mean, spread) in zip(SETS, printed):
            z = z_of(results[name], training=training, test_set=one)
            error = spread / math.sqrt(150) if name == "srn" else spread
            theirs = claims.printed_mean(mean, math.hypot(error, _by_tunes(z).std(ddof=1).item()))
            claim = f"Table 2: z of the {GROUPS[training]} {NAMES[name]} networks on the {one} set"
            yield claims.number(claim, theirs, _over_grid(z))


def orderings(results: dict[str, xr.Dataset]) -> Iterator[Claim]:
    """Of one coding."""
    for name, ds in results.items():
        trained, untrained = (z_of(ds, training=group) for group in GROUPS)
        who = f"{NAMES[name]}, {ds.coding.item()} coding"
        yield claims.above(
            f"{who}: trained networks beat untrained ones on each of the three sets",
            "yes",
            *(_over_grid((trained - untrained).sel(test_set=one)) for one in SETS),
        )
        leads = trained - trained.sel(test_set="abstract", drop=True)
        yield claims.above(
            f"{who}: they do better on both chunk sets than on the abstract set",
            "yes",
            *(_over_grid(leads.sel(test_set=one)) for one in SETS[:2]),
        )


def best_cell(ds: xr.Dataset) -> Claim:
    z = z_of(ds, training="tunes").mean("test_set")
    leads = z - _by_tunes(z)
    cell = leads.isel(leads.mean("run").argmax(...))  # type: ignore[arg-type]
    probed, best = claims.mean_of(leads.sel(PROBED)), claims.mean_of(cell)
    return Claim(
        "The SRN cell that was probed leads the average cell by as much as the best cell does",
        "the best has 120 hidden units, rate 0.3, momentum 0.3",
        f"{probed}; the best, at {', '.join(f'{cell[name].item():g}' for name in PROBED)}: {best}",
        claims.against_number(probed, best),
    )
