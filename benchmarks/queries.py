"""Times each mart, `compare` and `show` on a generated lake of SkillGym's size.

python -m benchmarks.queries [--lake FOLDER] [--repeats N]

The lake is built by a real ingest, unless FOLDER already holds one. The yardstick is a new Python
process that imports DuckDB and counts the events' files. Each figure is the median of whole
processes, taken in turns.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from random import Random
from statistics import median
from typing import Any

import trajlake
from data.generate import FILES, PUBLISHED
from trajlake.transforms.skillgym.taxonomy import topics
from trajlake.warehouse.marts import MARTS

TARGET_RATIO = 3
_TOOLS = ("Bash", "Read", "Edit", "Grep", "Write", "TodoWrite")


def generated_messages(random: Random, words: list[str]) -> Iterator[dict[str, Any]]:
    """About the published 35 steps and 49 calls a run. Texts are far shorter than real ones."""

    def text(length: int) -> str:
        return " ".join(random.choices(words, k=random.randint(1, 2 * length)))

    yield {"role": "system", "content": text(200)}
    yield {"role": "user", "content": text(100)}
    for step in range(min(round(random.lognormvariate(3.35, 0.6)), 317)):
        calls: list[dict[str, Any]] = [
            {
                "id": f"call_{step}_{number}",
                "function": {"name": random.choice(_TOOLS), "arguments": {"input": text(15)}},
            }
            for number in range(random.choice((1, 1, 1, 2, 2)))
        ]
        yield {"role": "assistant", "reasoning_content": text(40), "tool_calls": calls}
        for call in calls:
            yield {"role": "tool", "tool_call_id": call["id"], "content": text(60)}
    yield {"role": "assistant", "content": text(50)}


def build_lake(lake: Path) -> None:
    random = Random(0)
    words = "the file test error line data value run check result path config build".split()  # noqa: SIM905
    subcategories = list(topics())
    with tempfile.TemporaryDirectory() as sources:
        for (label, harness, model, _), runs in zip(FILES, PUBLISHED.runs, strict=True):
            with Path(sources, f"{label}_{harness}_{model}.jsonl").open("w") as out:
                for number in range(runs):
                    record = {
                        "session_id": f"{label}-{model}-{number}",
                        "task_id": f"{random.choice(subcategories)}_x__task{number % 36}",
                        "messages": list(generated_messages(random, words)),
                        "reward": number % 3 / 2,
                    }
                    print(json.dumps(record), file=out)
        trajlake.run(sources, lake, direct=True)


def seconds_of(command: list[str]) -> tuple[float, float]:
    """On the clock, and on the processors."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    wall, after = time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN)
    return wall, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def plain_count(lake: Path) -> list[str]:
    """The yardstick's command."""
    count = f"SELECT count(*) FROM '{lake}/events/**/*.parquet'"
    code = f"import duckdb; print(duckdb.connect().execute({count!r}).fetchall())"
    return [sys.executable, "-c", code]


def measure(lake: Path, repeats: int) -> None:
    [(trajectories, events, longest)] = (
        trajlake.connect(lake)
        .execute("SELECT count(*), sum(n_events), arg_max(trajectory_id, n_events) FROM runs")
        .fetchall()
    )
    ours = {f"stats {topic}": ["stats", topic] for topic in MARTS} | {"show": ["show", longest]}
    ours["compare"] = ["compare", "--by", "model", "--baseline", "gpt-5.4"]
    commands = {"plain DuckDB": plain_count(lake)} | {
        name: [sys.executable, "-m", "trajlake", *arguments, "--lake", str(lake)]
        for name, arguments in ours.items()
    }
    times = defaultdict(list)
    for _ in range(repeats + 1):
        for name, command in commands.items():
            times[name].append(seconds_of(command))
    # The first round warms the disk cache.
    medians = {name: [*map(median, zip(*each[1:], strict=True))] for name, each in times.items()}
    plain_wall, plain_cpu = medians["plain DuckDB"]
    print(f"{trajectories:,} generated trajectories, {events:,} events, {os.cpu_count()} cores")
    print(f"{'':18}{'wall s':>8}{'ratio':>7}{'CPU s':>8}{'ratio':>7}")
    for name, (wall, cpu) in medians.items():
        verdict = f"  over {TARGET_RATIO}x" * (wall > TARGET_RATIO * plain_wall)
        print(
            f"{name:18}{wall:8.3f}{wall / plain_wall:7.2f}{cpu:8.3f}{cpu / plain_cpu:7.2f}{verdict}"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--lake", type=Path, help="Keep the lake here, or use the one that is.")
    parser.add_argument("--repeats", type=int, default=7)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        lake = (arguments.lake or Path(scratch, "lake")).absolute()
        if not (lake / "manifest.json").exists():
            build_lake(lake)
        measure(lake, arguments.repeats)


if __name__ == "__main__":
    main()
