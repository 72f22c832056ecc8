"""Rows on pages. Every change made here is logged and can be undone."""
