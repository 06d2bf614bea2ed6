"""Raw agent trajectories in, one Parquet lake and a DuckDB warehouse out."""
