from support.modes import SourceSetup


class Setup(SourceSetup):
    def prepare(self):
        self.source.execute(f"ALTER ROLE db_owner ADD MEMBER {self.source.login}")
