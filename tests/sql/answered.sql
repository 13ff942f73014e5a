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
SELECT 0, round(avg(age), 0) FROM people GROUP BY 1;

-- Series
SELECT * FROM generate_series(1, 10, 3) ORDER BY 1;
SELECT r.range, s.i FROM range(3) r, range(5, 1, -2) s(i), generate_series(1, 1);
SELECT count(*) FROM generate_series(3, 1) a, generate_series(1, NULL);
SELECT * FROM generate_series(DATE '2020-01-31', DATE '2020-05-31', INTERVAL 1 MONTH) t(d);
SELECT * FROM range(TIMESTAMP '2020-01-02', TIMESTAMP '2020-01-01', -INTERVAL '6 hours');
SELECT unnest(generate_series(DATE '2020-01-01', DATE '2020-01-01' + 3, '1 day'::INTERVAL))::DATE AS day;
SELECT d FROM unnest(range(2, 5)) t(d);
SELECT i FROM generate_series((SELECT min(product) FROM products), (SELECT max(product) + 1 FROM products)) t(i);
SELECT m, coalesce(n, 0) FROM generate_series(DATE '2019-11-01', DATE '2021-06-01', INTERVAL 1 MONTH) t(m) LEFT JOIN (SELECT date_trunc('month', placed) AS month, count(*) AS n FROM orders GROUP BY 1) ON m = month ORDER BY m;
SELECT i, count(*) FROM people JOIN range(0, 9, 3) t(i) ON age >= i GROUP BY i;

-- Recursion
WITH RECURSIVE r AS (SELECT 1) SELECT * FROM r;
WITH RECURSIVE t(n, f) AS (SELECT 1, 1::BIGINT UNION ALL SELECT n + 1, f * (n + 1) FROM t WHERE n < 12) SELECT a.f, b.n FROM t a JOIN t b ON a.f = b.n;
WITH RECURSIVE t(n) AS (VALUES (0) UNION SELECT (n + 3) % 7 FROM t) SELECT * FROM t;
WITH RECURSIVE days(d) AS (SELECT DATE '2020-02-25' UNION ALL SELECT d + INTERVAL 1 DAY FROM days WHERE d < '2020-03-02') SELECT d FROM days;
WITH RECURSIVE chain AS (SELECT product, category AS path FROM products WHERE product = 0 UNION ALL SELECT p.product, path || '/' || coalesce(p.category, '') FROM chain c JOIN products p ON p.product = c.product + 1) SELECT path, count(*) FROM chain JOIN items USING (product) GROUP BY 1 HAVING count(*) > 0;

