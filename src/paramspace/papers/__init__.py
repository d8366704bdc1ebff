"""The two papers' claims, each measured through the public interface alone."""

from importlib import import_module
from pathlib import Path
from typing import Any

import paramspace as ps
from paramspace.papers.lab import Lab
from paramspace.papers.report import write_report

PAPERS = {"gureckis-love": "gureckis_love", "kuhn-dienes": "kuhn_dienes"}


def reproduce(paper: str | None, out: Path, *, quick: bool, **options: Any) -> str:
    """Run a paper, or both, and write the report. Returns what to tell the user."""
    if paper is not None and paper not in PAPERS:
        raise ps.SpecError(f"there is no paper '{paper}'. Choose from: {', '.join(PAPERS)}.")
    labs = [Lab(name, out, quick, options) for name in ([paper] if paper else PAPERS)]
    for lab in labs:
        import_module(f"paramspace.papers.{PAPERS[lab.paper]}").measure(lab)
    return write_report(labs, out)
