"""A stand-in for SQL Server: it speaks TDS, executes T-SQL and writes a transaction log."""
