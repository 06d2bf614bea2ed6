"""The report and the transcript: single HTML files that open offline."""
