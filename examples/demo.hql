-- Builds two tables that are bucketed and sorted alike, joins them, and shows how.
-- Run it with: skep -f examples/demo.hql

SET hivevar:orders=1000000;

CREATE TABLE orders (order_id BIGINT, country STRING, placed DATE)
CLUSTERED BY (order_id) SORTED BY (order_id) INTO 8 BUCKETS;

CREATE TABLE items (order_id BIGINT, quantity INT, price DECIMAL(8,2))
CLUSTERED BY (order_id) SORTED BY (order_id) INTO 8 BUCKETS;

INSERT INTO orders
SELECT n,
       array('Brazil', 'India', 'Japan', 'Kenya', 'Norway')[CAST(pmod(n * n DIV 7, 5) AS INT)],
       date_add(DATE '2025-01-01', CAST(n % 365 AS INT))
FROM range(${orders}) AS r(n);

-- The items arrive in no useful order. Every write buckets and sorts its rows.
INSERT INTO items
SELECT n * 7919 % ${orders}, 1 + n % 7, 0.99 + n % 50
FROM range(4 * ${orders}) AS r(n);

CREATE VIEW revenue AS
SELECT country, count(*) AS items, sum(quantity * price) AS revenue
FROM orders JOIN items USING (order_id)
WHERE placed >= DATE '2025-07-01'
GROUP BY country;

SELECT * FROM revenue ORDER BY revenue DESC;

.print
.print Matching buckets are merged in their stored order, with no hash table, no shuffle and no sort:
.print
EXPLAIN ANALYZE SELECT * FROM revenue;
