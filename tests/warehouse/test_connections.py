import tempfile

import duckdb
import pytest

import trajlake
from trajlake.lake.snapshot import open_snapshot
from trajlake.warehouse.connections import scratch_connection

CATALOG = """
    SELECT schema_name, table_name, column_index, column_name, data_type, comment
    FROM duckdb_columns() WHERE NOT internal ORDER BY ALL
"""


def test_a_scratch_database_leaves_nothing_behind_also_when_it_fails(small_lake):
    snapshot, tables = open_snapshot(str(small_lake)), "SELECT table_name FROM duckdb_tables()"
    with scratch_connection(snapshot) as connection:
        connection.execute("CREATE TABLE done AS SELECT 1")
    with pytest.raises(duckdb.Error), scratch_connection(snapshot) as connection:
        assert connection.execute(tables).fetchall() == []
        connection.execute("CREATE TABLE failed AS SELECT 1; SELECT error('stop')")
    with scratch_connection(snapshot) as connection:
        assert connection.execute(tables).fetchall() == []


def test_connect_gives_the_same_views_with_no_temporary_folder(small_lake, tmp_path, monkeypatch):
    def catalog_and_runs():
        with trajlake.connect(small_lake) as connection:
            return [connection.execute(sql).fetchall() for sql in (CATALOG, "FROM runs ORDER BY 1")]

    from_the_cache = catalog_and_runs()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "missing"))
    assert catalog_and_runs() == from_the_cache
    assert all(from_the_cache)
