"""The shapes that exports write. Rows come in as Arrow tables or as plain records."""
