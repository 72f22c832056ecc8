"""Functions that describe the server."""
