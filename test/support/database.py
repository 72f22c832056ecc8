"""A session in one database of a Cluster."""

import psycopg2
import psycopg2.extras


def quote_name(name):
    return '"' + name.replace('"', '""') + '"'


class Database:
    """An autocommit connection that comes back by itself after the cluster has restarted."""

    def __init__(self, cluster, name, user="postgres"):
        self.cluster = cluster
        self.name = name
        self.user = user
        self._connection = None
        self._lifetime = None

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    @property
    def connection(self):
        if not self._connection or self._connection.closed or self._lifetime != self.cluster.life:
            self.close()
            self._connection = psycopg2.connect(self.cluster.dsn(self.name, self.user),
                                                client_encoding="UTF8")
            self._connection.autocommit = True
            self._lifetime = self.cluster.life
        return self._connection

    def close(self):
        if self._connection:
            self._connection.close()
            self._connection = None

    def session(self, user=None):
        """Another connection to this database."""
        return Database(self.cluster, self.name, user or self.user)

    def execute(self, statement, *parameters):
        with self.connection.cursor() as cursor:
            cursor.execute(statement, parameters or None)

    def tamper(self, statement, *parameters):
        """Writes to a target unnoticed, as only a superuser can: by hiding the pipeline for it."""
        self.execute("BEGIN; CREATE TEMP TABLE hidden ON COMMIT DROP AS"
                     " TABLE sqlcapture.pipeline_intent; DELETE FROM sqlcapture.pipeline_intent")
        self.execute(statement, *parameters)
        self.execute("INSERT INTO sqlcapture.pipeline_intent TABLE hidden; COMMIT")

    def query(self, statement, *parameters):
        """The rows, as tuples."""
        with self.connection.cursor() as cursor:
            cursor.execute(statement, parameters or None)
            return cursor.fetchall()

    def records(self, statement, *parameters):
        """The rows, as named tuples."""
        with self.connection.cursor(cursor_factory=psycopg2.extras.NamedTupleCursor) as cursor:
            cursor.execute(statement, parameters or None)
            return cursor.fetchall()

    def column(self, statement, *parameters):
        """The values of a query with one column."""
        return [value for value, in self.query(statement, *parameters)]

    def one(self, statement, *parameters):
        """The value of a query with one row and one column."""
        value, = self.column(statement, *parameters)
        return value

    def fails(self, sqlstate, statement, *parameters):
        """Runs a statement that must raise this SQLSTATE, and returns the error's diagnostics."""
        try:
            self.execute(statement, *parameters)
        except psycopg2.Error as error:
            assert error.pgcode == sqlstate, f"wanted SQLSTATE {sqlstate}: {error.pgcode} {error}"
            return error.diag
        raise AssertionError(f"wanted SQLSTATE {sqlstate}, but this succeeded: {statement}")
