-- name: revenue
SELECT sum(Quantity * UnitPrice) AS revenue FROM retail;

-- name: orders
SELECT count(DISTINCT InvoiceNo) AS orders FROM retail;

-- name: mean_order_value
SELECT sum(Quantity * UnitPrice) / count(DISTINCT InvoiceNo) AS mean_order_value FROM retail;

-- name: revenue_by_month
SELECT date_trunc('month', InvoiceDate) AS month, sum(Quantity * UnitPrice) AS revenue
FROM retail GROUP BY month ORDER BY month;

-- name: orders_by_month
SELECT date_trunc('month', InvoiceDate) AS month, count(DISTINCT InvoiceNo) AS orders
FROM retail GROUP BY month ORDER BY month;

-- name: mean_order_value_by_month
SELECT date_trunc('month', InvoiceDate) AS month, sum(Quantity * UnitPrice) / count(DISTINCT InvoiceNo) AS mean_order_value
FROM retail GROUP BY month ORDER BY month;

-- name: growth
SELECT month, revenue / lag(revenue) OVER (ORDER BY month) AS times_last_month
FROM (SELECT date_trunc('month', InvoiceDate) AS month, sum(Quantity * UnitPrice) AS revenue FROM retail GROUP BY month)
ORDER BY month;

-- name: running_total
SELECT month, sum(revenue) OVER (ORDER BY month) AS revenue_so_far
FROM (SELECT date_trunc('month', InvoiceDate) AS month, sum(Quantity * UnitPrice) AS revenue FROM retail GROUP BY month)
ORDER BY month;

-- name: revenue_by_country
SELECT Country, sum(Quantity * UnitPrice) AS revenue,
       sum(Quantity * UnitPrice) / (SELECT sum(Quantity * UnitPrice) FROM retail) AS share
FROM retail GROUP BY Country ORDER BY revenue DESC;

-- name: customers_by_month
SELECT date_trunc('month', InvoiceDate) AS month, count(DISTINCT CustomerID) AS customers
FROM retail GROUP BY month ORDER BY month;
