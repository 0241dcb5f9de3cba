-- The nightly job, as it runs on the cluster. It takes the day as ${hivevar:ds}.

SET hive.execution.engine=tez;
SET tez.queue.name=nightly;
SET hive.exec.dynamic.partition.mode=nonstrict;

FROM (
  SELECT user_id, country, tag
  FROM events LATERAL VIEW explode(split(get_json_object(payload, '$.tags'), ',')) t AS tag
  WHERE ds = '${hivevar:ds}'
) tagged
INSERT OVERWRITE TABLE tag_counts PARTITION (ds = '${hivevar:ds}')
  SELECT tag, count(DISTINCT user_id) GROUP BY tag
INSERT OVERWRITE TABLE user_tags PARTITION (ds = '${hivevar:ds}', country)
  SELECT user_id, sort_array(collect_set(tag)), country GROUP BY user_id, country;
