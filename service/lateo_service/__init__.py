"""The HTTP API, grouped by feature."""
