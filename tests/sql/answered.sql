-- Each statement must give plain DuckDB's rows; in its order too, if it ends with ORDER BY.

-- Precedence
SELECT 7 / 2, 7 // 2, -7 // 2, -7 % 3, 2 + 3 * 4, 2 * 3 ** 2, 2 ^ 3 * 2, 10 - 2 - 3, 100 / 10 / 5, 7 // 2 * 2, - - 3;
SELECT -2 ** 2;
SELECT 2 ** 3 ** 2;
SELECT -cost ** 2, -cost * 2, 2 ** -1 FROM products;
SELECT 'a' || 1 + 2, 1 + 2 || 'a', 'a' || 'b' = 'ab', 'a' || 'b' LIKE 'a%', 'ab' LIKE 'a' || '%';
SELECT NOT 1 = 2, NOT NULL IS NULL, NOT TRUE AND FALSE, TRUE OR TRUE AND FALSE, NOT 1 IN (1), NOT 1 BETWEEN 0 AND 2;
SELECT 1 = NULL IS NULL;
SELECT 1 < 2 IS TRUE, 1 + NULL IS NULL;
SELECT 1 = 1 IS DISTINCT FROM TRUE;
SELECT TRUE = 1 BETWEEN 0 AND 2, TRUE = 1 IN (1);
SELECT -1::VARCHAR::INT, 1.5::INT + 1, 2 * '3'::INT;

-- Scalars
SELECT 1 UNION SELECT true UNION SELECT 2.5 UNION SELECT false;
SELECT length(trim('    a  　')), length(ltrim(' a')), length(rtrim('a '));
SELECT round(2.5), round(-2.5), round(1234.5678, 2), round(1250, -2), round(2.345::DOUBLE, 1), floor(-1.5), ceil(1.2), trunc(-1.7);
SELECT log(100), log(2, 8), ln(1), log2(8), sqrt(16), pow(2, 10), exp(0), sign(-3), abs(-2.5), mod(7, 3), pi();
SELECT substring('hello', 2), substring('hello' FROM 2 FOR 2), substr('hello', 0, 2), left('hello', -1), right('hello', 2);
SELECT trim('  a '), trim(BOTH 'x' FROM 'xax'), trim(LEADING 'x' FROM 'xax'), ltrim('xa', 'x'), trim('xax', 'x'), position('l' IN 'hello');
SELECT concat('a', NULL, 1), 'a' || NULL, replace('aaa', 'a', 'bb'), split_part('a,b', ',', 2), contains('ab', 'b'), 'it''s';
SELECT regexp_matches('Ab', '^a', 'i'), 'abc' ~ 'b', 'abc' !~ 'b', 'abc' SIMILAR TO 'a.c', regexp_extract('a12', '([a-z])(\d+)', 2), regexp_replace('aa', 'a', 'b', 'g');
SELECT 'a_' LIKE 'a!_' ESCAPE '!', 'A' NOT ILIKE 'a', 'a\b' LIKE 'a\b', 'a' NOT LIKE 'b' ESCAPE '!';
SELECT if(1 > 2, 'a', 'b'), ifnull(NULL, 2), nullif(1, 1), CASE 2 WHEN 1 THEN 'a' WHEN 2 THEN 'b' END, least(1, NULL, 0.5), greatest('a', 'b');
SELECT DATE '2020-01-31' + INTERVAL 1 MONTH, DATE '2020-01-01' - INTERVAL '1 year 2 days', DATE '2020-01-01' + 45, DATE '2020-03-01' - DATE '2020-01-01';
SELECT TIMESTAMP '2020-01-01 10:00' + INTERVAL 90 MINUTE, DATE '2020-01-01' + product * INTERVAL 1 WEEK, DATE '2020-01-01' + INTERVAL (product) DAY FROM products;
SELECT extract(dow FROM DATE '2020-01-05'), date_part('Years', DATE '2020-01-05'), isodow(DATE '2020-01-05'), week(DATE '2021-01-01'), epoch(DATE '2020-01-05');
SELECT date_trunc('quarter', DATE '2020-05-05'), date_diff('year', DATE '2020-12-31', DATE '2021-01-01'), strftime(DATE '2020-05-05', '%b %Y'), make_date(2020, 2, 29);
SELECT CAST(TRUE AS INT), CAST(2 AS BOOLEAN), CAST('1.50' AS DECIMAL(4, 1)), TRY_CAST('x' AS INT), TRY_CAST(3e9 AS INT), CAST(1.50 AS VARCHAR), 1 IN (1, NULL), 2 IN (1, NULL);
SELECT 0.1 + 0.2 = 0.3, 1e3, .5, 1_000, 9223372036854775807, -9223372036854775808, 1 != 2, 1 == 1, NULL ISNULL, 1 NOTNULL;

