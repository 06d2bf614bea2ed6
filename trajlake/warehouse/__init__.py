"""The DuckDB views over a lake, built from the models in `dbt_like_models/`."""
