"""The network side: TDS 7.4 inside TLS."""
