"""Runs `summarize` and `check` over a table in blocks of rows, which outlive a kill."""
