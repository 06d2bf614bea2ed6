"""Named analyses, run by `trajlake sql NAME`."""
