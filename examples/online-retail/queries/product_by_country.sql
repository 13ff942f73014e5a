-- Needs catalogue.toml. Most cells are empty, so the table is estimated from its two margins.
select Description, Country, count(*) as lines
from retail
group by Description, Country;
