import threading

from support.modes import SourceSetup

LOG_END = "SELECT log_end_lsn FROM sys.dm_db_log_stats(DB_ID())"


class Setup(SourceSetup):
    """A job backs the log up whenever it has grown."""

    def __init__(self, source):
        super().__init__(source)
        self._stop = threading.Event()
        self._job = None

    def server_options(self, start_log_broker):
        broker, options = start_log_broker(self.source)
        self.resume()
        return broker, {**options, "log_file": None, "backup_path": self.source.backup_folder()}

    def resume(self):
        self._stop.clear()
        self._job = threading.Thread(target=self._run)
        self._job.start()

    def close(self):
        self._stop.set()
        if self._job:
            self._job.join()

    def _run(self):
        backed_up = None
        with self.source.server.connect(self.source.name) as session:
            while not self._stop.wait(0.05):
                if (end := session.scalar(LOG_END)) != backed_up:
                    self.source.back_up_log_to_file(session)
                    backed_up = end
