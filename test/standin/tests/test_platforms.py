"""Looking like a managed service, or a distant one."""
import time

from .helpers import error_of


def test_on_rds_an_owner_enables_cdc_through_msdb(server, sa):
    sa.execute("CREATE LOGIN o WITH PASSWORD = 'p' CREATE USER o ALTER ROLE db_owner ADD MEMBER o")
    with server.connect(user="o", password="p") as owner:
        assert error_of(owner, "EXEC msdb.dbo.rds_cdc_enable_db 'demo'") == 2812
        server.configure(platform="rds")
        assert owner.scalar("SELECT DB_ID('rdsadmin')")
        assert error_of(owner, "EXEC sys.sp_cdc_enable_db") == 22902
        owner.execute("EXEC msdb.dbo.rds_cdc_enable_db 'demo'")
    assert sa.query("SELECT name FROM sys.databases WHERE is_cdc_enabled = 1") == [("demo",)]


def test_azure_has_one_database_and_no_server(server, sa):
    server.configure(platform="azure")
    assert sa.query("SELECT SERVERPROPERTY('EngineEdition'), SERVERPROPERTY('ProductVersion')") == [
        (5, "12.0.2000.8")]
    assert [error_of(sa, sql) for sql in (
        "USE master", "SELECT * FROM master.sys.objects", "SELECT * FROM sys.dm_server_services",
        "GRANT VIEW SERVER STATE TO sa")] == [40508, 40515, 208, 40521]


def test_a_round_trip_takes_at_least_its_delay(server, sa):
    server.configure(round_trip_ms=50)
    start = time.monotonic()
    sa.execute("SELECT 1")
    assert time.monotonic() - start >= 0.05
