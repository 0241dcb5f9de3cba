{{ config(materialized='incremental', incremental_strategy='insert_overwrite', partition_by='ds') }}

select c.country, sum(o.amount) as amount, o.ds
from {{ ref('paid_orders') }} o
join {{ ref('customers') }} c on c.id = o.customer_id
{% if is_incremental() %}
-- The last day may have been incomplete, so it is computed again.
where o.ds >= (select max(ds) from {{ this }})
{% endif %}
group by c.country, o.ds
