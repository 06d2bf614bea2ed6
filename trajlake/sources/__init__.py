"""Finds source files, locally or remotely, and opens them as plain bytes."""
