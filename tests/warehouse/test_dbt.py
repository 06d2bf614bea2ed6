"""Builds the models with real dbt-duckdb, from a virtual environment of its own."""

import json
import os
import shutil
import subprocess

import duckdb
import pytest

import trajlake
from tests.warehouse.oracle import assert_same
from trajlake.warehouse.checks import data_tests
from trajlake.warehouse.models import PROJECT, built_in_models


def test_dbt_builds_the_same_rows(mixed_lake, tmp_path):
    if not (dbt := os.environ.get("TRAJLAKE_DBT")):
        stop = pytest.fail if os.environ.get("TRAJLAKE_REQUIRE_TOOLS") else pytest.skip
        stop("set TRAJLAKE_DBT to the dbt executable of an environment with dbt-duckdb")
    project = shutil.copytree(PROJECT, tmp_path / "project")
    built = subprocess.run(
        [os.path.abspath(shutil.which(dbt) or dbt), "--warn-error", "--no-use-colors", "build"],
        cwd=project,
        env=os.environ | {"TRAJLAKE_LAKE": str(mixed_lake), "DO_NOT_TRACK": "1"},
        capture_output=True,
        text=True,
    )
    assert built.returncode == 0, built.stdout + built.stderr
    results = json.loads((project / "target/run_results.json").read_text())["results"]
    assert sum(result["status"] == "pass" for result in results) == len(list(data_tests()))

    ours = trajlake.connect(mixed_lake)
    with duckdb.connect(str(project / "dbt.duckdb"), read_only=True) as theirs:
        theirs.execute(f"ATTACH '{mixed_lake}/warehouse.duckdb' AS lake (READ_ONLY)")
        theirs.execute("SET TimeZone = 'UTC'")
        for name, model in built_in_models().items():
            if model.schema == "main":
                rows = theirs.execute(f"FROM dbt.main.{name}").fetchall()
                assert_same(rows, ours.execute(f"FROM {name}").fetchall())
                assert theirs.description == ours.description
