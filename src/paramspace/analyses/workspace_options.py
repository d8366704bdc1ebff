"""The keyword arguments by which every analysis is told where, and for how long, to compute."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, TypedDict

from paramspace.core.errors import SpecError, format_suggestion

if TYPE_CHECKING:
    from distributed import Client


class WorkspaceOptions(TypedDict, total=False):
    """The arguments of `Workspace`, which has their defaults."""

    out: str | os.PathLike[str] | None
    seed: int | None
    minutes: float | None
    device: str
    workers: int | None
    client: Client | None
    progress: bool


def check_option_names(
    analysis: Callable[..., object],
    names: Iterable[str],
    allowed_names: Collection[str] = WorkspaceOptions.__optional_keys__,
) -> None:
    """Refuse any of `names`, the extra keywords of a call of `analysis`, that is not allowed."""
    *argument_names, _ = inspect.signature(analysis).parameters
    for name in names:
        if name not in allowed_names:
            suggestion = format_suggestion(name, [*sorted(allowed_names), *argument_names])
            raise SpecError(f"this {analysis.__name__} call has no option '{name}'. {suggestion}")
