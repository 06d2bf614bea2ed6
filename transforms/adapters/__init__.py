"""The registry of formats.

To add one, write a module here whose `FORMATS` is a tuple of `LogFormat`, `RecordFormat` or
`FolderFormat` (see `base`), and name the module below. Formats are tried in this order, so the
ones that go by shape alone come last.
"""

from functools import cache
from importlib import import_module
from typing import TypeVar

from trajlake.transforms.adapters.base import FolderFormat, LogFormat, RecordFormat

_MODULES = (
    "trajlake_export",
    "claude_code",
    "claude_stream",
    "codex_rollout",
    "codex_exec",
    "atif",
    "harbor_trial",
    "pochi",
    "opencode",
    "pi",
    "swe_agent",
    "mini_swe_agent",
    "openhands",
    "gemini_cli",
    "dataclaw",
    "nemo_gym",
    "catalog",
    "collection",
)

# Raise this when shared code changes the rows of every format.
SHARED_VERSION = 1

Format = TypeVar("Format", LogFormat, RecordFormat, FolderFormat)


@cache
def all_formats() -> tuple[LogFormat | RecordFormat | FolderFormat, ...]:
    modules = (import_module(f"{__name__}.{name}") for name in _MODULES)
    return tuple(each for module in modules for each in module.FORMATS)


def formats(kind: type[Format]) -> list[Format]:
    return [each for each in all_formats() if isinstance(each, kind)]
