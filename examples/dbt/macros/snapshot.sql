{# dbt-hive's own snapshots demand Delta tables, which Hive does not have. dbt's default ones work. #}
{% materialization snapshot, adapter='hive' %}
  {% do model.update({'database': none}) %}
  {{ return(dbt.materialization_snapshot_default()) }}
{% endmaterialization %}

{# dbt stages the changes in a temporary table, which dbt-hive would put in the wrong schema. #}
{% macro build_snapshot_staging_table(strategy, sql, target_relation) %}
  {{ return(hive_build_snapshot_staging_table(strategy, sql, target_relation)) }}
{% endmacro %}
