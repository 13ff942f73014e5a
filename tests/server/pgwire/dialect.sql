-- Each query must give the same names and values here as in PostgreSQL.
SELECT 7 / 2, -7 / 2, n / 2, n / 2.0, price / 2, ratio / 2, n % 2, 2 ^ n, n + '1', -n / 2, abs(n) / 2, length(word) / 2
FROM days ORDER BY days.n;
SELECT n::numeric / 2, n::float / 2, (n::numeric)::int / 2, floor(n) / 2, round(n) / 2, (day - '2024-01-01') / 7
FROM days ORDER BY days.n;
SELECT extract(month from day) / 3, (extract(month from day) - 1) / 3, date_part('year', day) / 10
FROM days ORDER BY days.n;
SELECT extract(year from day)::int / 10, extract(year from day)::bigint / 10,
    extract(second from at), extract(dow from day)
FROM days ORDER BY days.n;
SELECT round(ratio), round(price), round(ratio::numeric),
    round(n / 2.0), ratio::int, price::int, (5 / 2.0)::int, (n / 2.0)::int
FROM days ORDER BY days.n;
SELECT 1.23456::numeric, '1.23456'::numeric, round((ratio / 3)::numeric, 5),
    price::numeric(4, 1), ratio::text, ratio || ''
FROM days ORDER BY days.n;
SELECT word::varchar(2), word::char, cast(n as text),
    n::int8, '1'::int4, 't'::bool, day::timestamp, n::double precision
FROM days ORDER BY days.n;
SELECT word like 'a\_b', word like 'a_b', word like 'a\\b',
    word not like 'a\_b', word ilike 'A\_B', word like 'a\b' escape ''
FROM days ORDER BY days.n;
SELECT word ~ 'x', word ~* 'X', word !~ '^a_', word similar to 'a(x|y)%',
    word similar to 'a.b', word not similar to 'a\_b'
FROM days ORDER BY days.n;
SELECT word similar to 'a#_b' escape '#', word similar to 'a[_x]_', regexp_replace(word, 'A', '<\&>', 'gi')
FROM days ORDER BY days.n;
SELECT substring(word, -1, 3), substring(word, 0, 2),
    substring(word from -1), substr(word, n::int - 2, 2), substring(word for 2)
FROM days ORDER BY days.n;
SELECT trim(E'\u00a0a '), btrim('xax', 'x'), rtrim(E'a\u00a0 '),
    trim(leading 'a' from word), concat(word, n, is_open), word || n
FROM days ORDER BY days.n;
SELECT E'a\\b\n\'\x41\101\u00e9\303\251''', $$it's$$,
    $a$ $$ $a$, 'a\b', position('b' in word), left(word, -1), split_part(word, '_', 2)
FROM days ORDER BY days.n;
SELECT n = any(array[1, 7]), n <> all(array[1, 7]), word = any('{a_b,"a\\b"}'),
    n = any('{1,NULL}'::int[]), n = any('{}'::int[])
FROM days ORDER BY days.n;
SELECT N, Days.Word, n AS Loud, n AS "Quiet", (n), coalesce(n, 0),
    nullif(n, 1), greatest(n, 2), true, null::int, pg_catalog.abs(n)
FROM days ORDER BY days.n;
SELECT case when n > 1 then 1 end, case when n > 1 then 1 else n end,
    (select max(n) from days), exists(select 1), lower(word)
FROM days ORDER BY days.n;
SELECT at - day, day - at, interval '36 hours' - interval '12 hours',
    day + 1, date_trunc('hour', at), at::date, at::time, date '2024-01-01'
FROM days ORDER BY days.n;
SELECT rank() over (order by n desc), sum(n) over (order by n desc),
    first_value(n) over (order by n desc), n::pg_catalog.text
FROM days ORDER BY days.n;
SELECT n FROM days ORDER BY n DESC;
SELECT n FROM days ORDER BY n DESC NULLS LAST LIMIT 1;
SELECT count(*), count(*) / 3, sum(n) / count(n), 100 * sum(n) / 7, -sum(n) / 3, sum(n)::int / 3 FROM days;
SELECT sum(CASE WHEN n > 1 THEN 1 ELSE 0 END) / count(*), round(avg(n) FILTER (WHERE n <> 1)), max(n) / 2 FROM days;
SELECT s / 3, y / 10 FROM (SELECT sum(n) AS s, max(extract(year from day)) AS y FROM days) t;
SELECT m / 3 FROM (SELECT extract(month from day) AS m FROM days GROUP BY 1) t ORDER BY 1;
SELECT is_open, count(*) FROM days GROUP BY 1 ORDER BY count DESC, 1;
SELECT column2, * FROM (VALUES (1, 'a')) v;
SELECT * FROM generate_series(1, 2);
SELECT count(*), sum(pay) FROM people WHERE 1 = 0;
SELECT town, count(*) / 7, sum(id) / 7 FROM people WHERE town LIKE '%' GROUP BY 1 ORDER BY 2 DESC;
SELECT day >= to_date('2024-02-01', 'YYYY-MM-DD'), to_date(day::text, 'yyyy-mm-dd'),
    at < to_timestamp('2024-01-31 09:30:05.300000', 'YYYY-MM-DD HH24:MI:SS.US')
FROM days ORDER BY days.n;
SELECT (case when n > 1 then 1 else extract(day from day) end) / 2, 7 / nullif(n, 0.0), greatest(1, n::numeric) / 2,
    round(coalesce(n / 2.0, 0)), round(power(price, 1)), round(coalesce(n::numeric, ratio) / 2), mod(7, n::numeric) / 2
FROM days ORDER BY days.n;
SELECT 100 * sum(case when n > 1 then 1 else 0 end) / 7, 7 / nullif(sum(is_open::int), 0),
    sum(coalesce(is_open::int, 0)) / 3, count(n) / greatest(1, count(*)::numeric), coalesce(sum(n), 0) / 3
FROM days;
SELECT s / c FROM (SELECT sum(case when n > 1 then 1 else 0 end) AS s, count(*) AS c FROM days) t;
SELECT 100 * sum(case when town = 'Ayr' then 1 else 0 end) / 7 FROM people;
SELECT x / 2 FROM (SELECT 1 AS x UNION ALL SELECT 3::numeric) t ORDER BY 1;
SELECT x / 2 FROM (VALUES (1), (3::numeric)) t(x) ORDER BY 1;
SELECT floor(n * 0.3 / 0.1), floor((price - 1.21) / 0.01), floor(0.35 / price) FROM days ORDER BY days.n;
SELECT * FROM days JOIN (SELECT 2.5 AS price, 'axb' AS word, 1 AS z) b USING (word, price);
SELECT * FROM days NATURAL FULL JOIN (SELECT 'axb' AS word) b ORDER BY 1;
SELECT (day AT TIME ZONE 'America/New_York')::timestamp, timezone('Asia/Tokyo', day)::timestamp,
    (date_trunc('month', day) AT TIME ZONE 'Asia/Tokyo')::timestamp, (at AT TIME ZONE 'UTC') AT TIME ZONE 'Asia/Tokyo'
FROM days ORDER BY days.n;
SELECT j->>'$os', j->>'/a', j->'$.b'->>'$"', json_extract_path_text(j, '$os')
FROM (SELECT '{"a": 1, "$os": "x", "/a": 2, "b": 3, "$.b": {"$\"": 4}}'::json AS j) t;
