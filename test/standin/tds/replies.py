"""The token stream that answers a request."""
import struct
from typing import Any, Optional, Sequence

from ..engine.database import Database
from ..engine.instance import Latch
from ..engine.session import DEFAULT_TEXT_SIZE, ResultColumn, Session, Variable
from ..errors import Cancelled, Disconnected, SqlError
from ..settings import SERVER_NAME
from .channel import ATTENTION, Channel
from .columns import Wire, describe, long_text, short_text

DONE, DONE_PROCEDURE, DONE_IN_PROCEDURE = 0xFD, 0xFE, 0xFF
MORE, FAILED, COUNTED, ATTENDED = 0x01, 0x02, 0x10, 0x20
ERROR, INFO, LOGIN_ACK, ENVIRONMENT = 0xAA, 0xAB, 0xAD, 0xE3
TRANSACTION_EVENTS = {"BEGIN": 8, "COMMIT": 9, "ROLLBACK": 10}
BUFFERED_BYTES = 32768


class Replies:
    """Used with the latch held, which it releases while it waits for the socket."""

    def __init__(self, channel: Channel, latch: Latch, address: str) -> None:
        self._channel, self._latch, self.address = channel, latch, address
        self.encrypted = channel.encrypted
        self.session: Optional[Session] = None
        self.in_procedure = False
        self._buffer = bytearray()
        self._wires: list[Wire] = []
        self._last_done: Optional[tuple[int, int]] = None   # held until we know if more follows
        self._failed = False

    def _put_done(self, token: int, status: int, count: int) -> None:
        self._buffer += struct.pack("<BHHQ", token, status, 0xC1, count)

    def put(self, data: bytes) -> None:
        if self._last_done:
            status, count = self._last_done
            self._put_done(DONE_IN_PROCEDURE if self.in_procedure else DONE, status | MORE, count)
            self._last_done = None
        self._buffer += data
        if len(self._buffer) > BUFFERED_BYTES:
            self.flush()

    def put_token(self, token: int, body: bytes) -> None:
        self.put(struct.pack("<BH", token, len(body)) + body)

    def flush(self, last: bool = False) -> None:
        data, self._buffer = self._buffer, bytearray()
        with self._latch.released():
            self._channel.send(data, last)

    def check(self) -> None:
        if self._channel.has_input():
            with self._latch.released():
                kind, _ = self._channel.read_message()
            raise Cancelled if kind == ATTENTION else Disconnected

    def hang_up(self) -> None:
        self._channel.hang_up()

    def ignore_until_closed(self) -> None:
        with self._latch.released():
            while True:
                self._channel.read_message()

    def columns(self, columns: Sequence[ResultColumn]) -> None:
        text_size = self.session.options.text_size if self.session else DEFAULT_TEXT_SIZE
        described = [describe(column, text_size) for column in columns]
        self._wires = [wire for _, wire in described]
        self.put(struct.pack("<BH", 0x81, len(columns)) + b"".join(
            metadata + short_text(c.name) for (metadata, _), c in zip(described, columns)))

    def row(self, values: Sequence[Any]) -> None:
        if values.count(None) * 4 > len(values):
            nulls = sum(1 << i for i, value in enumerate(values) if value is None)
            self.put(b"\xd2" + nulls.to_bytes((len(values) + 7) // 8, "little") + b"".join(
                [wire.write(v) for wire, v in zip(self._wires, values) if v is not None]))
        else:
            self.put(b"\xd1" + b"".join([wire.null if value is None else wire.write(value)
                                         for wire, value in zip(self._wires, values)]))

    def done(self, count: Optional[int], failed: bool = False) -> None:
        ends_rows, self._wires, self._failed = bool(self._wires), [], self._failed or failed
        if self.in_procedure and count is None and not failed and not ends_rows:
            return
        self.put(b"")
        self._last_done = FAILED * failed | COUNTED * (count is not None), count or 0

    def message(self, error: SqlError) -> None:
        self.put_token(ERROR if error.severity > 10 else INFO,
                       struct.pack("<IBB", error.number, error.state, error.severity)
                       + long_text(error.message) + short_text(SERVER_NAME) + short_text("")
                       + struct.pack("<I", 1))

    def environment(self, kind: int, new: str, old: str = "") -> None:
        self.put_token(ENVIRONMENT, bytes([kind]) + short_text(new) + short_text(old))

    def database_changed(self, old: str, new: Database) -> None:
        self.environment(1, new.name, old)
        self.message(SqlError(5701, f"Changed database context to '{new.name}'.", severity=0))
        self.put_token(ENVIRONMENT, b"\x07\x05" + new.collation.wire + b"\0")

    def transaction_changed(self, event: str, id: int) -> None:
        descriptor = struct.pack("<BQ", 8, id)
        self.put_token(ENVIRONMENT, bytes([TRANSACTION_EVENTS[event]])
                       + (descriptor + b"\0" if event == "BEGIN" else b"\0" + descriptor))

    def procedure_results(self, outputs: Sequence[tuple[int, str, Variable]]) -> None:
        self.put(struct.pack("<Bi", 0x79, self._failed))
        for ordinal, name, variable in outputs:
            metadata, wire = describe(ResultColumn(name, variable.type, True), 2 ** 31 - 1)
            self.put(struct.pack("<BH", 0xAC, ordinal) + short_text(name) + b"\x01" + metadata
                     + (wire.null if variable.value is None else wire.write(variable.value)))

    def finish(self, attended: bool = False) -> None:
        if attended:
            self._put_done(DONE, ATTENDED, 0)
        elif self.in_procedure:
            self.put(b"")
            self._put_done(DONE_PROCEDURE, FAILED * self._failed, 0)
        else:
            self._put_done(DONE, *self._last_done or (0, 0))
        self._last_done, self._wires = None, []
        self.in_procedure = self._failed = False
        self.flush(last=True)
