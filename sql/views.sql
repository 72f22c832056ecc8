-- The columns that users' queries rely on.  With no pipeline, every view is empty.
\pset format unaligned

SELECT pipeline, mode, state, applied_lsn, lag, changes_applied, source_lookups, rows_ahead
FROM sqlcapture.status \gdesc
SELECT pipeline, source_schema, source_table, target, state FROM sqlcapture.tables \gdesc
SELECT pipeline, source_schema, source_table, code, detail, fix, since
FROM sqlcapture.problems \gdesc
SELECT pipeline, source_schema, source_table, rows_done, percent, eta
FROM sqlcapture.load_progress \gdesc
SELECT pipeline, source_schema, source_table, ordinal, source_column, source_type, target_column,
    target_type
FROM sqlcapture.columns \gdesc
SELECT requirement, source_schema, source_table, ok, severity, detail, fix
FROM sqlcapture.readiness('erp') \gdesc
SELECT lsn, operation, context, transaction_id FROM sqlcapture.log_records('erp.ldf') \gdesc

SELECT (SELECT count(*) FROM sqlcapture.status) AS status,
    (SELECT count(*) FROM sqlcapture.tables) AS tables,
    (SELECT count(*) FROM sqlcapture.problems) AS problems,
    (SELECT count(*) FROM sqlcapture.load_progress) AS load_progress,
    (SELECT count(*) FROM sqlcapture.columns) AS columns;
