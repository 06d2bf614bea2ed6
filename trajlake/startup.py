"""Settings for a process that is ours alone. Never apply them on behalf of a caller of the API."""

import atexit
import gc
import os
import sys


class _WithoutPandas:
    @staticmethod
    def find_spec(name: str, *_: object) -> None:
        if name in ("numpy", "pandas"):
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def go_without_pandas() -> None:
    """pyarrow and DuckDB import pandas and numpy if they are installed. We need neither."""
    sys.meta_path.insert(0, _WithoutPandas())


def collect_garbage_rarely() -> None:
    """Rows, manifests and modules hold no garbage, and scanning them took a tenth of the time."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)  # Python would scan them once more as it ends


def reuse_freed_memory() -> None:
    """Call it before pyarrow is imported.

    Arrow's allocator hands freed memory straight back to the system, which must zero it again for
    the next batch. That took a fifth of an export's time.
    """
    os.environ.setdefault("MIMALLOC_PURGE_DELAY", "10000")  # milliseconds


def collect_garbage_often() -> None:
    """For the server, because each template that it renders leaves reference cycles behind."""
    gc.freeze()  # the modules stay for good, and need no scanning
    gc.set_threshold(2_000)
