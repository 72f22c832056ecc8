"""Seeded random T-SQL on tables of every shape, from several sessions at once.

SQLCAPTURE_SEEDS widens the search, as in SQLCAPTURE_SEEDS=1-100.
"""

import os
import random
import threading
import uuid

from support.sqlserver import ServerError
from support.waiting import wait_for

DEADLOCK, LOCK_TIMEOUT, DUPLICATE_KEY, DUPLICATE_IN_INDEX = 1205, 1222, 2627, 2601
FIRST_SEED, _, LAST_SEED = os.environ.get("SQLCAPTURE_SEEDS", "1").partition("-")
SEEDS = range(int(FIRST_SEED), int(LAST_SEED or FIRST_SEED) + 1)
KEYS = 60
ACCOUNTS = 20
PARTITION_BOUNDARIES = (20, 40)
PARTITION_SCHEME = f"""
    CREATE PARTITION FUNCTION ranges (int) AS RANGE RIGHT FOR VALUES {PARTITION_BOUNDARIES}
    CREATE PARTITION SCHEME by_range AS PARTITION ranges ALL TO ([PRIMARY])"""
BY_RANGE = "ON by_range (id)"


def text(chance, most, letters="abcXYZ é"):
    return "".join(chance.choices(letters, k=chance.randrange(most + 1)))


def long_text(chance, cast, most):
    seed = text(chance, 3, "abc") + "z"
    return f"REPLICATE(CAST('{seed}' AS {cast}), {chance.choice([0, 1, 40, most // 4])})"


def moment(chance, digits):
    fraction = f".{chance.randrange(10 ** digits):0{digits}}" if digits else ""
    return (f"{chance.randrange(1990, 2050)}-{chance.randrange(1, 13):02}-"
            f"{chance.randrange(1, 29):02}T{chance.randrange(24):02}:"
            f"{chance.randrange(60):02}:{chance.randrange(59):02}{fraction}")


def decimal(chance, digits, scale):
    whole = chance.randrange(10 ** chance.randrange(digits - scale + 1))
    return f"{chance.choice('+-')}{whole}.{chance.randrange(10 ** scale):0{scale}}"


LITERALS = {
    "bit": lambda c: c.randrange(2),
    "tinyint": lambda c: c.randrange(256),
    "smallint": lambda c: c.randrange(-32768, 32768),
    "int": lambda c: c.randrange(-1, 2) * c.randrange(2 ** c.randrange(31)),
    "bigint": lambda c: c.randrange(-2 ** 62, 2 ** 62),
    "decimal(9,2)": lambda c: decimal(c, 9, 2),
    "numeric(38,10)": lambda c: decimal(c, 38, 10),
    "money": lambda c: decimal(c, 18, 4),
    "smallmoney": lambda c: decimal(c, 9, 4),
    "real": lambda c: f"{c.randrange(-999, 999) / 8}e0",
    "float": lambda c: f"{c.uniform(-1e6, 1e6)!r}e0",
    "date": lambda c: f"'{moment(c, 0)[:10]}'",
    "time(3)": lambda c: f"'{moment(c, 3)[11:]}'",
    "datetime": lambda c: f"'{moment(c, 3)}'",
    "smalldatetime": lambda c: f"'{moment(c, 0)}'",
    "datetime2(7)": lambda c: f"'{moment(c, 7)}'",
    "datetimeoffset(2)": lambda c: f"'{moment(c, 2)}{c.choice(['+00:00', '-05:30', '+09:00'])}'",
    "uniqueidentifier": lambda c: f"'{uuid.UUID(int=c.getrandbits(128))}'",
    "char(5)": lambda c: f"'{text(c, 5)}'",
    "varchar(12)": lambda c: f"'{text(c, 12)}'",
    "nchar(4)": lambda c: f"N'{text(c, 4, 'aЖ€')}'",
    "nvarchar(20)": lambda c: f"N'{text(c, 10, 'ab𝄞Ж ')}'",
    "binary(3)": lambda c: f"0x{c.randbytes(3).hex()}",
    "varbinary(8)": lambda c: f"0x{c.randbytes(c.randrange(9)).hex()}",
    "varchar(3000)": lambda c: long_text(c, "varchar(3000)", 3000),
    "varchar(7000)": lambda c: long_text(c, "varchar(7000)", 7000),
    "nvarchar(max)": lambda c: long_text(c, "nvarchar(max)", 30000),
    "varbinary(max)": lambda c: f"CAST({long_text(c, 'varchar(max)', 30000)} AS varbinary(max))",
    "text": lambda c: long_text(c, "varchar(max)", 20000),
    "xml": lambda c: f"N'<a b=\"{c.randrange(99)}\">{text(c, 5, 'abc')}x</a>'",
    "sql_variant": lambda c: f"CAST({c.choice([c.randrange(99), 2.5])} AS sql_variant)",
    "hierarchyid": lambda c: f"'/{c.randrange(99)}/{c.randrange(4)}/'",
}
IN_ROW_TYPES = list(LITERALS)[:list(LITERALS).index("varchar(3000)")]


