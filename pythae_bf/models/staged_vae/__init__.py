"""The default model for images. It uses only the public names that any plugin can."""
