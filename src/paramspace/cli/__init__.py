"""The command line: arguments, progress and printing. Heavy imports wait until a command runs."""

import atexit
import gc
import os
import signal
import sys
import warnings
from typing import Any, NoReturn

from paramspace.core.errors import SpecError


def leave_interrupted(message: object = "Interrupted.") -> NoReturn:
    """At once, without waiting for threads. No file is ever half written in its final place."""
    os.write(2, f"\n{message}\n".encode())
    os._exit(130)


def show_warning(message: Any, *_: Any, **__: Any) -> None:
    print(f"warning: {message}", file=sys.stderr)


def _own_the_process() -> None:
    signal.signal(signal.SIGINT, lambda *_: leave_interrupted())
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    gc.set_threshold(100_000)  # imports and tracing make many objects, and little garbage
    atexit.register(gc.freeze)  # spares a last collection of everything
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # its idle threads only burn time here
    # Reserving most of a GPU's memory takes seconds, and no sweep needs that much.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")


def main() -> None:
    _own_the_process()
    warnings.showwarning = show_warning
    from paramspace.cli.app import app

    try:
        app(prog_name="paramspace")
    except (SpecError, OSError, MemoryError) as error:
        print(f"error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, SpecError) else 1)
