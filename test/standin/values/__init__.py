"""Types, collations, and the conversions and byte forms of values."""
