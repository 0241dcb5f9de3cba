-- What v1.skep was made from. That file is never made again: it stands for the files that users have.

CREATE DATABASE archive COMMENT 'old things' WITH DBPROPERTIES ('owner' = 'ada', 'keep' = 'always');

-- Every type: its least and greatest values, an ordinary one, and NULL.
CREATE TABLE types (
  id INT NOT NULL COMMENT 'the row', flag BOOLEAN DEFAULT true, tiny TINYINT, small SMALLINT, big BIGINT, single FLOAT,
  dbl DOUBLE, narrow DECIMAL(9,2), wide DECIMAL(38,10), txt STRING, short VARCHAR(5), fixed CHAR(4), raw BINARY,
  day DATE, moment TIMESTAMP, list ARRAY<INT>, pairs MAP<STRING, ARRAY<DOUBLE>>, record STRUCT<x: TINYINT, y: STRING>
) COMMENT 'one of each' STORED AS ORC TBLPROPERTIES ('purpose' = 'format');
INSERT INTO types VALUES
  (-2147483648, false, -128, -32768, -9223372036854775807 - 1, -3.4e38, -1.7e308, -9999999.99,
   -9999999999999999999999999999.9999999999, '', '', '', x'', '0001-01-01', '0001-01-01 00:00:00', array(),
   map('', array()), named_struct('x', -128Y, 'y', '')),
  (2147483647, true, 127, 32767, 9223372036854775807, float('Infinity'), double('NaN'), 9999999.99,
   9999999999999999999999999999.9999999999, concat(repeat('日本', 20), '\0'), 'naïve', 'full', x'00ff', '9999-12-31',
   '9999-12-31 23:59:59.999999999', array(1, NULL, 3), map('a', array(1.5D, NULL), 'b', NULL),
   named_struct('x', 127Y, 'y', NULL)),
  (7, true, 1, 2, 3, 0.25, -0.0D, 1.5, 0.0000000001, 'bee', 'hive', 'ab', x'41', '2025-03-04', '2025-03-04 05:06:07',
   array(7), map('k', array(0.5D)), named_struct('x', 1Y, 'y', 'z')),
  (0, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL);

-- The bucket hash of every type.
CREATE TABLE hashed CLUSTERED BY (id, flag, tiny, small, big, single, dbl, narrow, wide, txt, short, fixed, raw, day,
  moment, list, record) INTO 1000 BUCKETS AS SELECT * FROM types;

-- Every encoding.
CREATE TABLE encodings SORTED BY (rising) AS
SELECT n * 5 + pmod(xxhash64(n), 4) AS rising, 7 AS same, CAST(NULL AS INT) AS nothing, n DIV 100 * 37 % 11 AS stretches,
  pmod(xxhash64(n), 50) * 300 AS stepped, xxhash64(n % 3) AS few, xxhash64(n) AS noise,
  pmod(xxhash64(n), 9999) / 100 AS hundredths, CAST(pmod(xxhash64(n), 999) / 10 AS FLOAT) AS tenths,
  if(n % 5 = 0, NULL, concat('colour ', n % 7)) AS colour, concat('https://example.org/hives/', n, '/frames') AS url,
  array(concat('tag ', n % 2)) AS tags, CAST(n % 2 * 1e25 AS DECIMAL(30,0)) AS huge
FROM range(400) r(n);
CREATE TABLE essays AS SELECT n, repeat(md5(CAST(n AS STRING)), 40) AS essay FROM range(3) r(n);

-- Two row groups that share a dictionary, and both kinds of sketch and of delete vector.
CREATE TABLE tall SORTED BY (n) AS SELECT n, concat('part ', n DIV 9000 % 3) AS part FROM range(66000) r(n);
DELETE FROM tall WHERE n IN (0, 300, 65535) OR n > 61000 AND n % 2 = 0;

-- Partition keys of each kind. Layouts that differ between partitions, and a partition of two runs.
CREATE TABLE archive.events (id BIGINT, note STRING) PARTITIONED BY (day DATE, site STRING, live BOOLEAN, rate DOUBLE)
CLUSTERED BY (id) SORTED BY (note DESC, id) INTO 4 BUCKETS SKEWED BY (id, note) ON ((1, 'note 1'), (2, 'note 2'));
INSERT INTO archive.events SELECT n, nullif(concat('note ', n % 3), 'note 0'), '2025-03-04', 'a/b', true, -1.5 FROM range(60) r(n);
INSERT INTO archive.events VALUES (-1, 'late', '2025-03-04', 'a/b', true, -1.5), (-2, 'lost', NULL, NULL, NULL, NULL);
ALTER TABLE archive.events CLUSTERED BY (note) INTO 2 BUCKETS;
INSERT INTO archive.events VALUES (5, 'new', '1969-12-31', 'c', false, 2);

-- Nested values in a definition.
ALTER TABLE types SKEWED BY (list, pairs, record) ON ((array(7), map('k', array(0.5D)), named_struct('x', 1Y, 'y', 'z')));

-- A tree of two levels.
CREATE TABLE daily PARTITIONED BY (day) AS SELECT n * n AS square, CAST(n AS INT) AS day FROM range(150) r(n);

-- A run that is older than its table's columns and name.
CREATE TABLE draft (gone INT, widened INT, retyped INT);
INSERT INTO draft VALUES (1, 2, 3);
ALTER TABLE draft CHANGE retyped retyped STRING;
ALTER TABLE draft DROP COLUMN gone;
ALTER TABLE draft CHANGE widened widened BIGINT;
ALTER TABLE draft ADD COLUMNS (added DATE);
ALTER TABLE draft RENAME TO altered;

CREATE EXTERNAL TABLE outside (line STRING) PARTITIONED BY (year INT)
ROW FORMAT SERDE 'org.apache.hadoop.hive.serde2.OpenCSVSerde' WITH SERDEPROPERTIES ('separatorChar' = ';')
LOCATION '/warehouse/outside';
ALTER TABLE outside ADD PARTITION (year = 2025) LOCATION '/warehouse/elsewhere';

-- Only a view's columns can have these types.
CREATE VIEW spans AS SELECT id, NULL AS nothing, INTERVAL '1-6' YEAR TO MONTH AS months, moment - moment AS nanos FROM types;

-- Materialized views: both layouts, each kept up through an append; a stale one; and one that no version describes.
CREATE TABLE shops AS SELECT * FROM (VALUES (1, 'Ayr', 'north'), (2, 'Ely', '')) v (id, town, region);
CREATE TABLE sales PARTITIONED BY (week) AS SELECT n AS sale, CAST(n % 3 AS INT) AS shop, n % 2 AS week FROM range(9) r(n);
CREATE MATERIALIZED VIEW redundant PARTITIONED ON (region) TBLPROPERTIES ('layout' = 'redundant')
AS SELECT sale, town, region FROM sales JOIN shops ON shop = id;
CREATE MATERIALIZED VIEW indexed TBLPROPERTIES ('layout' = 'indexed')
AS SELECT sale, town, week FROM sales LEFT JOIN shops ON shop = id;
INSERT INTO sales VALUES (9, 2, 1), (10, 7, 2);
CREATE MATERIALIZED VIEW unversioned AS SELECT count(*) > 0 AS has_any FROM sys.keywords;
CREATE MATERIALIZED VIEW outdated DISABLE REWRITE AS SELECT max(widened) AS most FROM altered;
INSERT INTO altered VALUES (4, 'five', '2025-03-06');

-- So that the free-space log has more than its first record.
ALTER DATABASE archive SET DBPROPERTIES ('keep' = 'always');
