"""The .ldf file and its records."""
