"""A study's config: its schema, its layers, and resolving it for the data."""
