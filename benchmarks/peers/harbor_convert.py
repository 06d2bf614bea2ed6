"""harbor_convert.py LOGS OUT: Harbor's Claude Code converter, in Harbor's own environment.

Prints the sessions converted, the seconds that took, and the seconds when each is also saved as
ATIF, as after a trial. Importing Harbor and laying the files out as it wants them are not timed.
"""

import shutil
import sys
import time
from pathlib import Path

from harbor.agents.installed.claude_code import ClaudeCode
from harbor.models.agent.context import AgentContext

if __name__ == "__main__":
    logs, out = map(Path, sys.argv[1:3])
    folders = []
    for log in sorted(logs.rglob("*.jsonl")):
        folders.append(out / log.stem)
        (project := folders[-1] / "sessions" / "projects" / "project").mkdir(parents=True)
        shutil.copyfile(log, project / log.name)
    ClaudeCode(logs_dir=folders[0]).convert_trajectory(folders[0])  # it imports more on first use
    started = time.perf_counter()
    converted = sum(ClaudeCode(logs_dir=f).convert_trajectory(f) is not None for f in folders)
    in_memory = time.perf_counter() - started
    started = time.perf_counter()
    for folder in folders:
        ClaudeCode(logs_dir=folder).populate_context_post_run(AgentContext())
    saved = time.perf_counter() - started
    print(min(converted, sum((f / "trajectory.json").exists() for f in folders)), in_memory, saved)
