"""`paramspace run`"""

from __future__ import annotations

import re
import sys
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from paramspace.cli import output, plot
from paramspace.cli.arguments import (
    Cluster,
    Device,
    Folder,
    Full,
    Specs,
    Workers,
)
from paramspace.cli.computing import computing
from paramspace.cli.default_figures import draw_figures
from paramspace.core.errors import SpecError, format_byte_count, format_list

if TYPE_CHECKING:
    from paramspace.runtime.cost import CostEstimate


def _parse_shard(text: str) -> tuple[int, int]:
    match = re.fullmatch(r"([0-9]{1,9})/([0-9]{1,9})", text.strip())
    if not match or int(match[1]) >= int(match[2]):
        raise SpecError(f"--shard {text}: write I/N with I from 0 to N - 1, as in 0/4.")
    return int(match[1]), int(match[2])


def _print_cost(name: str, cost: CostEstimate) -> None:
    from paramspace.runtime.progress import format_duration

    signals = (
        f", of which signals take {format_byte_count(cost.signal_bytes)}"
        if cost.signal_bytes
        else ""
    )
    print(
        f"{name}\n"
        f"  settings    {cost.cell_count:,}\n"
        f"  conditions  {cost.condition_count:,}\n"
        f"  runs left   {cost.pending_run_count:,} of {cost.run_count:,}\n"
        f"  compiles    {cost.program_count:,}\n"
        f"  memory      about {format_byte_count(cost.memory_bytes)}\n"
        f"  file size   {format_byte_count(cost.file_bytes)}{signals}\n"
        f"  time        "
        f"{f'about {format_duration(cost.seconds)}' if cost.pending_run_count else 'none'}"
    )


def run(
    specs: Specs,
    out: Folder = Path("results"),
    runs: Annotated[int | None, Option(metavar="N", help="Replaces the spec's runs.")] = None,
    seed: Annotated[int | None, Option(metavar="N", help="Replaces the spec's seed.")] = None,
    assignments: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="As model.momentum=0.9.")
    ] = None,
    full: Full = False,
    device: Device = "auto",
    workers: Workers = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Print the cost; write nothing.")] = False,
    fresh: Annotated[bool, Option("--fresh", help="Delete the stored runs first.")] = False,
    shard: Annotated[str | None, Option(metavar="I/N", help="Do part I, from 0, of N.")] = None,
    cluster: Cluster = None,
) -> None:
    """Run a model at every setting, and print the share that has each effect.

    Each SPEC is a TOML file, and gives a .nc and a .png; a study gives them for each model.
    """
    from paramspace.analyses.summary.report import describe_sweeps
    from paramspace.core.changes import parse_changes
    from paramspace.core.resources import get_cpu_count
    from paramspace.engine.accelerators import get_platform
    from paramspace.runtime.grid import Grid, RunsFailedError, compile_in_background
    from paramspace.runtime.workspace import Workspace
    from paramspace.spec.loading import load
    from paramspace.spec.study import get_result_stem, with_changes
    from paramspace.store.reader import open_result

    numbers = {key: value for key, value in [("runs", runs), ("seed", seed)] if value is not None}
    changes = parse_changes(assignments or []) | numbers
    requests = [request[1:] for spec in specs for request in with_changes(spec, changes)]
    stem_counts = Counter(get_result_stem(str(spec)).casefold() for spec, _ in requests)
    ((stem, count),) = stem_counts.most_common(1)
    if count > 1:
        raise SpecError(f"{count} specs would all write {out / stem}.nc; rename them, or use -o.")
    part = None if shard is None else _parse_shard(shard)
    sweeps, failures, written = [load(*request) for request in requests], [], []
    for sweep in sweeps:
        plot.check_replaceable_figure(out / f"{sweep.name}.png")
    with computing(cluster, cached=not dry_run) as client, ExitStack() as stack:
        workspace = Workspace(out, device=device, workers=workers, client=client, read_only=dry_run)
        is_drawn_apart = get_platform(workspace.devices[0]) != "cpu" and not (dry_run or part)
        process_count = min(len(sweeps), get_cpu_count() // 4 + 1) if is_drawn_apart else 0
        draw_figure = stack.enter_context(draw_figures(process_count))
        grids = [Grid(sweep, workspace, fresh=fresh, shard=part) for sweep in sweeps]
        stack.enter_context(compile_in_background([] if dry_run else grids))
        for grid in grids:
            if dry_run:
                _print_cost(grid.name, grid.estimate_cost())
                continue
            try:
                grid.execute()
            except RunsFailedError as error:
                failures.append(str(error))
            if part:
                print(f"{grid.name}: shard {shard} is done. When all are, run without --shard.")
                continue
            draw_figure(grid.output.path)
            written.append(grid.output.path)
        if written:  # while the last figures are drawn
            results = [stack.enter_context(open_result(path)) for path in written]
            output.print_screen(
                *describe_sweeps(results), full, f"Every run is in {format_list(written, 3)}."
            )
    if failures:
        print("\n".join(f"error: {failure}" for failure in failures), file=sys.stderr)
        sys.exit(1)
