"""The ways to read changes through SQL: CDC, Change Tracking and the log functions."""
