"""A connection that fails says why and what to do, shows no secret, and works again afterwards."""

import socket
import struct
import threading

import pytest

from support.relay import Relay
from support.servers import create_server

ROWS = """CREATE TABLE t (id int PRIMARY KEY) INSERT t VALUES (0)
          DECLARE @n int = 1
          WHILE @n < 2048 BEGIN INSERT t SELECT id + @n FROM t SET @n = @n * 2 END"""
READ = "SELECT count(id) FROM t"
# A packet's header, then the one option "encryption is on".
PRELOGIN_REPLY = struct.pack(">BBH4xBHHBB", 4, 1, 15, 1, 6, 1, 0xFF, 1)


@pytest.fixture
def declare(database, cluster):
    """Declares the table t. Afterwards, checks that no password has reached the log."""
    position, passwords = cluster.log_position(), []

    def run(source, **options):
        passwords.append(options.get("password") or source.password)
        source.execute(ROWS)
        source.create_server(database, **options)
        database.execute("CREATE FOREIGN TABLE t (id int) SERVER erp")

    yield run
    assert not any(password in cluster.log(position) for password in passwords)


def fails(database, sqlstate, code):
    """The message and the hint of the error that reading t raises."""
    error = database.fails(sqlstate, READ)
    assert f'"{code}"' in error.message_detail
    return error.message_primary, error.message_hint


def test_a_wrong_password(declare, sqlserver, database):
    declare(sqlserver, password="Wrong-password-1")
    message, hint = fails(database, "28P01", "login-failed")
    assert sqlserver.login in message and "password" in hint
    database.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER erp OPTIONS (SET password %s)",
                     sqlserver.password)
    assert database.one(READ) == 2048


def test_a_changed_mapping_is_not_served_by_an_old_connection(declare, sqlserver, database):
    declare(sqlserver)
    assert database.one(READ) == 2048
    database.execute("ALTER USER MAPPING FOR CURRENT_USER SERVER erp OPTIONS (SET user 'nobody')")
    fails(database, "28P01", "login-failed")


@pytest.mark.parametrize("options, words", [
    ({"user": None}, "no user"), ({"password": None}, "no user and password"),
    ({"password": "long-secret" * 12}, "too long"), ({"database": "nowhere"}, "no database")])
def test_a_login_that_cannot_work(declare, sqlserver, database, options, words):
    declare(sqlserver, **options)
    assert words in fails(database, "28P01", "login-failed")[0]


def test_a_login_without_a_user_in_the_database(declare, sqlserver, database):
    declare(sqlserver)
    sqlserver.execute(f"DROP USER {sqlserver.login}")
    sqlserver.execute(fails(database, "28P01", "login-failed")[1])
    assert "grant the login SELECT" in fails(database, "42P01", "object-missing")[1]
    sqlserver.execute(f"GRANT VIEW DEFINITION ON t TO {sqlserver.login}")
    assert "SELECT permission" in fails(database, "42501", "permission-missing")[0]
    sqlserver.execute(f"GRANT SELECT ON t TO {sqlserver.login}")
    assert database.one(READ) == 2048


def test_a_dead_server(declare, private_sqlserver, database):
    source = private_sqlserver()
    declare(source)
    assert database.one(READ) == 2048
    with source.standin.outage():
        message, hint = fails(database, "08006", "source-unreachable")
    assert f"port {source.server.port}" in message and "refused" in message and "host is up" in hint
    assert database.one(READ) == 2048


def test_a_connection_that_died_in_the_pool_is_replaced(declare, sqlserver, database):
    declare(sqlserver)
    assert database.one(READ) == 2048
    sqlserver.standin.disconnect(sqlserver.login)
    assert database.one(READ) == 2048


def test_a_server_that_never_answers_a_login(declare, private_sqlserver, database):
    source = private_sqlserver()
    declare(source)
    source.standin.configure(logins="silent")
    database.execute("SET sqlcapture.source_timeout = '1s'")
    assert "timed out" in fails(database, "08006", "source-unreachable")[0]


@pytest.mark.parametrize("replies", [0, 1])
def test_a_hang_up_during_login_is_not_blamed_on_the_certificate(declare, sqlserver, database,
                                                                 replies):
    def hang_up(listener):
        with listener.accept()[0] as client:
            for _ in range(replies):
                client.recv(4096)
                client.sendall(PRELOGIN_REPLY)
            client.recv(4096)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        declare(sqlserver, host="127.0.0.1", port=listener.getsockname()[1], encryption="require")
        server = threading.Thread(target=hang_up, args=[listener], daemon=True)
        server.start()
        fails(database, "08006", "source-unreachable")
        server.join()


