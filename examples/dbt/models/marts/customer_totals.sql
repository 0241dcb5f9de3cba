select c.id, c.country, count(o.id) as orders, coalesce(sum(o.amount), 0) as amount
from {{ ref('customers') }} c
left join {{ ref('paid_orders') }} o on o.customer_id = c.id
group by c.id, c.country