class Table:
    """Rows are picked by the column `id`, which is a key in some tables and not in others."""

    def __init__(self, name, types, id_clause="int PRIMARY KEY", index=None, storage=""):
        self.name, self.id_clause, self.index, self.storage = name, id_clause, index, storage
        self.columns = {f"c{number}": each for number, each in enumerate(types)}

    def definition(self):
        columns = "".join(f", {name} {each} NULL" for name, each in self.columns.items())
        index = f"; CREATE {self.index[0]} INDEX ix ON {self.name} ({self.index[1]})" \
            if self.index else ""
        return (f"CREATE TABLE {self.name} (id {self.id_clause}, g int NOT NULL{columns})"
                f" {self.storage}{index}")

    def partitioned(self, name):
        return Table(name, self.columns.values(), self.id_clause, self.index, BY_RANGE)

    def key(self, chance):
        number = chance.randrange(KEYS)
        if self.id_clause.startswith("int"):
            return number
        return f"'{chance.choice('kK')}{number}{chance.choice(['', '', ' '])}'"

    def value(self, chance, column):
        return "NULL" if chance.random() < 0.15 else LITERALS[self.columns[column]](chance)

    def group(self, chance):
        return chance.randrange(10 ** 6 if self.index and "UNIQUE" in self.index[0] else 8)

    def insert(self, chance):
        values = "".join(f", {self.value(chance, column)}" for column in self.columns)
        return (f"INSERT {self.name} ({', '.join(['id', 'g', *self.columns])})"
                f" VALUES ({self.key(chance)}, {self.group(chance)}{values})")

    def update(self, chance):
        columns = chance.sample(list(self.columns), min(chance.randint(1, 3), len(self.columns)))
        changes = ", ".join(f"{column} = {self.value(chance, column)}" for column in columns)
        return f"UPDATE {self.name} SET {changes} WHERE {self._some(chance)}"

    def move(self, chance):
        change = chance.choice([f"id = {self.key(chance)}", f"g = {self.group(chance)}"])
        return f"UPDATE TOP (1) {self.name} SET {change} WHERE id = {self.key(chance)}"

    def mirror(self, chance):
        """Keys that move onto each other within one statement."""
        if not self.id_clause.startswith("int"):
            return self.move(chance)
        low = chance.randrange(KEYS - 4)
        return (f"UPDATE {self.name} SET id = {2 * low + 3} - id"
                f" WHERE id BETWEEN {low} AND {low + 3}")

    def delete(self, chance):
        return f"DELETE TOP (2) FROM {self.name} WHERE {self._some(chance)}"

    def statement(self, chance):
        kind, = chance.choices([self.insert, self.update, self.move, self.mirror, self.delete],
                               [5, 9, 1, 1, 2])
        return kind(chance)

    def _some(self, chance):
        return f"id IN ({', '.join(str(self.key(chance)) for _ in range(chance.randint(1, 3)))})"


