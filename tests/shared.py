"""The real logs, which live beside the project and not in it."""

import os
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
SHARED = Path(os.environ.get("TRAJLAKE_SHARED", ROOT.parent / "shared"))


def shared(relative):
    """A path in the shared folder. Without it the test skips, or fails where CI expects it."""
    path = SHARED / relative
    if not path.exists():
        if os.environ.get("TRAJLAKE_REQUIRE_SHARED"):
            pytest.fail(f"{path} is missing")
        pytest.skip(f"needs the real logs in ../shared/{relative}")
    return path
