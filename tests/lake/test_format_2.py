"""Every release opens a lake of format 2, whole and with its history. Never write it again.

Its sources were made up, and are gone. It has three commits: two runs and an annotation.
"""

import json
import shutil
from collections import Counter

import trajlake
from tests.lake.released import assert_views_hold
from tests.shared import ROOT
from tests.support import chat, cli, ingest, query, write

FIXTURE = ROOT / "tests/fixtures/lake-format-2"
BY_GENERATION = json.loads(FIXTURE.with_suffix(".json").read_text())


def test_each_commit_opens_with_the_rows_that_it_was_written_with(tmp_path):
    lake = shutil.copytree(FIXTURE, tmp_path / "lake")
    assert_views_hold(trajlake.connect(lake), BY_GENERATION["3"])
    assert_views_hold(trajlake.connect(lake, as_of=1), BY_GENERATION["1"])


def test_it_takes_new_runs_and_keeps_its_annotations(tmp_path):
    lake = shutil.copytree(FIXTURE, tmp_path / "lake")
    scores = (
        "SELECT session_id, score FROM trajectories LEFT JOIN annotations USING (trajectory_id)"
    )
    before = query(lake, scores)
    ingest(write(tmp_path / "new.jsonl", [chat("new")]), lake)
    assert [cli(command, "--lake", lake).returncode for command in ("compact", "check")] == [0, 0]
    assert Counter(query(lake, scores)) == Counter([*before, ("new", None)])
    assert all(score is not None for _, score in before)
