from support.modes import SourceSetup


class Setup(SourceSetup):
    def server_options(self, start_log_broker):
        return start_log_broker(self.source)
