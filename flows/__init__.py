"""Prefect flows over the steps in `trajlake`. The only package that imports Prefect."""

import os

# Prefect reads these when it is imported. A value that the user has set is kept.
for _name, _value in {
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "DO_NOT_TRACK": "1",
    "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",  # the log still reaches Prefect's UI
}.items():
    os.environ.setdefault(_name, _value)
