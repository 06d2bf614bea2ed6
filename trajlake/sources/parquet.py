"""The rows of a Parquet file, as records."""

from collections.abc import Iterator
from typing import BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from trajlake.errors import SourceError, cause_of
from trajlake.transforms.model import Reject
from trajlake.transforms.records import Record


def read_parquet_records(stream: BinaryIO, path: str) -> Iterator[Record | Reject]:
    row = 0
    try:
        file = pq.ParquetFile(stream)
        for group in range(file.num_row_groups):
            for batch in file.iter_batches(16, row_groups=[group], use_threads=False):
                for value in batch.to_pylist(maps_as_pydicts="lossy"):
                    yield Record(value, row + 1, row, None)
                    row += 1
    except (pa.ArrowException, OSError) as error:
        raise SourceError(
            f"{path}: unreadable Parquet at row {row + 1}: {cause_of(error)}"
        ) from None
