"""A real log, cut into log backups that land in a folder under a running pipeline."""

import itertools
import uuid

from support import mtf
from support.replay import Replay, pattern_for

BOOT_PAGE = 9 * 8192


def history_of(data_file):
    """What the backups of this data file's database say of themselves."""
    with data_file.open("rb") as file:
        file.seek(BOOT_PAGE)
        boot = file.read(8192)
    return {"database": boot[148:404].decode("utf-16le").rstrip("\u2020"),
            "family": uuid.UUID(bytes_le=boot[504:520]), "fork": uuid.UUID(bytes_le=boot[552:568])}


class Chain(Replay):
    """Its writer's log file is the pipeline's only if it is created with_log_file."""

    def __init__(self, pair, scratch):
        super().__init__(pair, scratch)
        self.folder = scratch / "backups"
        self.folder.mkdir(mode=0o755)
        self.history = history_of(self.data_file)
        self.blocks = self.log.blocks
        # Names fall as LSNs rise.
        self._numbers = itertools.count(9999, -1)
        self.backed_up = 0
        self.first = self.put(self.take(len(self.blocks) - len(self.writer.pending)))

    def create(self, file_pipeline, with_log_file=False, **arguments):
        self.pipeline = file_pipeline(
            self.data_file, self.writer.path if with_log_file else None, start_at=self.start_at,
            tables=[pattern_for(table) for table in self.tables],
            **{"backup_path": self.folder, **arguments})
        self.pipeline.database.execute(f"ALTER DATABASE {self.pipeline.database.name}"
                                       " SET sqlcapture.backup_grace = '1 h'")
        return self.pipeline

    def backup_of(self, start, end, **fields):
        return mtf.log_backup(self.log, self.blocks[start:end], **{**self.history, **fields})

    def take(self, end, **fields):
        """The next backup of the chain, which ends before that block. It is in no file yet."""
        start, self.backed_up = self.backed_up, end
        return self.backup_of(start, end, **fields)

    def ends(self, count):
        """Where to end so many backups, so that each holds a commit and the last all the rest."""
        ends = sorted({self.blocks.index(self.log.block_of(commit)) + 1 for commit in self.commits})
        ends = [end for end in ends if end > self.backed_up]
        assert len(ends) >= count
        return [*(ends[len(ends) * part // count - 1] for part in range(1, count)),
                len(self.blocks)]

    def split(self, count, **fields):
        return [self.take(end, **fields) for end in self.ends(count)]

    def put(self, *sets, name=None, folder=None, **options):
        name = name or f"{next(self._numbers)}.trn"
        return mtf.write((folder or self.folder) / name, *sets, **options)

    def bytes_of(self, *sets, **options):
        return self.put(*sets, name="staged", folder=self.folder.parent, **options).read_bytes()

    def land(self, name, data):
        """The file appears at once, with these bytes."""
        staged = self.folder.parent / "landing"
        staged.write_bytes(data)
        staged.chmod(0o644)
        return staged.replace(self.folder / name)

    def assert_applied(self, backup):
        """The tables show every commit of this backup, and no later one."""
        assert self.pipeline.status().read_lsn < backup.last_lsn
        self.assert_rows_at(backup.last_lsn[:-4] + "0000")

    def assert_finished(self):
        self.pipeline.wait_for_state("streaming", "loading")
        self.pipeline.wait_until_current().assert_current(*self.tables)
        assert self.pipeline.problems() == []
