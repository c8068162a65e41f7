"""The default model for tables. It uses only the public names that any plugin can."""
