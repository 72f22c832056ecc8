"""A pipeline on a running server, and its comparison with that server."""

from support.comparison import SourceTable
from support.database import quote_name
from support.pipeline import Pipeline


class LivePipeline(Pipeline):
    """`source` is the SourceDatabase that it follows. A table is given by its source name."""

    source = None

    def configure(self, **settings):
        """Sets sqlcapture.* for the database. Workers that start from now on see them."""
        for name, value in settings.items():
            self.database.execute(f"ALTER DATABASE {quote_name(self.database.name)}"
                                  f" SET sqlcapture.{name} = %s", str(value))
        return self

    def target_of(self, table):
        target, = [each.target for each in self.tables() if each.source_table == table]
        return target

    def select(self, table, columns="*"):
        """The target's rows as they stand, in order, with bytea as bytes."""
        rows = self.database.query(f"SELECT * FROM (SELECT {columns} FROM {self.target_of(table)})"
                                   " AS selected ORDER BY selected")
        return [tuple(bytes(value) if isinstance(value, memoryview) else value for value in row)
                for row in rows]

    def column_names(self, table):
        """The target's name for each source column that it has."""
        return {each.source_column: each.target_column for each in self._view("columns")
                if each.source_table == table}

    def progress(self, table):
        progress, = [each for each in self._view("load_progress") if each.source_table == table]
        return progress

    def assert_equal_to_source(self, *tables):
        """Waits until the pipeline is current, and compares. Returns the count of rows.

        Given tables, it looks at those alone, and others may be stale. Nothing may be writing.
        """
        self.wait_until_current(allow_stale=bool(tables))
        found = [each for each in self.tables() if not tables or each.source_table in tables]
        assert found and set(tables) <= {each.source_table for each in found}
        return sum(self._compare(each) for each in found)

    def _compare(self, table):
        assert table.state == "current", f"{table.source_table} is {table.state}: {self.problems()}"
        names = {each.source_column: each.target_column for each in self._view("columns")
                 if (each.source_schema, each.source_table)
                 == (table.source_schema, table.source_table)}
        return SourceTable(self.source, table.source_schema, table.source_table).assert_copied_to(
            self.database, table.target, names)
