"""Keeps the start of our own processes short."""

import sys


class _WithoutPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in ("numpy", "pandas"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def go_without_pandas() -> None:
    """pyarrow and DuckDB import pandas and numpy if they are installed. We need neither.

    Call this only in a process that is ours alone, never on behalf of a caller of the API.
    """
    sys.meta_path.insert(0, _WithoutPandas())
