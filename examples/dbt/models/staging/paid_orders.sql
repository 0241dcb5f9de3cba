select
    id,
    customer_id,
    cast(ordered_on as string) as ds,
    cast(cents / 100 as decimal(12, 2)) as amount
from {{ ref('orders') }}
where status = 'paid'
