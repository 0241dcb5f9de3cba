-- Fails if the two marts disagree about the total.
select by_day.amount as by_day, by_customer.amount as by_customer
from (select sum(amount) as amount from {{ ref('daily_sales') }}) by_day
cross join (select sum(amount) as amount from {{ ref('customer_totals') }}) by_customer
where not by_day.amount <=> by_customer.amount
