"""Expressions and queries, compiled to closures."""
