-- Needs catalogue.toml. With a LIMIT and no ORDER BY, this is the sparse vector technique.
select Description
from retail
group by Description
having count(distinct CustomerID) > 600
limit 10;
