"""Rows of text, from a file or a sheet: where the table starts, and what its cells say."""
