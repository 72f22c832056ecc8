-- What the control functions say to calls that they cannot carry out.
CREATE SERVER absent FOREIGN DATA WRAPPER sqlcapture OPTIONS (data_file '/nonexistent/erp.mdf');
CREATE SERVER blank FOREIGN DATA WRAPPER sqlcapture;
CREATE FOREIGN DATA WRAPPER other;
CREATE SERVER other FOREIGN DATA WRAPPER other;

-- No such pipeline
SELECT sqlcapture.start('erp');
SELECT sqlcapture.pause('erp');
SELECT sqlcapture.reload('erp');
SELECT sqlcapture.reload('erp', 'dbo.Orders');
SELECT sqlcapture.drop_pipeline('erp');
CALL sqlcapture.wait_until_current('erp', timeout => '1 s');

-- Null arguments
SELECT sqlcapture.create_pipeline(NULL, server => 'absent');
SELECT sqlcapture.create_pipeline('erp', server => NULL);
SELECT sqlcapture.create_pipeline('erp', server => 'absent', mode => NULL);
SELECT sqlcapture.create_pipeline('erp', server => 'absent', tables => '{NULL}');
SELECT sqlcapture.start(NULL);
SELECT sqlcapture.pause(NULL);
SELECT sqlcapture.reload(NULL);
SELECT sqlcapture.drop_pipeline(NULL);
CALL sqlcapture.wait_until_current(NULL);
SELECT * FROM sqlcapture.readiness(NULL);
SELECT * FROM sqlcapture.log_records(NULL);

-- Bad arguments
SELECT sqlcapture.create_pipeline('', server => 'absent');
SELECT sqlcapture.create_pipeline('erp', server => 'absent', mode => 'magic');
SELECT sqlcapture.create_pipeline('erp', server => 'absent', names => 'camelCase');
SELECT sqlcapture.create_pipeline('erp', server => 'absent', start_at => 'newest');
SELECT sqlcapture.create_pipeline('erp', server => 'absent', tables => '{dbo.[Orders}');

-- Servers that cannot be a source
SELECT sqlcapture.create_pipeline('erp', server => 'nowhere');
SELECT sqlcapture.create_pipeline('erp', server => 'other');
SELECT sqlcapture.create_pipeline('erp', server => 'blank');
SELECT sqlcapture.create_pipeline('erp', server => 'absent');
SELECT * FROM sqlcapture.log_records('/nonexistent/erp.ldf');
SELECT * FROM sqlcapture.log_records('/nonexistent/erp.ldf', 'nowhere');

-- Readiness reports such a fault as a row.
SELECT requirement, ok, severity, detail, fix FROM sqlcapture.readiness('absent') WHERE NOT ok \gx

SELECT count(*) AS pipelines FROM sqlcapture.status;

DROP SERVER absent, blank, other;
DROP FOREIGN DATA WRAPPER other;
