"""One export, from the lake to a finished folder."""

import csv
import os
from pathlib import Path

import duckdb
import pyarrow as pa

from trajlake.config import lake_location
from trajlake.errors import TrajlakeError, cause_of
from trajlake.export.card import write_card
from trajlake.export.folder import new_folder
from trajlake.export.options import ExportOptions, ExportSummary
from trajlake.export.reading import LakeReader
from trajlake.export.selection import count, left_out_counts, nothing_left, select
from trajlake.export.writers import Job, ParquetWriter, Writer
from trajlake.lake.snapshot import Snapshot, open_snapshot
from trajlake.transforms.redaction import Redactor, load_rules
from trajlake.warehouse.database import lake_errors, open_warehouse

_KEY_VARIABLE = "TRAJLAKE_REDACT_KEY"
_DUCKDB_MEMORY = "384MB"  # beyond this it spills into the scratch folder
_DUCKDB_THREADS = 2  # each needs its own share of that memory


def run_export(options: ExportOptions) -> ExportSummary:
    snapshot = open_snapshot(lake_location(options.lake))
    with (
        new_folder(options.out, snapshot.store.root, options.overwrite) as (folder, scratch),
        open_warehouse(snapshot) as connection,
        lake_errors(snapshot),
    ):
        connection.execute("SET temp_directory = ?", [str(scratch / "duckdb")])
        connection.execute(
            f"SET memory_limit = '{_DUCKDB_MEMORY}'; SET threads = {_DUCKDB_THREADS}"
        )
        left_out = _LeftOut(connection)
        try:
            return _fill(
                snapshot, Job(options, connection, folder, scratch, left_out.add), left_out
            )
        except duckdb.OutOfMemoryException as error:
            raise TrajlakeError(f"cannot export: {cause_of(error)}") from error


def _fill(snapshot: Snapshot, job: Job, left_out: "_LeftOut") -> ExportSummary:
    options, connection = job.options, job.connection
    summary = ExportSummary(options.out, warnings=select(connection, options))
    writer = _writer(job)
    redactor = Redactor(os.environ.get(_KEY_VARIABLE, "").encode()) if options.redact else None
    for batch in LakeReader(snapshot, connection).batches():
        writer.write(batch if redactor is None else batch.with_tables(redactor.table))
    configurations = writer.close()
    left_out.flush()
    if not job.rows:
        raise nothing_left(connection)

    connection.execute("""
        DELETE FROM export_chosen WHERE trajectory_id IN (SELECT trajectory_id FROM export_left_out)
    """)
    summary.trajectories = count(connection, "export_chosen")
    summary.rows = {split: job.rows[split] for split in ("train", "test") if job.rows[split]}
    summary.left_out = left_out_counts(connection)
    summary.notes = dict(sorted(job.notes.items()))
    if options.test_size is not None and len(summary.rows) < 2:
        summary.warnings.append("one split is missing: all of its trajectories were left out")
    if summary.left_out:
        left_out.write(job.folder / "left_out.csv")
    if redactor is not None:
        summary.redacted = {rule.kind: redactor.counts[rule.kind] for rule in load_rules()}
    write_card(job, snapshot.manifest, summary, configurations, redactor.text if redactor else str)
    return summary


def _writer(job: Job) -> Writer:
    return ParquetWriter(job)


class _LeftOut:
    """Adds to `export_left_out`, many rows at a time."""

    def __init__(self, connection: duckdb.DuckDBPyConnection) -> None:
        self._connection = connection
        self._held: list[dict[str, str]] = []

    def add(self, trajectory_id: str, reason: str) -> None:
        self._held.append({"trajectory_id": trajectory_id, "reason": reason})
        if len(self._held) >= 10_000:
            self.flush()

    def flush(self) -> None:
        if self._held:
            rows, self._held = pa.Table.from_pylist(self._held), []
            self._connection.from_arrow(rows).insert_into("export_left_out")

    def write(self, path: Path) -> None:
        result = self._connection.execute("FROM export_left_out ORDER BY reason, trajectory_id")
        with path.open("w", encoding="utf-8", newline="") as file:
            writer = csv.writer(file, lineterminator="\n")
            writer.writerow(["trajectory_id", "reason"])
            while rows := result.fetchmany(10_000):
                writer.writerows(rows)
