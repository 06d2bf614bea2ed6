"""Copies Parquet files into new ones: to drop rows, to correct them, or to merge small files."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence, Set

import pyarrow as pa
import pyarrow.parquet as pq

from trajlake.errors import LakeError, cause_of
from trajlake.lake.layout import DATA_TABLES
from trajlake.lake.manifest import DataFile
from trajlake.lake.parquet import ROW_GROUP_BYTES, StagedFile, schema_of
from trajlake.lake.store import Store

# Replacing one live log rewrites the files that hold it, which is why they stay modest.
MERGED_FILE_BYTES = 64 << 20


def without_segments(store: Store, files: Sequence[DataFile], dropped: Set[int]) -> list[DataFile]:
    def keep(rows: pa.Table) -> pa.Table:
        return rows.filter(pa.array([s not in dropped for s in rows["segment"].to_pylist()]))

    return [
        file if dropped.isdisjoint(file.segments) else _rewrite(store, [file], keep)
        for file in files
        if not (file.segments and set(file.segments) <= dropped)
    ]


def with_file_lines(store: Store, file: DataFile, lines_before: Mapping[int, int]) -> DataFile:
    """A shard counts lines from its own start. This makes its rejects count from the file's."""

    def shift(rows: pa.Table) -> pa.Table:
        pairs = zip(rows["line"].to_pylist(), rows["segment"].to_pylist(), strict=True)
        lines = [line and line + lines_before.get(segment, 0) for line, segment in pairs]
        at = rows.schema.get_field_index("line")
        return rows.set_column(at, "line", pa.array(lines, pa.int64()))

    if file.table != "rejects" or not any(lines_before.get(s) for s in file.segments):
        return file
    return _rewrite(store, [file], shift)


def merged(
    store: Store, files: Sequence[DataFile], is_small: Callable[[DataFile], bool], at_least: int
) -> list[DataFile]:
    """Merge the small files of each folder that has `at_least` of them."""
    result = []
    small: dict[str, list[DataFile]] = defaultdict(list)
    for file in files:
        if file.rows and file.table in DATA_TABLES and is_small(file):
            small[file.folder].append(file)
        else:
            result.append(file)
    for candidates in small.values():
        groups = _fill(candidates) if len(candidates) >= at_least else ([f] for f in candidates)
        result += [group[0] if len(group) == 1 else _rewrite(store, group) for group in groups]
    return result


def _fill(files: Sequence[DataFile]) -> Iterator[list[DataFile]]:
    group: list[DataFile] = []
    size = 0
    for file in files:
        if group and size + file.size > MERGED_FILE_BYTES:
            yield group
            group, size = [], 0
        group.append(file)
        size += file.size
    yield group


def _rewrite(
    store: Store,
    files: Sequence[DataFile],
    change: Callable[[pa.Table], pa.Table] = lambda rows: rows,
) -> DataFile:
    output = StagedFile(store, files[0].table, files[0].folder)
    pending: list[pa.Table] = []
    size = 0
    for file in files:
        for rows in _row_groups(store, file):
            pending.append(change(rows))
            size += pending[-1].nbytes
            if size >= ROW_GROUP_BYTES // 2:
                output.write(pa.concat_tables(pending))
                pending, size = [], 0
    if pending:
        output.write(pa.concat_tables(pending))
    return output.close()


def _row_groups(store: Store, file: DataFile) -> Iterator[pa.Table]:
    try:
        with store.open(file.path) as stream:
            parquet = pq.ParquetFile(stream)
            for group in range(parquet.num_row_groups):
                yield parquet.read_row_group(group, use_threads=False).cast(schema_of(file.table))
    except (OSError, pa.ArrowException) as error:
        raise LakeError(
            f"{store.url(file.path)}: {cause_of(error)}; `trajlake check` lists damaged files"
        ) from None
