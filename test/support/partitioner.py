"""Seeded random maintenance of a workload's partitioned tables."""

from support.sqlserver import ServerError
from support.workload import DEADLOCK, KEYS, PARTITION_BOUNDARIES


class Partitioner:
    def __init__(self, session, tables, mode):
        self.session, self.tables = session, [table.name for table in tables]
        self.boundaries = set(PARTITION_BOUNDARIES)
        self.kinds = [self.split_or_merge, self.rebuild]
        # SQL Server refuses a switch under Change Tracking, and TRUNCATE under CDC.
        self.kinds += [self.switch] * 3 * (mode != "change_tracking")
        self.kinds += [self.truncate] * (mode != "cdc")

    def change_something(self, chance):
        try:
            chance.choice(self.kinds)(chance, chance.choice(self.tables),
                                      chance.randint(1, len(self.boundaries) + 1))
        except ServerError as error:
            if error.number != DEADLOCK:
                raise

    def split_or_merge(self, chance, table, partition):
        boundary = chance.randrange(10, KEYS, 10)
        verb = "MERGE" if boundary in self.boundaries else "SPLIT"
        self.session.execute(f"ALTER PARTITION FUNCTION ranges() {verb} RANGE ({boundary})")
        self.boundaries ^= {boundary}

    def rebuild(self, chance, table, partition):
        self.session.execute(f"ALTER TABLE {table} REBUILD PARTITION = {partition}")

    def truncate(self, chance, table, partition):
        self.session.execute(f"TRUNCATE TABLE {table} WITH (PARTITIONS ({partition}))")

    def switch(self, chance, table, partition):
        twin = table.removesuffix("_twin") if table.endswith("_twin") else f"{table}_twin"
        low, high = [0, *sorted(self.boundaries), KEYS][partition - 1:partition + 1]
        self.session.execute(f"""
            BEGIN TRAN
            DELETE {twin} WITH (TABLOCKX) WHERE id >= {low} AND id < {high}
            ALTER TABLE {table} SWITCH PARTITION {partition} TO {twin} PARTITION {partition}
            COMMIT""")
