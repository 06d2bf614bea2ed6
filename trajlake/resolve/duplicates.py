"""Of the rows that share a trajectory id, chooses the one that counts."""

from duckdb import DuckDBPyConnection

_LABELS = [
    "harness",
    "model",
    "task_id",
    "template_id",
    "task_label",
    "variant",
    "category",
    "subcategory",
    "target_skill",
    "reward",
    "success",
    "harness_error",
]


def choose_copies(connection: DuckDBPyConnection) -> None:
    """Creates `copies`, the rows that do not count, and `winners`, the rest."""
    labels = " + ".join(f"({name} IS NOT NULL)::INTEGER" for name in _LABELS)
    connection.execute(f"""
        CREATE TABLE copies AS
        SELECT row_key, first_value(row_key) OVER best_first AS kept_row_key
        FROM trajectories
        WINDOW best_first AS (
            PARTITION BY trajectory_id
            ORDER BY
                n_steps DESC, logged_tokens DESC, n_events DESC,
                {labels} DESC,
                coalesce(input_tokens, 0) + coalesce(output_tokens, 0) DESC,
                source_path, source_offset, row_key
        )
        QUALIFY row_key <> kept_row_key;

        CREATE VIEW winners AS SELECT * FROM trajectories ANTI JOIN copies USING (row_key);
    """)