@pytest.mark.parametrize("after_rows", [0, 1200])
@pytest.mark.parametrize("action, error, sqlstate, code, words", [
    ("error", 50000, "HV000", "source-error", "error 50000"),
    ("error", 1205, "55P03", "source-busy", "error 1205"),
    ("close", 0, "08006", "source-unreachable", "lost the connection"),
    ("silence", 0, "08006", "source-unreachable", "timed out")])
def test_a_result_that_ends_early_is_an_error(declare, sqlserver, database, after_rows, action,
                                              error, sqlstate, code, words):
    declare(sqlserver)
    sqlserver.standin.fault(action, after_rows, "dbo.t", sqlserver.login, times=2, error=error)
    database.execute("SET sqlcapture.source_timeout = '2s'" if action == "silence" else "SELECT")
    assert words in fails(database, sqlstate, code)[0]
    sqlserver.standin.clear_faults()
    database.execute("RESET sqlcapture.source_timeout")
    assert database.one(READ) == 2048


def test_a_cancel_breaks_a_silence_in_mid_result(declare, sqlserver, database):
    declare(sqlserver)
    sqlserver.standin.fault("silence", 1200, "dbo.t", sqlserver.login)
    database.execute("SET sqlcapture.source_timeout = '1h'; SET statement_timeout = '2s'")
    database.fails("57014", READ)
    database.execute("RESET statement_timeout")
    assert database.one(READ) == 2048


def test_a_certificate_from_another_authority(declare, sqlserver, private_sqlserver, database):
    declare(sqlserver, encryption="require", ca_file=private_sqlserver().standin.ca_file)
    assert "prefer" in fails(database, "08001", "certificate-rejected")[1]
    database.execute("ALTER SERVER erp OPTIONS (DROP ca_file)")
    assert "system's store" in fails(database, "08001", "certificate-rejected")[0]
    database.execute("ALTER SERVER erp OPTIONS (ca_file '/nowhere/ca.pem')")
    assert "No such file" in fails(database, "08001", "certificate-rejected")[0]
    database.execute("ALTER SERVER erp OPTIONS (SET encryption 'prefer')")
    assert database.one(READ) == 2048


def test_a_certificate_for_another_host(declare, sqlserver, database):
    # Another spelling of the stand-in's address, which its certificate does not list.
    declare(sqlserver, host="127.1", ca_file=sqlserver.standin.ca_file)
    assert '"127.1"' in fails(database, "08001", "certificate-rejected")[0]
    database.execute("ALTER SERVER erp OPTIONS (SET host 'localhost')")
    assert database.one(READ) == 2048


def test_a_cut_handshake_is_not_blamed_on_the_certificate(sqlserver, database):
    """That problem would halt a pipeline, where a cut connection is only tried again."""
    def cut(link):
        if length is None:
            link.cut()
        link.bytes_until_cut = length

    with Relay(sqlserver.standin.port, cut) as relay:
        sqlserver.create_server(database, port=relay.port)
        for length in [*[None] * 10, *range(60), 100, 400]:
            database.fails("08006", "IMPORT FOREIGN SCHEMA dbo FROM SERVER erp INTO public")


def test_a_server_without_tls_is_refused_even_under_prefer(declare, private_sqlserver, database):
    source = private_sqlserver()
    declare(source, encryption="prefer")
    source.standin.configure(tls="off")
    assert "TLS" in fails(database, "08006", "source-unreachable")[0]


@pytest.mark.parametrize("address", ["{},{}", "tcp:{},{}", "{}\\SALES,{}"])
def test_a_host_may_carry_its_port(declare, sqlserver, database, address):
    declare(sqlserver, host=address.format(sqlserver.server.host, sqlserver.server.port), port=None)
    assert database.one(READ) == 2048


@pytest.mark.parametrize("option, value", [
    ("host", "sql1\nencryption = off"), ("host", "sql1,0"), ("host", "sql1\\"), ("host", "a b"),
    ("host", "x" * 300), ("ca_file", "ca.pem"), ("ca_file", "/a;b.pem"), ("ca_file", "/a\nb")])
def test_options_that_freetds_would_misread_are_refused(database, option, value):
    assert option in database.fails(
        "22023", f"CREATE SERVER s FOREIGN DATA WRAPPER sqlcapture OPTIONS ({option} %s)",
        value).message_primary


def test_a_file_source_has_no_foreign_tables(database):
    create_server(database, "erp", data_file="/data/erp.mdf")
    database.execute("CREATE FOREIGN TABLE t (id int) SERVER erp")
    assert "has no host" in fails(database, "0A000", "source-unsupported")[0]
