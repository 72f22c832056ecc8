-- What a role may do, as it is granted one right after another.
CREATE ROLE regress_dba;
CREATE SERVER files FOREIGN DATA WRAPPER sqlcapture OPTIONS (data_file '/nonexistent/erp.mdf');

-- With no grant, it can watch but not act.
SET ROLE regress_dba;
SELECT count(*) FROM sqlcapture.status;
SELECT sqlcapture.create_pipeline('erp', server => 'files');
SELECT sqlcapture.start('erp');
SELECT sqlcapture.pause('erp');
SELECT sqlcapture.reload('erp');
SELECT sqlcapture.drop_pipeline('erp');
SELECT * FROM sqlcapture.readiness('files');
SELECT * FROM sqlcapture.log_records('/nonexistent/erp.ldf');
CREATE SERVER mine FOREIGN DATA WRAPPER sqlcapture;

-- The extension's own tables hold source rows, so all of them are closed.
SELECT count(*) > 0 AS has_tables,
    count(*) FILTER (WHERE has_table_privilege(oid, 'SELECT, INSERT, UPDATE, DELETE')) AS open
FROM pg_class WHERE relnamespace = 'sqlcapture'::regnamespace AND relkind = 'r';

RESET ROLE;
GRANT sqlcapture_admin TO regress_dba;
SET ROLE regress_dba;
SELECT sqlcapture.create_pipeline('erp', server => 'files');
SELECT * FROM sqlcapture.log_records('/nonexistent/erp.ldf', 'files');

-- Local files take pg_read_server_files, whoever named them.
RESET ROLE;
GRANT USAGE ON FOREIGN SERVER files TO regress_dba;
SET ROLE regress_dba;
SELECT sqlcapture.create_pipeline('erp', server => 'files');
SELECT * FROM sqlcapture.log_records('/nonexistent/erp.ldf');
SELECT * FROM sqlcapture.log_records('/nonexistent/erp.ldf', 'files');

-- With it, the call gets as far as the file.
RESET ROLE;
GRANT pg_read_server_files TO regress_dba;
SET ROLE regress_dba;
SELECT sqlcapture.create_pipeline('erp', server => 'files');

RESET ROLE;
DROP SERVER files;
DROP OWNED BY regress_dba;
DROP ROLE regress_dba;
