#!/usr/bin/env bash
# Loads one day, given as 2025-03-01, through all the layers. Nothing here knows of skep.
set -euo pipefail
day=$1
here=$(cd "$(dirname "$0")" && pwd)

hive -S -f "$here/tables.hql"

hive -S --database shop -e "
LOAD DATA INPATH '/landing/clicks/$day' OVERWRITE INTO TABLE ods_clicks PARTITION (dt = '$day');
ALTER TABLE ods_customers ADD IF NOT EXISTS PARTITION (dt = '$day') LOCATION '/landing/customers/$day';
"

hive -S --database shop -e "
SET mapreduce.job.queuename=etl;
SET hive.exec.dynamic.partition.mode=nonstrict;
ADD FILE $here/visits.py;

INSERT OVERWRITE TABLE dwd_clicks PARTITION (dt, action)
SELECT customer_id, ts, visit, amount, '$day', action
FROM (
  SELECT TRANSFORM (customer_id, ts, action, amount) USING 'python3 visits.py'
    AS (customer_id BIGINT, ts BIGINT, action STRING, amount DECIMAL(10,2), visit INT)
  FROM (
    SELECT CAST(j.customer AS BIGINT) AS customer_id, CAST(j.ts AS BIGINT) AS ts, j.action, j.amount
    FROM ods_clicks LATERAL VIEW json_tuple(line, 'customer', 'ts', 'action', 'amount') j AS customer, ts, action, amount
    WHERE dt = '$day' AND j.customer IS NOT NULL
    DISTRIBUTE BY customer_id SORT BY customer_id, ts
  ) parsed
) numbered;
"

# Each version ends the day before the next begins, so running a day again changes nothing.
hive -S --database shop -hivevar day="$day" -e "
ADD JAR hdfs:///lib/shop-udfs.jar;
CREATE TEMPORARY FUNCTION mask_phone AS 'com.example.shop.MaskPhone';

WITH versions AS (
  SELECT id, phone, city, valid_from FROM dim_customers WHERE valid_from <> '\${day}'
  UNION ALL
  SELECT id, mask_phone(phone) AS phone, city, dt AS valid_from FROM ods_customers WHERE dt = '\${day}'
)
INSERT OVERWRITE TABLE dim_customers
SELECT id, phone, city, valid_from,
       nvl(CAST(date_sub(lead(valid_from) OVER (PARTITION BY id ORDER BY valid_from), 1) AS STRING), '9999-12-31')
FROM versions;
"

hive -S --database shop -e "
INSERT OVERWRITE TABLE dws_city_day PARTITION (dt = '$day')
SELECT nvl(d.city, 'unknown'), count(DISTINCT c.customer_id, c.visit), sum(if(c.action = 'buy', c.amount, 0))
FROM dwd_clicks c
LEFT JOIN (SELECT id, city FROM dim_customers WHERE '$day' BETWEEN valid_from AND valid_to) d ON c.customer_id = d.id
WHERE c.dt = '$day'
GROUP BY nvl(d.city, 'unknown');
"
