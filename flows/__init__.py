"""Prefect flows over the steps in `trajlake`. The only package that imports Prefect."""