-- Scalar subqueries that give one row
SELECT count(*) FROM items WHERE product = (SELECT product FROM products WHERE cost = (SELECT max(cost) FROM products) ORDER BY 1 LIMIT 1);
SELECT count(*) FROM items WHERE product > (SELECT DISTINCT product // 100 FROM products);
SELECT count(*) FROM items WHERE product > (SELECT product FROM products WHERE product < 0);
SELECT sum((SELECT p.cost FROM products p WHERE p.product + 1 = i.product)) FROM items i;
SELECT count(*) FROM orders WHERE total > (SELECT avg(total) + 0.0137 FROM orders WHERE status = 'paid' GROUP BY status);
SELECT sum((SELECT sum(total) FROM orders WHERE person = id AND status = 'new' GROUP BY status)) FROM people;

-- PIVOT and UNPIVOT
SELECT * FROM (SELECT vip, country, age FROM people WHERE vip IS NOT NULL) PIVOT (count(*) AS n, count(age) AS aged FOR country IN ('de', 'fr' AS france)) ORDER BY vip;
SELECT avg(p.paid), count(p.new) FROM (PIVOT orders ON status IN ('new', 'paid') USING max(total) GROUP BY person) p;
WITH c AS (SELECT category, product % 2 AS odd, cost FROM products) PIVOT c ON odd IN (0, 1) USING sum(cost) + 1 ORDER BY category;
SELECT "0_a", "1_b" FROM (SELECT product % 2 AS odd, category, cost FROM products) PIVOT (sum(cost) FOR odd IN (0, 1) category IN (a, b));
SELECT name, sum(value) FROM (UNPIVOT (SELECT age, score FROM people) ON age, score) GROUP BY name;
SELECT what, count(*) FROM people UNPIVOT INCLUDE NULLS (amount FOR what IN (age AS 'years', score)) GROUP BY what;
UNPIVOT (SELECT count(*) AS n, sum(age) AS ages, 1 AS kept FROM people) ON COLUMNS(* EXCLUDE (kept)) INTO NAME measure VALUE amount;
SELECT n, a, b FROM products UNPIVOT ((a, b) FOR n IN ((product, cost), (cost, cost) AS twice));

-- LATERAL
SELECT avg(n), sum(spent) FROM people p, LATERAL (SELECT count(*) AS n, sum(total) AS spent FROM orders WHERE person = p.id);
SELECT count(*), count(o.total), sum(o.total) FROM people p LEFT JOIN LATERAL (SELECT total FROM orders WHERE person = p.id ORDER BY placed DESC, order_id LIMIT 2) o ON TRUE;
SELECT count(*), sum(o.more) FROM people p JOIN LATERAL (SELECT total + p.age AS more FROM orders WHERE person = p.id AND placed > p.joined) o ON o.more > 3;
SELECT count(*), count(o.one), sum(o.n) FROM people p LEFT JOIN LATERAL (SELECT 1 AS one, count(*) AS n FROM orders WHERE person = p.id HAVING count(*) > 1) o ON p.vip;
SELECT sum(b), count(*) FROM people CROSS JOIN LATERAL (SELECT age * 2 AS a) x, (SELECT a + 1 AS b WHERE a > 4) y;
SELECT k, sum(v) FROM people, LATERAL (VALUES ('age', age), ('score', score)) t(k, v) GROUP BY k;
SELECT o.status, sum(o.n) FROM people p, LATERAL (SELECT status, count(*) AS n FROM orders WHERE person = p.id AND total > p.age GROUP BY 1) o GROUP BY 1;
SELECT count(*), 'new' FROM (SELECT answer, month(DATE '2020-06-01'), covar_samp(answer, answer), coalesce(sum(answer), 0) AS s FROM survey GROUP BY 1, 2 HAVING count(*) > 1) d LEFT JOIN LATERAL (SELECT count(*) + d.s FROM survey t WHERE d.answer = t.answer) l(v) ON TRUE GROUP BY 2 HAVING count(*) > 0;

-- Qualified names
SELECT count("main"."people"."age"), sum(main.people.id) FROM "main"."people";
SELECT count(*) FROM (SELECT memory.main.people.id FROM memory.main.people);
WITH people AS (SELECT 1 AS one) SELECT count(*) FROM main.orders, people;

-- Durations
SELECT TIMESTAMP '2020-03-03 01:00:00.25' - DATE '2020-01-01', DATE '2020-01-01' - TIMESTAMP '2020-01-02 12:00', INTERVAL '1 day 01:30:00', INTERVAL '1.5 hours', -INTERVAL 2 WEEK * 3 / 4;
SELECT d > INTERVAL 1 MONTH, d >= '62 days', day(d), hour(d), minute(-d), extract(epoch FROM d), d + INTERVAL 1 HOUR, coalesce(NULL, d), TIMESTAMP '2020-01-01' + d / 2, date_trunc('day', d) FROM (SELECT TIMESTAMP '2020-03-03 01:20:00.5' - TIMESTAMP '2020-01-01' AS d);
SELECT year(a), month(a), day(a), hour(a), epoch(a), a > INTERVAL 2 MONTH, a FROM (SELECT age(x, y) AS a FROM (SELECT TIMESTAMP '2020-01-31 10:00' + i * INTERVAL 353 HOUR FROM range(40) t(i)) s(x), (VALUES (DATE '2020-01-01'), (DATE '2020-02-29'), (DATE '2021-03-31'), (NULL)) u(y));
SELECT date_part('year', age(DATE '2024-06-01', joined)), count(*) FROM people GROUP BY 1 HAVING count(*) > 0;
SELECT count(*) FROM orders JOIN people ON person = id WHERE placed::TIMESTAMP - joined::TIMESTAMP BETWEEN INTERVAL 0 DAY AND INTERVAL 200 DAY;
SELECT time_bucket(INTERVAL 15 MINUTE, t), time_bucket(INTERVAL 2 WEEK, t), time_bucket(INTERVAL 1 WEEK, t::DATE), time_bucket(INTERVAL 5 MONTH, t), time_bucket(INTERVAL 1 YEAR, t::DATE), time_bucket(INTERVAL 1 WEEK, t, INTERVAL 1 DAY), time_bucket(INTERVAL 2 MONTH, t, TIMESTAMP '2020-02-15'), time_bucket(INTERVAL 3 DAY, t, TIMESTAMP '2020-02-15 06:00') FROM range(TIMESTAMP '1999-10-01', TIMESTAMP '2000-06-01', INTERVAL 30011 MINUTE) r(t);
