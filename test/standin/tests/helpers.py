"""What several test modules need."""
import pytest

from support.sqlserver import ServerError
from support.waiting import wait_for


def error_of(connection, sql):
    with pytest.raises(ServerError) as raised:
        connection.execute(sql)
    return raised.value.number


def wait_until_blocked(observer, count=1):
    wait_for(lambda: observer.scalar(
        "SELECT COUNT(*) FROM sys.dm_exec_requests WHERE blocking_session_id > 0") == count)
