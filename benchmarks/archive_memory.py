"""Peak memory of reading a large generated task archive.

python -m benchmarks.archive_memory [--gigabytes 2] [--folder DIR]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context
from pathlib import Path
from random import Random

import trajlake
from data.generate import PUBLISHED, Member, generate, task_folder, task_members, write_archive
from data.runs import Task

LIMIT_MB = 500
SMALL_FILES = 40  # in each variant's environment


def members(tasks: list[Task], total_bytes: int) -> Iterator[Member]:
    """Fixtures are random bytes, so the archive is as large compressed as not."""
    random = Random(0)
    huge = total_bytes // 3  # one fixture that alone is over the limit at the default size
    yield f"{task_folder(tasks[0], 'no_skill')}/environment/huge.bin", _noise(random, huge)
    fixture_bytes = (total_bytes - huge) // (2 * len(tasks) * SMALL_FILES)
    for task in tasks:
        details = random.randbytes(2500).hex(" ", 4)  # instructions run to several kilobytes
        for name, content in task_members(task):
            yield name, f"{content!s}\n{details}" if name.endswith(".md") else content
        for variant in ("with_skill", "no_skill"):
            for index in range(SMALL_FILES):
                name = f"{task_folder(task, variant)}/environment/data/{index}.bin"
                yield name, random.randbytes(fixture_bytes)


def _noise(random: Random, size: int) -> bytes:
    return b"".join(random.randbytes(1 << 20) for _ in range(size >> 20))


def write(folder: Path, gigabytes: float) -> None:
    tasks = generate(folder, replace(PUBLISHED, runs=(0,) * 8), archives=False).tasks
    write_archive(folder / "Tasks.tar.zst", members(tasks, int(gigabytes * 2**30)))


def main() -> None:
    parser = argparse.ArgumentParser(description="Peak memory of reading a large task archive.")
    parser.add_argument("--gigabytes", type=float, default=2.0)
    parser.add_argument("--folder", type=Path, help="where the scratch files go")
    options = parser.parse_args()
    # A child starts with its parent's peak, so the run starts from a process that stayed small.
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            pool.submit(write, Path(scratch), options.gigabytes).result()
        archive, lake = Path(scratch, "Tasks.tar.zst"), Path(scratch, "lake")
        command = [Path(sys.executable).with_name("trajlake"), "run", archive, "--direct"]
        started = time.perf_counter()
        process = subprocess.Popen([*command, "--lake", lake], stdout=subprocess.DEVNULL)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        if status:
            sys.exit("trajlake run failed")
        variants = trajlake.connect(lake).sql("SELECT count(*) FROM tasks").fetchall()[0][0]
        size = archive.stat().st_size
    peak_mb = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    print(f"{size / 1e9:.2f} GB, {variants:,} task variants, read in {seconds:.0f} s")
    print(f"Peak memory of the largest process: {peak_mb:.0f} MB (limit {LIMIT_MB} MB)")
    sys.exit(peak_mb >= LIMIT_MB or variants != 2 * sum(PUBLISHED.tasks))


if __name__ == "__main__":
    main()
