"""The server's own use of its tables: from system procedures, and from background sessions."""
import contextlib
from typing import Any, Iterable, Iterator, Optional, Sequence

from ..engine.database import Database
from ..engine.instance import Instance
from ..engine.schema import Table
from ..engine.session import ANSI_OPTIONS, Options, ResultColumn, Session, Variable
from ..errors import SqlError
from ..query import select as queries
from ..query.scope import Scope
from ..sql import statements as s
from ..sql.parser import parse_batch
from ..values.convert import converter
from ..values.types import BIGINT, DATETIME, DATETIME2, NVARCHAR_MAX, builtin

TYPES = {int: BIGINT, bytes: builtin("varbinary(8000)"), str: NVARCHAR_MAX}
SWITCHES = ANSI_OPTIONS | {"CONCAT_NULL_YIELDS_NULL"}


class NoClient:
    """Discards results, and keeps the errors."""
    encrypted, address = False, "<local machine>"

    def __init__(self) -> None:
        self.errors: list[SqlError] = []

    def message(self, error: SqlError) -> None:
        if error.severity > 10:
            self.errors.append(error)

    def check(self) -> None: ...
    def columns(self, columns: Sequence[ResultColumn]) -> None: ...
    def row(self, values: Sequence[Any]) -> None: ...
    def done(self, count: Optional[int], failed: bool = False) -> None: ...
    def database_changed(self, old: str, new: Database) -> None: ...
    def transaction_changed(self, event: str, id: int) -> None: ...
    def flush(self) -> None: ...
    def hang_up(self) -> None: ...
    def ignore_until_closed(self) -> None: ...


def background_session(instance: Instance, database: Database, program: str,
                       client: Optional[NoClient] = None) -> Session:
    session = Session(instance, client or NoClient(), instance.logins["sa"], database, program)
    session.options.switches = set(SWITCHES)
    return session


@contextlib.contextmanager
def as_owner(session: Session, database: Optional[Database] = None, **values: Any
             ) -> Iterator[None]:
    """With every permission, the ANSI options, and `values` as the only variables."""
    saved = session.login, session.options, session.variables, session.database
    session.login, session.database = session.instance.logins["sa"], database or session.database
    session.options = Options(set(SWITCHES), lock_timeout=session.options.lock_timeout,
                              isolation=session.options.isolation)
    session.variables = {"@" + name: Variable(TYPES.get(type(value), BIGINT), value)
                         for name, value in values.items()}
    try:
        yield
    finally:
        session.login, session.options, session.variables, session.database = saved


def parse(text: str) -> Any:
    statement, = parse_batch(text, True).body
    return statement


def select(session: Session, text: str, **values: Any) -> list[tuple[Any, ...]]:
    statement: s.Select = parse(text)
    with as_owner(session, **values):
        return list(queries.compile_query(Scope(session), statement.query).run())


def scalar(session: Session, text: str, **values: Any) -> Any:
    return next((row[0] for row in select(session, text, **values)), None)


def whole_rows(table: Table, rows: Iterable[Sequence[Any]]) -> list[tuple[Any, ...]]:
    """From a value for each column, in their order, to what a TableWriter inserts."""
    positions, result = [column.position for column in table.columns], []
    for row in rows:
        values: list[Any] = [0] + [None] * (table.width - 1)
        for position, value in zip(positions, row, strict=True):
            values[position] = value
        result.append(tuple(values))
    return result


def as_datetime(ticks: int) -> Any:
    return converter(DATETIME2, DATETIME)(ticks)
