"""What a user hangs on a target table, and nothing that sqlcapture does may take away."""


class UsersExtras:
    """An index, a view and a grant, on a target that has a column "id"."""

    def __init__(self, database, target):
        self.database = database
        database.execute(f"""
            CREATE INDEX users_index ON {target} (id DESC);
            CREATE VIEW public.users_view AS SELECT id FROM {target};
            GRANT SELECT ON {target} TO pg_monitor""")
        (self.oid,), = database.query("SELECT %s::regclass::oid", target)

    def assert_intact(self):
        (target, is_granted), = self.database.query("""
            SELECT indrelid::regclass::text, has_table_privilege('pg_monitor', indrelid, 'SELECT')
            FROM pg_index JOIN pg_class ON oid = indexrelid
            WHERE relname = 'users_index' AND indrelid = %s AND indisvalid""", self.oid)
        assert is_granted
        assert (self.database.query("SELECT id FROM public.users_view ORDER BY id")
                == self.database.query(f"SELECT id FROM {target} ORDER BY id"))
