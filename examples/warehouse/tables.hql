-- The layers: ods holds raw files, dwd and dim the cleaned detail, and dws the summaries.
CREATE DATABASE IF NOT EXISTS shop;
USE shop;

CREATE EXTERNAL TABLE IF NOT EXISTS ods_clicks (line STRING COMMENT 'one JSON object')
PARTITIONED BY (dt STRING)
LOCATION 'hdfs://namenode:8020/warehouse/shop/ods_clicks';

CREATE EXTERNAL TABLE IF NOT EXISTS ods_customers (id BIGINT, phone STRING, city STRING)
COMMENT 'the customers who were added or changed that day'
PARTITIONED BY (dt STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY '\t' NULL DEFINED AS ''
LOCATION '/warehouse/shop/ods_customers';

CREATE EXTERNAL TABLE IF NOT EXISTS dwd_clicks (customer_id BIGINT, ts BIGINT, visit INT, amount DECIMAL(10,2))
PARTITIONED BY (dt STRING, action STRING)
STORED AS PARQUET
LOCATION '/warehouse/shop/dwd_clicks'
TBLPROPERTIES ('parquet.compression' = 'SNAPPY');

CREATE EXTERNAL TABLE IF NOT EXISTS dim_customers (
  id BIGINT, phone STRING, city STRING, valid_from STRING, valid_to STRING)
COMMENT 'a row for each version of a customer'
STORED AS ORC
LOCATION '/warehouse/shop/dim_customers';

CREATE EXTERNAL TABLE IF NOT EXISTS dws_city_day (city STRING, visits BIGINT, revenue DECIMAL(14,2))
PARTITIONED BY (dt STRING)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ','
LOCATION 's3a://shop-reports/city_day';
