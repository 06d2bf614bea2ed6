"""A writer for each kind of export. It takes batches and fills the folder."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from duckdb import DuckDBPyConnection

from trajlake.export.options import ExportOptions
from trajlake.export.shards import ParquetShards
from trajlake.transforms.export.batch import Batch
from trajlake.transforms.export.dataset import flat_tables, nested_table


@dataclass(slots=True)
class Job:
    options: ExportOptions
    connection: DuckDBPyConnection
    folder: Path
    scratch: Path
    leave_out: Callable[[str, str], None]  # a trajectory's id, and why
    rows: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)


class Writer(ABC):
    def __init__(self, job: Job) -> None:
        self.job = job

    @abstractmethod
    def write(self, batch: Batch) -> None: ...

    @abstractmethod
    def close(self) -> dict[str, str]:
        """Returns the folder of each configuration that `datasets` can load, by name."""


class ParquetWriter(Writer):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._shards: dict[tuple[str, str], ParquetShards] = {}
        self._folders: dict[str, str] = {}

    def write(self, batch: Batch) -> None:
        is_flat = self.job.options.layout == "tables"
        tables = flat_tables(batch) if is_flat else {"default": nested_table(batch)}
        for name, rows in tables.items():
            if (name, batch.split) not in self._shards:
                self._folders[name] = f"data/{name}" if is_flat else "data"
                self._shards[name, batch.split] = ParquetShards(
                    self.job.folder / self._folders[name], batch.split, rows.schema, is_flat=is_flat
                )
            self._shards[name, batch.split].write(rows)
        self.job.rows[batch.split] += batch.trajectories.num_rows

    def close(self) -> dict[str, str]:
        for shards in self._shards.values():
            shards.close()
        return self._folders
