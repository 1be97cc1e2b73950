"""Writing: the writer, its steps and its background."""
