-- The policy lists no countries, so they are discovered, and those with few customers do not appear.
select Country, count(*) as customers
from (
    select CustomerID, Country
    from retail
    group by CustomerID, Country
) as residences
group by Country
order by customers desc, Country;
