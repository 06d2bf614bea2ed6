"""Raw agent trajectories in, one Parquet lake and a DuckDB warehouse out."""

from importlib import import_module

from trajlake.api import annotate, changes, compare, connect, export, history, run, scan, show
from trajlake.errors import TrajlakeError
from trajlake.pipeline.summary import RunFailed, RunSummary

# The first import of a package sets its name on the parent, which would replace the function
# `export`. So that import happens here, and the function is put back.
_export_function = export
import_module("trajlake.export")
globals()["export"] = _export_function

__all__ = [
    "RunFailed",
    "RunSummary",
    "TrajlakeError",
    "annotate",
    "changes",
    "compare",
    "connect",
    "export",
    "history",
    "run",
    "scan",
    "show",
]
