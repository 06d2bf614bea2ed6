"""Small tables that the list of runs is read from. They are made once for each commit.

Planning a query on the lake's views takes longer than listing runs should. Each table here has the
name of its view, so the same SQL runs on both. It has only the columns that filters and the list
read: a filter on another column must add it here. A view with no table here is read from the lake.
"""

import threading
from dataclasses import dataclass, field

from duckdb import DuckDBPyConnection

from trajlake.html.listing import PROMPT_START
from trajlake.lake.layout import STORED_TABLES
from trajlake.lake.snapshot import Snapshot
from trajlake.warehouse.database import open_for_sql
from trajlake.warehouse.filters import narrow
from trajlake.warehouse.models import built_in_models

_COMMITS_KEPT = 2  # the last one, and one that `as_of` names
# An open DuckDB database grows by up to 40 KB with each list, and closing it frees that.
_LISTS_BEFORE_RENEWAL = 200
_TABLES = f"""
    CREATE SCHEMA indexed;
    CREATE TABLE indexed.runs AS FROM main.runs;
    CREATE TABLE indexed.annotations AS FROM main.annotations;
    CREATE TABLE indexed.warnings AS SELECT DISTINCT trajectory_id, code FROM main.warnings;
    CREATE TABLE indexed.trajectories AS
    SELECT trajectory_id, root_id, harness, model, variant, category, task_id, task_match,
        {PROMPT_START} AS prompt
    FROM main.trajectories;
    -- Equal calls are stored once, so that memory grows with the runs and not with their length.
    CREATE TABLE indexed.equal_calls AS
    SELECT trajectory_id, tool_name, is_error, count(*) AS n FROM main.tool_calls GROUP BY ALL;
    CREATE VIEW indexed.tool_calls AS
    SELECT trajectory_id, tool_name, is_error, unnest(range(n)) FROM indexed.equal_calls
"""


@dataclass
class RunIndex:
    """Holds only the runs that `base`, the command line's --where, selects."""

    base: str | None
    _databases: dict[object, DuckDBPyConnection] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)
    _lists: int = 0

    def connect(self, snapshot: Snapshot, where: str | None) -> DuckDBPyConnection:
        """A connection whose `runs` are those that match. Its other tables stay whole."""
        with self._lock:
            self._lists += 1
            if self._lists % _LISTS_BEFORE_RENEWAL == 0:
                self._databases.clear()
            connection = self._database(snapshot).cursor()
        connection.execute(f"""
            SET TimeZone = 'UTC'; SET search_path = 'indexed,main';
            CREATE TEMP TABLE runs AS FROM indexed.runs
            WHERE trajectory_id IN (SELECT root_id FROM trajectories WHERE {where or "true"})
        """)
        return connection

    def annotations(self, snapshot: Snapshot) -> dict[str, str]:
        """The type of each annotation column."""
        with self._lock:
            columns = self._database(snapshot).table("indexed.annotations")
            return dict(zip(columns.columns[1:], map(str, columns.types[1:]), strict=True))

    def _database(self, snapshot: Snapshot) -> DuckDBPyConnection:
        # Not the generation, which starts again if the lake is deleted and made anew.
        files = (file for table in STORED_TABLES for file in snapshot.manifest.files_of(table))
        key = tuple((snapshot.path_of(file), file.checksum) for file in files)
        database = self._databases.pop(key, None)
        if database is None:
            database = open_for_sql(snapshot, self.base, built_in_models())
            narrow(database, self.base)
            database.execute(_TABLES)
        self._databases[key] = database
        if len(self._databases) > _COMMITS_KEPT:
            # It closes when the last request that reads it has ended.
            del self._databases[next(iter(self._databases))]
        return database
