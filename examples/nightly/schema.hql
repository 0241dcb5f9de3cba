-- The tables, as they are declared on the cluster.

CREATE TABLE events (user_id BIGINT, country STRING, payload STRING COMMENT 'JSON')
PARTITIONED BY (ds STRING)
CLUSTERED BY (user_id) SORTED BY (user_id) INTO 32 BUCKETS
STORED AS ORC TBLPROPERTIES ('orc.compress'='ZLIB');

CREATE TABLE tag_counts (tag STRING, users BIGINT) PARTITIONED BY (ds STRING) STORED AS ORC;

CREATE TABLE user_tags (user_id BIGINT, tags ARRAY<STRING>) PARTITIONED BY (ds STRING, country STRING) STORED AS ORC;
