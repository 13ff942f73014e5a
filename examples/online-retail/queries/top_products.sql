-- Needs catalogue.toml. No count is shown, so all of epsilon goes to the choice.
select Description
from retail
group by Description
order by count(distinct CustomerID) desc
limit 10;
