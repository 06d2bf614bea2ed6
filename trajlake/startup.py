"""Keeps the start of our own processes short."""

import sys


def go_without_pandas() -> None:
    """pyarrow and DuckDB import pandas and numpy if they are installed. We need neither.

    Call this only in a process that is ours alone, never on behalf of a caller of the API.
    """
    for name in ("numpy", "pandas"):
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
