"""Changing a pipeline that runs: its policies and its set of tables."""

import psycopg2
import pytest

pytestmark = pytest.mark.parametrize("mode", ["log"])

SHOP = """
    CREATE TABLE dbo.Orders (Id int PRIMARY KEY, Total int NOT NULL);
    CREATE TABLE dbo.Notes (Id int NOT NULL PRIMARY KEY NONCLUSTERED, Note varchar(20));
    INSERT dbo.Orders VALUES (1, 10), (2, 20);
    INSERT dbo.Notes VALUES (1, 'a'), (2, 'b');
"""


def policies(pipeline):
    status = pipeline.status()
    return status.on_ddl, status.on_new_table, status.on_problem, status.local_writes


def test_policies_change_one_by_one_and_each_call_is_an_event(follow):
    pipeline = follow(SHOP, on_ddl="quarantine")
    assert policies(pipeline) == ("quarantine", "add", "heal", "refuse")
    pipeline.alter(on_new_table="ignore", on_ddl=None).alter(on_problem="Quarantine")
    with pytest.raises(psycopg2.errors.InvalidParameterValue, match='"allow" and "refuse"'):
        pipeline.alter(on_ddl="follow", local_writes="yes")
    assert policies(pipeline) == ("quarantine", "ignore", "quarantine", "refuse")

    created, *others = [event.detail for event in pipeline.pause().events("control")]
    assert created.startswith("create_pipeline('erp', server => 'erp'")
    assert others == ["start('erp')", "alter_pipeline('erp', on_new_table => 'ignore')",
                      "alter_pipeline('erp', on_problem => 'Quarantine')", "pause('erp')"]
