select education, count(*) as people
from adult
group by education
order by people desc;
