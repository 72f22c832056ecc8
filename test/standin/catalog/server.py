"""Views of the server's options and services."""
from ..engine.database import Database
from ..engine.session import Session
from ..values.types import INT, Variant
from .registry import Rows, needs, view


@view("configurations", "name:nvarchar(35) value:sql_variant value_in_use:sql_variant "
                        "is_dynamic:bit=1 is_advanced:bit=0")
def _configurations(session: Session, database: Database) -> Rows:
    instance = session.instance
    return ({"name": name, "value": Variant(INT, value),
             "value_in_use": Variant(INT, instance.configuration_in_use[name])}
            for name, value in instance.configuration.items())


@view("dm_server_services", """servicename:nvarchar(256) startup_type:int=2
    startup_type_desc:nvarchar(256)=Automatic status:int status_desc:nvarchar(256)""",
      needs("VIEW SERVER STATE", "VIEW SERVER SECURITY STATE"))
def _services(session: Session, database: Database) -> Rows:
    for name, state in (("SQL Server", "running"), ("SQL Server Agent", session.settings.agent)):
        yield {"servicename": f"{name} (MSSQLSERVER)", "status": 4 if state == "running" else 1,
               "status_desc": state.title()}