-- Names
SELECT -product AS product FROM products ORDER BY (product) LIMIT 2;
SELECT COUNT(*), Sum(AGE) FROM People P WHERE p."AGE" > 2;
SELECT age + 1 AS older, count(*) AS n FROM people WHERE older > 3 GROUP BY older HAVING n > 0 ORDER BY n DESC, older;
SELECT country, sum(age) AS age FROM people GROUP BY 1 HAVING age > 10.5 ORDER BY age, 1;
SELECT age // 3 AS age, count(*) FROM people GROUP BY age ORDER BY 1, 2;
SELECT count(*) AS n, n * 2 AS twice FROM people;
SELECT upper(country), count(*) FROM people GROUP BY upper(country) ORDER BY upper(country) DESC NULLS FIRST;
SELECT country, vip, count(*) FROM people GROUP BY ALL HAVING count(*) > 0 ORDER BY ALL;
SELECT country FROM people GROUP BY (country) ORDER BY sum(id) DESC LIMIT 2 OFFSET 1;
SELECT * EXCLUDE (cost), p.* FROM products p ORDER BY product DESC FETCH FIRST 2 ROWS ONLY;
FROM people SELECT count(*);
SELECT * FROM (SELECT status, count(*) AS n FROM orders GROUP BY 1 ORDER BY sum(order_id) DESC) ORDER BY n, status;
SELECT count(*) FROM people GROUP BY ();

-- Joins
SELECT category, count(*) FROM items JOIN orders USING (order_id) JOIN products USING (product) GROUP BY 1 HAVING count(*) > 0;
SELECT count(*), sum(quantity) FROM items NATURAL JOIN orders, people WHERE id = person AND vip;
SELECT count(*) FROM items i, people p, orders o WHERE o.person = p.id AND i.order_id = o.order_id;
SELECT count(*), count(quantity) FROM people JOIN (orders LEFT JOIN items USING (order_id)) ON person = id;
SELECT count(*), count(order_id) FROM orders RIGHT JOIN people ON person = id AND total > 3;
SELECT count(*), avg(n) FROM (SELECT person, count(*) n FROM orders FULL JOIN (SELECT visitor AS person FROM visits) v USING (person) GROUP BY person);
SELECT label, count(*) FROM people JOIN (VALUES (0, 4, 'low'), (5, 9, 'high')) AS b(lo, hi, label) ON age BETWEEN lo AND hi GROUP BY 1;
SELECT p.category, p.cost, count(*) FROM items i LEFT JOIN products p ON p.product = i.product + 1 GROUP BY 1, 2 HAVING count(*) > 0;
SELECT count(*) FROM orders o JOIN people p ON p.id = o.person AND o.total > (SELECT avg(cost) FROM products);
SELECT count(*) FROM orders a JOIN orders b ON a.person = b.person AND a.placed < b.placed;

-- Subqueries
SELECT count(*) FROM orders WHERE order_id NOT IN (SELECT order_id FROM items);
SELECT count(*) FROM people WHERE age NOT IN (SELECT product FROM products UNION ALL SELECT NULL);
SELECT count(*) FROM items WHERE (product, quantity) NOT IN (SELECT product, product + 1 FROM products);
SELECT avg((SELECT count(*) FROM orders b WHERE b.person = a.person AND b.placed < a.placed)) FROM orders a;
SELECT avg((SELECT count(*) FROM products WHERE cost < total)) FROM orders;
SELECT sum((SELECT cost FROM products WHERE cost <= total ORDER BY cost DESC LIMIT 1)) FROM orders;
SELECT sum(quantity * (SELECT cost FROM products p WHERE p.product = i.product)) FROM items i;
SELECT count(*) FROM people p WHERE EXISTS (SELECT 1 FROM orders o WHERE person = id AND EXISTS (SELECT 1 FROM items i WHERE i.order_id = o.order_id AND quantity < p.age));
SELECT status, count(*) / (SELECT count(*) FROM orders) FROM orders GROUP BY 1;
SELECT status FROM orders GROUP BY 1 HAVING avg(total) > (SELECT avg(total) FROM orders);
SELECT category, (SELECT count(*) FROM items i WHERE i.product = p.product) FROM products p;
SELECT status, (SELECT count(*) FROM visits WHERE page = status) FROM orders GROUP BY status;
SELECT (SELECT count(*) FROM people), (SELECT count(*) FROM survey);
SELECT count(*) FROM (SELECT DISTINCT country, vip FROM people);
SELECT vip, count(*) FROM (SELECT DISTINCT country, vip FROM people) GROUP BY vip;
SELECT DISTINCT status FROM orders ORDER BY status;
SELECT count(*), avg(total) FROM (SELECT DISTINCT ON (person) person, total FROM orders ORDER BY person, order_id);
(SELECT 'a' AS k, count(*) FROM people) UNION ALL (SELECT 'b', count(*) FROM orders) ORDER BY k DESC LIMIT 1;
SELECT count(*) FROM (SELECT answer FROM survey UNION ALL SELECT answer FROM survey);
WITH people AS (SELECT * FROM people WHERE vip), n(c) AS (SELECT count(*) FROM people) SELECT a.c + b.c FROM n a, n b;

