"""The demo: a pipeline in a throw-away cluster, shown through psql. Run it with "make demo"."""