NONCLUSTERED = "int PRIMARY KEY NONCLUSTERED"
SMALL = ["int", "varchar(12)", "bit", "nvarchar(20)"]
TABLES = [
    Table("every_type", IN_ROW_TYPES),
    Table("text_key", SMALL, "varchar(9) COLLATE Latin1_General_CI_AS PRIMARY KEY"),
    Table("large_values", ["int", "nvarchar(max)", "varbinary(max)"]),
    Table("legacy_text", ["int", "text"]),
    Table("overflowing", ["int", "varchar(7000)", "varchar(7000)"]),
    Table("odd_types", ["int", "xml", "sql_variant", "hierarchyid"]),
    Table("keyed_heap", SMALL, NONCLUSTERED),
    Table("growing_heap", ["int", "varchar(3000)"], NONCLUSTERED),
    Table("clustered_otherwise", SMALL, NONCLUSTERED, ("UNIQUE CLUSTERED", "g")),
    Table("keyed_groups", SMALL, NONCLUSTERED, ("CLUSTERED", "g")),
    Table("keyless_heap", ["bit", "varchar(3000)"], "int NOT NULL"),
    Table("keyless_groups", ["bit", "varchar(12)"], "int NOT NULL", ("CLUSTERED", "g")),
]
# Each has a twin, with which it can switch partitions.
PARTITIONED_TABLES = [
    table.partitioned(table.name + suffix) for table in TABLES for suffix in ("", "_twin")
    if table.name in ("large_values", "legacy_text", "growing_heap", "keyless_groups")]


def tables_for(mode, tables=TABLES):
    """Change Tracking takes no table without a primary key."""
    return [table for table in tables if mode != "change_tracking" or "KEY" in table.id_clause]


def create_tables(session, tables=TABLES):
    """Also `account`, whose balances sum to zero after every transaction."""
    if any(table.storage for table in tables):
        session.execute(PARTITION_SCHEME)
    for table in tables:
        session.execute(table.definition())
    accounts = ", ".join(f"({number}, 0)" for number in range(ACCOUNTS))
    session.execute("CREATE TABLE account (id int PRIMARY KEY, balance int NOT NULL)")
    session.execute(f"INSERT account VALUES {accounts}")


class Writer:
    def __init__(self, session, seed, tables=TABLES):
        self.session, self.chance, self.tables = session, random.Random(seed), tables
        self.transactions = 0
        session.execute("SET LOCK_TIMEOUT 200")

    def fill(self, rows):
        for table in self.tables:
            for _ in range(rows):
                self._try(table.insert(self.chance))

    def transaction(self):
        chance = self.chance
        try:
            self.session.execute("BEGIN TRAN")
            self._transfer()
            self._statements()
            if chance.random() < 0.2:
                self.session.execute("SAVE TRAN part")
                self._statements()
                self.session.execute("ROLLBACK TRAN part")
                self._statements()
            self.session.execute("ROLLBACK" if chance.random() < 0.1 else "COMMIT")
        except ServerError as error:
            if error.number not in (DEADLOCK, LOCK_TIMEOUT):
                raise
            self.session.execute("IF @@TRANCOUNT > 0 ROLLBACK")
        self.transactions += 1

    def _transfer(self):
        amount = self.chance.randrange(1, 1000)
        for account, sign in zip(sorted(self.chance.sample(range(ACCOUNTS), 2)), "-+"):
            self.session.execute(
                f"UPDATE account SET balance = balance {sign} {amount} WHERE id = {account}")

    def _statements(self):
        for _ in range(self.chance.randint(1, 4)):
            self._try(self.chance.choice(self.tables).statement(self.chance))

    def _try(self, statement):
        try:
            self.session.execute(statement)
        except ServerError as error:
            if error.number not in (DUPLICATE_KEY, DUPLICATE_IN_INDEX):
                raise


class Writers:
    """Runs each writer in a thread of its own, for as long as the `with` lasts."""

    def __init__(self, writers):
        self.writers = writers
        self._stop = threading.Event()
        self._errors = []
        self._threads = [threading.Thread(target=self._run, args=[each]) for each in writers]

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self._stop.set()
        for thread in self._threads:
            thread.join()
        self._raise_errors()

    @property
    def transactions(self):
        self._raise_errors()
        return sum(writer.transactions for writer in self.writers)

    def _run(self, writer):
        try:
            while not self._stop.is_set():
                writer.transaction()
        except Exception as error:
            self._errors.append(error)

    def _raise_errors(self):
        if self._errors:
            raise self._errors[0]


def wait_for_transactions(writers, count):
    wait_for(lambda: writers.transactions >= count)
