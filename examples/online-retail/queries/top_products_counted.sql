-- Needs catalogue.toml. Part of epsilon goes to counting the chosen products afresh.
select Description, count(distinct CustomerID) as customers
from retail
group by Description
order by customers desc
limit 10;
