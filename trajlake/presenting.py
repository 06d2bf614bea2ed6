"""What the command line and the HTML pages share in handing a result to a person."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from trajlake.errors import TrajlakeError, cause_of


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields the file to write. A write that fails half way leaves `path` as it was."""
    try:
        if path.exists() and not path.is_file():  # a pipe takes it as it comes; a folder refuses
            yield path
            return
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".trajlake-{os.getpid()}.tmp")
        try:
            yield draft
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise TrajlakeError(f"cannot write {path}: {cause_of(error)}") from None
