"""The lake on disk or in a bucket: its files, its manifest and its commits."""
