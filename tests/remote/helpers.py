import json
import os
import random
import shutil
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest

import trajlake

SAMPLE = Path(__file__).parents[2] / "data" / "sample"
_DIFFERS_BY_PLACE = ("source_path", "ingested_at")


def chats(count, name="run", words=20):
    """A generated collection."""
    chance = random.Random(name)
    lines = []
    for number in range(count):
        answer = " ".join(f"w{chance.randrange(9999)}" for _ in range(words))
        messages = [
            {"role": "user", "content": f"{name} {number}"},
            {"role": "assistant", "content": answer},
        ]
        lines.append(json.dumps({"model": "m", "messages": messages}) + "\n")
    return "".join(lines).encode()


def query(lake, sql):
    with trajlake.connect(lake) as connection:
        return connection.execute(sql).fetchall()


def prompts(lake):
    return sorted(prompt for (prompt,) in query(lake, "SELECT prompt FROM trajectories"))


def named(count, name="run"):
    return sorted(f"{name} {number}" for number in range(count))


def rows(lake):
    """Every row of the main views, without what depends on where and when it was read."""
    with trajlake.connect(lake) as connection:
        columns = f"COLUMNS(lambda c: c NOT IN {_DIFFERS_BY_PLACE})"
        return {
            view: connection.execute(f"SELECT {columns} FROM {view} ORDER BY ALL").fetchall()
            for view in ("trajectories", "events", "steps", "rejects", "tasks", "skills")
        }


def command(*arguments, env={}):  # noqa: B006
    line = [sys.executable, "-m", "trajlake", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env=os.environ | env, timeout=300)


def tool(name):
    if path := shutil.which(name):
        return path
    (pytest.fail if os.environ.get("TRAJLAKE_REQUIRE_TOOLS") else pytest.skip)(
        f"{name} is not on PATH"
    )


def free_ports(count):
    with ExitStack() as stack:
        probes = [stack.enter_context(socket.socket()) for _ in range(count)]
        for probe in probes:
            probe.bind(("127.0.0.1", 0))
        return [probe.getsockname()[1] for probe in probes]


@contextmanager
def closed_port():
    """A port of ours that refuses connections."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@contextmanager
def running(line, log, env={}):  # noqa: B006
    with open(log, "ab") as output:
        process = subprocess.Popen(
            line, stdout=output, stderr=output, env=os.environ | env, cwd=Path(log).parent
        )
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def until(condition, what, seconds=120):
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        with suppress(OSError):
            if found := condition():
                return found
        time.sleep(0.05)
    pytest.fail(f"waited {seconds} s for {what}")
