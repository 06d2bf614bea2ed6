"""Kills real runs with SIGKILL at random moments, and checks that no row is lost or doubled.

python -m tests.kill9 --kills 100
"""

import argparse
import random
import subprocess
import tempfile
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import psutil

from tests.lake.world import World, held
from tests.support import command_line


def kill_runs(root, kills, seed):
    """Returns what the kills hit and left. Raises AssertionError if a lake is ever wrong."""
    rng = random.Random(seed)
    world = World(root, rng)
    run = ["run", world.folder, "--direct", "--replace", "--workers", 2, "--config", world.config]
    outcomes, seconds = Counter(), {}
    while outcomes.total() < kills:
        for _ in range(rng.randint(1, 4)):
            world.edit()
        name = rng.choice(["run"] * 4 + ["compact", "forget"] * bool(world.read))
        arguments, after = run, world.read | world.files
        if name == "compact":
            arguments, after = [name], world.read
        elif name == "forget":
            path = rng.choice(sorted(world.read))
            arguments = [name, world.folder / path]
            after = {key: value for key, value in world.read.items() if key != path}

        generation, started = world.generation(), time.monotonic()
        line = command_line(*arguments, "--lake", world.lake)
        process = psutil.Popen(line, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
        victim, workers = None, []
        try:  # the first of each command runs to its end, which says how long it takes
            process.wait(rng.uniform(0.2, 1) * seconds[name] if name in seconds else 600)
            seconds[name] = time.monotonic() - started
        except psutil.TimeoutExpired:
            with suppress(psutil.NoSuchProcess):
                workers = process.children()
                target = rng.choice([process, process, *workers])
                target.kill()
                victim = name if target is process else "a worker"
        errors = process.communicate(timeout=600)[1]
        assert victim == name or process.returncode == 0, errors.decode()
        assert not any(map(_is_alive, psutil.wait_procs(workers, timeout=20)[1]))

        is_committed = process.returncode == 0 or world.generation() > generation
        world.read = after if is_committed else world.read
        assert held(world.lake) == world.expected(world.read)
        if victim and (victim != name or process.returncode):
            outcomes[f"{victim}, {'committed' if is_committed else 'not committed'}"] += 1
    world.assert_clean()
    return outcomes


def _is_alive(process):
    with suppress(psutil.NoSuchProcess):
        return process.status() != psutil.STATUS_ZOMBIE
    return False


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        counts = kill_runs(Path(folder).resolve(), options.kills, options.seed)
    for outcome, count in sorted(counts.items()):
        print(f"{count:4}  killed {outcome}")
    print(f"{counts.total()} kills; no row lost or doubled")