-- Aggregates and windows
SELECT 1 FROM products GROUP BY ();
SELECT 1 FROM people GROUP BY ();
SELECT sum(last) FROM (SELECT any_value(order_id ORDER BY order_id DESC) AS last FROM orders GROUP BY person);
SELECT count(1), count(), count(NULL), count_if(vip), mean(age), sum(vip), bool_and(age < 100), count(DISTINCT id), count(DISTINCT country) FROM people;
SELECT quantile_cont(total + person, 0.37) FROM orders;
SELECT median(total), quantile_cont(total, 0.9), quantile_disc(placed, 0.5), median(placed), min(total), max(placed) FROM orders;
SELECT percentile_cont(0.25) WITHIN GROUP (ORDER BY price DESC), percentile_disc(0.3) WITHIN GROUP (ORDER BY price), variance(price), stddev_pop(quantity) FROM items;
SELECT avg(a), avg(b), avg(c), avg(length(d)), avg(e) FROM (SELECT median(total) a, stddev(total) b, arg_max(total, order_id) c, string_agg(status, '+' ORDER BY order_id) d, avg(DISTINCT total) e FROM orders GROUP BY person);
SELECT avg(r), avg(c), avg(n) FROM (SELECT percent_rank() OVER w r, cume_dist() OVER w c, nth_value(total, 2) OVER (w ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING) n FROM orders WINDOW w AS (PARTITION BY person ORDER BY order_id));
SELECT status, count(*) - lag(count(*)) OVER (ORDER BY status), avg(count(*)) OVER (ORDER BY status ROWS 1 PRECEDING) FROM orders GROUP BY 1 ORDER BY 1;
SELECT status, sum(order_id) FROM orders GROUP BY 1 QUALIFY rank() OVER (ORDER BY sum(order_id)) = 1;

-- An aggregate that nothing reads
SELECT count(*) FROM (SELECT id, (SELECT max(quantity) FROM items) AS most FROM people) WHERE id > 3;

-- An inner sum of no values is NULL
SELECT count(*) FROM people WHERE age > (SELECT sum(quantity) FROM items WHERE product < 0);

-- A NULL among an inner aggregate's keys
SELECT count(*) FROM people WHERE (id NOT IN (SELECT nullif(age, age) FROM people GROUP BY 1 HAVING count(*) > 1)) IS NULL;

-- ROLLUP, CUBE and GROUPING SETS
SELECT country, vip, grouping(country, vip), count(*), sum(age), avg(age) FROM people GROUP BY ROLLUP (country, vip) HAVING count(*) > 0;
SELECT status, year(placed) AS y, grouping_id(y, status), grouping(), count(DISTINCT person) FROM orders GROUP BY CUBE (1, y) HAVING count(*) > 0;
SELECT country, age > 4, age % 2, count(*) FROM people GROUP BY country, GROUPING SETS ((2, (3)), (), ROLLUP ((2, 3))) HAVING count(*) > 0;
SELECT status, count(*) FROM orders GROUP BY GROUPING SETS (status, (), (status), ()) ORDER BY 1, 2;
SELECT age, age + 1, sum(age + 1) FILTER (age > 0), count(age) FROM people WHERE age > 0 GROUP BY ROLLUP (age, age + 1) HAVING count(*) > 0;
SELECT CASE WHEN grouping(status) = 1 THEN 'all' ELSE status END AS status, sum(order_id) FROM orders GROUP BY ROLLUP (status) ORDER BY grouping(status) DESC, 1 LIMIT 3;
SELECT status, count(*) / sum(count(*)) OVER (PARTITION BY grouping(status)) FROM orders GROUP BY ROLLUP (status) QUALIFY rank() OVER (ORDER BY sum(order_id)) > 1;
SELECT country, vip, count(*) FROM people GROUP BY CUBE (country, vip) HAVING grouping(country, vip) IN (1, 2) AND count(*) > 3;
SELECT count(*) FROM people GROUP BY ROLLUP (country) HAVING grouping(country) = 2;
SELECT DISTINCT status FROM orders GROUP BY ROLLUP (status);
SELECT status, grouping(status), count(*) FROM orders GROUP BY status;
SELECT status, count(*) FROM orders WHERE order_id < 0 GROUP BY ROLLUP (status);
SELECT category, grouping(category), sum(cost), string_agg(product, '-' ORDER BY product) FROM products GROUP BY ROLLUP (category) ORDER BY 2, 1;
SELECT category, (SELECT count(*) FROM products q WHERE q.category = p.category), sum(product) FROM products p GROUP BY ROLLUP (category);
WITH r AS (SELECT status, grouping(status) AS g, count(*) AS n FROM orders WHERE order_id > (SELECT avg(order_id) + 0.01 FROM orders) GROUP BY ROLLUP (status)) SELECT a.status, a.n / b.n FROM r a, r b WHERE b.g = 1;
SELECT status, g, count(*), avg(n) FROM (SELECT status, grouping(status) AS g, count(*) AS n FROM orders GROUP BY person, ROLLUP (status)) GROUP BY 1, 2 HAVING count(*) > 0;
SELECT count(*) FROM people WHERE EXISTS (SELECT 1 FROM orders WHERE person = id GROUP BY GROUPING SETS (status, year(placed)) HAVING count(*) > 2);
SELECT count(*) FROM people WHERE age IN (SELECT count(*) FROM orders GROUP BY ROLLUP (status, year(placed)));
