-- An LSN has one spelling, which sorts in log order.
\pset format unaligned

SELECT '00000024:00000187:0003'::sqlcapture.lsn;
SELECT sqlcapture.to_lsn('24:1A7:3'), sqlcapture.to_lsn('ffffffff:ffffffff:ffff');

SELECT lsn FROM unnest('{a:10:1, 9:10:1, 10:10:1, 9:f:a, 9:f:9, 9:f:10}'::text[]) AS spelling,
    sqlcapture.to_lsn(spelling) AS lsn
ORDER BY lsn;

-- The order does not depend on the database's locale.
SELECT pg_collation_for('00000024:00000187:0003'::sqlcapture.lsn);
SELECT sqlcapture.to_lsn('24:187:3') < '00000024:0000018a:0001' AS earlier;

-- Another spelling would sort wrongly, so the type refuses it.
SELECT '24:187:3'::sqlcapture.lsn;
SELECT '00000024:000001A7:0003'::sqlcapture.lsn;

SELECT sqlcapture.to_lsn('');
SELECT sqlcapture.to_lsn('24:187');
SELECT sqlcapture.to_lsn('24:187:3:1');
SELECT sqlcapture.to_lsn('24:187:10000');
SELECT sqlcapture.to_lsn('100000000:187:3');
SELECT sqlcapture.to_lsn('24:-187:3');
SELECT sqlcapture.to_lsn('24:xyz:3');
