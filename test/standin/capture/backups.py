"""BACKUP, msdb's history of log backups, and sys.fn_dump_dblog."""
import os
import pathlib
import uuid
from typing import Iterator, Sequence

from support import mtf

from ..catalog.registry import Rows, table_function, view
from ..engine.database import Database, LogBackup
from ..engine.session import Session
from ..errors import SqlError, unsupported
from ..log.file import NO_LSN, PAGE, SECTOR, Block, LogFile, Lsn, lsn_number, lsn_text
from ..query.scope import Plan, Scope
from ..sql import nodes as n
from ..values.types import INT, builtin
from .log_functions import BOUND, LAST_LSN, arguments_of, log_plan, parse_bound

NULL_DEVICES = ("nul", "nul:", "/dev/null")
DUMP_PARAMETERS = (BOUND, BOUND, builtin("nvarchar(260)"), INT, *[builtin("nvarchar(260)")] * 64)


def _ranges(log: LogFile, first: Lsn, last: Lsn) -> Iterator[mtf.LogRange]:
    with open(log.path or os.devnull, "rb") as file:
        for vlf in sorted(log.vlfs, key=lambda vlf: vlf.sequence):
            start = first[1] * SECTOR if vlf.sequence == first[0] else PAGE
            end = last[1] * SECTOR if vlf.sequence == last[0] else vlf.size
            if first[0] <= vlf.sequence <= last[0] and start < end:
                yield mtf.LogRange(vlf.sequence, vlf.offset, vlf.size, vlf.parity,
                                   vlf.offset + start,
                                   os.pread(file.fileno(), end - start, vlf.offset + start))


def _write(database: Database, backup: LogBackup) -> None:
    if os.path.exists(backup.path) or database.log.encrypted:
        raise unsupported("a backup to a file that exists, or under TDE")
    try:
        mtf.write(pathlib.Path(backup.path), mtf.BackupSet(
            "L", lsn_text(backup.first), lsn_text(backup.last),
            list(_ranges(database.log, backup.first, backup.last)), database=database.name,
            family=uuid.UUID(bytes_le=database.family_guid), fork=uuid.UUID(bytes_le=backup.fork)))
    except OSError as error:
        raise SqlError(3201, f"Cannot open backup device '{backup.path}': {error.strerror}.")


def _back_up_log(session: Session, database: Database, path: str) -> None:
    log = database.log
    if database.backup_lsn is None:
        raise SqlError(4214, "BACKUP LOG cannot be performed because there is no current "
                             "database backup.")
    first = max(database.backup_lsn, log.start)
    backup = LogBackup(next(session.instance.backup_ids), path, database.fork_guid, first,
                       log.next_block(), [block for block in log.blocks if block[:2] >= first[:2]])
    if path.lower() not in NULL_DEVICES:
        _write(database, backup)
    database.log_backups.append(backup)
    database.backup_lsn, database.backup_time = backup.last, session.settings.local_now()
    log.truncate()


def back_up(session: Session, database: Database, is_log: bool, path: str) -> None:
    """A full backup only starts the log chain."""
    if is_log:
        _back_up_log(session, database, path)
        return
    if path.lower() not in NULL_DEVICES:
        raise unsupported("a full backup to a file; only to DISK = 'NUL' or '/dev/null'")
    database.checkpoint(session.instance.oldest_snapshot())
    if database.options["RECOVERY"] != "SIMPLE":
        database.backup_lsn = database.backup_lsn or database.log.next_block()


def _history(session: Session) -> Iterator[tuple[Database, LogBackup]]:
    return ((database, backup) for database in session.instance.databases.values()
            for backup in database.log_backups)


@view("dbo.backupset", """backup_set_id:int media_set_id:int position:int=1 type:char(1)=L
    first_lsn:numeric(25,0) last_lsn:numeric(25,0) database_name:sysname is_damaged:bit=0
    database_guid:uniqueidentifier last_recovery_fork_guid:uniqueidentifier""")
def _sets(session: Session, current: Database) -> Rows:
    return ({"backup_set_id": backup.id, "media_set_id": backup.id, "database_name": database.name,
             "first_lsn": lsn_number(backup.first), "last_lsn": lsn_number(backup.last),
             "database_guid": database.guid, "last_recovery_fork_guid": backup.fork}
            for database, backup in _history(session))


@view("dbo.backupmediafamily", """media_set_id:int family_sequence_number:tinyint=1
    mirror:tinyint=0 device_type:tinyint=2 physical_device_name:nvarchar(260)""")
def _media(session: Session, current: Database) -> Rows:
    return ({"media_set_id": backup.id, "physical_device_name": backup.path}
            for _, backup in _history(session))


def _may_read_backups(session: Session, database: Database, name: str) -> None:
    if not session.login.is_sysadmin:
        raise SqlError(9011, "User does not have permission to query backup files with the virtual "
                             "table DBLog.", severity=14)


@table_function("fn_dump_dblog", _may_read_backups)
def _read_backup(scope: Scope, item: n.FromItem) -> Plan:
    """The file must still be there, though the records come from memory."""
    session, arguments = scope.session, arguments_of(scope, item, DUMP_PARAMETERS)

    def find() -> tuple[Sequence[Block], Lsn, Lsn]:
        start, end, _, _, path, *_ = arguments()
        found = [backup for _, backup in _history(session) if backup.path == path]
        if not found or not os.path.isfile(path):
            raise SqlError(3201, f"Cannot open backup device '{path}'.")
        return (found[-1].blocks, parse_bound(session, start, NO_LSN),
                parse_bound(session, end, LAST_LSN))
    return log_plan(scope, "fn_dump_dblog", find, lambda unit: None)
