import os
import shutil
import signal
import tempfile

import pytest
from hypothesis import HealthCheck, settings

import tests.isolation  # noqa: F401
from trajlake.startup import collect_garbage_rarely

collect_garbage_rarely()
os.environ["POLARS_MAX_THREADS"] = "1"  # there is already a test process for each core
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A background job starts with SIGINT ignored, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def prefect_api_url():
    """A real Prefect server with its scheduler. Pass the URL on as PREFECT_API_URL."""
    from trajlake.flows.server import own_server

    with pytest.MonkeyPatch.context() as patch, tempfile.TemporaryDirectory() as home:
        patch.setenv("PREFECT_HOME", home)
        patch.setenv("PREFECT_SERVER_SERVICES_SCHEDULER_LOOP_SECONDS", "2")
        with own_server(scheduling=True, preferred_port=0) as url:
            patch.undo()
            yield url


@pytest.fixture(scope="session")
def browser():
    """One for all test folders, because a process can start Playwright only once."""
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not chromium:
        if os.environ.get("TRAJLAKE_REQUIRE_TOOLS"):
            pytest.fail("chromium is not on PATH")
        pytest.skip("needs chromium on PATH")
    from playwright.sync_api import sync_playwright

    from tests.html.pages import CHROMIUM_FLAGS

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        yield browser
        browser.close()
