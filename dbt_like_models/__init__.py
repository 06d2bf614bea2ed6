"""The warehouse models: a dbt project that trajlake also runs without dbt."""
