select avg(age) as mean_age
from adult
where age > 25;
