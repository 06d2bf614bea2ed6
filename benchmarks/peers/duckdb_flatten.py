"""duckdb_flatten.py FILE OUT WORKERS: a row a message, with no tokens. Prints the rows."""

import sys

import duckdb

if __name__ == "__main__":
    path, out, workers = sys.argv[1:4]
    connection = duckdb.connect(config={"threads": workers, "preserve_insertion_order": False})
    flatten = """
        COPY (
            SELECT * EXCLUDE (message), message.*
            FROM (SELECT * EXCLUDE (messages), unnest(messages) AS message FROM read_json($path))
        ) TO $out (FORMAT parquet, COMPRESSION zstd, COMPRESSION_LEVEL 1)
    """
    print(*connection.execute(flatten, {"path": path, "out": f"{out}/flat.parquet"}).fetchall()[0])
