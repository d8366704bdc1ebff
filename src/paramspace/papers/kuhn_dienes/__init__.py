"""Kuhn & Dienes (2008): learning non-local dependencies."""

from paramspace.papers.kuhn_dienes import boxes, probes, readings, table
from paramspace.papers.lab import Lab


def measure(lab: Lab) -> None:
    # Compiling is most of a quick run, so that takes three of the six sizes.
    changes = {"model.hidden": [5, 30, 120]} if lab.quick else {}
    results = {name: lab.run(name, 2, changes=changes) for name in table.NAMES}
    local = {name: ds.sel(coding="local") for name, ds in results.items()}
    lab.claims += table.table_2(local)
    for coding in results["srn"].coding.values:
        own = {name: ds.sel(coding=coding) for name, ds in results.items()}
        lab.claims += [*table.orderings(own), *boxes.counts(lab, own)]
    lab.claims.append(table.best_cell(local["srn"]))
    boxes.figure_5(lab, results)
    readings.sweep(lab)
    probes.simulation_2(lab)
