import json

import pytest

from tests.support import chat, cli, ingest, write
from trajlake import RunFailed

LONG_AGO = "2020-01-01T00:00:00+00:00"


@pytest.fixture
def lake(tmp_path):
    ingest(write(tmp_path / "a.jsonl", [chat("a")]), tmp_path / "lake")
    return tmp_path / "lake"


def status(lake):
    return json.loads(cli("status", "--json", "--lake", lake).stdout)


def sizes(lake):
    return {path: path.stat().st_size for path in lake.rglob("*") if path.is_file()}


def test_a_run_with_nothing_new_is_a_success_that_does_not_grow_the_lake(lake, tmp_path):
    cli("compact", "--lake", lake)
    before, generation = sizes(lake), status(lake)["generation"]
    write(lake / "_last_run/success.json", json.dumps({"at": LONG_AGO}).encode())
    ingest(tmp_path / "a.jsonl", lake)
    assert json.loads((lake / "_last_run/success.json").read_text())["at"] > LONG_AGO
    assert (sizes(lake), status(lake)["generation"]) == (before, generation)
    assert status(lake)["last_failure"] is None


def test_max_age_is_met_by_a_success_and_not_by_a_failure(tmp_path):
    source, lake = write(tmp_path / "a.jsonl", [chat("a")]), tmp_path / "lake"

    def check(age):
        return cli("status", "--max-age", age, "--lake", lake)

    with pytest.raises(RunFailed):
        ingest([source, tmp_path / "secret-name"], lake)
    assert (check("1h").returncode, "no ingestion has" in check("1h").stderr) == (1, True)
    assert "secret-name: no such file" in check("1h").stdout
    write(lake / "_last_run/success.json", json.dumps({"at": LONG_AGO}).encode())
    assert [check(age).returncode for age in ("26h", "99999d", "26")] == [1, 0, 2]
    assert f"Last success: {LONG_AGO}" in check("26h").stdout
    ingest(source, lake)
    assert check("90m").returncode == 0
    cli("forget", source, "--lake", lake)
    assert status(lake)["last_failure"]["cause"] == "erased by forget"


@pytest.mark.parametrize("content", [b"", b"[]", b'{"at": "soon"}'])
def test_with_a_damaged_record_the_last_commit_counts(lake, content):
    write(lake / "_last_run/success.json", content)
    assert status(lake)["last_success"] == status(lake)["runs"][0]["ended_at"]
