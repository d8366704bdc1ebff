"""Writing a file so that it is whole or absent, whenever the process dies."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from paramspace.core.errors import SpecError
from paramspace.core.guard import check_writable


@contextmanager
def write_atomically(
    path: Path, scratch: Path | None = None, assurance: str = ""
) -> Iterator[Path]:
    """Yield a temporary path to write, which then takes the place of `path`.

    If that fails, as on a full disk, the error names `path` and adds `comfort`.
    """
    check_writable(path)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
    except (PermissionError, FileNotFoundError) as error:
        raise SpecError(
            f"{path} cannot be written ({error.strerror}); choose another output."
        ) from None
    temporary = (scratch or path.parent) / f".{uuid.uuid4().hex}.tmp"
    try:
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        path_error = type(error)(
            f"{path} could not be written ({error.strerror or error}).{assurance}"
        )
        path_error.errno = error.errno
        raise path_error from error
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with write_atomically(path) as temporary:
        temporary.write_text(text, encoding="utf-8")
